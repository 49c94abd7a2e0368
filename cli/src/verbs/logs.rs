//! The last lines of a failed release's containers, which the controller saved before the rollback.

use anyhow::{Context, Result, ensure};
use jiff::Timestamp;
use tranche_api::{ContainerLog, LogSource, SavedLog};

use crate::session::{Session, is_status};
use crate::terminal::{age, say};

#[derive(clap::Args)]
pub struct Args {
    /// The Rollout's name
    pub name: String,
}

pub async fn run(session: &Session, Args { name }: &Args) -> Result<()> {
    let logs = session.local(SavedLog::API_VERSION, SavedLog::KIND);
    let mut found = Vec::new();
    for source in LogSource::ALL {
        match logs.get::<SavedLog>(&source.name(name)).await {
            Ok(saved) => found.push((source, saved)),
            Err(error) if is_status(&error, 404) => {}
            Err(error) if is_status(&error, 403) => {
                return Err(error).context("reading a saved log takes Kubernetes' role view, or the role tranche-log-reader");
            }
            Err(error) => return Err(error.into()),
        }
    }
    let Some(latest) = found.iter().map(|(_, it)| it).max_by_key(|it| it.saved_at) else {
        let rollout = session.rollout(name).await?;
        ensure!(
            rollout.status.failed_revisions.is_empty(),
            "no log of {name} was saved. That takes the chart value savedLogs.enabled, and the CRD of SavedLog. Run `kubectl tranche doctor`"
        );
        anyhow::bail!("no release of {name} has failed, so no log was saved");
    };
    let (revision, now) = (&latest.revision, Timestamp::now());
    let sections = found
        .iter()
        .filter(|(_, saved)| saved.revision == *revision);
    let sections: Vec<_> = sections
        .map(|(source, saved)| section(*source, saved, now))
        .collect();
    say(&sections.join("\n"))
}

fn section(source: LogSource, saved: &SavedLog, now: Timestamp) -> String {
    let whose = match source {
        LogSource::Pods => "The pods of",
        LogSource::Job => "The Job check of",
    };
    let mut text = format!(
        "{whose} revision {}, {} ago:\n",
        saved.revision,
        age(saved.saved_at, now)
    );
    if saved.containers.is_empty() {
        text += "No container had started, so there is no log.\n";
    }
    for ContainerLog {
        pod,
        node,
        container,
        lines,
        error,
    } in &saved.containers
    {
        let lines = match error {
            Some(error) => format!("(its log could not be read: {error})"),
            None if lines.is_empty() => "(it printed nothing)".into(),
            None => lines.trim_end().replace("\r\n", "\n").replace('\t', "    "),
        };
        text += &format!("==> pod {pod} on node {node}, container {container} <==\n{lines}\n");
    }
    text
}
