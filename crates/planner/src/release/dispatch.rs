//! Finds out which release is in flight, if any, and whether it may move.

use tranche_api::{Phase, Reason, Release, Stage};

use super::progress::Scope;
use super::{begin_end, in_flight, signals, stable, verdict_override};
use crate::config::block::ConfigBlock;
use crate::decision::action::Action;
use crate::decision::contribution::Contribution;
use crate::decision::summary::Summary;
use crate::kind::end_loans;
use crate::lifecycle::mandate::Mandate;
use crate::lifecycle::{idle, migrate, revision};
use crate::objects::Revision;
use crate::pass::Pass;
use crate::report::counts;
use crate::traffic::split::Routing;
use crate::view::build::MOST_PODS;
use crate::view::input::Fleet;

pub(crate) fn reconcile(
    pass: &mut Pass<'_>,
    mandate: Mandate<'_>,
    config: ConfigBlock,
) -> (Contribution, Routing) {
    match mandate {
        Mandate::Release(fleet) => release(pass, fleet, config),
        Mandate::Judge(fleet) => judge(pass, fleet, ConfigBlock::None),
        Mandate::Observe(fleet) => {
            let wakes = Vec::from_iter(counts::refresh(pass, fleet));
            (
                Contribution {
                    wakes,
                    ..Contribution::default()
                },
                Routing::Restored,
            )
        }
        Mandate::Withdraw => (Contribution::default(), Routing::Restored),
        Mandate::Unsure => (Contribution::default(), Routing::Unchanged),
    }
}

fn release(pass: &mut Pass<'_>, fleet: &Fleet<'_>, config: ConfigBlock) -> (Contribution, Routing) {
    verdict_override::note_guard(fleet, &mut pass.status);
    let target = match releasable(pass, fleet, config) {
        Ok(target) => target,
        Err(actions) => {
            // Kubernetes records no template of a paused Deployment, so the end of its hold is all there is to see.
            let workload = fleet.workload;
            if workload.hold.is_none() && workload.observed && fleet.kind.is_paused() {
                begin_end::end(pass);
            }
            let summary = Some(revision::awaited(pass, fleet));
            let (mut judging, routing) = judge(pass, fleet, config);
            judging.actions.extend(actions);
            return (Contribution { summary, ..judging }, routing);
        }
    };
    migrate::once_recorded(fleet, target, &mut pass.status);
    let lifted = verdict_override::take(pass, fleet);
    let (mut contribution, routing) = if fleet.workload.hold.is_none() {
        (idle::contribute(pass, fleet, target), Routing::Restored)
    } else if holds_nothing(pass, fleet, target) {
        (end_empty_hold(pass), Routing::Restored)
    } else {
        let mut stored = begin_end::resume_or_begin(pass, fleet, target);
        signals::note_aborted_first_install(pass, fleet, &mut stored);
        let Pass {
            rollout,
            view,
            now,
            status,
            events,
        } = pass;
        let last_released = status.history.iter().find(|past| !past.rollback);
        let scope = Scope {
            lifted: lifted.as_ref(),
            is_first_install: fleet.workload.is_first_install(status),
            repeats: last_released
                .is_none_or(|past| fleet.history.are_same(&past.revision, &target.hash)),
            awaits_config: config != ConfigBlock::None,
            ..Scope::new(
                rollout,
                view,
                fleet,
                status.stable_revision.as_deref(),
                *now,
            )
        };
        let (release, contribution, routing) =
            in_flight::reconcile(scope, stored, &mut status.failed_revisions, events);
        status.release = Some(release);
        // The stable revision may have been a guess, and may be the very one that has just failed.
        stable::review_held(fleet, target, status);
        (contribution, routing)
    };
    signals::note_abort(pass, fleet);
    contribution.wakes.extend(counts::take(pass, fleet, target));
    (contribution, routing)
}

