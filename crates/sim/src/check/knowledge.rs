//! What was certain, and what was possible, for a controller in the middle of a pass.

use std::rc::Rc;
use std::sync::Arc;

use tranche_api::{Kind, Rollout, Step};
use tranche_planner::objects::{Node, Workload};
use tranche_planner::view::cluster_rules::FreezeState;
use tranche_protocol::amount::Amount;

use super::ledger::{Ledger, Life, Place, Running};
use super::rule::{Checked, require};
use crate::model::{Api, Form, Image, Second, Sight};

/// The circumstances of the controller's latest plan.
#[derive(Default)]
pub(super) struct Pass {
    pub at: Second,
    /// As the controller saw it.
    pub rollout: Arc<Rollout>,
    /// As it really was: a controller must confirm that before it touches a pod.
    pub workload: Rc<Workload>,
    /// The revision of that workload's template.
    pub target: String,
    /// The last state of the workload that reached the controller.
    pub seen: Rc<Workload>,
    /// The revision of that state's template.
    pub seen_target: String,
    /// The value of the ConfigMap as the controller last heard of it, if the Rollout stages config.
    pub wanted_config: Option<String>,
    pub form: Form,
    /// Whether a freeze stood that did not let the release through.
    pub frozen: bool,
    /// Whether admission has been refusing pods.
    pub refused: bool,
    /// How many seconds behind its view of the pods was.
    pub pod_lag: Second,
    /// The version up to which it had heard of the nodes.
    pub nodes: u64,
    /// When its process started.
    pub started: Second,
    /// Whether the workload that releases first has been held ever since the pass began.
    pub predecessor_is_held: bool,
    /// Whether the controller had seen a verdict on the image that was last applied to that workload.
    pub predecessor_has_failed: bool,
}

impl Pass {
    pub fn new(api: &Api, sight: &Sight) -> Self {
        Self {
            at: api.now,
            rollout: sight.rollout.clone(),
            workload: api.workload.clone().unwrap_or_default(),
            target: api.revision.clone(),
            seen: sight.workload.clone().unwrap_or_default(),
            seen_target: sight
                .workload
                .iter()
                .filter_map(|it| api.revision_of(&it.template).cloned())
                .collect(),
            wanted_config: sight
                .rollout
                .spec
                .stage_config
                .as_ref()
                .and_then(|_| api.config.value_at(sight.config))
                .map(Into::into),
            form: api.form,
            frozen: matches!(&api.rules.freeze, FreezeState::Frozen(freeze) if !freeze.let_through.iter().any(|it| {
                sight.rollout.status.release.iter().any(|release| release.id == it.release)
            })),
            refused: api.refusals.iter().next().is_some(),
            pod_lag: sight.pod_lag,
            nodes: sight.nodes,
            started: sight.started,
            predecessor_is_held: api.predecessor.is_held,
            predecessor_has_failed: (sight
                .predecessor
                .iter()
                .flat_map(|it| &it.status.failed_revisions))
            .any(|it| it.revision == api.predecessor.asked),
        }
    }
}

#[derive(Clone, Copy)]
pub(super) struct Knowledge<'a> {
    pub ledger: &'a Ledger,
    pub pass: &'a Pass,
    pub slack: Second,
}

/// The least number of `total` that is no less than `amount`.
pub(super) fn share(amount: Amount, total: usize) -> usize {
    match amount {
        Amount::Count(count) => count as usize,
        Amount::Percent(percent) => (0..total)
            .find(|count| count * 100 >= total * percent as usize)
            .unwrap_or(total),
    }
}

/// Whether the node is ready, and Kubernetes would start a pod on it.
pub(super) fn is_up(node: &Node) -> bool {
    node.ready && node.taints.is_empty()
}

pub(super) fn selects(step: &Step, node: &Node) -> bool {
    let mut labels = step.node_selector.iter().flat_map(|it| &it.match_labels);
    labels.all(|(key, value)| node.labels.get(key) == Some(value))
}

