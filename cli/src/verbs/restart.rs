//! `kubectl rollout restart` refuses a held Deployment, and GitOps tools undo it.

use anyhow::{Result, bail, ensure};
use jiff::Timestamp;
use kube::api::Patch;
use tranche_planner::decision::patch;
use tranche_planner::objects::Workload;
use tranche_protocol::names;

use super::steering::{after_a_failure, with_reminders};
use crate::freshness;
use crate::session::{Session, until_unconflicted};

pub async fn run(session: &Session, name: &str) -> Result<String> {
    let rollout = freshness::current(session, name).await?;
    let (subject, status) = (&rollout.spec.workload_ref, &rollout.status);
    if let Some(verdict) = status.standing_verdict() {
        bail!(
            "{} A restart would give it to another pod. {}",
            verdict.sentence(),
            after_a_failure(&rollout)
        );
    }
    ensure!(
        status.release.iter().all(|release| !release.rollback),
        "{name} is rolling back, which a restart would stop. First run {}.",
        rollout.command("wait")
    );
    let after: Workload = until_unconflicted(async || {
        let patch = Patch::Merge(patch::restart(
            &session.workload(subject).await?,
            Timestamp::now(),
        ));
        Ok(session
            .workloads(subject)
            .patch(&subject.name, names::PLUGIN_MANAGER, &patch)
            .await?)
    })
    .await?;
    if after.hold.is_none() {
        return Ok(format!(
            "{subject} is not held, so Kubernetes restarts it by its own strategy."
        ));
    }
    Ok(with_reminders(
        session,
        &rollout,
        format!("{subject} is restarted as a new release, from the first step."),
    )
    .await)
}
