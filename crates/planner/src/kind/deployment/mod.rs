//! A Deployment's pods have no node or ordinal to identify them, so they are assigned to one slot per replica:
//! new pods first, then those that the new ReplicaSet has yet to create, then old pods.

mod resize;

use std::cmp::Reverse;

use tranche_api::Finding;

use self::resize::Goal;
use super::allowance::Allowance;
use super::batch::Batch;
use super::current_step::CurrentStep;
use super::limit::Limit;
use super::workload_kind::{Motion, WorkloadKind};
use crate::decision::action::Action;
use crate::objects::{Node, Pod, Store, Workload};
use crate::release::slot_states::{OldPod, SlotState, why_no_pod, why_unavailable};
use crate::view::history::{History, ReplicaSet};
use crate::view::loan::Loan;
use crate::view::slot::Slot;

#[derive(Debug)]
pub(super) struct Deployment {
    pub paused: bool,
    pub recreate: bool,
}

impl WorkloadKind for Deployment {
    fn slots<'a>(
        &self,
        workload: &Workload,
        history: &History<'a>,
        _: &'a Store<Pod>,
        _: &'a Store<Node>,
    ) -> Vec<Slot<'a>> {
        let is_new = |set: &&ReplicaSet<'_>| {
            history
                .target
                .is_some_and(|target| target.name == set.revision.name)
        };
        let (new, mut old): (Vec<_>, Vec<_>) = history.replica_sets.iter().partition(is_new);
        let filled = |pod: &&'a Pod| Slot::replica(&pod.name, Some(*pod));
        let mut slots: Vec<_> = new.iter().flat_map(|set| &set.pods).map(filled).collect();
        for set in &new {
            let owed = set
                .size
                .replicas
                .min(workload.desired)
                .saturating_sub(set.pods.len());
            slots.extend((0..owed).map(|_| Slot::replica(&set.revision.name, None)));
        }
        for surplus in slots.iter_mut().skip(workload.desired) {
            surplus.wanted = false;
        }
        // Unready old pods get slots first, because a step may have to wait for them. Those of the latest revisions
        // come next, because their release is still judged while a newer template waits.
        old.sort_by_key(|set| Reverse(set.revision.number));
        let mut old: Vec<_> = old.iter().flat_map(|set| &set.pods).collect();
        old.sort_by_key(|pod| pod.ready_since.is_some());
        let room = workload.desired.saturating_sub(slots.len());
        slots.extend(old.into_iter().take(room).map(filled));
        let missing = slots.len()..workload.desired;
        slots.extend(missing.map(|index| Slot {
            fills_with_old: true,
            ..Slot::replica(format!("replica {}", index + 1), None)
        }));
        slots
    }

    fn due<'a>(&self, step: &CurrentStep<'_, 'a>) -> Vec<OldPod<'a>> {
        step.states.old().take(step.remaining()).collect()
    }

    /// Always empty: a Deployment's pods move only through the sizes that [`Self::maintain`] sets.
    fn next_batch(&self, _: &CurrentStep<'_, '_>) -> Batch {
        Batch::default()
    }

    /// Sizes the ReplicaSets in every pass, because during a hold nothing else follows a change of `spec.replicas`.
    fn maintain(&self, step: &CurrentStep<'_, '_>, motion: Motion, _: &[Loan<'_>]) -> Vec<Action> {
        if is_overtaken(step) {
            return Vec::new();
        }
        let available = |set: &ReplicaSet<'_>| {
            set.pods
                .iter()
                .filter(|pod| step.states.is_replica_available(pod))
                .count()
        };
        goal(step, motion).resize(self.sets(step), available)
    }

    fn limit(&self, step: &CurrentStep<'_, '_>) -> Limit {
        limit(step)
    }

    fn at_once(&self, step: &CurrentStep<'_, '_>) -> usize {
        if step.steps.adds_pods(step.release.step) {
            return step.counts.goal.max(1);
        }
        let surge = step.workload.budget.max_surge.ceil(step.states.total);
        (step.max_unavailable().floor(step.size()) + surge).max(1)
    }

    fn may_take_all(&self, step: &CurrentStep<'_, '_>, motion: Motion, revision: &str) -> bool {
        goal(step, motion).empties(self.sets(step), revision)
    }

    fn chooses_slots(&self) -> bool {
        false
    }

    fn can_be_staged(&self) -> bool {
        !self.recreate
    }

    fn is_paused(&self) -> bool {
        self.paused
    }

    fn needs_revision_created(&self) -> bool {
        true
    }

    /// A step also moves the pods of an abandoned revision back to the stable one, which can take longer than its own.
    fn progress(&self, step: &CurrentStep<'_, '_>) -> usize {
        step.counts.settled
            + step
                .workload
                .desired
                .saturating_sub(abandoned_replicas(step))
    }

    fn is_resizing(&self, step: &CurrentStep<'_, '_>) -> bool {
        !goal(step, Motion::Advancing).is_met(self.sets(step))
    }

    /// A ReplicaSet replaces a failed pod without deleting it, so the failed pod is still there but in no slot. A
    /// running pod has none either if a newer template's pods fill them all.
    fn failed_pods<'a>(&self, step: &CurrentStep<'_, 'a>) -> Vec<&'a Pod> {
        let release = step.release;
        let Some(set) = self
            .sets(step)
            .iter()
            .find(|set| set.revision.hash == release.revision)
        else {
            return Vec::new();
        };
        let has_slots = step.states.all.iter().any(SlotState::is_new);
        let crowded_out = set
            .pods
            .iter()
            .filter(|pod| !has_slots && !pod.reads_live_config());
        let in_no_slot = set.finished.iter().chain(crowded_out).copied();
        in_no_slot
            .filter(|pod| pod.was_created_since(release.started_at))
            .collect()
    }

    /// The unavailable pods outside the slots, and the ReplicaSets that lack pods. The next resize may wait for either.
    fn other_blockers(&self, step: &CurrentStep<'_, '_>) -> Vec<Finding> {
        let sets = self.sets(step).iter();
        let pods = sets
            .clone()
            .flat_map(|set| &set.pods)
            .filter(|pod| !step.states.is_replica_available(pod));
        let short = sets
            .filter(|set| set.pods.len() < set.size.replicas)
            .map(|set| Finding {
                name: set.revision.name.clone(),
                pod: None,
                node: None,
                reason: why_no_pod(step.release.pod_words()[0], step.refusal),
            });
        pods.map(|pod| pod.finding(format!("old pod {}", why_unavailable(pod))))
            .chain(short)
            .collect()
    }
}