/// The revision of the workload's template or, if it cannot be released yet, what to do meanwhile.
fn releasable<'a>(
    pass: &Pass<'_>,
    fleet: &Fleet<'a>,
    config: ConfigBlock,
) -> Result<&'a Revision, Vec<Action>> {
    let goes_on = |target: &Revision| {
        pass.status
            .release
            .iter()
            .any(|release| begin_end::is_of(release, target))
            || stable::grants_rollback(fleet, &pass.status, &target.hash)
    };
    // A draft is a template whose config stamp is out of date. It gets no release and no ReplicaSet.
    if config == ConfigBlock::Draft
        && fleet.workload.hold.is_some()
        && !fleet.target.is_some_and(goes_on)
    {
        return Err(end_loans(&pass.view.loans));
    }
    // The pod watch uses the selector stored in the status. A re-created workload may have another selector, so wait
    // until the two agree.
    let watched = &pass.rollout.status.selector;
    if !watched.is_empty() && *watched != fleet.workload.selector.to_string() {
        return Err(Vec::new());
    }
    fleet
        .target
        .ok_or_else(|| Vec::from_iter(revision::create(fleet, pass.view.taken_hashes)))
}

/// Judges the release in flight while it is not allowed to move. A rollback is not judged, nor is a release that has
/// passed its last gate.
fn judge(pass: &mut Pass<'_>, fleet: &Fleet<'_>, config: ConfigBlock) -> (Contribution, Routing) {
    let has_slots = fleet.workload.desired <= MOST_PODS;
    let next_count = has_slots.then(|| counts::refresh(pass, fleet)).flatten();
    let Pass {
        rollout,
        view,
        now,
        status,
        events,
    } = pass;
    let is_open = |release: &mut Release| {
        has_slots
            && fleet.workload.hold.is_some()
            && !release.rollback
            && release.stage != Stage::Restoring
    };
    let scope = Scope {
        awaits_config: config == ConfigBlock::Draft,
        is_first_install: fleet.workload.is_first_install(status),
        ..Scope::new(
            rollout,
            view,
            fleet,
            status.stable_revision.as_deref(),
            *now,
        )
    };
    let (mut contribution, routing) = match status.release.take_if(is_open) {
        Some(stored) => {
            let (release, contribution, routing) =
                in_flight::judge_only(scope, stored, &mut status.failed_revisions, events);
            status.release = Some(release);
            (contribution, routing)
        }
        None => {
            let rollback = status.release.clone().filter(|it| it.rollback && has_slots);
            let rolling_back = rollback.and_then(|stored| in_flight::roll_back_only(scope, stored));
            let standing_still = Contribution {
                // A rollback that has just lowered a partition has a pod that is about to go.
                keeps_budgets_in_use: !fleet.workload.observed,
                ..Contribution::default()
            };
            rolling_back.unwrap_or(match fleet.workload.hold {
                Some(_) => (standing_still, Routing::Unchanged),
                None => (standing_still, Routing::Restored),
            })
        }
    };
    contribution.wakes.extend(next_count);
    (contribution, routing)
}

/// Whether the workload is held although every pod already runs its template, which is the stable one.
/// The policy also holds a write that only looked like a change, as when a later webhook edits the template.
fn holds_nothing(pass: &Pass<'_>, fleet: &Fleet<'_>, target: &Revision) -> bool {
    pass.status.release.is_none()
        && pass.view.loans.is_empty()
        && stable::grants_rollback(fleet, &pass.status, &target.hash)
        && stable::runs_alone(fleet, &target.hash)
}

fn end_empty_hold(pass: &Pass<'_>) -> Contribution {
    let message = "The held template is the stable one, so there is nothing to release.";
    let (view, summary) = (
        pass.view,
        Summary::new(Phase::Progressing, Reason::Restoring, message),
    );
    // The route is restored first, which can take longer than a list of pods stays fresh.
    if pass.status.traffic.is_some() {
        return Contribution::new(summary, []);
    }
    Contribution {
        // Ending a hold needs a fresh list of pods. Skip the list when retrying a restore that failed.
        needs_fresh_view: !view.fresh && view.last_error.is_none(),
        ..Contribution::new(summary, [Action::Restore])
    }
}
