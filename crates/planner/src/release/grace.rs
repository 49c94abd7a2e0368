//! Times the errors that can heal against `errorGraceSeconds`. A kubelet does not report when such an error began, so
//! the status keeps when each was first seen.

use jiff::Timestamp;
use tranche_api::{Fault, PendingError};

use super::faults::{self, SlotFault};
use super::progress::Progress;
use super::slot_states::SlotState;
use super::state;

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
    started.truncate(most.saturating_sub(kept.len()));
    kept.extend(started);
    progress.noting(|release| {
        release.slots.edit_all(|_, record| record.error = None);
        for error in kept {
            release.slots.edit(&error.name).error.get_or_insert(error);
        }
    })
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
