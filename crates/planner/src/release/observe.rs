//! Brings a stored release up to date with the nodes, the steps, and any approval, promotion, retry or recheck.

use tranche_api::{FailedRevision, SignalKind, Step};

use super::progress::{Progress, Scope};
use super::state::ReleaseState;
use super::{cure, down_nodes, position, refused_pods, signals, verdict};
use crate::decision::event::Event;

pub(super) fn observe<'a>(
    scope: Scope<'a>,
    mut release: ReleaseState,
    verdicts: &[FailedRevision],
    events: &mut Vec<Event>,
) -> Progress<'a> {
    release.largest_fleet = release.largest_fleet.max(scope.fleet.wanted());
    // A lifted verdict matters only to a release that has begun. A release at step 0 is judged afresh in any case.
    let lifted = scope
        .lifted
        .filter(|lifted| release.step > 0 && lifted.verdict.revision == release.revision);
    let progress = if release.step == 0 {
        release.head_start = head_start(scope, &release);
        let progress = cure::note_outage(Progress::new(scope, release));
        let progress = position::enter(refused_pods::note(progress), 1);
        if verdict::standing(&progress, verdicts).is_none() {
            events.extend(position::step_started(&progress));
        }
        progress
    } else {
        down_nodes::review(scope, &mut release);
        follow_edited_steps(Progress::new(scope, release), verdicts, events)
    };
    let progress = match lifted {
        Some(lifted) if lifted.kind == SignalKind::Retried => {
            verdict::forgive(progress, &lifted.verdict)
        }
        Some(_) => verdict::recheck(progress),
        None => progress,
    };
    signals::note_openings(progress, events)
}

fn follow_edited_steps<'a>(
    progress: Progress<'a>,
    verdicts: &[FailedRevision],
    events: &mut Vec<Event>,
) -> Progress<'a> {
    let (scope, steps) = (progress.scope, progress.steps());
    if progress.release().steps_digest == steps.digest(progress.release().step) {
        return progress;
    }
    let progress = progress.with(|release, states| {
        if std::mem::take(&mut release.slots.every_node) {
            position::adopt_new_pods(release, states, &Step::REST, usize::MAX);
        }
        release.head_start = head_start(scope, release);
    });
    let has_failed = verdict::standing(&progress, verdicts).is_some();
    let (number, stage) = steps.find_place(progress.states(), progress.release(), has_failed);
    let message = format!("The steps were edited. The release now stands at step {number}.");
    events.push(Event::normal("StepsEdited", message));
    position::go_to(progress, number, stage)
}

/// For a Deployment or a CloneSet, `[new pods, desired pods]` if some pods are new already. With 4 of 10 new, a step of
/// 10% then keeps the 4, and does not shrink them to 1.
fn head_start(Scope { fleet, .. }: Scope<'_>, release: &ReleaseState) -> Option<[usize; 2]> {
    let pods = fleet.slots.iter().flat_map(|slot| slot.running());
    let new = pods.filter(|pod| pod.revision == release.revision).count();
    (!fleet.chooses_slots() && new > 0).then_some([new, fleet.workload.desired])
}
