//! One pass over the release in flight.

use crate::kind::Motion;
use tranche_api::{FailedRevision, Release};

use super::gates::gate::Wait;
use super::intent::Intent;
use super::progress::{Progress, Scope};
use super::{
    advance, deadline, down_nodes, drive, follow_up, gates, interference, observe, report, state,
    verdict,
};
use crate::decision::contribution::Contribution;
use crate::decision::event::Event;
use crate::traffic::split::Routing;
use crate::traffic::{questions, wanted};

/// Returns the release to store, what to do once it is stored, and how traffic should be routed.
pub(super) fn reconcile(
    scope: Scope<'_>,
    stored: Release,
    verdicts: &mut Vec<FailedRevision>,
    events: &mut Vec<Event>,
) -> (Release, Contribution, Routing) {
    // Observe: where each slot stands, given the nodes and the steps as they are now.
    let progress = observe::observe(scope, state::read(stored), verdicts, events);
    // Judge: the new pods and the checks may fail the revision.
    let progress = verdict::judge(progress, verdicts, events);
    // Gate: a release that has not failed goes through every gate that is open.
    let (progress, intent) = match verdict::interruption(&progress, verdicts) {
        Some(intent) => (progress, intent),
        None => advance::advance(progress, events),
    };
    let (progress, intent) = deadline::enforce(progress, intent, verdicts, events);
    let turn = super::turn::of(&progress, &intent);
    let progress = match intent {
        Intent::Stop(_) => progress,
        _ => gates::freeze::note(progress, events),
    };
    let progress = progress.noting(|release| release.turn = turn);
    // Drive: the intent is settled, and only now becomes actions.
    let actions = drive::drive(&progress, &intent);
    let routing = drive::route(&progress, &intent);
    // Report: what is happening, or why nothing is.
    let contribution = Contribution {
        summary: Some(report::summary(&progress, &intent)),
        notes: interference::note(&progress)
            .into_iter()
            .chain(questions::notes(&progress))
            .collect(),
        budgets_in_use: drive::budgets_in_use(&progress, &intent, &actions),
        actions,
        ..follow_up::of(&progress, &intent)
    };
    (progress.into_stored(), contribution, routing)
}

/// A pass with no gates, for a release that is not allowed to move. Its new pods are still judged, and
/// lose their traffic if the revision fails. The template is not reverted, as the workload may have a newer one.
pub(super) fn judge_only(
    scope: Scope<'_>,
    stored: Release,
    verdicts: &mut Vec<FailedRevision>,
    events: &mut Vec<Event>,
) -> (Release, Contribution, Routing) {
    let mut release = state::read(stored);
    release.turn = None;
    down_nodes::review(scope, &mut release);
    let progress = verdict::judge(Progress::new(scope, release), verdicts, events);
    let verdict = verdict::standing(&progress, verdicts);
    let intent = verdict::interruption(&progress, verdicts)
        .unwrap_or(Intent::Pause(Wait::for_a_newer_template()));
    // Keep the claim on the PodDisruptionBudgets while the workload's generation is not yet observed. Lowering a
    // partition makes a new generation, and the pod that it releases has yet to be replaced.
    let is_brief = !scope.fleet.workload.observed && verdict.is_none();

    let motion = if verdict.is_some() {
        Motion::Failed
    } else {
        Motion::Paused
    };
    let resizes = must_be_scaled(&progress)
        .then(|| progress.kind().maintain(&progress.current(), motion, &[]));
    let actions = resizes.unwrap_or_default();
    let contribution = Contribution {
        notes: Vec::from_iter(verdict.map(FailedRevision::sentence)),
        budgets_in_use: drive::budgets_in_use(&progress, &intent, &actions),
        actions,
        keeps_budgets_in_use: is_brief,
        ..follow_up::of(&progress, &intent)
    };
    let routing = match must_be_scaled(&progress) {
        true => drive::route(&progress, &intent),
        false => wanted::while_standing_still(&progress, verdict.is_some()),
    };
    (progress.into_stored(), contribution, routing)
}

/// A rollback while a newer template waits for its config. A Deployment's goes on, as far as Kubernetes lets it. Any
/// other stands still, but no request is left with a revision that has lost its pods.
pub(super) fn roll_back_only(scope: Scope<'_>, stored: Release) -> Option<(Contribution, Routing)> {
    let workload = scope.fleet.workload;
    if !scope.awaits_config || !workload.observed || workload.hold.is_none() {
        return None;
    }
    let progress = Progress::new(scope, state::read(stored));
    if !must_be_scaled(&progress) {
        return Some((
            Contribution::default(),
            wanted::while_standing_still(&progress, false),
        ));
    }
    let intent = Intent::Wait(Wait::for_a_newer_template());
    let actions = drive::drive(&progress, &intent);
    let contribution = Contribution {
        budgets_in_use: drive::budgets_in_use(&progress, &intent, &actions),
        actions,
        ..Contribution::default()
    };
    Some((contribution, drive::route(&progress, &intent)))
}

/// Nothing else scales a held Deployment, and a new template may wait for its ConfigMap for any length of time.
fn must_be_scaled(progress: &Progress<'_>) -> bool {
    let (scope, workload) = (progress.scope, progress.scope.fleet.workload);
    scope.awaits_config
        && workload.observed
        && workload.hold.is_some()
        && progress.kind().needs_revision_created()
}
