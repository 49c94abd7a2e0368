//! Times the errors that can heal against `errorGraceSeconds`. A kubelet does not report when such an error began, so
//! the status keeps when each was first seen.

use jiff::Timestamp;
use tranche_api::{Fault, PendingError};

use super::faults::{self, SlotFault};
use super::progress::Progress;
use super::slot_states::SlotState;
use super::state;
use crate::objects::{Pod, fault_of};

/// Starts a clock for each new error, until `most` clocks are running. Drops the clock of each error that has healed.
pub(super) fn keep_clocks(progress: Progress<'_>, most: usize) -> Progress<'_> {
    let release = progress.release();
    let (mut kept, mut started) = (Vec::new(), Vec::new());
    for entry in progress
        .states()
        .all
        .iter()
        .filter(|entry| entry.is_reached())
    {
        let stored = release.slots.get(entry.name()).error.as_ref();
        match showing(&progress, entry) {
            Some(fault) => match stored.filter(|stored| stored.cause == fault.cause) {
                Some(stored) => kept.push(stored.clone()),
                None => started.push(PendingError {
                    name: fault.finding.name,
                    cause: fault.cause,
                    since: progress.scope.now,
                }),
            },
            None => kept.extend(
                stored
                    .filter(|_| is_between_pods(&progress, entry))
                    .cloned(),
            ),
        }
    }
    kept.extend(in_no_slot(&progress));
    started.truncate(most.saturating_sub(kept.len()));
    kept.extend(started);
    progress.noting(|release| {
        release.slots.edit_all(|_, record| record.error = None);
        for error in kept {
            release.slots.edit(&error.name).error.get_or_insert(error);
        }
    })
}

/// The clocks of the pods that have lost their slot, and still have their error. A Deployment's pod can lose it for a
/// moment as the Deployment is scaled down.
fn in_no_slot(progress: &Progress<'_>) -> Vec<PendingError> {
    let (slots, states) = (&progress.release().slots, progress.states());
    if progress.kind().chooses_slots() || slots.all().all(|it| it.error.is_none()) {
        return Vec::new();
    }
    let clock = |pod: &Pod| {
        let stored = slots.get(&pod.name).error.as_ref()?;
        let fault = fault_of(pod, faults::max_restarts(progress))?;
        let has_a_slot = states.all.iter().any(|entry| entry.name() == pod.name);
        (fault.cause == stored.cause && !has_a_slot).then(|| stored.clone())
    };
    let pods = progress.current().pods();
    pods.into_iter().filter_map(clock).collect()
}

/// The errors that are still present after `errorGraceSeconds`.
pub(super) fn lasting(progress: &Progress<'_>) -> Vec<Fault> {
    let (release, grace) = (progress.release(), progress.canary().error_grace());
    if release.slots.all().all(|it| it.error.is_none()) {
        return Vec::new();
    }
    let lasting = |entry: &SlotState<'_>| {
        let stored = release.slots.get(entry.name()).error.as_ref()?;
        let mut fault = showing(progress, entry)?;
        fault.finding.reason = format!("for {grace}, {}", fault.finding.reason);
        (grace.after(stored.since) <= progress.scope.now).then_some(fault)
    };
    progress.states().all.iter().filter_map(lasting).collect()
}

/// When the next error's grace period ends.
pub(super) fn due(progress: &Progress<'_>) -> Option<Timestamp> {
    let errors = progress
        .release()
        .slots
        .all()
        .filter_map(|it| it.error.as_ref());
    let ends = errors.map(|error| progress.canary().error_grace().after(error.since));
    ends.filter(|end| *end > progress.scope.now).min()
}

/// The slot's current error, if it can heal, the slot has not failed already, and no `retry` has overridden it.
fn showing(progress: &Progress<'_>, entry: &SlotState<'_>) -> Option<Fault> {
    let (release, name) = (progress.release(), entry.name());
    let SlotFault { fault, can_heal } = faults::in_slot(progress, entry)?;
    let counts = state::counts(release, &fault) && !release.slots.get(name).overridden_by_retry;
    (can_heal && counts).then_some(fault)
}

/// Whether the slot is waiting for a kubelet to report on its next pod. An error's clock keeps running meanwhile:
/// Kubernetes replaces a pod that a kubelet rejected, and the replacement may be rejected too.
fn is_between_pods(progress: &Progress<'_>, entry: &SlotState<'_>) -> bool {
    let pod = progress.states().new_pod(entry.slot);
    pod.is_none_or(|pod| pod.unreported) && !progress.release().slots.has_failed(entry.name())
}
