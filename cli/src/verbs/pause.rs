use anyhow::Result;
use kube::api::Patch;
use serde_json::{Value, json};
use tranche_api::{Rollout, SignalKind};
use tranche_protocol::names;

use crate::session::{Session, until_unconflicted};

pub async fn pause(session: &Session, name: &str) -> Result<String> {
    set(session, name, true).await
}

pub async fn resume(session: &Session, name: &str) -> Result<String> {
    set(session, name, false).await
}

async fn set(session: &Session, name: &str, paused: bool) -> Result<String> {
    let (before, after): (Value, Rollout) = until_unconflicted(async || {
        let before: Value = session.rollouts().get(name).await?;
        // Resuming removes the field, so that we do not go on owning it.
        let mut patch = json!({"spec": {"strategy": {"paused": paused.then_some(true)}}});
        if paused && before["spec"]["strategy"]["paused"] != true {
            let generation = before["metadata"]["generation"].as_i64().unwrap_or(0) + 1;
            let annotations = session.sign(SignalKind::Paused, &generation.to_string()).await;
            patch["metadata"] = json!({"annotations": annotations, "resourceVersion": before["metadata"]["resourceVersion"]});
        }
        let patch = Patch::Merge(patch);
        let after = session.rollouts().patch(name, names::PLUGIN_MANAGER, &patch).await?;
        Ok((before, after))
    })
    .await?;
    let Rollout { spec, status, .. } = &after;
    let was_paused = before["spec"]["strategy"]["paused"] == true;
    let said = match (paused, &status.release) {
        (false, _) if was_paused => "is resumed.",
        (false, _) => &format!(
            "is not paused. To see what it waits for, run {}.",
            after.command("status")
        ),
        _ if spec.disabled => "is paused, which has no effect while it is disabled.",
        (_, None) => "is paused. Its next change is held, and reaches no pod until you resume.",
        (_, Some(release)) if release.rollback => "is paused. The rollback goes on all the same.",
        _ => "is paused.",
    };
    let undone = applier(&before).filter(|_| paused != was_paused);
    let note = undone.map(|manager| format!("\n{manager} applies spec.strategy.paused, and will set it back. Remove it from that manifest."));
    Ok(format!("{name} {said}{}", note.unwrap_or_default()))
}

/// The tool whose manifest has the field.
fn applier(rollout: &Value) -> Option<&str> {
    let mut entries = rollout["metadata"]["managedFields"].as_array()?.iter();
    let applies = |entry: &&Value| {
        entry["operation"] == "Apply"
            && entry
                .pointer("/fieldsV1/f:spec/f:strategy/f:paused")
                .is_some()
    };
    entries.find(applies)?["manager"].as_str()
}
