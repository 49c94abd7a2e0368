//! One release, from the hold to the restore.
//!
//! Each step replaces pods until its goal is met, then stands at its gate. A step may touch only
//! the slots that the stored status lists as chosen, and only while fewer than its goal are reached.

mod advance;
pub(crate) mod begin_end;
mod blockers;
pub(crate) mod cure;
mod deadline;
mod down_nodes;
mod drive;
mod evictions;
mod faults;
mod flapping;
pub mod forecast;
pub(crate) mod gates;
mod grace;
mod intent;
mod observe;
mod position;
pub(crate) mod progress;
mod refused_pods;
mod report;
mod restarts;
mod rollback;
pub(crate) mod signals;
pub(crate) mod slot_states;
pub(crate) mod stable;
mod status_size;
pub(crate) mod steps;
mod verdict;
pub(crate) mod verdict_override;

pub(crate) use progress::Scope;

use tranche_api::{FailedRevision, Release};

use self::gates::gate::Wait;
use self::intent::Intent;
use crate::decision::contribution::{Decision, Event};

/// One pass over a release. Gives the release as it is to be stored, and what to do once it is.
pub(crate) fn reconcile(
    scope: Scope<'_>,
    stored: Release,
    verdicts: &mut Vec<FailedRevision>,
    events: &mut Vec<Event>,
) -> (Release, Decision) {
    // Observe: where each slot stands, given the nodes and the steps as they are now.
    let progress = observe::observe(scope, stored, verdicts, events);

    // Judge: the new pods and the checks may fail the revision.
    let progress = verdict::judge(progress, verdicts, events);

    // Gate: a release that has not failed goes through every gate that is open.
    let (progress, intent) = match verdict::standing(&progress, verdicts) {
        Some(verdict) => (progress, Intent::Stop(verdict.clone())),
        None if verdict::awaits_fresh_view(&progress) => {
            (progress, Intent::Wait(Wait::for_fresh_view()))
        }
        None => advance::advance(progress, events),
    };
    let (progress, intent) = deadline::enforce(progress, intent, verdicts, events);

    // Drive: the intent is settled, and only now becomes actions.
    let actions = drive::drive(&progress, &intent);
    let routing = drive::route(&progress, &intent);

    // Report: what is happening, or why nothing is.
    let (release, decision) = report::report(progress, &intent, actions);
    (
        release,
        Decision {
            routing,
            ..decision
        },
    )
}
