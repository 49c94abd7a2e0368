//! Which template new config goes with, while a guard stands.
//!
//! A change is a template and its config. The template that the guard keeps out is still the one that the user wants,
//! until its source is seen to be reverted. Releasing their new config with the stable template would give the pods a
//! pair that nobody wrote.

use jiff::Timestamp;
use tranche_api::{ConfigStatus, FoundConfig, WorkloadRef};
use tranche_protocol::guard::Guard;
use tranche_protocol::stamp::{self, Stamp};

use super::compare::live_stamp;
use crate::objects::Revision;
use crate::view::input::{ConfigMaps, Fleet};

#[derive(PartialEq)]
pub(crate) enum Pairing<'a> {
    /// The stored template is the one that is wanted.
    Stored,
    /// The same, although its writer has not sent it. The guard is to be told.
    SilentlyReverted,
    /// The stopped change is as it was, or its config has only been taken back.
    Unchanged,
    /// The stopped template has new config, and is released with this stamp.
    Mended(&'a Revision, Stamp),
    /// The stopped template has new config, but takes the pod off nodes, which its user has yet to allow.
    Narrows(&'a Revision),
    /// There is new config, and only a person can say which template it is for.
    Unclear,
}

impl Pairing<'_> {
    pub fn wants_the_stored_template(&self) -> bool {
        matches!(self, Self::Stored | Self::SilentlyReverted)
    }
}

/// Also records the live content in `config.found` and `config.seen`.
pub(super) fn review<'a>(
    subject: &WorkloadRef,
    fleet: &Fleet<'a>,
    config_maps: &ConfigMaps<'_>,
    config: &mut ConfigStatus,
) -> Pairing<'a> {
    config.seen = None;
    let (guard, stored) = (fleet.workload.guard.as_ref(), &fleet.workload.stamp);
    let Some(guard) = guard.filter(|it| !it.reverted) else {
        return Pairing::Stored;
    };
    let live = |stamp: &Stamp| live_stamp(subject, stamp, |name| config_maps.digest(name));
    let stopped = fleet.history.kept_out_by(guard);
    let own = stopped.map(|it| &it.stamp).or(config.offered.as_ref());
    let own = own.filter(|it| !it.is_empty()).unwrap_or(stored);
    let before = Stamp::from_iter(stored.clone().into_iter().chain(own.clone()));
    let seen = config.seen.insert(live(&before));
    config.found.take_if(|it| it.generation != guard.generation);
    let found = config.found.get_or_insert_with(|| FoundConfig {
        generation: guard.generation,
        version: fleet.workload.version,
        content: seen.clone(),
    });
    let edited = stamp::differences(&before, seen);
    let written = || edited.iter().filter_map(|name| config_maps.get(name));
    let patched_at = written().filter_map(|it| it.patched_at).max();
    // What was written before the change was stopped is no answer to that, even if its watch has only now shown it.
    let is_later = written().any(|it| it.version > found.version)
        || patched_at.is_some_and(|at| was_sent_since(guard, at));
    let is_an_answer = found.content != *seen && is_later;
    // A write that came after the template was sent again came after the stop too, even if no pass has seen the guard yet.
    if (is_an_answer || guard.sent_at.is_some())
        && patched_at.is_some_and(|at| !was_sent_since(guard, at))
    {
        return Pairing::SilentlyReverted;
    }
    let is_taken_back =
        !guard.is_resent() && edited.iter().all(|name| seen.get(name) == stored.get(name));
    if is_taken_back || live(own) == *own {
        return Pairing::Unchanged;
    }
    // An edit is no reason to release a template that a person has given up, unless its config was part of that change.
    let changed_config = !stored.is_empty() && own != stored;
    let is_meant = match guard.aborted {
        true => is_an_answer && (guard.is_resent() || changed_config),
        false => is_an_answer || guard.is_resent(),
    };
    match stopped.filter(|_| is_meant && guard.may_be_wanted()) {
        Some(stopped) if fleet.refuses_as_narrowing(stopped) => Pairing::Narrows(stopped),
        Some(stopped) => Pairing::Mended(stopped, live(own)),
        None => Pairing::Unclear,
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
