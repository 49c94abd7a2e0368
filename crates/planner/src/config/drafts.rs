//! A draft is a template whose stamp is out of date. A chart's objects are applied one by one, so a draft is stamped
//! only once the template and its ConfigMaps have stopped changing.

use jiff::Timestamp;
use tranche_api::{ConfigStatus, PendingStamp, Span, Status};
use tranche_protocol::config_source::ConfigSource;
use tranche_protocol::stamp::{self, Stamp};

use crate::decision::action::Action;
use crate::decision::event::Event;
use crate::view::input::Fleet;
use crate::view::slot::Slot;

const QUIET: Span = Span::seconds(5);
const LONGEST_WAIT: Span = Span::seconds(60);
const REMEMBERED: usize = 10;
const RESTARTS_TO_WARN_OF: u32 = 3;

/// When the template and its ConfigMaps will have been unchanged for 5 s, or 60 s after their first change if that is
/// sooner. Tranche's own write of the wanted stamp does not count as a change.
pub(crate) fn quiet_at(
    fleet: &Fleet<'_>,
    wanted: &Stamp,
    now: Timestamp,
    config: &mut ConfigStatus,
) -> Timestamp {
    let stamped = fleet.workload.template.stamped(wanted);
    let digest = stamped.unwrap_or_default().digest();
    let since = config.pending.as_ref().map_or(now, |pending| pending.since);
    config.pending.take_if(|pending| pending.digest != digest);
    end_of_quiet(config.pending.get_or_insert(PendingStamp {
        digest,
        changed_at: now,
        since,
    }))
}

pub(crate) fn end_of_quiet(pending: &PendingStamp) -> Timestamp {
    QUIET
        .after(pending.changed_at)
        .min(LONGEST_WAIT.after(pending.since))
}

/// When to stamp the draft.
pub(crate) fn due(
    fleet: &Fleet<'_>,
    wanted: &Stamp,
    now: Timestamp,
    config: &mut ConfigStatus,
) -> Timestamp {
    let quiet = quiet_at(fleet, wanted, now, config);
    let since = config.pending.as_ref().map_or(now, |pending| pending.since);
    // While a slot has only terminating pods, wait for up to the full 60 s. The slot's next pod would otherwise get the
    // new stamp, outside the new release's steps.
    let is_emptying = |slot: &Slot<'_>| {
        !slot.is_down() && !slot.pods.is_empty() && slot.running().next().is_none()
    };
    match fleet.slots.iter().any(is_emptying) {
        true => LONGEST_WAIT.after(since),
        false => quiet,
    }
}

/// The write that gives the template the wanted stamp. If the workload is held and the stamped template would equal the
/// stable one, the write is a revert, which works without the policy.
pub(crate) fn stamp(fleet: &Fleet<'_>, wanted: &Stamp, status: &Status) -> Action {
    let stable = status
        .proven_stable()
        .and_then(|stable| fleet.history.get(stable));
    let held = fleet.workload.hold.is_some();
    match stable.filter(|stable| {
        held && fleet.workload.template.stamped(wanted).as_ref() == Some(&stable.template)
    }) {
        Some(stable) => Action::Revert(stable.clone()),
        None => Action::Stamp(wanted.clone()),
    }
}

/// Records `stamp` as the last one made from the live content, and warns of a ConfigMap that keeps
/// restarting a release.
pub(crate) fn note_offer(
    stamp: &Stamp,
    releasing: bool,
    config: &mut ConfigStatus,
    events: &mut Vec<Event>,
) {
    let before = config.offered.replace(stamp.clone());
    let changed = before
        .map(|before| stamp::differences(&before, stamp))
        .unwrap_or_default();
    if !releasing {
        config.restarts.clear();
    } else if !changed.is_empty() {
        let times = |name: &String| config.restarts.get(name).unwrap_or(&0).saturating_add(1);
        config.restarts = changed
            .iter()
            .take(REMEMBERED)
            .map(|name| (name.clone(), times(name)))
            .collect();
        let restless = config
            .restarts
            .iter()
            .filter(|(_, times)| **times == RESTARTS_TO_WARN_OF);
        events.extend(restless.map(|(name, times)| {
            let message = {
                let source = ConfigSource::of(name);
                let remedy = match source {
                    ConfigSource::ConfigMap(_) => "list it in spec.stageConfig.except",
                    ConfigSource::Included(_) => "take it out of spec.stageConfig.include",
                    ConfigSource::Secret(_) => "take it out of spec.stageConfig.secrets",
                };
                format!("The {source} has restarted the release {times} times running. If a program keeps writing it, {remedy}.")
            };
            Event::warning("ConfigKeepsChanging", message)
        }));
    }
}

pub(crate) fn note_proven(status: &Status, config: &mut ConfigStatus) {
    if let Some(stable) = status.proven_stable() {
        config.proven.retain(|known| known != stable);
        config.proven.insert(0, stable.into());
        config.proven.truncate(REMEMBERED);
    }
}

/// Deletes the ControllerRevisions of drafts that were never released, so that an undo skips them.
pub(crate) fn clean_up(
    fleet: &Fleet<'_>,
    is_draft: bool,
    status: &Status,
    config: &mut ConfigStatus,
) -> Vec<Action> {
    let Some(target) = fleet.target else {
        return Vec::new();
    };
    if is_draft
        && fleet.workload.hold.is_some()
        && target.size.is_none()
        && !config.drafts.contains(&target.hash)
    {
        config.drafts.insert(0, target.hash.clone());
    }
    let is_released = |hash: &String| {
        let failed = status
            .failed_revisions
            .iter()
            .map(|verdict| &verdict.revision);
        let in_flight = status.release.iter().map(|release| &release.revision);
        failed
            .chain(in_flight)
            .chain(&status.stable_revision)
            .chain(&config.proven)
            .any(|known| known == hash)
    };
    let drafts = config.drafts.iter().filter(|hash| !is_released(hash));
    let drafts: Vec<_> = drafts
        .filter_map(|hash| fleet.history.get(hash))
        .take(REMEMBERED)
        .collect();
    config.drafts = drafts.iter().map(|draft| draft.hash.clone()).collect();
    let pods = || fleet.slots.iter().flat_map(|slot| &slot.pods);
    let unused = drafts
        .into_iter()
        .filter(|draft| draft.hash != target.hash && pods().all(|pod| pod.revision != draft.hash));
    unused.cloned().map(Action::DeleteRevision).collect()
}
