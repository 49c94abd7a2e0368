//! The actions of staged config. Stamping, replacing pods and deleting snapshots wait while the release is acting.

use jiff::Timestamp;
use tranche_api::{ConfigStatus, Phase};

use super::pairing::Pairing;
use super::review::{Review, State};
use super::{drafts, unstaged};
use crate::decision::action::Action;
use crate::decision::contribution::Contribution;
use crate::pass::Pass;

pub(super) fn drive(
    pass: &Pass<'_>,
    review: &Review<'_>,
    config: &mut ConfigStatus,
    release: &Contribution,
) -> Contribution {
    let (status, view) = (&pass.status, pass.view);
    let (fleet, is_draft) = (review.fleet, review.state == State::Draft);
    let phase = release.summary.as_ref().map(|it| it.phase);
    let (mut actions, mut wakes, mut budgets_in_use) = (Vec::new(), Vec::new(), Vec::new());

    // A rollback finishes before the template is stamped again. The exception is a `Degraded` rollback,
    // which may be unable to finish. If another feature holds it up, only the merge makes it `Degraded`.
    let stored = &pass.rollout.status;
    let is_stalled = phase == Some(Phase::Degraded)
        || stored.phase == Some(Phase::Degraded) && review.is_rolling_back(stored);
    let is_mended = matches!(review.pairing, Pairing::Mended(..));
    // Nor does a mended change wait once the rollback has taken every pod off it. Stable pods that read the live
    // content may be unable to start, for the very reason that it failed.
    let is_taken_back = matches!(&review.pairing, Pairing::Mended(stopped, _)
        if fleet.pods().all(|(_, pod)| pod.revision != stopped.hash) && fleet.workload.stamp.is_empty());
    if (is_draft || is_mended) && review.is_rolling_back(status) && !is_stalled && !is_taken_back {
        config.pending = None;
    } else if is_draft || is_mended {
        let (stamping, due) = stamp(pass, review, config, release.actions.is_empty());
        actions.extend(stamping);
        wakes.extend(due);
    }

    if let Some(guard) = fleet
        .workload
        .guard
        .as_ref()
        .filter(|_| review.pairing == Pairing::SilentlyReverted)
    {
        let mut noted = guard.clone();
        noted.note_reverted();
        actions.extend((noted != *guard).then_some(Action::NoteReverted(noted)));
    }

    let is_protected = review.installed && view.protection.is_none_or(|probe| probe.protected);
    let wants_these_pods = review.is_rolling_back(status)
        || !pass.rollout.spec.strategy.paused
            && (fleet.workload.hold.is_none() || !is_draft && phase != Some(Phase::Degraded));
    wakes.extend(review.window_changes(status, pass.now));
    let (mut requests, mut cordons) = Default::default();
    if is_protected
        && wants_these_pods
        && review.awaited_window(status, pass.now).is_none()
        && release
            .actions
            .iter()
            .chain(&actions)
            .all(Action::is_housekeeping)
    {
        let replacing = unstaged::replace(pass, fleet, &review.unstaged, config);
        actions.extend(replacing.actions);
        wakes.extend(replacing.wakes);
        (budgets_in_use, requests, cordons) = (
            replacing.budgets_in_use,
            replacing.requests,
            replacing.cordons,
        );
    }
    let turn_ends = unstaged::turn_ends(config, pass.now);
    wakes.extend(turn_ends);

    for action in review
        .stamps_in_use(status)
        .flat_map(|stamp| review.snapshots.lacking(stamp).actions)
    {
        if !actions.contains(&action) {
            actions.push(action);
        }
    }
    actions.extend(drafts::clean_up(fleet, is_draft, status, config));

    let is_still = release.actions.is_empty()
        && actions.is_empty()
        && !matches!(phase, Some(Phase::Progressing | Phase::RollingBack));
    let unused = match !is_draft && !is_mended && is_still && fleet.target.is_some() {
        true => review
            .snapshots
            .prune(config.offered.iter(), pass.rollout.spec.stages_secrets()),
        false => Vec::new(),
    };
    // Delete snapshots only on a fresh view. A watch that lags could hide a revision or pod that still names one.
    let needs_fresh_view = !unused.is_empty() && !view.fresh;
    actions.extend(unused.into_iter().filter(|_| view.fresh));
    Contribution {
        actions,
        wakes,
        budgets_in_use,
        requests,
        cordons,
        keeps_budgets_in_use: turn_ends.is_some(),
        needs_fresh_view,
        ..Contribution::default()
    }
}

/// The next writes towards the wanted stamp: first its snapshots, then the stamp itself, or the mended
/// template with it. While the draft is waiting,
/// also returns the time at which that wait ends.
fn stamp(
    pass: &Pass<'_>,
    review: &Review<'_>,
    config: &mut ConfigStatus,
    is_release_idle: bool,
) -> (Vec<Action>, Option<Timestamp>) {
    let (fleet, workload) = (review.fleet, review.fleet.workload);
    let (stopped, wanted) = match &review.pairing {
        Pairing::Mended(stopped, stamp) => (Some(*stopped), stamp),
        _ => (None, &review.wanted),
    };
    if stopped.is_none() && *wanted == workload.stamp {
        return (
            Vec::new(),
            config.pending.as_ref().map(drafts::end_of_quiet),
        );
    }
    let due = drafts::due(fleet, wanted, pass.now, config);
    if pass.now < due || stopped.is_none() && !review.missing.is_empty() {
        return (Vec::new(), Some(due));
    }
    let mut actions = review.snapshots.lacking(wanted).actions;
    // Stamp only in a pass in which the release does nothing. A pod that the release deleted in the same pass would be
    // recreated with the new stamp.
    if actions.is_empty() && is_release_idle && workload.label.is_some() && !workload.owes_handover
    {
        actions.push(match stopped {
            Some(stopped) => Action::PutBack(stopped.clone(), wanted.clone()),
            None => drafts::stamp(fleet, wanted, &pass.status),
        });
    }
    (actions, None)
}
