//! Updates a status that an earlier version of Tranche stored. These migrations need the pass's view of the cluster, so
//! they cannot be made while the status is parsed.

use tranche_api::{Ended, Outcome, Reason, Release, Status};

use crate::objects::Revision;
use crate::pass::Pass;
use crate::release::{begin_end, stable};
use crate::view::input::{ConfigView, Fleet};

pub(crate) fn before_the_pass(pass: &mut Pass<'_>) {
    // Only the condition `ConfigStaged` shows that the Rollout asked for staging before the chart allowed it. Record
    // that now, as the first pass after the chart's upgrade overwrites the condition.
    let was_lacking = pass.status.reason_of("ConfigStaged") == Some(Reason::NotInstalled);
    if was_lacking && !matches!(pass.view.config, ConfigView::NotInstalled) {
        pass.status.config.get_or_insert_default().predates_support = true;
    }
}

/// The migrations that must wait until the workload's template has a revision, `target`.
pub(crate) fn once_recorded(fleet: &Fleet<'_>, target: &Revision, status: &mut Status) {
    mark_guess(fleet, status);
    // Status format 1 does not record a release's images.
    if let Some(release) = &mut status.release
        && release.images.is_empty()
        && begin_end::is_of(release, target)
    {
        release.images = begin_end::images(target);
    }
}

/// Sets `stable_guessed`, as status format 1 did not record whether its stable revision was a guess. The stable
/// revision is trusted if the last release ended on it, or if a rollback is in flight. It is also trusted if the
/// release in flight moves from it to a younger revision, as a first release does.
fn mark_guess(fleet: &Fleet<'_>, status: &mut Status) {
    let Some(stable) = status
        .stable_revision
        .as_deref()
        .filter(|_| status.stable_guessed.is_none())
    else {
        return;
    };
    let ended_on = |last: &Ended| last.revision == stable && last.outcome != Outcome::HandedBack;
    let moves_from = |release: &Release| {
        let (from, to) = (
            fleet.history.get(stable),
            fleet.history.get(&release.revision),
        );
        release.rollback
            || from.zip(to).is_some_and(|(from, to)| {
                from.hash != to.hash
                    && from.created <= to.created
                    && stable::guess(fleet, to, status).is_none_or(|it| it == stable)
            })
    };
    let proven = status.last_release.as_ref().is_some_and(ended_on)
        || status.release.as_ref().is_some_and(moves_from);
    status.stable_guessed = Some(!proven);
}
