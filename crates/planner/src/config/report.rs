//! What the status says of staged config.

use tranche_api::{ConfigStatus, Phase, Reason, Rollout, Stage, Status};
use tranche_protocol::config_source::{ConfigSource, is_secret, some_sources};
use tranche_protocol::names::{ALLOW_NARROWING, GUARD};
use tranche_protocol::stamp;
use tranche_protocol::text::some_of;

use super::compare::staged;
use super::pairing::Pairing;
use super::review::{Review, State};
use super::unstaged;
use crate::decision::action::Action;
use crate::decision::contribution::{ConditionState, ConditionUpdate, Contribution};
use crate::decision::summary::{Precedence, Summary};
use crate::pass::Pass;
use crate::release::gates::{Awaited, Wait};
use crate::report::live_config::unnamed;

pub(super) fn report(
    pass: &Pass<'_>,
    review: &Review<'_>,
    config: &ConfigStatus,
    release: &Contribution,
) -> Contribution {
    let (status, unstaged) = (&pass.status, of_unstaged(pass, review));
    let (holds, reason, message) = condition(review, unstaged.as_deref(), status);
    let is_reverting = release
        .actions
        .iter()
        .any(|it| matches!(it, Action::Revert(_)));
    let (mut summary, mut note) = (None, None);
    if review.is_rolling_back(status) {
        let advice = unstaged
            .zip(differing(review))
            .map(|(unstaged, differing)| {
                format!("{unstaged} To go back now, revert the {differing}.")
            });
        match status.release.iter().any(|it| it.stage == Stage::Replacing) {
            true => note = advice,
            false => {
                summary =
                    advice.map(|it| Summary::new(Phase::Degraded, Reason::RollbackStalled, it))
            }
        }
    } else if (review.state == State::Draft || matches!(review.pairing, Pairing::Mended(..)))
        && !is_reverting
    {
        summary = Some(Summary {
            precedence: Precedence::NextChange,
            progressed_at: config
                .pending
                .as_ref()
                .filter(|_| review.missing.is_empty())
                .map(|it| it.changed_at),
            ..Summary::waiting(Reason::StagingConfig, &message)
        });
    } else if let Some(window) = review.awaited_window(status, pass.now) {
        match status.release.is_some() && !pass.rollout.spec.strategy.paused {
            true => summary = unstaged.map(|it| outside_the_windows(&window, it)),
            false => note = unstaged,
        }
    } else if let Some(unstaged) = unstaged
        .filter(|_| status.release.is_some() || review.state == State::KeepsRolledBackConfig)
    {
        let replaced_at = config
            .replacement
            .as_ref()
            .filter(|it| it.in_vain == 0)
            .map(|it| it.at);
        summary = Some(Summary {
            progressed_at: replaced_at
                .filter(|at| status.waiting_since.is_some_and(|since| since < *at)),
            ..Summary::waiting(Reason::UnstagedPods, unstaged)
        });
    } else if status.release.is_some() {
        if let [stable, new] = review.stamps_in_use(status).collect::<Vec<_>>()[..] {
            let changed = stamp::differences(stable, new);
            let edited = changed
                .iter()
                .filter(|it| stable.contains_key(*it) && new.contains_key(*it));
            note = some_sources(edited).map(|edited| format!("Config changed: the {edited}."));
        }
    } else {
        note = (!holds).then(|| message.clone());
    }
    let is_over = review.fleet.workload.stamp.is_empty()
        && !(review.installed && pass.rollout.spec.stage_config.is_some());
    let state = if is_over {
        not_installed(pass.rollout)
    } else {
        Some(ConditionState::new(holds, reason, message))
    };
    Contribution {
        summary,
        notes: Vec::from_iter(note),
        ..condition_only(state)
    }
}

/// The summary of a release whose unstaged pods wait for a window.
fn outside_the_windows(window: &Wait, message: String) -> Summary {
    let phase = match window.awaited {
        Awaited::Intervention => Phase::Degraded,
        _ => Phase::Paused,
    };
    Summary {
        precedence: Precedence::Wait,
        ..Summary::new(phase, window.reason, message)
    }
}

pub(super) fn condition_only(state: Option<ConditionState>) -> Contribution {
    Contribution {
        conditions: vec![ConditionUpdate {
            kind: "ConfigStaged",
            state,
        }],
        ..Contribution::default()
    }
}

