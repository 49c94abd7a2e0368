//! A release's current step, with all that a `WorkloadKind` needs in order to carry it out.

use std::collections::BTreeSet;

use jiff::Timestamp;
use tranche_api::{Span, Step};
use tranche_protocol::amount::Amount;

use super::disruption_budgets::DisruptionBudgets;
use crate::node_hooks::preparation::Preparation;
use crate::objects::{DisruptionBudget, Pod, Store, Workload};
use crate::release::slot_states::{SlotState, SlotStates, State, StepCounts};
use crate::release::state::ReleaseState;
use crate::release::steps::Steps;
use crate::view::history::History;
use crate::view::other_releases::OtherReleases;

pub(crate) struct CurrentStep<'p, 'a> {
    pub namespace: &'a str,
    pub preparation: Option<Preparation<'p, 'a>>,
    pub workload: &'a Workload,
    pub history: &'a History<'a>,
    pub release: &'p ReleaseState,
    pub steps: Steps<'a>,
    pub spec: &'a Step,
    pub states: &'p SlotStates<'a>,
    pub counts: StepCounts,
    pub stable: Option<&'a str>,
    pub is_first_install: bool,
    pub spread_by: &'a [String],
    pub critical_nodes: &'a BTreeSet<String>,
    pub other_releases: OtherReleases<'a>,
    pub error_grace: Span,
    /// Why the API server last refused to create a pod during this release.
    pub refusal: Option<&'a str>,
    pub now: Timestamp,
    /// The namespace's PodDisruptionBudgets. `None` if the Rollout ignores them, and `Some(None)` until they are
    /// listed.
    pub budgets: Option<Option<&'a Store<DisruptionBudget>>>,
    /// Whether this waits while another release uses one of those budgets. A rollback does not.
    pub takes_turns: bool,
    pub routes_traffic: bool,
}

impl<'a> CurrentStep<'_, 'a> {
    /// The workload's running pods. For a Deployment, this includes surge pods that are in no slot.
    pub fn pods(&self) -> Vec<&'a Pod> {
        match self.history.replica_sets.as_slice() {
            [] => self
                .states
                .all
                .iter()
                .flat_map(|entry| entry.slot.running())
                .collect(),
            sets => sets
                .iter()
                .flat_map(|set| set.pods.iter().copied())
                .collect(),
        }
    }

    /// The old pods that new ones can be compared with.
    pub fn old_pods(&self) -> Vec<&'a Pod> {
        match self.steps.adds_pods(self.release.step) {
            true => self
                .pods()
                .into_iter()
                .filter(|pod| !self.states.is_new(pod))
                .collect(),
            false => self.states.old().map(|(_, pod)| pod).collect(),
        }
    }

    pub fn disruption_budgets(&self) -> DisruptionBudgets<'a> {
        let Some(budgets) = self.budgets else {
            return DisruptionBudgets::default();
        };
        let pods = self.pods();
        let is_settled = |pod: &Pod| pod.ready_since.is_some() || !self.states.is_new(pod);
        let is_given_up = |entry: &&SlotState<'_>| {
            (entry.is_waived || matches!(entry.state, State::Skipped))
                && entry.slot.wanted
                && !entry.slot.running().any(is_settled)
        };
        let given_up = || self.states.all.iter().filter(is_given_up);
        let unsettled = self
            .workload
            .desired
            .saturating_sub(
                self.states
                    .all
                    .iter()
                    .filter(|entry| entry.is_gated())
                    .count(),
            )
            .saturating_sub(pods.iter().filter(|pod| is_settled(pod)).count());
        // A step no longer waits for a pod whose failure it tolerates, or that cannot end because its node is down.
        // But the budget's status may have yet to count it.
        let failed = given_up()
            .filter(|entry| !entry.slot.pods.is_empty())
            .count()
            .min(unsettled);
        DisruptionBudgets::new(
            budgets,
            self.workload,
            &pods,
            unsettled.saturating_sub(given_up().count()),
            |budget| {
                let leaving = self.history.leaving_pods();
                leaving.filter(|pod| pod.version > budget.version).count()
                    + failed.saturating_sub(budget.counted)
            },
            |budget| self.takes_turns && self.other_releases.use_the_budget(self.namespace, budget),
        )
    }

    /// How many more slots the step may update.
    pub fn remaining(&self) -> usize {
        self.counts.goal.saturating_sub(self.counts.reached)
    }

    /// The number of pods that a percentage in a budget refers to. While Tranche's count of wanted pods differs from
    /// Kubernetes' count, this is the smaller of the two.
    pub fn size(&self) -> usize {
        self.states.total.min(self.workload.desired)
    }

    pub fn max_unavailable(&self) -> Amount {
        self.spec
            .max_unavailable
            .unwrap_or(self.workload.budget.max_unavailable)
    }
}
