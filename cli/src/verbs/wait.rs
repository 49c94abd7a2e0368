//! For pipelines: `kubectl rollout status` refuses a held DaemonSet.

use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use tranche_api::{Outcome, PastOutcome, Phase, Reason, Rollout, Span, Stage};
use tranche_planner::objects::Workload;
use tranche_protocol::template::Template;

use crate::session::Session;
use crate::terminal::{pasteable, say};
use crate::{config, files, freshness};

#[derive(clap::Args)]
#[command(
    after_help = "Exit codes: 0 done, 1 error, 2 bad usage, 3 the release failed or was rolled back, 4 timed out, 5 the Rollout is disabled or the hold was ended by hand, 6 the change stays held because the workload has no pod"
)]
pub struct Args {
    /// The Rollout's name
    pub name: String,
    /// How long to wait, such as 90s or 2h; 0 waits for ever
    #[arg(long, default_value = "1h")]
    timeout: Span,
    /// Also succeed when a step's pods are in place and the release pauses at its gate
    #[arg(long)]
    until_paused: bool,
    /// What was applied: a file or folder, or - for standard input. Success then means that the pods run its template
    #[arg(short, long)]
    filename: Vec<PathBuf>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Ending {
    Done = 0,
    Failed = 3,
    TimedOut = 4,
    Unmanaged = 5,
    NoPods = 6,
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
    let applied = session.workload(&subject).await?;
    let files = files::read(&args.filename)?;
    let written = files.workload(&subject).map(|(workload, _)| workload);
    ensure!(
        written.is_some() || args.filename.is_empty(),
        "the files do not have {subject}"
    );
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
        // An older status may say Healthy.
        if !freshness::is_current(rollout, Some(&applied)) {
            continue;
        }
        // Applied along with its workload, a Rollout may have been the first to arrive.
        if misses_workload(rollout) {
            let _still_there = session.workload(&subject).await?;
            continue;
        }
        if rollout.status.message != said {
            said.clone_from(&rollout.status.message);
            say(&pasteable(&said))?;
        }
        awaited = awaited.or(rollout
            .status
            .release
            .as_ref()
            .map(|release| release.rollback));
        if let Some(ending) = ending(rollout, &applied, awaited, args.until_paused) {
            // A ConfigMap has no generation for the status to name.
            let edit_matters = rollout.status.phase != Some(Phase::Degraded)
                || rollout.status.reason() == Some(Reason::ReleaseFailed);
            if ending == Ending::Unmanaged
                || !edit_matters
                || !config::has_edit_since_last_stamp(session, rollout).await?
            {
                return settle(session, rollout, written, ending).await;
            }
        }
    }
}

/// Of a workload that is healthy, it is what was `written` that tells success from failure.
async fn settle(
    session: &Session,
    rollout: &Rollout,
    written: Option<&Workload>,
    ending: Ending,
) -> Result<Ending> {
    if ending == Ending::Failed && rollout.status.phase != Some(Phase::Healthy) {
        say(&pasteable(&format!(
            "For more, run {}.",
            rollout.command("status")
        )))?;
    }
    if ending == Ending::Unmanaged || rollout.status.phase != Some(Phase::Healthy) {
        return Ok(ending);
    }
    let (ending, said) = match written {
        Some(written) if runs(session, rollout, written).await? => {
            (Ending::Done, "The pods run what was applied.")
        }
        Some(_) => (Ending::Failed, "The pods do not run what was applied."),
        None if ending == Ending::Done => return Ok(ending),
        None => (
            ending,
            "A change was rolled back. If you have since applied the stable manifest, show it with -f.",
        ),
    };
    say(said).map(|()| ending)
}