/// The condition `ConfigStaged` of a Rollout that stages nothing. It is present only if `spec.stageConfig` is set.
pub(super) fn not_installed(rollout: &Rollout) -> Option<ConditionState> {
    let message = "Config is not staged. Set the chart value stageConfig.enabled.";
    let is_asked = rollout.spec.stage_config.is_some();
    is_asked.then(|| ConditionState::new(false, Reason::NotInstalled, message))
}

pub(super) fn unreadable(status: &Status) -> Contribution {
    let message = "The controller cannot list the ConfigMaps or Secrets, so nothing is released. Run `kubectl tranche doctor`, and read the controller's log.";
    waiting(status, Reason::ConfigUnreadable, message)
}

pub(super) fn unkeyed(status: &Status) -> Contribution {
    let message = "Creating the Secret that holds the key by which snapshots of Secrets are named.";
    waiting(status, Reason::StagingConfig, message)
}

fn waiting(status: &Status, reason: Reason, message: &str) -> Contribution {
    let is_rolling_back = status.release.iter().any(|it| it.rollback);
    Contribution {
        summary: (!is_rolling_back).then(|| Summary::waiting(reason, message)),
        ..condition_only(Some(ConditionState::new(false, reason, message)))
    }
}

fn differing(review: &Review<'_>) -> Option<String> {
    some_sources(stamp::differences(&review.wanted, &review.fleet.workload.stamp).iter())
}

fn of_unstaged(pass: &Pass<'_>, review: &Review<'_>) -> Option<String> {
    let pods = some_of(review.unstaged.iter().map(|pod| &pod.name))?;
    let window = review.awaited_window(&pass.status, pass.now);
    let next = unstaged::next(pass, review.fleet, &review.unstaged).and_then(|it| it.pod);
    let next = match (window, next) {
        (Some(window), _) => &format!("They are not replaced yet: {}.", window.detail),
        (None, Some(_)) => "They are replaced once Kubewarden answers again.",
        (None, None) if review.fleet.prepares_nodes => {
            "Each is replaced once its node has been drained. Outside a release, drain the node and delete the pod by hand."
        }
        (None, None) => {
            "The budget has no room to replace them, or a PodDisruptionBudget has none. Mend any unavailable pod, or delete them by hand."
        }
    };
    Some(format!(
        "The pod policy did not answer for {pods}, which read the live config. {next}"
    ))
}

