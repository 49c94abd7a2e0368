//! The deadline of the waits that are no part of a step: for Kubernetes to record a revision, for the
//! policy to end a hold, and for an idle workload to serve. They give no verdict, and keep trying.

use jiff::Timestamp;
use tranche_api::{Phase, Rollout, Status};
use tranche_protocol::names::{NATIVE_UPDATE, OUTAGES};

use super::contribution::Decision;

pub(crate) fn enforce(
    rollout: &Rollout,
    now: Timestamp,
    status: &mut Status,
    decision: &mut Decision,
) {
    let summary = &mut decision.summary;
    let Some(stalled) = summary.stalls_as else {
        status.waiting_since = None;
        return;
    };
    // The fix for an idle workload does not inherit its clock.
    let is_idle = |reason| OUTAGES.contains(&reason) || reason == NATIVE_UPDATE;
    if rollout
        .status
        .reason()
        .is_some_and(|before| is_idle(before) != is_idle(stalled))
    {
        status.waiting_since = None;
    }
    let allowed = rollout.spec.strategy.canary.progress_deadline();
    let deadline = allowed.after(*status.waiting_since.get_or_insert(now));
    if now < deadline {
        decision.wakes.push(deadline);
    } else {
        (summary.phase, summary.reason) = (Phase::Degraded, stalled);
        summary.message = format!("No progress for {allowed}. {}", summary.message);
    }
}
