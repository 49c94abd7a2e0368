use anyhow::{Context, Result};
use tranche_rollout::config::retry_token;
use tranche_rollout::names;

use crate::session::Session;
use crate::terminal::say;

pub async fn run(session: &Session, name: &str) -> Result<()> {
    let status = session.rollout(name).await?.status;
    let failed = &status.failed_revisions;
    let current = failed
        .iter()
        .find(|failed| Some(&failed.revision) == status.update_revision.as_ref());
    let unreleased = status
        .condition("ConfigStaged")
        .is_some_and(|it| it.reason == "ConfigNotReleased");
    if unreleased && failed.is_empty() {
        let token = retry_token(&status.workload_uid, status.observed_workload_generation);
        session.signal(name, names::RETRIED, &token).await?;
        return say("The live config is released in steps.");
    }
    let verdict = current
        .or(failed.first())
        .with_context(|| format!("no revision of {name} has failed"))?;
    session.signal(name, names::RETRIED, &verdict.id).await?;
    match current {
        Some(_) => say(&format!(
            "Revision {} goes on, and is no longer stopped for: {}.",
            verdict.revision,
            verdict.causes.join(", ")
        )),
        None if unreleased => say(&format!(
            "Revision {} is no longer marked as failed, and the live config is released in steps.",
            verdict.revision
        )),
        None => say(&format!(
            "Revision {} is no longer marked as failed. Apply it again to release it.",
            verdict.revision
        )),
    }
}
