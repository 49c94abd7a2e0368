use anyhow::Result;
use tranche_api::SignalKind;

use super::steering::{gated_release, with_reminders};
use crate::freshness;
use crate::session::Session;

pub async fn run(session: &Session, name: &str) -> Result<String> {
    let rollout = freshness::current(session, name).await?;
    let release = gated_release(&rollout, "promote")?;
    session
        .signal(name, SignalKind::Promoted, &release.id)
        .await?;
    let said = format!(
        "Revision {} will pass its remaining gates, within the budget.",
        release.revision
    );
    Ok(with_reminders(session, &rollout, said).await)
}
