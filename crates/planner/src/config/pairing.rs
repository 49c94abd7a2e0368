//! Which template new config goes with, while a guard stands.
//!
//! A change is a template and its config. The template that the guard keeps out is still the one that the user wants,
//! until its source is seen to be reverted. Releasing their new config with the stable template would give the pods a
//! pair that nobody wrote.

use jiff::Timestamp;
use tranche_api::{ConfigStatus, Status, WorkloadRef};
use tranche_protocol::guard::Guard;
use tranche_protocol::stamp::{self, Stamp};

use super::compare::live_stamp;
use crate::objects::Revision;
use crate::view::input::{ConfigMaps, Fleet};

#[derive(PartialEq)]
pub(crate) enum Pairing<'a> {
    /// The stored template is the one that is wanted.
    Stored,
    /// The stopped change is as it was, or its config has only been taken back.
    Unchanged,
    /// The stopped template has new config, and is released with this stamp.
    Mended(&'a Revision, Stamp),
    /// There is new config, and only a person can say which template it is for.
    Unclear,
}

/// Also records the live content in `config.seen`, so that `wait` can tell whether the status knows of an edit.
pub(super) fn review<'a>(
    subject: &WorkloadRef,
    fleet: &Fleet<'a>,
    config_maps: &ConfigMaps<'_>,
    status: &Status,
    config: &mut ConfigStatus,
) -> Pairing<'a> {
    config.seen = None;
    let (guard, stored) = (fleet.workload.guard.as_ref(), &fleet.workload.stamp);
    let Some(guard) = guard.filter(|it| !it.reverted) else {
        return Pairing::Stored;
    };
    let live = |stamp: &Stamp| live_stamp(subject, stamp, |name| config_maps.digest(name));
    let stopped = fleet.history.kept_out_by(guard);
    let mut before = stored.clone();
    before.extend(
        stopped
            .map(|it| &it.stamp)
            .or(config.offered.as_ref())
            .cloned()
            .unwrap_or_default(),
    );
    let now = config.seen.insert(live(&before));
    let edited = stamp::differences(&before, now);
    if edited.is_empty() {
        return Pairing::Unchanged;
    }
    // A template that was aborted before its stamp has landed does not say which config it came with.
    let was_released = |it: &Revision| {
        let in_flight = status.release.iter().map(|release| &release.revision);
        let mut releases = in_flight.chain(status.history.iter().map(|past| &past.revision));
        releases.any(|hash| fleet.history.are_same(hash, &it.hash))
    };
    let is_known = stopped.is_none_or(was_released);
    let patched_at = edited
        .iter()
        .filter_map(|name| config_maps.live.get(&**name)?.patched_at);
    if is_known
        && patched_at
            .max()
            .is_some_and(|at| !was_sent_since(guard, at))
    {
        return Pairing::Stored;
    }
    if !guard.reapplied && edited.iter().all(|name| now.get(name) == stored.get(name)) {
        return Pairing::Unchanged;
    }
    let Some(stopped) = stopped.filter(|_| is_known) else {
        return Pairing::Unclear;
    };
    // An edit is no reason to release a template that a person has given up, unless its config was part of that change.
    let changed_config = !stored.is_empty() && stopped.stamp != *stored;
    match live(&stopped.stamp) {
        wanted if wanted == stopped.stamp => Pairing::Unchanged,
        _ if guard.aborted && !guard.reapplied && !changed_config => Pairing::Unclear,
        wanted => Pairing::Mended(stopped, wanted),
    }
}

/// A writer that sends only differences writes the workload after its ConfigMaps. If it has sent no template since, it
/// has the stored one.
fn was_sent_since(guard: &Guard, at: Timestamp) -> bool {
    let sent_at = guard
        .sent_at
        .as_ref()
        .and_then(|it| it.parse::<Timestamp>().ok());
    sent_at.is_some_and(|sent_at| sent_at >= at)
}
