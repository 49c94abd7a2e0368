//! Where each slot stands in a release.

use jiff::Timestamp;
use tranche_api::{Finding, Span, Step};

use super::state::ReleaseState;
use crate::objects::{Node, Pod, Workload};
use crate::view::history::{History, SameTemplate};
use crate::view::slot::Slot;

#[derive(Debug, Clone, Copy)]
pub(crate) enum State<'a> {
    /// Left out of the release and its budget.
    Skipped,
    /// Runs one pod, of another revision.
    Old(&'a Pod),
    /// The slot's old pod is lent to the Rollout, so that the DaemonSet starts a new pod beside it.
    Surging { old: &'a Pod, new: Option<&'a Pod> },
    /// Runs several pods. Kubernetes is about to delete all but this one, the oldest.
    Crowded(&'a Pod),
    /// Has never run the workload, and has a pod that waits for a step to remove its scheduling gate.
    Gated(&'a Pod),
    /// Runs no pod, and waits for a new one.
    Vacant,
    /// Runs no pod, and Kubernetes will create an old one here. The release did not cause the gap.
    Missing,
    /// Runs a new pod that is not available.
    Starting(&'a Pod),
    /// Runs a new pod that is available.
    Updated,
}

#[derive(Debug, Clone, Copy)]
pub(crate) struct SlotState<'a> {
    pub slot: &'a Slot<'a>,
    pub state: State<'a>,
    /// Whether the slot has an available pod that is not about to be deleted.
    pub serving: bool,
    /// Whether its new pod is unavailable without that being held against the release.
    pub is_waived: bool,
    /// Whether the slot's node is NotReady but stays in the release, because the new pod may cure it.
    pub repairable: bool,
}

/// How the current step replaces pods.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Manner {
    /// It starts new pods beside the old ones.
    Surges,
    Deletes,
    /// It deletes old pods, even on the nodes whose failure the release has tolerated.
    LeavesNoPod,
}

/// A slot, and the old pod in it.
pub(crate) type OldPod<'a> = (SlotState<'a>, &'a Pod);

pub(crate) struct SlotStates<'a> {
    pub all: Vec<SlotState<'a>>,
    /// How many pods the workload wants.
    pub total: usize,
    /// Pods that Kubernetes says it wants, on nodes that we have not seen yet.
    pub unseen: usize,
    target: SameTemplate<'a>,
    rollback: bool,
    min_ready: Span,
    now: Timestamp,
}

/// One step's counts, among the slots that it selects.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct StepCounts {
    /// How many slots the step should leave on the new revision.
    pub goal: usize,
    /// Slots whose old pod is gone or going.
    pub reached: usize,
    /// Slots whose new pod is available.
    pub updated: usize,
    /// Slots whose new pod is unavailable without that being held against the release.
    pub waived: usize,
    /// Reached slots that a step chose.
    pub canaries: usize,
    /// Canaries whose new pod is available or waived.
    pub settled: usize,
    /// Canaries whose new pod is neither available nor waived. A step that takes every node also counts `unseen` here.
    pub unsettled: usize,
    /// Whether `retry` has overridden a cause of failure, so that the step can finish with no available new pod.
    pub retried: bool,
    /// Whether ReplicaSets have yet to reach their sizes, and shed any surge.
    pub resizing: bool,
}

impl StepCounts {
    /// Whether the workload has wanted at most one pod throughout this release, and the step's goal covers that pod.
    pub fn is_all_of_at_most_one(self, release: &ReleaseState, workload: &Workload) -> bool {
        let pods = release.largest_fleet.max(workload.desired);
        pods <= 1 && self.goal == pods
    }

    pub fn is_done(self) -> bool {
        self.updated + self.waived >= self.goal
            && (self.updated >= self.goal.min(1) || self.retried)
            && self.unsettled == 0
            && !self.resizing
    }
}

