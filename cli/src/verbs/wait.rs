//! For pipelines: `kubectl rollout status` refuses a held DaemonSet.

use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, Result};
use tranche_rollout::api::{Outcome, Phase, Rollout, Span};
use tranche_rollout::cluster::Workload;
use tranche_rollout::names;

use crate::config;
use crate::session::Session;
use crate::terminal::say;

#[derive(clap::Args)]
#[command(
    after_help = "Exit codes: 0 done, 1 error, 2 bad usage, 3 the release failed or was rolled back, 4 timed out, 5 the Rollout is disabled or the hold was ended by hand"
)]
pub struct Args {
    /// The Rollout's name
    name: String,
    /// How long to wait, such as 90s or 2h; 0 waits for ever
    #[arg(long, default_value = "1h")]
    timeout: Span,
    /// Also succeed when the release pauses
    #[arg(long)]
    until_paused: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Ending {
    Done = 0,
    Failed = 3,
    TimedOut = 4,
    Unmanaged = 5,
}

pub async fn run(session: &Session, args: &Args) -> Result<ExitCode> {
    let limit = Some(args.timeout.seconds)
        .filter(|seconds| *seconds > 0)
        .map_or(Duration::MAX, Duration::from_secs);
    let ending = tokio::time::timeout(limit, follow(session, args))
        .await
        .unwrap_or_else(|_| {
            eprintln!("Timed out after {}.", args.timeout);
            Ok(Ending::TimedOut)
        })?;
    Ok(ExitCode::from(ending as u8))
}

async fn follow(session: &Session, args: &Args) -> Result<Ending> {
    let subject = session.rollout(&args.name).await?.spec.workload_ref;
    let applied: Workload = session.workloads(&subject).get(&subject.name).await?;
    let mut rollouts = session.follow(&args.name);
    let (mut said, mut awaited) = (String::new(), None);
    loop {
        // An edit may be undone before the controller has seen it, and then no status follows.
        tokio::time::timeout(Duration::from_secs(5), rollouts.next_change())
            .await
            .ok();
        if !rollouts.cache.synced {
            continue;
        }
        let rollout = rollouts
            .cache
            .store
            .get(&args.name)
            .filter(|rollout| rollout.metadata.deletion_timestamp.is_none())
            .with_context(|| format!("the Rollout {} was deleted", args.name))?;
        if !is_current(rollout, &applied) {
            continue;
        }
        // Applied along with its workload, a Rollout may have been the first to arrive.
        if misses_workload(rollout) {
            let _still_there: Workload = session.workloads(&subject).get(&subject.name).await?;
            continue;
        }
        if rollout.status.message != said {
            said.clone_from(&rollout.status.message);
            say(&said)?;
        }
        awaited = awaited.or(rollout
            .status
            .release
            .as_ref()
            .map(|release| release.rollback));
        if let Some(ending) = ending(rollout, awaited, args.until_paused) {
            // A ConfigMap has no generation for the status to name.
            let edit_matters = rollout
                .status
                .condition("Stalled")
                .is_none_or(|it| it.status != "True" || it.reason == "ReleaseFailed");
            if ending == Ending::Unmanaged
                || !edit_matters
                || !config::has_unoffered_edit(session, rollout).await?
            {
                return Ok(ending);
            }
        }
    }
}

/// Whether the status is about what was applied before we started. An older one may say Healthy.
fn is_current(
    Rollout {
        metadata, status, ..
    }: &Rollout,
    applied: &Workload,
) -> bool {
    let ready = status.condition("Ready");
    let outage = ready.is_some_and(|ready| names::OUTAGES.contains(&&*ready.reason));
    let refused = status.phase == Some(Phase::Degraded) && status.release.is_none() && !outage;
    let seen = status.workload_uid == applied.uid
        && status.observed_workload_generation >= applied.generation;
    status.observed_generation == metadata.generation && (seen || refused)
}

fn misses_workload(rollout: &Rollout) -> bool {
    let stalled = rollout.status.condition("Stalled");
    stalled.is_some_and(|stalled| stalled.reason == "WorkloadMissing")
}

/// `awaited` says whether the first release that we saw was a rollback.
fn ending(rollout: &Rollout, awaited: Option<bool>, until_paused: bool) -> Option<Ending> {
    let status = &rollout.status;
    let last = status.last_release.as_ref();
    Some(match (status.phase?, last.map(|last| last.outcome)) {
        (Phase::Degraded, _) => Ending::Failed,
        (Phase::Disabled, _) => Ending::Unmanaged,
        (Phase::Paused, _) if until_paused => Ending::Done,
        (Phase::Paused | Phase::Progressing | Phase::RollingBack, _) => return None,
        (Phase::Healthy, Some(Outcome::RolledBack))
            if awaited == Some(false) || last.is_some_and(|last| last.automatic) =>
        {
            Ending::Failed
        }
        (Phase::Healthy, Some(Outcome::HandedBack)) if awaited.is_some() => Ending::Unmanaged,
        (Phase::Healthy, _) => Ending::Done,
    })
}
