//! The actions of staged config. They give way to those of the release.

use jiff::Timestamp;
use tranche_api::{ConfigStatus, Phase, Status};

use super::review::{Review, State};
use super::{drafts, unstaged};
use crate::decision::action::Action;
use crate::decision::contribution::Decision;
use crate::view::input::View;

pub(crate) fn drive(
    review: &Review<'_>,
    view: &View<'_>,
    now: Timestamp,
    status: &Status,
    config: &mut ConfigStatus,
    decision: &mut Decision,
) {
    let (fleet, is_draft) = (review.fleet, review.state == State::Draft);
    if is_draft {
        stamp(review, now, status, config, decision);
    }
    let protected = review.installed && view.protection.is_none_or(|probe| probe.protected);
    let wants_these_pods = review.is_rolling_back(status)
        || !review.rollout.spec.strategy.paused
            && (fleet.workload.hold.is_none()
                || !is_draft && decision.summary.phase != Phase::Degraded);
    if protected && wants_these_pods && decision.actions.iter().all(Action::is_housekeeping) {
        let (action, wake) = unstaged::replace(fleet, &review.unstaged, now, config);
        decision.actions.extend(action);
        decision.wakes.extend(wake);
    }
    for action in review
        .stamps_in_use(status)
        .flat_map(|stamp| review.snapshots.lacking(stamp).actions)
    {
        if !decision.actions.contains(&action) {
            decision.actions.push(action);
        }
    }
    decision
        .actions
        .extend(drafts::clean_up(fleet, is_draft, status, config));
    let is_still = decision.actions.is_empty()
        && !matches!(
            decision.summary.phase,
            Phase::Progressing | Phase::RollingBack
        );
    if !is_draft && is_still && fleet.target.is_some() {
        // A watch that lags could hide the revision or the pod that names one.
        let unused = review.snapshots.prune(config.offered.iter());
        decision.needs_fresh_view |= !unused.is_empty() && !view.fresh;
        decision
            .actions
            .extend(unused.into_iter().filter(|_| view.fresh));
    }
}

fn stamp(
    review: &Review<'_>,
    now: Timestamp,
    status: &Status,
    config: &mut ConfigStatus,
    decision: &mut Decision,
) {
    let (fleet, workload, wanted) = (review.fleet, review.fleet.workload, &review.wanted);
    // A rollback goes to its end first, unless it cannot.
    if review.is_rolling_back(status) && decision.summary.phase != Phase::Degraded {
        config.pending = None;
        return;
    }
    if *wanted == workload.stamp {
        decision
            .wakes
            .extend(config.pending.as_ref().map(drafts::end_of_quiet));
        return;
    }
    let due = drafts::due(fleet, wanted, now, config);
    decision.wakes.push(due);
    if now < due || !review.missing.is_empty() {
        return;
    }
    let lacking = review.snapshots.lacking(wanted).actions;
    if !lacking.is_empty() {
        decision.actions.extend(lacking);
    // A pod that went in the same pass would come back with the new stamp.
    } else if decision.actions.is_empty() && workload.label.is_some() && !workload.owes_handover {
        decision.actions.push(drafts::stamp(fleet, wanted, status));
    }
}