impl<'a> SlotStates<'a> {
    pub fn new(
        workload: &Workload,
        history: &History<'a>,
        slots: &'a [Slot<'a>],
        release: &ReleaseState,
        manner: Manner,
        now: Timestamp,
    ) -> Self {
        let total = slots.iter().filter(|slot| slot.wanted).count();
        let mut states = Self {
            all: Vec::new(),
            total,
            unseen: workload.desired.saturating_sub(total),
            target: history.same_template(&release.revision),
            rollback: release.rollback,
            min_ready: workload.min_ready,
            now,
        };
        states.all = slots
            .iter()
            .map(|slot| states.classify(slot, release, manner))
            .collect();
        states
    }

    /// Whether the pod is of the revision that is being released.
    pub fn is_new(&self, pod: &Pod) -> bool {
        self.target.contains(&pod.revision)
    }

    pub fn new_pod(&self, slot: &Slot<'a>) -> Option<&'a Pod> {
        slot.running().find(|pod| self.is_new(pod))
    }

    /// Whether the pod has been ready for `minReadySeconds`, on a node that is up.
    /// Outside a rollback, a new pod that reads the live ConfigMaps is never available. It proves nothing about the
    /// staged config, so it must not allow an old pod to be deleted.
    pub fn is_available(&self, slot: &Slot<'_>, pod: &Pod) -> bool {
        !slot.is_down()
            && (self.rollback || !pod.reads_live_config() || !self.is_new(pod))
            && pod
                .available_at(self.min_ready)
                .is_some_and(|instant| instant <= self.now)
    }

    /// Like `is_available`, for a pod whose slot has no node.
    pub fn is_replica_available(&self, pod: &Pod) -> bool {
        self.is_available(&Slot::replica(&pod.name, None), pod)
    }

    fn classify(
        &self,
        slot: &'a Slot<'a>,
        release: &ReleaseState,
        manner: Manner,
    ) -> SlotState<'a> {
        let surge = manner == Manner::Surges;
        let lent = slot.running().find(|pod| pod.lent_to.is_some());
        let failed = || release.slots.has_failed(&slot.name);
        let owned = || slot.running().filter(|pod| pod.lent_to.is_none());
        let state = match (lent, owned().min_by_key(|pod| (pod.created, &pod.name))) {
            (Some(old), new) => State::Surging { old, new },
            _ if release.slots.get(&slot.name).skipped => State::Skipped,
            (None, Some(oldest)) if owned().nth(1).is_some() => State::Crowded(oldest),
            (None, Some(pod)) if self.is_new(pod) && self.is_available(slot, pod) => State::Updated,
            (None, Some(pod)) if self.is_new(pod) => State::Starting(pod),
            // Skip an old pod that Kubernetes would not replace, or whose cordoned node can take no surge pod.
            (None, Some(pod))
                if !slot.wanted || (surge && slot.is_cordoned() && pod.ready_since.is_some()) =>
            {
                State::Skipped
            }
            // This node's surge failed, within `failureThreshold`, and its old pod was handed back. If the node is up
            // but that pod is not serving either, the slot stays in the release, so that it uses up budget.
            (None, Some(pod))
                if slot.node.is_some()
                    && failed()
                    && (slot.is_down()
                        || self.is_available(slot, pod) && manner != Manner::LeavesNoPod
                        || surge && pod.ready_since.is_some()) =>
            {
                State::Skipped
            }
            (None, Some(pod)) => State::Old(pod),
            (None, None) if let Some(pod) = slot.gated.filter(|_| slot.wanted) => State::Gated(pod),
            (None, None) if slot.fills_with_old => State::Missing,
            (None, None) => {
                let died_in_the_release = slot.is_down()
                    && (!slot.pods.is_empty() || release.slots.get(&slot.name).listed);
                if slot.wanted || died_in_the_release {
                    State::Vacant
                } else {
                    State::Skipped
                }
            }
        };
        let serving = match state {
            State::Old(pod) | State::Crowded(pod) => self.is_available(slot, pod),
            State::Surging { old, new } => new
                .into_iter()
                .chain([old])
                .any(|pod| self.is_available(slot, pod)),
            State::Updated => true,
            State::Skipped
            | State::Gated(_)
            | State::Vacant
            | State::Missing
            | State::Starting(_) => false,
        };
        let is_waived = match state {
            State::Starting(_) => {
                release.slots.get(&slot.name).unready_before_release
                    || release.slots.get(&slot.name).overridden_by_retry
                    || failed()
            }
            State::Vacant => slot.is_down() && failed(),
            _ => false,
        };
        SlotState {
            slot,
            state,
            serving,
            is_waived,
            repairable: release.repairing && slot.is_repairable(),
        }
    }

    /// Each slot that runs one old pod, with that pod.
    pub fn old(&self) -> impl Iterator<Item = OldPod<'a>> + Clone {
        self.all.iter().filter_map(|entry| match entry.state {
            State::Old(pod) => Some((*entry, pod)),
            _ => None,
        })
    }

    /// Each slot that a step could take, with its old or gated pod.
    pub fn unreached(&self) -> impl Iterator<Item = OldPod<'a>> + Clone {
        self.all.iter().filter_map(|entry| match entry.state {
            State::Old(pod) | State::Gated(pod) => Some((*entry, pod)),
            _ => None,
        })
    }

    /// The slots that take part in the release.
    pub fn active(&self) -> impl Iterator<Item = &SlotState<'a>> + Clone {
        self.all
            .iter()
            .filter(|entry| !matches!(entry.state, State::Skipped))
    }

    /// How far `step` has come.
    pub fn count(&self, step: &Step, release: &ReleaseState) -> StepCounts {
        let mut counts = StepCounts {
            retried: !release.overridden.is_empty(),
            ..StepCounts::default()
        };
        let (mut wanted, mut active) = (0, 0);
        for entry in self.all.iter().filter(|entry| entry.is_selected_by(step)) {
            wanted += usize::from(entry.slot.wanted);
            active += usize::from(
                !matches!(entry.state, State::Skipped)
                    && !entry.is_stranded()
                    && (entry.is_new() || !entry.slot.frozen),
            );
            let (updated, canary) = (entry.is_updated(), entry.is_canary(release));
            counts.reached += usize::from(entry.is_reached());
            counts.updated += usize::from(updated);
            counts.waived += usize::from(entry.is_waived);
            counts.canaries += usize::from(canary);
            counts.settled += usize::from(canary && (updated || entry.is_waived));
        }
        counts.unsettled = counts.canaries - counts.settled;
        let asked = step.replicas.ceil(wanted);
        counts.goal = if asked >= wanted {
            active
        } else {
            asked.min(active)
        };
        if release.slots.every_node || asked >= wanted && step.node_selector.is_none() {
            counts.unsettled += self.unseen;
        }
        counts
    }
}

