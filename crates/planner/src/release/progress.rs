//! How far a release has come, as derived from its stored record and the view.

use jiff::Timestamp;
use tranche_api::{Canary, FailedRevision, Release, Rollout, SignalKind, Span, Step};

use super::slot_states::{Manner, SlotState, SlotStates, StepCounts};
use super::state::{self, ReleaseState};
use super::status_size;
use super::steps::Steps;
use crate::kind::WorkloadKind;
use crate::kind::current_step::CurrentStep;
use crate::node_hooks::preparation::Preparation;
use crate::objects::Pod;
use crate::view::input::{Fleet, View};

/// What does not change during a pass.
#[derive(Clone, Copy)]
pub(crate) struct Scope<'a> {
    pub rollout: &'a Rollout,
    pub view: &'a View<'a>,
    pub fleet: &'a Fleet<'a>,
    pub stable: Option<&'a str>,
    /// Whether this is a new DaemonSet whose pods start in steps.
    pub is_first_install: bool,
    /// Whether the template is a draft, or has pods that read the live ConfigMaps.
    pub awaits_config: bool,
    pub lifted: Option<&'a Lifted>,
    /// Whether no other revision has been released since this one last was.
    pub repeats: bool,
    pub now: Timestamp,
}

impl<'a> Scope<'a> {
    pub fn new(
        rollout: &'a Rollout,
        view: &'a View<'a>,
        fleet: &'a Fleet<'a>,
        stable: Option<&'a str>,
        now: Timestamp,
    ) -> Self {
        Self {
            rollout,
            view,
            fleet,
            stable,
            is_first_install: false,
            awaits_config: false,
            lifted: None,
            repeats: true,
            now,
        }
    }
}

/// A verdict that a person has just lifted.
pub(crate) struct Lifted {
    pub verdict: FailedRevision,
    pub kind: SignalKind,
}

/// A release, with the slot states and step counts derived from it. An edit consumes the `Progress` and returns a new
/// one, so the states and counts always agree with the release.
pub(crate) struct Progress<'a> {
    pub scope: Scope<'a>,
    release: ReleaseState,
    states: SlotStates<'a>,
    counts: StepCounts,
}

impl<'a> Progress<'a> {
    pub fn new(scope: Scope<'a>, release: ReleaseState) -> Self {
        let Fleet {
            workload,
            history,
            slots,
            kind,
            ..
        } = scope.fleet;
        let steps = Steps::of(scope.rollout, &release);
        let step = steps.get(release.step);
        // Kubernetes replaces every pod that is left when the hold ends, and drains no node for it.
        let leaves_no_pod = scope.fleet.prepares_nodes
            && release.step >= steps.len()
            && !workload.is_replaced_by_hand();
        let manner = match kind.surges(workload, step) {
            true => Manner::Surges,
            false if leaves_no_pod => Manner::LeavesNoPod,
            false => Manner::Deletes,
        };
        let states = SlotStates::new(workload, history, slots, &release, manner, scope.now);
        let counts = states.count(step, &release);
        let mut progress = Self {
            scope,
            release,
            states,
            counts,
        };
        progress.counts.resizing = kind.is_resizing(&progress.current());
        progress
    }

    /// Applies `edit` to the release, and derives the states and counts again. `edit` sees the states from before.
    pub fn with(mut self, edit: impl FnOnce(&mut ReleaseState, &SlotStates<'a>)) -> Self {
        edit(&mut self.release, &self.states);
        Self::new(self.scope, self.release)
    }

    /// Like [`Self::with`], but keeps the states and counts. Use it only for fields that they do not depend on: the
    /// checks, a clock, or a slot's errors or flaps.
    pub fn noting(mut self, edit: impl FnOnce(&mut ReleaseState)) -> Self {
        edit(&mut self.release);
        self
    }

    /// Sets the progress deadline's clock.
    pub fn with_clock(self, waiting_since: Option<Timestamp>, progress: usize) -> Self {
        self.noting(|release| (release.waiting_since, release.progress) = (waiting_since, progress))
    }

    /// The release as it is to be stored, with the display-only fields such as `steps` and `pause_until` filled in.
    pub fn into_stored(self) -> Release {
        let (steps, pause_until) = (self.step_count(), self.pause_until());
        let Self {
            mut release,
            states,
            ..
        } = self;
        for entry in states.all.iter().filter(|entry| entry.is_updated()) {
            if release.slots.get(entry.name()).unready_before_release {
                release.slots.edit(entry.name()).unready_before_release = false;
            }
        }
        if !release.slots.every_node {
            let is_stray =
                |entry: &&SlotState<'_>| entry.is_new() && !release.slots.has_chosen(entry.name());
            release.updated_outside_steps = states.all.iter().filter(is_stray).count();
        }
        let mut stored = Release {
            steps,
            pause_until,
            ..state::write(release)
        };
        status_size::trim(&mut stored.slots);
        stored
    }

    /// How many steps there are. An edit can leave a release beyond the last of them.
    pub fn step_count(&self) -> usize {
        self.steps().len().max(self.release.step)
    }

    pub fn release(&self) -> &ReleaseState {
        &self.release
    }

    pub fn states(&self) -> &SlotStates<'a> {
        &self.states
    }

