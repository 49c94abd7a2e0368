//! Works out whether a template's stamp is up to date with the live ConfigMaps.

use jiff::Timestamp;
use tranche_api::{ConfigStatus, Rollout, Status};
use tranche_protocol::config_source::is_secret;
use tranche_protocol::stamp::Stamp;

use super::compare::{Comparison, retry_token, staged};
use super::pairing::{self, Pairing};
use super::snapshots::Snapshots;
use super::{activation, drafts, unstaged};
use crate::objects::Pod;
use crate::pass::Pass;
use crate::release::gates::{self, Gate, Wait};
use crate::view::input::{ConfigMaps, Fleet};

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum State {
    /// The stamp matches the live content.
    Current,
    /// The stamp differs from the live content, and is kept, as after a rollback. Either the revision is or was
    /// stable, and no ConfigMap has been edited since the last stamp was made, or the user wants another template.
    KeepsRolledBackConfig,
    /// The template needs a new stamp, or is so new that its ConfigMaps may still change, or lacks a snapshot.
    Draft,
}

pub(crate) struct Review<'a> {
    pub rollout: &'a Rollout,
    pub fleet: &'a Fleet<'a>,
    pub snapshots: Snapshots<'a>,
    /// Whether the chart installed staging, and with it the pod policy.
    pub installed: bool,
    /// Whether staging waits for the next release.
    pub deferred: bool,
    pub state: State,
    pub pairing: Pairing<'a>,
    pub wanted: Stamp,
    /// The required ConfigMaps that do not exist, and that the template waits for.
    pub missing: Vec<String>,
    /// The required ConfigMaps that do not exist, whether or not a snapshot stands in.
    pub absent: Vec<String>,
    pub unstaged: Vec<&'a Pod>,
}

impl<'a> Review<'a> {
    /// `config_maps` is `None` where staging is not installed.
    pub fn new(
        pass: &mut Pass<'a>,
        fleet: &'a Fleet<'a>,
        config_maps: Option<&'a ConfigMaps<'a>>,
        config: &mut ConfigStatus,
    ) -> Self {
        let (rollout, now, status, events) =
            (pass.rollout, pass.now, &pass.status, &mut pass.events);
        static NONE: ConfigMaps<'static> = ConfigMaps::NONE;
        let (installed, config_maps) = (config_maps.is_some(), config_maps.unwrap_or(&NONE));
        let (workload, subject) = (fleet.workload, &rollout.spec.workload_ref);
        let snapshots = Snapshots {
            subject,
            fleet,
            config_maps,
        };
        let deferred = activation::is_deferred(&rollout.spec, fleet, status, config);
        let mut names = staged(&rollout.spec, workload);
        names.retain(|key, _| {
            installed && !deferred && (config_maps.allows_secrets || !is_secret(key))
        });
        let comparison = Comparison::new(subject, workload, names, |name| config_maps.digest(name));
        config.left_template = None;
        let pairing = pairing::review(subject, fleet, config_maps, config);
        let verdicts = status
            .failed_revisions
            .iter()
            .map(|verdict| verdict.id.clone());
        let mut tokens = verdicts.chain([retry_token(&workload.uid, workload.generation)]);
        let is_lifting = tokens.any(|token| rollout.lifts(&token).is_some());
        match (
            is_lifting,
            config.seen.is_some(),
            config.found.is_some() && workload.guard.is_none(),
        ) {
            // The guard has yet to go.
            (_, true, _) => {}
            // The live content goes with the template that was kept out, which its writer may have to send again.
            (true, _, true) => config.offered = Some(comparison.wanted.clone()),
            (true, _, false) => (config.offered, config.found) = (None, None),
            (false, ..) => _ = config.found.take_if(|_| workload.guard.is_none()),
        }

        let lacking = snapshots.lacking(&comparison.wanted);
        let is_stable = status
            .proven_stable()
            .is_some_and(|hash| is_template(fleet, hash));
        let was_stable = config.proven.iter().any(|hash| is_template(fleet, hash))
            && snapshots.lacking(&workload.stamp).lost.is_empty();
        // A rollback or an abort also goes to a stable revision that is only a guess. A new stamp would undo it.
        let is_back_on_a_guess = (config.offered.is_some() || !status.failed_revisions.is_empty())
            && status
                .stable_revision
                .iter()
                .any(|hash| is_template(fleet, hash));
        let release = status.release.as_ref();
        let is_new = workload.hold.is_some()
            && !is_stable
            && release.is_none_or(|release| !is_template(fleet, &release.revision));
        // A snapshot stands in for a ConfigMap that is gone, unless the template has never run with that snapshot.
        let is_untried =
            is_new && !was_stable && !is_back_on_a_guess && pairing.wants_the_stored_template();
        let required = comparison.absent.iter().filter(|(_, optional)| !**optional);
        let absent: Vec<_> = required.map(|(name, _)| name.clone()).collect();
        let awaited = absent
            .iter()
            .filter(|name| is_untried || !comparison.wanted.contains_key(*name));
        let mut missing: Vec<_> = awaited.cloned().chain(lacking.lost).collect();
        missing.sort();
        missing.dedup();
        // Other content does not go with a template that the user no longer wants. Staging may still be turned on or off.
        let is_unwanted = !pairing.wants_the_stored_template()
            && comparison.wanted.keys().eq(workload.stamp.keys());
        // A restart is no request for config that was rolled back.
        let stable = status
            .proven_stable()
            .and_then(|hash| fleet.history.get(hash));
        let is_a_restart = || {
            let change = stable.and_then(|it| it.template.change());
            !workload.stamp.is_empty() && change.is_some() && change == workload.template.change()
        };
        let is_mended = matches!(pairing, Pairing::Mended(..));
        let state = if comparison.wanted == workload.stamp && missing.is_empty() && !is_mended {
            drafts::note_offer(
                &workload.stamp,
                release.is_some_and(|it| !it.rollback),
                config,
                events,
            );
            // A chart's ConfigMaps may be applied after its template, so a new template waits for the quiet period even
            // if its stamp is up to date.
            let is_new = is_new && !workload.stamp.is_empty();
            config.pending.take_if(|_| !is_new);
            let is_settling =
                is_new && now < drafts::quiet_at(fleet, &comparison.wanted, now, config);
            if is_settling || !lacking.actions.is_empty() {
                State::Draft
            } else {
                State::Current
            }
        } else if is_mended
            || is_unwanted
            || (is_stable || was_stable || is_back_on_a_guess || is_a_restart())
                && comparison
                    .edited_since_last_stamp(config.offered.as_ref())
                    .is_empty()
        {
            config.pending.take_if(|_| !is_mended);
            State::KeepsRolledBackConfig
        } else {
            State::Draft
        };
        Self {
            rollout,
            fleet,
            snapshots,
            installed,
            deferred,
            state,
            pairing,
            wanted: comparison.wanted,
            missing,
            absent,
            unstaged: unstaged::pods(fleet),
        }
    }

