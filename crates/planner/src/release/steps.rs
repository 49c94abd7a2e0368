//! The steps of a release, and which of them a release stands at after they are edited.

use tranche_api::{Release, Rollout, Stage, Step};
use tranche_protocol::text::digest;

use super::slot_states::SlotStates;
use super::state::ReleaseState;

/// The user's steps, followed by an implicit step of 100% if they leave old pods behind.
#[derive(Clone, Copy)]
pub(crate) struct Steps<'a> {
    written: &'a [Step],
    total: usize,
    /// Whether the written steps add their pods beside the stable ones.
    add_pods: bool,
}

impl<'a> Steps<'a> {
    /// The steps of `release`. A rollback ignores the user's steps, and has a single step of 100%.
    pub fn of<Slots>(rollout: &'a Rollout, release: &Release<Slots>) -> Self {
        let written = match release.rollback {
            true => &[][..],
            false => &rollout.spec.strategy.canary.steps,
        };
        Self {
            written,
            total: release.largest_fleet,
            add_pods: rollout
                .spec
                .strategy
                .canary
                .enable_extra_workload_for_canary,
        }
    }

    pub fn len(&self) -> usize {
        let is_complete = !self.add_pods
            && self
                .written
                .last()
                .is_some_and(|last| self.covers_all(last));
        self.written.len() + usize::from(!is_complete)
    }

    /// The most pods, out of `total`, that any step before step `number` took. A later step never takes pods back: of 4
    /// replicas, a step of 25% (1 pod) after a step of `replicas: 2` keeps 2 new pods.
    pub fn most_before(&self, number: usize, total: usize) -> usize {
        (1..number)
            .map(|number| self.get(number).replicas.ceil(total))
            .max()
            .unwrap_or(0)
    }

    /// Whether the steps before step `number` have already taken all the pods, out of `total`, that it asks for.
    pub fn adds_no_pod(&self, number: usize, total: usize) -> bool {
        number > 1
            && (1..=number).all(|number| self.get(number).node_selector.is_none())
            && (number <= self.written.len() || !self.add_pods)
            && self.get(number).replicas.ceil(total).min(total) <= self.most_before(number, total)
    }

    /// Whether this step leaves every stable pod in place.
    pub fn adds_pods(&self, number: usize) -> bool {
        self.add_pods && number <= self.written.len()
    }

    /// Whether the gate after this step needs no approval although it has no timed pause.
    pub fn needs_no_approval(&self, number: usize, takes_the_only_pod: bool) -> bool {
        match self.adds_pods(number) {
            true => {
                number == self.written.len() && self.get(number).replicas == Step::REST.replicas
            }
            false => number >= self.len() || takes_the_only_pod,
        }
    }

    /// The step with this number, counted from 1.
    pub fn get(&self, number: usize) -> &'a Step {
        static REST: Step = Step::REST;
        self.written.get(number.saturating_sub(1)).unwrap_or(&REST)
    }

    pub fn covers_all(&self, step: &Step) -> bool {
        step.node_selector.is_none() && step.replicas.ceil(self.total) >= self.total
    }

    /// A digest of the `replicas` and `nodeSelector` of the steps up to `number`. Pauses and budgets are left out, so
    /// an edit of those applies without moving the release to another step.
    pub fn digest(&self, number: usize) -> String {
        let shapes: Vec<_> = (1..=number)
            .map(|number| self.get(number))
            .map(|step| (step.replicas, &step.node_selector))
            .collect();
        digest(&serde_json::json!(shapes).to_string())
    }

    /// Where a release stands after its steps are edited: at the gate of the furthest step that its canaries already
    /// satisfy. That is never past its current step, so an edit skips no gate.
    /// A surging slot does not count until its old pod is gone, because that pod may yet be handed back.
    /// A release that `has_failed` in mid-step has not finished that step, although its failed nodes are left out.
    pub fn find_place(
        &self,
        states: &SlotStates<'_>,
        release: &ReleaseState,
        has_failed: bool,
    ) -> (usize, Stage) {
        let is_unfinished = has_failed && release.stage == Stage::Replacing;
        let furthest = release.step.saturating_sub(is_unfinished.into());
        let satisfied = |number: &usize| {
            let step = self.get(*number);
            let goal = states.count(step, release).goal;
            let canaries = states.all.iter().filter(|entry| {
                entry.is_selected_by(step)
                    && entry.is_canary(release)
                    && entry.slot.running().all(|pod| states.is_new(pod))
            });
            goal > 0 && canaries.count() >= goal
        };
        match (1..=self.len().min(furthest)).take_while(satisfied).last() {
            Some(number) => (number, Stage::Gate),
            None => (1, Stage::Replacing),
        }
    }
}