    pub fn counts(&self) -> StepCounts {
        self.counts
    }

    pub fn kind(&self) -> &'a dyn WorkloadKind {
        &*self.scope.fleet.kind
    }

    pub fn canary(&self) -> &'a Canary {
        &self.scope.rollout.spec.strategy.canary
    }

    pub fn steps(&self) -> Steps<'a> {
        Steps::of(self.scope.rollout, &self.release)
    }

    pub fn step(&self) -> &'a Step {
        self.steps().get(self.release.step)
    }

    pub fn is_last_step(&self) -> bool {
        self.release.step >= self.steps().len()
    }

    /// The step's timed pause. A policy's steps have to suit any size of workload, so there a step that adds no pod has
    /// a pause of zero. On 3 nodes, 10% is the 1 node that the first step has already taken.
    pub fn soak(&self) -> Option<Span> {
        let is_skipped = self.scope.rollout.policy().is_some()
            && self
                .steps()
                .adds_no_pod(self.release.step, self.states.total);
        self.step()
            .soak()
            .map(|soak| if is_skipped { Span::seconds(0) } else { soak })
    }

    /// When the step's timed pause ends, once it has begun.
    pub fn pause_until(&self) -> Option<Timestamp> {
        Some(self.soak()?.after(self.release.gate_since?))
    }

    /// Whether the release goes to the stable revision: as a rollback, or in steps if that revision is only a guess.
    pub fn goes_back(&self) -> bool {
        self.release.rollback || self.scope.stable == Some(&self.release.revision)
    }

    /// Whether the step took no pod, so that a timed pause would prove nothing.
    pub fn is_untested(&self) -> bool {
        self.counts.goal == 0 && self.release.largest_fleet > 0 && !self.is_last_step()
            || self.awaits_pods()
    }

    /// Whether the workload wants no pod, so that this revision would be released untried.
    /// A last step that follows other steps needs no pod, because the earlier gates were passed with pods or approved.
    pub fn awaits_pods(&self) -> bool {
        self.states.total == 0
            && !self.goes_back()
            && (self.release.step == 1 || !self.is_last_step())
    }

    /// The new pods that must stay up and ready at a gate, each with its slot.
    pub fn watched_pods(&self) -> impl Iterator<Item = (&SlotState<'a>, &'a Pod)> {
        let release = &self.release;
        let is_watched = |entry: &&SlotState<'_>| {
            let (name, node) = (entry.name(), entry.slot.node);
            let joined = node.is_some_and(|node| node.created > release.started_at);
            entry.is_reached()
                && (release.slots.get(name).listed || release.slots.has_chosen(name) && !joined)
                && !release.slots.get(name).unready_before_release
                && !release.slots.get(name).overridden_by_retry
                && !release.slots.has_failed(name)
        };
        let watched = self.states.all.iter().filter(is_watched);
        watched.filter_map(|entry| Some((entry, self.states.new_pod(entry.slot)?)))
    }

    /// Whether the gate after this step has no pod left to protect: the step takes the only pod, or there is none.
    pub fn leaves_nothing_to_protect(&self) -> bool {
        self.counts
            .is_all_of_at_most_one(&self.release, self.scope.fleet.workload)
    }

    pub fn preparation(&self) -> Option<Preparation<'_, 'a>> {
        Some(Preparation {
            settings: self.canary().prepare_node.as_ref()?,
            rollout: &self.scope.rollout.metadata,
            release: &self.release,
            goes_back: self.goes_back(),
            answers: self.scope.view.answers,
            now: self.scope.now,
        })
    }

    /// The current step, as a kind of workload needs it.
    pub fn current(&self) -> CurrentStep<'_, 'a> {
        CurrentStep {
            namespace: &self.scope.rollout.metadata.namespace,
            preparation: self.preparation(),
            workload: self.scope.fleet.workload,
            history: &self.scope.fleet.history,
            release: &self.release,
            steps: self.steps(),
            spec: self.step(),
            states: &self.states,
            counts: self.counts,
            stable: self.scope.stable,
            is_first_install: self.scope.is_first_install,
            spread_by: &self.canary().spread_by,
            critical_nodes: self.scope.fleet.critical_nodes,
            other_releases: self.scope.fleet.other_releases,
            error_grace: self.canary().error_grace(),
            refusal: self.scope.view.refusal,
            now: self.scope.now,
            takes_turns: !self.release.rollback,
            routes_traffic: !self.canary().traffic_routings.is_empty(),
            // A first install's gated pods count as down, so no PodDisruptionBudget could ever be met.
            budgets: (self.canary().respect_disruption_budgets && !self.scope.is_first_install)
                .then_some(self.scope.view.disruption_budgets),
        }
    }
}