    /// The stable revision's stamp, and the template's.
    pub(super) fn stamps_in_use(&self, status: &Status) -> impl Iterator<Item = &'a Stamp> {
        let stable = status
            .stable_revision
            .as_ref()
            .and_then(|stable| self.fleet.history.get(stable));
        stable
            .map(|stable| &stable.stamp)
            .into_iter()
            .chain([&self.fleet.workload.stamp])
    }

    /// Whether there are unstaged pods that may go only in a window. On the way back to the stable config, they may go at any time.
    fn needs_a_window(&self, status: &Status) -> bool {
        let goes_back = match &status.release {
            Some(it) => it.rollback || status.stable_revision.as_ref() == Some(&it.revision),
            None => self.state == State::KeepsRolledBackConfig,
        };
        !goes_back && !self.unstaged.is_empty()
    }

    /// The window that unstaged pods wait for.
    pub(super) fn awaited_window(&self, status: &Status, now: Timestamp) -> Option<Wait> {
        let gate = || gates::window_at(self.rollout, now);
        match self.needs_a_window(status).then(gate)? {
            Gate::Wait(wait) => Some(wait),
            Gate::Open => None,
        }
    }

    /// When the window that unstaged pods need next opens or closes.
    pub(super) fn window_changes(&self, status: &Status, now: Timestamp) -> Option<Timestamp> {
        match self.awaited_window(status, now) {
            Some(wait) => wait.awaited.until(),
            None => gates::window_closes(self.rollout, now).filter(|_| self.needs_a_window(status)),
        }
    }

    pub(super) fn is_rolling_back(&self, status: &Status) -> bool {
        status
            .release
            .as_ref()
            .is_some_and(|release| release.rollback && is_template(self.fleet, &release.revision))
    }
}

fn is_template(fleet: &Fleet<'_>, hash: &str) -> bool {
    fleet
        .history
        .get(hash)
        .is_some_and(|it| it.template == fleet.workload.template)
}
