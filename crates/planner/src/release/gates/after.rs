//! No pod is replaced while a Rollout that goes first is releasing, or has failed. Going back waits for none.

use tranche_api::{Reason, Span, WorkloadRef};

use super::approval;
use super::gate::{Awaited, Gate};
use crate::release::progress::Progress;
use crate::view::predecessors::{self, Predecessor, Standing};

/// One `helm upgrade` writes its workloads in an order of its own, so their changes get this long to land.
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
    let own = &scope.rollout.metadata.name;
    let stopped = all
        .iter()
        .find_map(|Predecessor { name, standing }| match standing {
            Standing::Failed => Some(format!(
                "{name} goes first, and has failed; release it anew, or promote {own}"
            )),
            Standing::Idle {
                given_up: Some(at), ..
            } if *at >= started => Some(format!(
                "{name} goes first, and was taken back; release it again, or promote {own}"
            )),
            _ => None,
        });
    match (stopped, all.iter().find(|it| it.standing == Standing::Busy)) {
        (Some(detail), _) => Gate::wait(Awaited::Intervention, Reason::PredecessorFailed, detail),
        (_, Some(busy)) => Gate::wait(
            Awaited::Predecessor,
            Reason::AwaitingPredecessor,
            format!("waiting for {}, which goes first, to be healthy", busy.name),
        ),
        (None, None) => Gate::Open,
    }
}

/// The workloads that an open gate takes to have no change held. Their Rollouts may not know yet.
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
