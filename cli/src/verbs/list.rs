use anyhow::Result;
use kube::api::ListParams;
use serde_json::Value;
use tranche_api::{Reason, Rollout};
use tranche_protocol::names;

use super::Output;
use crate::freshness;
use crate::session::Session;
use crate::terminal::{say, table};

#[derive(clap::Args)]
pub struct Args {
    /// List the Rollouts of every namespace
    #[arg(short = 'A', long)]
    all_namespaces: bool,
    #[arg(short, long, default_value = "text")]
    output: Output,
}

pub async fn run(session: &Session, args: &Args) -> Result<()> {
    let scope = (!args.all_namespaces).then_some(session.namespace.as_str());
    let objects: Vec<Value> = session
        .collection(scope, names::API_VERSION, "Rollout")
        .list(ListParams::default())
        .await?;
    if args.output == Output::Json {
        return say(&format!("{:#}", Value::from(objects)));
    }
    if objects.is_empty() {
        eprintln!(
            "No Rollouts{}.",
            scope
                .map(|namespace| format!(" in namespace {namespace}"))
                .unwrap_or_default()
        );
        return Ok(());
    }
    let mut rows = vec![
        [
            "NAMESPACE",
            "NAME",
            "WORKLOAD",
            "PHASE",
            "STEP",
            "UPDATED",
            "PROTECTED",
            "NOTES",
        ]
        .map(String::from)
        .to_vec(),
    ];
    let leaderless = freshness::is_leaderless(session).await;
    for object in objects {
        let rollout: Rollout = serde_json::from_value(object)?;
        let notes = notes(&rollout, leaderless);
        let Rollout {
            metadata,
            spec,
            status,
        } = rollout;
        let or_dash = |cell: Option<String>| cell.unwrap_or_else(|| "-".into());
        rows.push(vec![
            metadata.namespace,
            metadata.name,
            format!(
                "{}/{}",
                spec.workload_ref.kind.name(),
                spec.workload_ref.name
            ),
            or_dash(status.phase.map(|phase| format!("{phase:?}"))),
            or_dash(
                status
                    .release
                    .as_ref()
                    .map(|release| format!("{}/{}", release.step, release.steps)),
            ),
            format!("{}/{}", status.updated_replicas, status.replicas),
            or_dash(
                status
                    .condition("Protected")
                    .map(|protected| protected.status.clone()),
            ),
            or_dash(notes),
        ]);
    }
    if scope.is_some() {
        rows.iter_mut().for_each(|row| drop(row.remove(0)));
    }
    say(&table(&rows)?)
}

/// What the phase does not show.
fn notes(rollout: &Rollout, leaderless: bool) -> Option<String> {
    let notes = [
        (
            freshness::staleness(rollout, None, leaderless).is_some(),
            "stale",
        ),
        (rollout.spec.strategy.paused, "paused"),
        (rollout.is_promoted(), "promoted"),
        (
            rollout
                .status
                .reason_of("Guarded")
                .is_some_and(|it| it != Reason::Reverted),
            "guarded",
        ),
    ];
    let notes: Vec<_> = notes
        .into_iter()
        .filter_map(|(holds, note)| holds.then_some(note))
        .collect();
    (!notes.is_empty()).then(|| notes.join(","))
}
