//! What the status says of staged config.

use jiff::Timestamp;
use tranche_api::{Phase, Stage, Status};
use tranche_protocol::names::AWAITING_RELEASE;
use tranche_protocol::stamp;
use tranche_protocol::text::some_of;

use super::compare::staged;
use super::review::{Review, State};
use super::unstaged;
use crate::decision::action::Action;
use crate::decision::contribution::{ConfigStaged, Decision, StatusSummary};

pub(crate) fn report(
    review: &Review<'_>,
    now: Timestamp,
    status: &Status,
    decision: &mut Decision,
) {
    let unstaged = of_unstaged(review, now);
    let (holds, reason, message) = condition(review, unstaged.as_deref(), status);
    let is_revert = |action: &Action| matches!(action, Action::Revert(_));
    let is_reverting =
        decision.summary.reason == "ReleaseFailed" && decision.actions.iter().any(is_revert);
    let summary = &mut decision.summary;
    let matters = status.release.is_some() || review.state == State::KeepsRolledBackConfig;
    if review.is_rolling_back(status) {
        if let Some((unstaged, differing)) = unstaged.zip(differing(review)) {
            summary.message +=
                &format!(" {unstaged} To go back now, revert the ConfigMap {differing}.");
            if status
                .release
                .as_ref()
                .is_some_and(|release| release.stage != Stage::Replacing)
            {
                (summary.phase, summary.reason, summary.stalls_as) =
                    (Phase::Degraded, "RollbackStalled", None);
            }
        }
    } else if review.state == State::Draft && !is_reverting {
        *summary = StatusSummary::new(Phase::Progressing, reason, message.clone());
    } else if let Some(unstaged) = unstaged.filter(|_| matters && summary.phase != Phase::Degraded)
    {
        *summary = StatusSummary::new(Phase::Progressing, "UnstagedPods", unstaged);
    } else if status.release.is_some() {
        let stamps: Vec<_> = review.stamps_in_use(status).collect();
        if let [stable, new] = stamps[..]
            && let Some(changed) = some_of(stamp::differences(stable, new).iter())
        {
            summary.message += &format!(" Config changed: {changed}.");
        }
    } else if !holds {
        summary.message += &format!(" {message}");
    }
    decision.config_staged = ConfigStaged::Is(holds, reason, message);
}

fn differing(review: &Review<'_>) -> Option<String> {
    some_of(stamp::differences(&review.wanted, &review.fleet.workload.stamp).iter())
}

fn of_unstaged(review: &Review<'_>, now: Timestamp) -> Option<String> {
    let pods = some_of(review.unstaged.iter().map(|pod| &pod.name))?;
    let next = match unstaged::next(review.fleet, &review.unstaged, now) {
        Some(_) => "They are replaced once it does.",
        None => {
            "The budget has no room to replace them: mend any unavailable pod, or delete them by hand."
        }
    };
    Some(format!(
        "The pod policy did not answer for {pods}, which read the live ConfigMaps. {next}"
    ))
}

fn condition(
    review: &Review<'_>,
    unstaged: Option<&str>,
    status: &Status,
) -> (bool, &'static str, String) {
    let (fleet, stamp) = (review.fleet, &review.fleet.workload.stamp);
    if review.state == State::Draft {
        let message = match (some_of(review.missing.iter()), differing(review)) {
            (Some(missing), _) => format!("Waiting for the ConfigMap {missing} to exist."),
            (None, Some(differing)) => format!("Staging the change to the ConfigMap {differing}."),
            _ if review.snapshots.lacking(stamp).actions.is_empty() => {
                "Waiting for any change to a ConfigMap that goes with the template.".into()
            }
            _ => "Making a lost snapshot again.".into(),
        };
        return (false, "StagingConfig", message);
    }
    let lost = review
        .stamps_in_use(status)
        .flat_map(|stamp| review.snapshots.lacking(stamp).lost);
    if let Some(lost) = some_of(lost) {
        let message = format!(
            "The snapshot of {lost} was deleted, so a pod that needs it cannot start. Put that content back, or release a change."
        );
        return (false, "SnapshotLost", message);
    }
    if let Some(message) = unstaged {
        return (false, "UnstagedPods", message.into());
    }
    let to_stage = staged(&review.rollout.spec, fleet.workload).map(|(name, _)| name);
    if let Some(live) = some_of(to_stage).filter(|_| review.deferred) {
        let meta = &review.rollout.metadata;
        let message = format!(
            "Config is staged from the next release on. Until then, an edit to the ConfigMap {live} reaches every pod at once. To stage it now, replace the pods in steps: kubectl tranche restart {} -n {}",
            meta.name, meta.namespace
        );
        return (false, AWAITING_RELEASE, message);
    }
    if let Some(differing) = differing(review) {
        let retry = format!("kubectl tranche retry {}", review.rollout.metadata.name);
        let message = match (stamp.is_empty(), review.wanted.is_empty()) {
            (true, _) => format!(
                "Turning staging on was rolled back, so an edit to {differing} reaches every pod at once. Use {retry}."
            ),
            (_, true) => format!(
                "Turning staging off was rolled back, so an edit to {differing} has no effect. Use {retry}."
            ),
            _ => format!(
                "The pods do not have the live content of {differing}. Edit or revert it, or use {retry}."
            ),
        };
        return (false, "ConfigNotReleased", message);
    }
    let pods = fleet.slots.iter().flat_map(|slot| slot.running());
    match pods.filter(|pod| !stamp.is_empty() && !pod.staged).count() {
        0 => (
            true,
            "Staged",
            "Every pod reads snapshots, and the template has the live content.".into(),
        ),
        pods => (
            false,
            "UnstagedPods",
            format!("{pods} old pod(s) read the live ConfigMaps."),
        ),
    }
}
