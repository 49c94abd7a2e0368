//! What the verbs that move a release on have in common.

use anyhow::{Result, bail};
use jiff::Timestamp;
use tranche_api::{Release, Rollout, Window};

use super::targets::NothingToDo;
use crate::freshness;
use crate::session::Session;

/// The release in flight, unless it has no gate that `verb` could open.
pub fn gated_release<'a>(rollout: &'a Rollout, verb: &str) -> Result<&'a Release> {
    let (name, status) = (&rollout.metadata.name, &rollout.status);
    if let Some(verdict) = status.standing_verdict() {
        bail!("{} {}", verdict.sentence(), after_a_failure(rollout));
    }
    match &status.release {
        Some(release) if !release.rollback => Ok(release),
        Some(_) => bail!(NothingToDo(format!(
            "{name} is rolling back, which waits at no gate, so there is nothing to {verb}."
        ))),
        None => bail!(NothingToDo(format!(
            "{name} has no release in flight, so there is nothing to {verb}."
        ))),
    }
}

/// What a person can do about a release that has failed.
pub fn after_a_failure(rollout: &Rollout) -> String {
    format!(
        "Push a fix. To go back, run {}. To judge it afresh, run {}.",
        rollout.command("abort"),
        rollout.command("recheck")
    )
}

/// `said`, and then whatever keeps the release from moving all the same.
pub async fn with_reminders(session: &Session, rollout: &Rollout, mut said: String) -> String {
    if rollout.spec.strategy.paused {
        said += &format!(
            "\nThe Rollout is paused. To go on, run {}.",
            rollout.command("resume")
        );
    }
    let now = Timestamp::now();
    if let Ok(Some(open)) = Window::next(&rollout.spec.strategy.windows, now)
        && now < open.start
    {
        said += &format!(
            "\nNo pod is replaced until the next window opens, at {}.",
            open.start
        );
    }
    if freshness::is_leaderless(session).await {
        said +=
            "\nNo controller leads, so nothing moves until one does. Run `kubectl tranche doctor`.";
    }
    said
}