fn condition(
    review: &Review<'_>,
    unstaged: Option<&str>,
    status: &Status,
) -> (bool, Reason, String) {
    let (fleet, stamp) = (review.fleet, &review.fleet.workload.stamp);
    let asked = staged(&review.rollout.spec, fleet.workload);
    let kinds = || stamp.keys().chain(asked.keys()).map(|key| is_secret(key));
    let kind = match (kinds().any(|it| it), kinds().all(|it| it)) {
        (false, _) => "ConfigMap",
        (true, true) => "Secret",
        (true, false) => "ConfigMap or a Secret",
    };
    // With `stageConfig.enabled` off, the controller can neither see the snapshots nor delete them.
    if !review.installed {
        let message = "The chart value stageConfig.enabled is off, so new pods read the live ConfigMaps. The snapshots stay for as long as it is off and the workload exists.";
        return (false, Reason::NotInstalled, message.into());
    }
    if let Pairing::Mended(stopped, _) = &review.pairing {
        let message = format!(
            "A {kind} of revision {} has changed, so its template is released again with the new content.",
            stopped.hash
        );
        return (false, Reason::StagingConfig, message);
    }
    if review.state == State::Draft {
        let message = match (some_sources(review.missing.iter()), differing(review)) {
            (Some(missing), _) => format!("Waiting for the {missing} to exist."),
            (None, Some(differing)) if review.wanted.is_empty() => {
                format!("Moving the pods back to the live {differing}.")
            }
            (None, Some(differing)) if stamp.is_empty() => {
                format!("Beginning to stage the {differing}.")
            }
            (None, Some(differing)) => format!("Staging the change to the {differing}."),
            _ if review.snapshots.lacking(stamp).actions.is_empty() => {
                "Waiting for any change to a ConfigMap or a Secret that goes with the template."
                    .into()
            }
            _ => "Making a lost snapshot again.".into(),
        };
        return (false, Reason::StagingConfig, message);
    }
    let lost = review
        .stamps_in_use(status)
        .flat_map(|stamp| review.snapshots.lacking(stamp).lost);
    if let Some(lost) = some_sources(lost) {
        let message = format!(
            "The snapshot of the {lost} was deleted, so a pod that needs it cannot start. Put that content back, or release a change."
        );
        return (false, Reason::SnapshotLost, message);
    }
    if let Some(message) = unstaged {
        return (false, Reason::UnstagedPods, message.into());
    }
    let annotate = format!(
        "kubectl annotate {} -n {}",
        review.rollout.spec.workload_ref.argument(),
        review.rollout.metadata.namespace
    );
    let recheck = review.rollout.command("recheck");
    if let Pairing::Narrows(stopped) = review.pairing {
        let message = format!(
            "A {kind} of revision {} has changed, but that revision would take the pod off nodes that run it. To release it all the same, run `{annotate} {ALLOW_NARROWING}=true`.",
            stopped.hash
        );
        return (false, Reason::ConfigNotReleased, message);
    }
    if review.pairing == Pairing::Unclear {
        let is_recorded = fleet
            .workload
            .guard
            .iter()
            .any(|it| fleet.history.kept_out_by(it).is_some());
        let then = if is_recorded {
            ""
        } else {
            ", and apply that template again"
        };
        let message = format!(
            "A {kind} has changed, and it is not clear which template it goes with. To release it with the one that was stopped, run {recheck}{then}. To release it with the stable one, run `{annotate} {GUARD}-`."
        );
        return (false, Reason::ConfigNotReleased, message);
    }
    if !review.snapshots.config_maps.allows_secrets && asked.keys().any(|key| is_secret(key)) {
        let message = format!(
            "No Secret is staged, so an edit to one reaches every pod at once. Add {} to the chart value stageConfig.secretNamespaces. Until then, any snapshots of Secrets stay.",
            review.rollout.metadata.namespace
        );
        return (false, Reason::SecretsNotAllowed, message);
    }
    let to_stage = asked.keys();
    if let Some(live) = some_sources(to_stage).filter(|_| review.deferred) {
        let message = format!(
            "Config is staged from the next release on. Until then, an edit to the {live} reaches every pod at once. To stage it now, which replaces the pods in steps, run {}.",
            review.rollout.command("restart")
        );
        return (false, Reason::AwaitingRelease, message);
    }
    let read_live = unnamed(review.rollout, fleet.workload);
    let is_rolled_back = |name: &&&str| {
        let key = ConfigSource::Included(name).key();
        review
            .wanted
            .get(&key)
            .zip(stamp.get(&key))
            .is_some_and(|(live, own)| live != own)
    };
    if let Some(names) = some_sources(read_live.iter().filter(is_rolled_back)) {
        let message = format!(
            "The {names} still has content that was rolled back, and every pod that starts reads it through the API. A person must revert it, and then delete the pods that have started since the edit."
        );
        return (false, Reason::ConfigNotReleased, message);
    }
    if let Some(differing) = differing(review) {
        let message = match (stamp.is_empty(), review.wanted.is_empty()) {
            (true, _) => format!(
                "Turning staging on was rolled back, so an edit to the {differing} reaches every pod at once. To turn it on again, run {recheck}."
            ),
            (_, true) => format!(
                "Turning staging off was rolled back, so an edit to the {differing} has no effect. To turn it off again, run {recheck}."
            ),
            _ => format!(
                "The {differing} still has content that was rolled back, and the pods do not read it. Fix or revert it. To try that content again, run {recheck}."
            ),
        };
        return (false, Reason::ConfigNotReleased, message);
    }
    if let Some(absent) = some_sources(review.absent.iter()) {
        let message = format!(
            "The {absent} does not exist. The pods read its last snapshot, and a new template waits for it."
        );
        return (false, Reason::ConfigMissing, message);
    }
    let pods = fleet.slots.iter().flat_map(|slot| slot.running());
    match pods.filter(|pod| !stamp.is_empty() && !pod.staged).count() {
        0 if stamp.is_empty() => (
            true,
            Reason::Staged,
            "The template has no ConfigMap to stage.".into(),
        ),
        0 if let Some(names) = some_sources(&read_live) => (
            true,
            Reason::Staged,
            format!(
                "An edit is released in steps. But no argument or variable names the {names}, so every pod that starts reads its live content, and a person must revert a bad edit."
            ),
        ),
        0 => (
            true,
            Reason::Staged,
            "Every pod reads snapshots, and the template has the live content.".into(),
        ),
        pods => (
            false,
            Reason::UnstagedPods,
            format!("The live config is still read by {pods} of the old pods."),
        ),
    }
}
