use anyhow::{Result, bail, ensure};
use tranche_api::SignalKind;

use super::steering::{gated_release, with_reminders};
use super::targets::{NothingToDo, Targets};
use crate::freshness;
use crate::session::Session;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    pub targets: Targets,
    /// Refuse unless this is the revision at the gate: its hash, or its number in `history`
    #[arg(long)]
    pub revision: Option<String>,
}

pub async fn run(session: &Session, name: &str, reviewed: Option<&str>) -> Result<String> {
    let rollout = freshness::current(session, name).await?;
    let release = gated_release(&rollout, "approve")?;
    let (revision, number) = (&release.revision, release.revision_number.to_string());
    ensure!(
        reviewed.is_none_or(|reviewed| reviewed == revision || reviewed == number),
        "{name} is releasing revision {number} ({revision}), which is not the one that you name. To review it, run {}.",
        rollout.command(&format!("history --revision {number}"))
    );
    let Some(gate) = &release.gate else {
        bail!(NothingToDo(format!(
            "{name} is not waiting at a gate, so there is nothing to approve. {}",
            rollout.status.message
        )));
    };
    session.signal(name, SignalKind::Approved, gate).await?;
    let mut said = format!(
        "Approved step {} of {} for revision {revision}.",
        release.step, release.steps
    );
    if !rollout.spec.strategy.canary.checks.is_empty() {
        said += " Its checks must pass too.";
    }
    Ok(with_reminders(session, &rollout, said).await)
}