impl<'a> Knowledge<'a> {
    pub fn steps(self) -> &'a [Step] {
        &self.pass.rollout.spec.strategy.canary.steps
    }

    /// The step with this number, counted from 1.
    pub fn step(self, number: usize) -> &'a Step {
        static REST: Step = Step::REST;
        self.steps().get(number.wrapping_sub(1)).unwrap_or(&REST)
    }

    pub fn on_nodes(self) -> bool {
        self.pass.form.kind == Kind::DaemonSet
    }

    /// The nodes that the controller has heard of, and that the template and the step select.
    /// Only a DaemonSet has any.
    pub fn places(self, step: &'a Step) -> impl Iterator<Item = (&'a String, &'a Place)> {
        let places = self.ledger.places.iter().filter(move |_| self.on_nodes());
        let fits =
            move |node: &Node| selects(step, node) && Image::selects(&self.pass.seen_target, node);
        places.filter(move |(_, place)| place.node.seen().is_some_and(fits))
    }

    /// How many of them should have a pod, or how many replicas there should be.
    pub fn wanted(self, step: &'a Step) -> usize {
        if !self.on_nodes() {
            return self.pass.seen.desired;
        }
        let nodes = self.places(step).filter_map(|(_, place)| place.node.seen());
        nodes.filter(|node| node.taints.is_empty()).count()
    }

    /// Whether the step's pods come on top of the stable ones.
    pub fn adds_pods(self, number: usize) -> bool {
        let canary = &self.pass.rollout.spec.strategy.canary;
        canary.enable_extra_workload_for_canary && (1..=self.steps().len()).contains(&number)
    }

    /// Whether an earlier step has asked for as many of the same pods.
    pub fn adds_no_pod(self, number: usize) -> bool {
        let all = self.wanted(&Step::REST);
        let quota = |number| share(self.step(number).replicas, all).min(all);
        (1..=number).all(|it| self.step(it).node_selector.is_none())
            && (1..number).any(|it| quota(it) >= quota(number))
    }

    /// Whether no step follows this one.
    pub fn is_last(self, number: usize) -> bool {
        let (step, all) = (self.step(number), self.wanted(&Step::REST));
        number >= self.steps().len()
            && !self.adds_pods(number)
            && step.node_selector.is_none()
            && share(step.replicas, all) >= all
    }

    pub fn pods(self, place: &'a Place) -> impl Iterator<Item = &'a Life> {
        let owner = &self.pass.rollout.status.workload_uid;
        let owners = [owner, &self.pass.seen.uid, &self.pass.workload.uid];
        let pods = place.pods.iter();
        pods.filter(move |life| owners.contains(&&life.creator))
    }

    /// Whether the pod is available by a clock that is this far ahead.
    fn is_available(self, state: &Running, ahead: Second) -> bool {
        let min_ready = self.pass.workload.min_ready.seconds as Second;
        let aged = |ready_at| min_ready == 0 || ready_at + min_ready <= self.pass.at + ahead;
        state.ready_at.is_some_and(aged)
    }

    pub fn may_be_available(self, life: &Life) -> bool {
        life.timeline
            .may(|state| self.is_available(state, self.slack))
    }

    pub fn is_surely_available(self, life: &Life) -> bool {
        life.timeline
            .surely(|state| self.is_available(state, -self.slack))
    }

    /// Every replica, and the pods of the nodes that are surely up.
    pub fn pods_on_live_nodes(self) -> impl Iterator<Item = &'a Life> {
        let live = self
            .places(&Step::REST)
            .filter(|(_, place)| place.node.surely(is_up));
        live.flat_map(move |(_, place)| self.pods(place))
            .chain(self.replicas())
    }

    /// Whether the controller may have seen no other revision than this on the nodes that are up.
    pub fn may_run_alone(self, revision: &str) -> bool {
        let mut counted = self.pods_on_live_nodes();
        !counted.any(|life| life.revision != revision && life.timeline.surely(|_| true))
    }

    /// The same, and that it works.
    pub fn may_run_in_full(self, revision: &str) -> bool {
        let mut pods = self.ledger.places.values().flat_map(|place| &place.pods);
        let ready = |life: &Life| {
            life.revision == revision && life.timeline.may(|state| state.ready_at.is_some())
        };
        pods.any(ready) && self.may_run_alone(revision)
    }

    pub fn check_fresh(self, what: &str) -> Checked {
        /// The time that a list and the pass after it may take.
        const FRESH: Second = 12;
        let lag = self.pass.pod_lag;
        require!(
            Freshness,
            lag <= FRESH,
            "{what} on a view of the pods that is {lag}s old"
        );
        Ok(())
    }

    pub fn may_serve(self, place: &'a Place) -> bool {
        place.node.may(|node| node.ready) && self.pods(place).any(|it| self.may_be_available(it))
    }

    /// Whether the node may still run a pod, not lent, of another revision than `target`, or may have a gated one.
    pub fn may_be_unreached(self, place: &'a Place, target: &str) -> bool {
        let mut old = self.pods(place).filter(|life| life.revision != target);
        old.any(|life| life.timeline.may(|state| !state.lent)) || place.gated.may(|()| true)
    }

    /// Whether the node is up, and its only pod is gated or of another revision than `target`.
    pub fn is_surely_unreached(self, place: &'a Place, target: &str) -> bool {
        let old = |life: &Life| {
            life.creator == self.pass.seen.uid
                && life.revision != target
                && life.timeline.surely(|it| !it.lent)
        };
        place.node.surely(is_up) && (self.pods(place).any(old) || place.gated.surely(|()| true))
    }

    /// Whether the node counts against the budget. One that is down does so only if it went down
    /// under a pod that the release gave it.
    pub fn is_surely_out(self, place: &'a Place, taken: bool) -> bool {
        let new = |life: &Life| life.revision == self.pass.target && life.timeline.surely(|_| true);
        let counts = place.node.surely(is_up)
            || taken && place.node.surely(|_| true) && self.pods(place).any(new);
        counts && !self.may_serve(place) && !place.gated.may(|()| true)
    }
}

/// The cause for which a pod in this state has failed, by the Rollout's own limits.
pub(super) fn failure(known: Knowledge<'_>, state: &Running) -> Option<&'static str> {
    let canary = &known.pass.rollout.spec.strategy.canary;
    let restarted = state.restarts > canary.max_restarts.unwrap_or(2);
    restarted
        .then_some("Restarts")
        .or(state.cannot_pull.then_some("ImagePull"))
}