impl Deployment {
    /// The ReplicaSets that Tranche resizes. Under `Recreate` there are none.
    fn sets<'a>(&self, step: &CurrentStep<'_, 'a>) -> &'a [ReplicaSet<'a>] {
        match self.recreate {
            true => &[],
            false => &step.history.replica_sets,
        }
    }
}

/// Whether a newer template, which waits for its config, already has every replica. Kubernetes then empties any other
/// ReplicaSet as soon as it grows.
fn is_overtaken(step: &CurrentStep<'_, '_>) -> bool {
    let total = step.workload.desired;
    let newer = step
        .history
        .target
        .filter(|it| it.hash != step.release.revision);
    newer.and_then(|it| it.size.as_ref()).is_some_and(|size| {
        total > 0 && (size.replicas, size.available, size.of_total) == (total, total, Some(total))
    })
}

/// The sizes that the step wants for the ReplicaSets. Unless the release is advancing, the new one may only shrink.
fn goal<'p>(step: &CurrentStep<'p, 'p>, motion: Motion) -> Goal<'p> {
    let (release, total) = (step.release, step.workload.desired);
    let size = step
        .history
        .get(&release.revision)
        .and_then(|set| set.size.as_ref());
    let present = size.map_or(0, |size| size.replicas);
    let head_start = release.head_start_of(total);
    let passed = step.steps.most_before(release.step, total);
    let new = step.counts.goal.max(head_start).max(passed).min(total);
    let surge = step.workload.budget.max_surge.ceil(total);
    let new = if motion == Motion::Advancing {
        new
    } else {
        new.min(present)
    };
    let adds_pods = step.steps.adds_pods(release.step);
    // Stable pods that are failing could not take the place of an abandoned revision's pods that work.
    let is_failing = |pod: &&Pod| {
        step.stable == Some(pod.revision.as_str())
            && pod.ready_since.is_none()
            && release.slots.get(&pod.name).failing_before_release
    };
    let failing = step.pods().into_iter().filter(is_failing).count();
    let is_curing = failing > 0;
    // Those pods can go only once extra new pods work, so they must leave room for them.
    let abandoned = if is_curing {
        abandoned_replicas(step)
    } else {
        0
    };
    Goal {
        target: &release.revision,
        stable: step.stable,
        total,
        new,
        adds_pods,
        only_stable: adds_pods || step.routes_traffic && !is_curing,
        stand_ins: if adds_pods {
            failing.saturating_sub(new)
        } else {
            0
        },
        keep_old: motion == Motion::Failed,
        disruptions: Allowance::new(step, limit(step)).disruptions(),
        surge: if adds_pods {
            surge + new + abandoned
        } else {
            surge
        },
        unavailable: limit(step).pods(),
    }
}

/// The step's `maxUnavailable` in pods, rounded down: 25% of 3 replicas is 0. If `maxSurge` is 0 too, the limit
/// becomes 1, as otherwise no pod could be replaced.
fn limit(step: &CurrentStep<'_, '_>) -> Limit {
    let has_no_surge = step.workload.budget.max_surge.ceil(step.workload.desired) == 0;
    Limit::Unavailable(
        step.max_unavailable()
            .floor(step.size())
            .max(has_no_surge.into()),
    )
}

/// The sum of the sizes of the ReplicaSets that are neither the new one nor the stable one.
fn abandoned_replicas(step: &CurrentStep<'_, '_>) -> usize {
    let is_abandoned = |set: &&ReplicaSet<'_>| {
        set.revision.hash != step.release.revision && step.stable != Some(&set.revision.hash)
    };
    let abandoned = step.history.replica_sets.iter().filter(is_abandoned);
    abandoned.map(|set| set.size.replicas).sum()
}