impl<'a> SlotState<'a> {
    pub fn name(&self) -> &'a str {
        &self.slot.name
    }

    pub fn is_selected_by(&self, step: &Step) -> bool {
        step.node_selector.as_ref().is_none_or(|selector| {
            self.slot
                .node
                .is_some_and(|node| selector.matches(&node.labels))
        })
    }

    /// Whether the slot's old pod is on a node that is down, where it cannot be replaced.
    pub fn is_stranded(&self) -> bool {
        matches!(self.state, State::Old(_) | State::Gated(_))
            && self.slot.is_down()
            && !self.repairable
    }

    pub fn is_reached(&self) -> bool {
        !matches!(
            self.state,
            State::Skipped | State::Old(_) | State::Gated(_) | State::Missing
        ) && (self.is_new() || !self.slot.frozen)
    }

    /// Whether a step chose this slot, and the release has reached it: its old pod is gone or going.
    pub fn is_canary(&self, release: &ReleaseState) -> bool {
        self.is_reached() && release.slots.has_chosen(self.name())
    }

    pub fn is_gated(&self) -> bool {
        matches!(self.state, State::Gated(_))
    }

    pub fn is_updated(&self) -> bool {
        matches!(self.state, State::Updated)
    }

    pub fn is_new(&self) -> bool {
        matches!(self.state, State::Starting(_) | State::Updated)
    }

    pub fn finding(&self, pod: Option<&Pod>, reason: String) -> Finding {
        self.slot.finding(pod, reason)
    }

    /// What this slot is waiting for, if anything.
    pub fn obstacle(&self, release: &ReleaseState, refusal: Option<&str>) -> Option<Finding> {
        let [old, new] = release.pod_words();
        let leaving = self.slot.pods.iter().copied().find(|pod| pod.terminating);
        let (pod, reason) = match (self.state, leaving) {
            (State::Skipped | State::Gated(_), _) | (State::Updated, None) => return None,
            (State::Old(_), _) if self.serving => return None,
            (State::Old(pod), _) => (Some(pod), format!("{old} pod {}", why_unavailable(pod))),
            (State::Starting(pod) | State::Surging { new: Some(pod), .. }, _) => {
                (Some(pod), why_unavailable(pod))
            }
            (State::Crowded(pod), _) => (
                Some(pod),
                "waiting for Kubernetes to remove a second pod".into(),
            ),
            (_, Some(pod)) => (Some(pod), "still terminating".into()),
            (State::Missing, None) => (None, why_no_pod(old, refusal)),
            (_, None) => (None, why_no_pod(new, refusal)),
        };
        let down = self.slot.node.filter(|node| !node.ready);
        Some(self.finding(pod, down.map_or(reason, Node::why_not_ready)))
    }
}

pub(crate) fn why_unavailable(pod: &Pod) -> String {
    let state = pod.fault_reason.as_deref().unwrap_or("not ready");
    match (&pod.last_exit, pod.ready_since) {
        (_, Some(_)) => "ready for less than minReadySeconds".into(),
        (Some(exit), None) => format!("{}, {exit}", state.split(':').next().unwrap_or(state)),
        (None, None) => state.into(),
    }
}

pub(crate) fn why_no_pod(which: &str, refusal: Option<&str>) -> String {
    match refusal {
        Some(refusal) => format!("no {which} pod: {refusal}"),
        None => format!("no {which} pod yet"),
    }
}
