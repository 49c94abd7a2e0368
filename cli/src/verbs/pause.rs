use anyhow::Result;
use kube::api::Patch;
use serde_json::json;
use tranche_rollout::api::Spec;

use crate::session::Session;
use crate::terminal::say;

pub async fn run(session: &Session, name: &str, paused: bool) -> Result<()> {
    // Resuming removes the field, so that we do not go on owning it.
    let patch = Patch::Merge(json!({"spec": {"strategy": {"paused": paused.then_some(true)}}}));
    session
        .rollouts()
        .patch::<serde_json::Value>(name, "kubectl-tranche", &patch)
        .await?;
    say(&format!(
        "{name} is {}.",
        if paused { "paused" } else { "resumed" }
    ))
}

/// Opening a gate moves nothing while the Rollout is paused.
pub fn remind(spec: &Spec, name: &str) -> Result<()> {
    if spec.strategy.paused {
        say(&format!(
            "The Rollout is paused. To go on: kubectl tranche resume {name}"
        ))?;
    }
    Ok(())
}
