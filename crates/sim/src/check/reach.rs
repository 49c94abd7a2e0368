//! The product's promise: while the policy answers, the nodes that run an unreleased revision are no
//! more than its steps allow. It counts the pods as they really are, whoever made them.

use std::collections::BTreeSet;

use tranche_api::{Release, Rollout, Stage, Status, Step};
use tranche_planner::objects::Pod;

use super::exemptions::Exemption;
use super::knowledge::{is_up, selects, share};
use super::ledger::{Ledger, Place};
use super::record::Record;
use super::rule::{Checked, require};
use super::scheduling_gates;
use crate::model::{Api, Change, Image, Moment};

#[derive(Default)]
pub(super) struct Reach {
    /// The held revision that the rest is about.
    revision: String,
    /// The most nodes that its steps have allowed. A fleet that shrinks takes no pod back.
    allowed: usize,
    /// The most of those that the current steps have allowed with no selector.
    anywhere: usize,
    /// The nodes that were given it while the policy could have kept it from them.
    given: BTreeSet<String>,
    /// The nodes that the steps do not count: those that have been down since, in whose place a step
    /// takes others, and those that were chosen under steps which have since been edited.
    uncounted: BTreeSet<String>,
    steps: Vec<Step>,
    /// The nodes, from before the release, that have had no old pod since admission refused the stable one.
    refused: BTreeSet<String>,
}

impl Reach {
    pub fn check(
        &mut self,
        ledger: &Ledger,
        api: &Api,
        moment: &Moment,
        record: Option<&Record>,
    ) -> Checked {
        if moment.writes.is_empty() || !api.pinning {
            return Ok(());
        }
        let revision = &api.revision;
        if self.revision != *revision {
            *self = Self {
                revision: revision.clone(),
                ..Self::default()
            };
        }
        if let Some((rollout, release)) = release_of(api, revision) {
            if rollout
                .status
                .stable_revision
                .as_ref()
                .is_some_and(|it| api.refused.contains(it))
            {
                let bare = api.nodes.values().filter(|node| {
                    node.created <= release.started_at && api.pods_on(&node.name).is_empty()
                });
                self.refused.extend(bare.map(|node| node.name.clone()));
            }
            if self.steps != rollout.spec.strategy.canary.steps {
                let chosen = release
                    .slots
                    .nodes
                    .iter()
                    .filter(|_| !self.steps.is_empty());
                self.uncounted.extend(chosen.cloned());
                self.steps.clone_from(&rollout.spec.strategy.canary.steps);
                self.uncounted.extend(self.given.clone());
                self.anywhere = 0;
            }
            let (anywhere, selected) = allowed(ledger, rollout, release);
            self.anywhere = self.anywhere.max(anywhere);
            self.allowed = self.allowed.max(self.anywhere + selected);
        }
        for write in &moment.writes {
            match &write.change {
                Change::Node(node) if !is_up(node) && self.given.contains(&node.name) => {
                    _ = self.uncounted.insert(node.name.clone())
                }
                Change::Pod(pod) if write.new_pod().is_some() => {
                    // A node that reports NotReady may need the pod, and the controller can be late to hear that it no longer does.
                    let place = pod.node.as_ref().and_then(|it| ledger.places.get(it));
                    let seems_needed = write.ungates
                        && place.is_some_and(|it| it.node.may(|node| node.complaint.is_some()));
                    if !Exemption::ChangeNotYetSeen.applies(seems_needed) {
                        self.check_new_pod(api, pod, record)?
                    }
                }
                _ => {}
            }
        }
        Ok(())
    }

