//! Handles a template that has no revision yet. Kubernetes normally records the revision. For a held Deployment it does
//! not, so Tranche creates the ReplicaSet.

use tranche_api::{Phase, Reason};
use tranche_protocol::text::digest;

use crate::decision::action::Action;
use crate::decision::request_error::RequestError;
use crate::decision::summary::Summary;
use crate::pass::Pass;
use crate::view::input::Fleet;

/// The status while a template waits for its revision. A release in flight keeps its phase, as the wait
/// is usually brief.
pub(crate) fn awaited(pass: &Pass<'_>, fleet: &Fleet<'_>) -> Summary {
    let (generation, subject) = (fleet.workload.generation, &pass.rollout.spec.workload_ref);
    if pass.view.last_error == Some(&RequestError::TemplateEdited) {
        let message = format!(
            "Kubernetes would match no new ReplicaSet to the template of {subject}, so nothing is released. Have the webhook edit pods, and not ReplicaSets."
        );
        return Summary::new(Phase::Degraded, Reason::ReplicaSetEdited, message);
    }
    let phase = pass.status.phase.filter(|_| pass.status.release.is_some());
    let message = format!("Waiting for Kubernetes to record generation {generation} of {subject}.");
    Summary {
        phase: phase.unwrap_or(Phase::Progressing),
        ..Summary::new(Phase::Progressing, Reason::AwaitingRevision, message)
    }
}

/// Creates the ReplicaSet of a held Deployment's template, under a hash that is not `taken`.
pub(crate) fn create(fleet: &Fleet<'_>, taken: &[String]) -> Option<Action> {
    let workload = fleet.workload;
    let is_recorded = fleet
        .history
        .revisions
        .iter()
        .any(|revision| revision.template == workload.template);
    if !fleet.kind.needs_revision_created()
        || is_recorded
        || !workload.observed
        || workload.hold.is_none()
    {
        return None;
    }
    // The first hash tried depends only on the template, so that a failed revision is recognised if it
    // is applied again.
    let hashes = (0_u32..).map(|collisions| match collisions {
        0 => workload.template.digest(),
        _ => digest(&format!("{collisions}{}", workload.template.text())),
    });
    let mut free = hashes.filter(|hash| fleet.history.get(hash).is_none() && !taken.contains(hash));
    free.next().map(Action::Record)
}
