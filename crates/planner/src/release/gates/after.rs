//! No pod is replaced while a predecessor (a Rollout in `spec.after`) is releasing or has failed.
//! A promoted release does not wait, nor does one that goes back to the stable revision.

use tranche_api::{Reason, Span, WorkloadRef};

use super::approval;
use super::gate::{Awaited, Gate};
use crate::release::progress::Progress;
use crate::view::predecessors::{self, Predecessor, Standing};

/// How long a new release waits for its predecessors' changes to arrive. One `helm upgrade` writes its workloads in
/// an order of its own, so a predecessor's change may come second.
const SETTLE: Span = Span::seconds(15);

pub(super) fn gate(progress: &Progress<'_>) -> Gate {
    if !applies(progress) {
        return Gate::Open;
    }
    let (scope, started) = (progress.scope, progress.release().started_at);
    if scope.now < SETTLE.after(started) {
        let detail = format!(
            "waiting {SETTLE} for a change to {}",
            scope.rollout.spec.after.join(", ")
        );
        return Gate::wait(
            Awaited::Debounce(SETTLE.after(started)),
            Reason::AwaitingPredecessor,
            detail,
        );
    }
    let all = scope.view.predecessors;
    if let Some((reason, detail)) = predecessors::fault(all) {
        return Gate::wait(Awaited::Intervention, reason, detail);
    }
    let promote = scope.rollout.command("promote");
    let stopped = all
        .iter()
        .find_map(|Predecessor { name, standing }| match standing {
            Standing::Failed => Some(format!(
                "the Rollout {name} goes first, and has failed. Release a fix for it. To go on without it, run {promote}"
            )),
            Standing::Idle {
                given_up: Some(at), ..
            } if *at >= started => Some(format!(
                "the Rollout {name} goes first, and was taken back. Release it again. To go on without it, run {promote}"
            )),
            _ => None,
        });
    match (stopped, all.iter().find(|it| it.standing == Standing::Busy)) {
        (Some(detail), _) => Gate::wait(Awaited::Intervention, Reason::PredecessorFailed, detail),
        (_, Some(busy)) => Gate::wait(
            Awaited::OtherRelease,
            Reason::AwaitingPredecessor,
            format!("waiting for {}, which goes first, to be healthy", busy.name),
        ),
        (None, None) => Gate::Open,
    }
}

/// The predecessors' workloads that this gate assumes to have no held change. The worker reads them afresh before
/// acting, because their Rollouts may not have seen a change yet.
pub(crate) fn presumed_idle(progress: &Progress<'_>) -> Vec<WorkloadRef> {
    let all = progress
        .scope
        .view
        .predecessors
        .iter()
        .filter(|_| applies(progress));
    all.filter_map(|it| match &it.standing {
        Standing::Idle { workload, .. } => Some(workload.clone()),
        _ => None,
    })
    .collect()
}

fn applies(progress: &Progress<'_>) -> bool {
    !progress.scope.rollout.spec.after.is_empty()
        && !progress.goes_back()
        && !approval::is_promoted(progress)
}
