//! What a release asks the controller about its routing, and what it makes of the answers.

use tranche_api::{Reason, Span, Stage};

use super::misfit;
use super::rehearsal::Rehearsal;
use crate::checks::answer::CheckResult;
use crate::checks::request::{CheckKind, CheckRequest};
use crate::release::gates::{Awaited, Gate};
use crate::release::progress::Progress;

const DETOURS: &str = "detours";
/// How often the namespace's routes are listed.
const DETOURS_INTERVAL: Span = Span::seconds(60);

fn is_routed(progress: &Progress<'_>) -> bool {
    !progress.release().rollback && progress.kind().can_be_staged()
}

fn rehearsal(progress: &Progress<'_>) -> Option<Rehearsal> {
    let routing = progress
        .canary()
        .traffic_routings
        .first()
        .filter(|_| is_routed(progress))?;
    Rehearsal::of(
        progress.scope.rollout,
        routing,
        progress.scope.view.network.as_ref()?,
    )
}

pub(crate) fn requests(progress: &Progress<'_>) -> Vec<CheckRequest> {
    let Some(rehearsal) = rehearsal(progress) else {
        return Vec::new();
    };
    let detours = progress
        .canary()
        .traffic_routings
        .iter()
        .map(|routing| CheckRequest {
            round: DETOURS.into(),
            kind: CheckKind::Detours(routing.clone()),
            interval: Some(DETOURS_INTERVAL),
        });
    let rehearsal = CheckRequest {
        round: rehearsal.round.clone(),
        kind: CheckKind::Rehearsal(rehearsal),
        interval: None,
    };
    detours.chain([rehearsal]).collect()
}

/// Keeps a step from replacing pods until every step's routing has passed its dry run.
pub(super) fn gate(progress: &Progress<'_>) -> Gate {
    let is_due = progress.release().stage == Stage::Replacing
        || progress.scope.rollout.status.traffic.is_none();
    let Some(rehearsal) = is_due.then(|| rehearsal(progress)).flatten() else {
        return Gate::Open;
    };
    let wait = |detail| Gate::wait(Awaited::ExternalBlocker, Reason::RoutingTraffic, detail);
    match progress
        .scope
        .view
        .answer(&rehearsal.round)
        .map(|it| &it.result)
    {
        Some(CheckResult::Passed) => Gate::Open,
        Some(CheckResult::Refused(why)) => {
            Gate::wait(Awaited::Intervention, Reason::RouteUnusable, why)
        }
        Some(CheckResult::Error(why)) => wait(format!("the routing cannot be rehearsed: {why}")),
        _ => wait("rehearsing each step's routing".into()),
    }
}

/// What goes round the split.
pub(crate) fn notes(progress: &Progress<'_>) -> Vec<String> {
    let detours = match progress.scope.view.answer(DETOURS).map(|it| &it.result) {
        Some(CheckResult::Pending(sentence)) => Some(sentence.clone()),
        _ => None,
    };
    let misfit = misfit::detail(progress).filter(|_| is_routed(progress));
    let misfit = misfit.map(|it| format!("The route still reaches both revisions, but {it}, so its other clients reach only the new ones."));
    detours.into_iter().chain(misfit).collect()
}
