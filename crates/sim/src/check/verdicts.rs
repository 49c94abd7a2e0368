//! A release that has failed stops, stays stopped, and is reverted once. No other release does.

use std::collections::BTreeMap;

use tranche_api::{Activation, FailedRevision, OnFailure, Status, Step};
use tranche_protocol::amount::Amount;
use tranche_protocol::names;
use tranche_protocol::template::Template;

use super::exemptions::Exemption;
use super::guard::Guard;
use super::knowledge::{Knowledge, failure, share};
use super::ledger::{Life, Running};
use super::record::Record;
use super::rule::{Checked, require};
use crate::model::{Api, Image, Second};

#[derive(Default)]
pub(super) struct Verdicts {
    /// For each Rollout's UID and verdict's name, the revision number that was reverted. A template
    /// that comes back before Kubernetes has recorded the revert keeps its number, and cannot be told
    /// from one that never left.
    reverted: BTreeMap<(String, String), Option<i64>>,
    /// The revision that was last released. Another one lifts the guard, and so allows a second revert.
    released: String,
}

/// For anything that takes a release further.
pub(super) fn check_not_failed(known: Knowledge<'_>, record: &Record) -> Checked {
    check_not_failed_by(known, record, None)
}

/// For a cluster that is `at_rest` at some time, an error that has outlasted its grace counts too.
pub(super) fn check_not_failed_by(
    known: Knowledge<'_>,
    record: &Record,
    at_rest: Option<Second>,
) -> Checked {
    let revision = &record.release.revision;
    require!(
        Verdict,
        !record.condemned,
        "{revision} goes on after it has failed"
    );
    let counts = |cause: &str| !record.overridden.contains(cause);
    let has_failed = |state: &Running| failure(known, state).is_some_and(counts);
    let has_lasted = |life: &Life| {
        record.overridden.is_empty()
            && at_rest.is_some_and(|now| record.errors.has_lasted(known, life, now))
    };
    let is_judged = |life: &&Life| !Exemption::PodPolicyFailsOpen.applies(life.is_unstaged);
    let failed = known.places(&Step::REST).filter(|(name, place)| {
        let mut new = known
            .pods(place)
            .filter(|life| life.revision == *revision)
            .filter(is_judged);
        // A node is NotReady at first, so in a step that takes every node, one that joined is not judged.
        let release = &record.release;
        let joined = !release.slots.nodes.contains(*name)
            && place.node.may(|node| node.created > release.started_at);
        let killed = || {
            counts("NodeNotReady")
                && !joined
                && !record.errors.is_timed(name)
                && place.node.surely(|node| !node.ready && !node.cordoned)
        };
        record.taken.contains(*name)
            && !record.sick.contains(*name)
            && !known.may_be_unreached(place, revision)
            && new.any(|life| {
                has_lasted(life) || life.timeline.surely(|it| has_failed(it) || killed())
            })
    });
    let replicas = record
        .watched_replicas(known)
        .filter(is_judged)
        .filter(|life| has_lasted(life) || life.timeline.surely(|it| has_failed(it)));
    let failed = failed.map(|(name, _)| name);
    let failed: Vec<_> = failed.chain(replicas.map(|life| &life.name)).collect();
    let replicas = record.new_replicas(known).count() + known.pass.seen.desired;
    let threshold = known.pass.rollout.spec.strategy.canary.failure_threshold;
    let tolerated = share(
        threshold.unwrap_or(Amount::Count(0)),
        if known.on_nodes() {
            known.places(&Step::REST).count()
        } else {
            replicas
        },
    );
    require!(
        Verdict,
        failed.len() <= tolerated,
        "{revision} goes on although it has failed on {failed:?}"
    );
    Ok(())
}

/// A verdict comes only with a cause, and goes only by a retry that names it.
pub(super) fn check_status(known: Knowledge<'_>, record: &mut Record, status: &Status) -> Checked {
    let rollout = &known.pass.rollout;
    let (before, revision) = (&rollout.status, &record.release.revision.clone());
    let earlier = &before.failed_revisions;
    let verdicts = &status.failed_revisions;
    record.rechecked = false;
    // The status has room for the last ten verdicts.
    let added = verdicts.iter().filter(|it| !has(earlier, it)).count();
    for lifted in earlier
        .iter()
        .take(10 - added.min(10))
        .filter(|it| !has(verdicts, it))
    {
        let named = |key| rollout.metadata.annotation(key) == Some(&lifted.id);
        require!(
            Verdict,
            named(names::RETRIED) || named(names::RECHECKED),
            "the verdict on {} is forgotten",
            lifted.revision
        );
        if lifted.revision == *revision && named(names::RECHECKED) {
            record.errors.forget_rests();
            record.rechecked = true;
        } else if lifted.revision == *revision {
            record.overridden.extend(lifted.causes.iter().cloned());
            record.note_unready_survivors(known);
            record.sick.extend(std::mem::take(&mut record.taken));
            // A replica that failed, or that the deadline fell on, is forgiven even if it is ready, and within
            // minReadySeconds.
            let was_overdue = lifted.causes == ["ProgressDeadlineExceeded"];
            let failed = record.new_replicas(known).filter(|life| {
                life.timeline.may(|it| failure(known, it).is_some())
                    || was_overdue && !known.is_surely_available(life)
            });
            let failed: Vec<_> = failed.map(|life| life.name.clone()).collect();
            record.sick.extend(failed);
        }
    }
    let deadline = rollout.spec.strategy.canary.progress_deadline_seconds;
    let overdue = known.pass.at - record.began + known.slack >= deadline.unwrap_or(600) as Second;
    for verdict in verdicts
        .iter()
        .filter(|it| !has(earlier, it) && !is_from_guard(it))
    {
        let caused = match verdict.causes[0].as_str() {
            "ProgressDeadlineExceeded" => overdue,
            cause if cause.starts_with("CheckFailed") => record.erred,
            _ if verdict.causes == ["PreflightFailed"] => record.cannot_start,
            _ => !record.blemished.is_empty(),
        };
        if verdict.causes[0] == "ProgressDeadlineExceeded" {
            known.check_fresh("the deadline falls")?;
        }
        require!(
            Verdict,
            caused && verdict.revision == *revision,
            "{} fails with no cause: {}",
            verdict.revision,
            verdict.message
        );
    }
    record.condemned = verdicts.iter().any(|it| it.revision == *revision);
    Ok(())
}