    fn check_new_pod(&mut self, api: &Api, pod: &Pod, record: Option<&Record>) -> Checked {
        let Some(node) = &pod.node else {
            return Ok(());
        };
        if pod.revision != self.revision {
            self.refused.remove(node);
            return Ok(());
        }
        // A Rollout that is being deleted leaves no gate behind.
        let is_leaving =
            named_rollout(api).is_some_and(|it| it.metadata.deletion_timestamp.is_some());
        let has_no_stable_pod = |status: &Status| {
            let stable = status.stable_revision.as_ref().zip(api.nodes.get(node));
            stable.is_none_or(|(stable, node)| !Image::selects(stable, node))
        };
        if !is_protected(api)
            || is_leaving && named_rollout(api).is_some_and(|it| has_no_stable_pod(&it.status))
        {
            return Ok(());
        }
        // Steps protect pods that work. `cure.rs` holds the planner to when they do not.
        let had_no_working_pod = Exemption::AlreadyDown
            .applies(record.is_some_and(|it| it.outage.covers(node)))
            || Exemption::NoWorkingStablePod.applies(self.refused.contains(node));
        if had_no_working_pod || !self.given.insert(node.clone()) {
            return Ok(());
        }
        if !api.nodes.get(node).is_some_and(is_up) {
            self.uncounted.insert(node.clone());
        }
        let runs_it = |node: &&String| {
            let mut pods = api.pods_on(node).iter();
            api.nodes.get(*node).is_some_and(is_up)
                && !Exemption::NoPodTakenBack.applies(self.uncounted.contains(*node))
                && pods.any(|pod| pod.revision == self.revision && !pod.terminating)
        };
        let running: Vec<_> = self.given.iter().filter(runs_it).collect();
        require!(
            Reach,
            running.len() <= self.allowed,
            "{} runs on {running:?}, and its steps allow {} nodes",
            self.revision,
            self.allowed
        );
        Ok(())
    }
}

fn release_of<'a>(api: &'a Api, revision: &str) -> Option<(&'a Rollout, &'a Release)> {
    let rollout = named_rollout(api)?;
    let release = rollout.status.release.as_ref()?;
    (release.revision == revision).then_some((rollout, release))
}

/// The Rollout that the workload's label names, once its status is about this workload.
fn named_rollout(api: &Api) -> Option<&Rollout> {
    let workload = api.workload.as_ref()?;
    let rollout = api.rollouts.get(workload.label.as_ref()?)?;
    (rollout.status.workload_uid == workload.uid && !rollout.spec.disabled).then_some(rollout)
}

/// Whether the template is held, the policy answers, and there is a stable revision to give in its place or it is a first install.
fn is_protected(api: &Api) -> bool {
    let Some(workload) = api.workload.as_ref().filter(|it| it.hold.is_some()) else {
        return false;
    };
    let Some(status) = named_rollout(api).map(|it| &it.status) else {
        return false;
    };
    let finished = status
        .release
        .as_ref()
        .filter(|it| it.stage == Stage::Restoring);
    let stable = finished
        .map(|it| &it.revision)
        .or(status.stable_revision.as_ref());
    let mut owned = api
        .revisions
        .iter()
        .filter(|it| it.owner.as_ref() == Some(&workload.uid));
    !api.policy_down
        && ![stable, status.stable_revision.as_ref()].contains(&Some(&api.revision))
        && (owned.any(|it| Some(&it.hash) == stable)
            || scheduling_gates::is_first_install(api, status))
}

/// The nodes that the steps so far allow with no selector, and with one. Steps with a selector take different nodes, so
/// theirs add up. A percentage counts a node that has left until the controller has heard so.
fn allowed(ledger: &Ledger, rollout: &Rollout, release: &Release) -> (usize, usize) {
    let steps = &rollout.spec.strategy.canary.steps;
    let so_far = (0..release.step).map(|index| steps.get(index).cloned().unwrap_or(Step::REST));
    let (mut anywhere, mut selected) = (0, 0);
    for step in so_far {
        let counts = |place: &&Place| {
            Exemption::ChangeNotYetSeen.applies(place.node.may(|node| selects(&step, node)))
        };
        let nodes = ledger.places.values().filter(counts).count();
        match step.node_selector {
            Some(_) => selected += share(step.replicas, nodes),
            None => anywhere = share(step.replicas, nodes).max(anywhere),
        }
    }
    (anywhere, selected)
}