/// Whether the pods run the template in the files. A rollback before that is then no failure of theirs.
async fn runs(session: &Session, rollout: &Rollout, written: &Workload) -> Result<bool> {
    let subject = &rollout.spec.workload_ref;
    let template = files::with_defaults(session, subject, &written.template)
        .await
        .context("cannot compare the files with the cluster")?;
    let (wanted, family) = (template.as_authored(), session.family(subject).await?);
    let live = family.workload.template.as_authored();
    // Other writers may add fields. But a template that was given up may differ only in lacking some.
    let status = &rollout.status;
    let was_given_up = |hash: &String| {
        let latest = status.history.iter().find(|past| past.revision == *hash);
        latest.is_some_and(|past| {
            matches!(
                past.outcome,
                PastOutcome::Failed | PastOutcome::Aborted | PastOutcome::Superseded
            )
        })
    };
    let given_up = family
        .workload
        .guard
        .iter()
        .any(|guard| guard.names(&template))
        || family
            .revisions
            .iter()
            .any(|it| was_given_up(&it.hash) && it.template.as_authored() == wanted);
    let mut ended = status
        .last_release
        .iter()
        .filter(|last| last.outcome != Outcome::HandedBack);
    let reached_the_pods = ended
        .any(|last| Some(&last.revision) == status.update_revision.as_ref())
        || family.workload.updates_by_itself()
        || status.updated_replicas >= status.replicas;
    let fields =
        |template: &Option<Template>| template.as_ref().map(Template::fields).unwrap_or_default();
    let live_fields = fields(&live);
    let is_within = fields(&wanted)
        .iter()
        .all(|(path, value)| live_fields.get(path) == Some(value));
    Ok(reached_the_pods
        && !config::is_unreleased(rollout)
        && (wanted == live || is_within && !given_up))
}

fn misses_workload(rollout: &Rollout) -> bool {
    rollout.status.reason() == Some(Reason::WorkloadMissing)
}

/// `awaited` says whether the first release that we saw was a rollback.
fn ending(
    rollout: &Rollout,
    applied: &Workload,
    awaited: Option<bool>,
    until_paused: bool,
) -> Option<Ending> {
    let status = &rollout.status;
    let last = status
        .last_release
        .as_ref()
        .filter(|_| status.release.is_none());
    let reverted =
        applied.guard.iter().any(|guard| guard.reverted) && !config::is_unreleased(rollout);
    let guarded = status.reason_of("Guarded");
    let kept_out = applied.guard.iter().any(|guard| guard.reapplied) && guarded.is_some();
    let has_unreleased_edit = config::is_unreleased(rollout)
        && status.config.iter().any(|it| {
            it.seen
                .iter()
                .zip(&it.found)
                .any(|(seen, found)| *seen != found.content)
        });
    Some(match (status.phase?, last.map(|last| last.outcome)) {
        (Phase::Degraded, _) => Ending::Failed,
        (Phase::Disabled, _) => Ending::Unmanaged,
        (_, Some(Outcome::HandedBack))
            if awaited.is_some() && last.is_some_and(|last| !last.approved) =>
        {
            Ending::Unmanaged
        }
        (Phase::Paused, _) if status.reason() == Some(Reason::AwaitingPods) => Ending::NoPods,
        // Outside a window, or under `strategy.paused`, a release can stand still before it has a canary.
        (Phase::Paused, _)
            if until_paused && status.release.iter().any(|it| it.stage != Stage::Replacing) =>
        {
            Ending::Done
        }
        (Phase::Paused | Phase::Progressing | Phase::RollingBack, _) => return None,
        // The controller has yet to see that the template was sent again, perhaps with mended config.
        (Phase::Healthy, _)
            if kept_out
                && matches!(guarded, Some(Reason::Aborted | Reason::RolledBack))
                && awaited.is_none() =>
        {
            return None;
        }
        (Phase::Healthy, Some(Outcome::RolledBack))
            if awaited == Some(false) || last.is_some_and(|last| last.automatic && !reverted) =>
        {
            Ending::Failed
        }
        (Phase::Healthy, _) if kept_out || has_unreleased_edit => Ending::Failed,
        (Phase::Healthy, _) => Ending::Done,
    })
}