/// A verdict follows its template to whatever hash that comes back under.
fn has(verdicts: &[FailedRevision], verdict: &FailedRevision) -> bool {
    verdicts.iter().any(|it| {
        *it == FailedRevision {
            revision: it.revision.clone(),
            ..verdict.clone()
        }
    })
}

fn is_from_guard(verdict: &FailedRevision) -> bool {
    verdict.causes == ["Aborted"] || verdict.causes == ["RolledBack"]
}

/// A verdict with no fault behind it tells of a revert that did happen.
pub(super) fn check_guard_verdicts(
    known: Knowledge<'_>,
    api: &Api,
    guard: &Guard,
    status: &Status,
) -> Checked {
    let earlier = &known.pass.rollout.status.failed_revisions;
    for verdict in status
        .failed_revisions
        .iter()
        .filter(|it| is_from_guard(it) && !has(earlier, it))
    {
        let is_it = |(revision, aborted): &(String, bool)| {
            api.templates[revision].digest() == verdict.template && *aborted == verdict.is_abort()
        };
        // If a second restart came just before the abort, the person took back both, and named the release of the first.
        let aborted_release = known.pass.rollout.metadata.annotation(names::ABORTED);
        let is_named = aborted_release.is_some_and(|id| verdict.id == format!("{id}/aborted"));
        let is_its_next_restart = |(revision, aborted): &(String, bool)| {
            *aborted
                && revision.contains('~')
                && Image::split(revision).0 == Image::split(&verdict.revision).0
        };
        require!(
            Verdict,
            guard
                .reverted
                .iter()
                .any(|it| is_it(it) || is_named && is_its_next_restart(it)),
            "{}, which is not so",
            verdict.sentence()
        );
    }
    Ok(())
}

impl Verdicts {
    pub fn note_status(&mut self, status: &Status) {
        if let Some(release) = status
            .release
            .as_ref()
            .filter(|it| !it.rollback && it.revision != self.released)
        {
            self.released.clone_from(&release.revision);
            self.reverted.clear();
        }
    }

    pub fn check_revert(&mut self, known: Knowledge<'_>, api: &Api, to: &Template) -> Checked {
        let rollout = &known.pass.rollout;
        // A stamp that makes the template the stable one again is written as a revert. The image stays the user's.
        let (image, value) = api
            .revision_of(to)
            .map(|it| Image::split(it))
            .unwrap_or_default();
        let mut staging = rollout.spec.stage_config.iter();
        let is_deferred =
            value.is_none() && staging.any(|it| it.activation == Some(Activation::NextRelease));
        if image == Image::split(&known.pass.target).0
            && (is_deferred || value == known.pass.wanted_config.as_deref())
        {
            return Ok(());
        }
        require!(
            Verdict,
            rollout.spec.strategy.canary.on_failure != Some(OnFailure::Pause),
            "a revert that nobody asked for"
        );
        let serves =
            |life: &Life| life.timeline.surely(|_| true) && known.is_surely_available(life);

        let stable_is_down = api
            .rollout
            .iter()
            .flat_map(|it| &it.status.release)
            .any(|it| it.stable_down);
        require!(
            Verdict,
            !stable_is_down || !known.pods_on_live_nodes().any(serves),
            "a pod that works is given up for a stable revision that is down"
        );
        let stored = api.rollout.as_ref();
        let Some(stored) = stored.filter(|it| it.metadata.uid == rollout.metadata.uid) else {
            return Ok(());
        };
        let mut verdicts = stored.status.failed_revisions.iter();
        let verdict = verdicts.find(|verdict| verdict.revision == known.pass.target);
        let key = verdict.map(|verdict| (rollout.metadata.uid.clone(), verdict.id.clone()));
        let number = stored.status.release.as_ref().map(|it| it.revision_number);
        require!(
            Verdict,
            key.is_some_and(|key| *self.reverted.entry(key).or_insert(number) == number),
            "{} is reverted with no new verdict",
            known.pass.target
        );
        let stable = stored.status.stable_revision.as_ref();
        require!(
            Verdict,
            api.revision_of(to) == stable,
            "a revert to {to:?}, which is not the stable revision {stable:?}"
        );
        Ok(())
    }
}
