//! Putting an earlier template back. On a held workload, the stable one needs no policy server.

use anyhow::{Context, Result, bail, ensure};
use jiff::Timestamp;
use tranche_api::{FailedRevision, PastOutcome, Rollout, SignalKind, WorkloadRef};
use tranche_client::writer::Writer;
use tranche_planner::objects::{Revision, Workload};
use tranche_planner::report::live_config::LiveConfig;
use tranche_protocol::names;

use super::history::numbered;
use super::targets::{NothingToDo, Targets};
use super::{replacement, retry};
use crate::freshness;
use crate::session::{CONTROLLER_REPLY_TIMEOUT, Family, Session, until_unconflicted};
use crate::terminal::explain;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    pub targets: Targets,
    /// The revision's number [default: the stable revision during a release, else the latest that has not failed]
    #[arg(long, conflicts_with_all = ["selector", "all", "all_namespaces"])]
    pub to_revision: Option<i64>,
}

pub async fn abort(session: &Session, name: &str) -> Result<String> {
    let rollout = session.rollout(name).await?;
    let family = session.family(&rollout.spec.workload_ref).await?;
    ensure!(
        family.workload.hold.is_some(),
        NothingToDo(format!(
            "{name} has no release in flight. To go back to an earlier revision, run {}.",
            rollout.command("undo")
        ))
    );
    match family.workload.is_first_install(&rollout.status) {
        true => abort_first_install(session, &rollout, &family.workload).await,
        false => give_up(session, &rollout, &family, true).await,
    }
}

/// A first install has no template to go back to, so it is the controller that removes its pods.
async fn abort_first_install(
    session: &Session,
    rollout: &Rollout,
    workload: &Workload,
) -> Result<String> {
    let (name, subject) = (&rollout.metadata.name, &rollout.spec.workload_ref);
    let has_begun =
        |it: &Rollout| freshness::is_current(it, Some(workload)) && it.status.release.is_some();
    let rollout = session
        .rollout_once(name, CONTROLLER_REPLY_TIMEOUT, has_begun)
        .await?;
    let release = rollout
        .status
        .release
        .as_ref()
        .filter(|_| has_begun(&rollout));
    let release = release.with_context(|| {
        format!(
            "the controller has not begun this first install. To remove its pods, delete {subject}"
        )
    })?;
    // The controller acts on a release's abort only once, so that a recheck can undo it.
    let is_spent = release
        .signals
        .iter()
        .any(|it| it.action == SignalKind::Aborted)
        && rollout.status.standing_verdict().is_none();
    ensure!(
        !is_spent,
        "this first install has been aborted and tried again. To remove its pods, delete {subject}"
    );
    session
        .signal(name, SignalKind::Aborted, &release.id)
        .await?;
    Ok(format!(
        "This is the first install of {subject}, so its pods are being removed, and no other starts. To try it again as it is, run {}.",
        rollout.command("recheck")
    ))
}

pub async fn run(session: &Session, name: &str, number: Option<i64>) -> Result<String> {
    let rollout = session.rollout(name).await?;
    let family = session.family(&rollout.spec.workload_ref).await?;
    if number.is_none_or(|it| it == 0)
        && let Some(replaced) = replacement::to_undo(&rollout, &family)
    {
        return replacement::undo(session, &rollout, &family, replaced).await;
    }
    let revision = match number.filter(|number| *number != 0) {
        Some(number) => numbered(&family, number)?,
        None if family.workload.hold.is_some() => {
            return give_up(
                session,
                &rollout,
                &family,
                rollout.status.standing_verdict().is_some(),
            )
            .await;
        }
        None => previous(&rollout, &family)?,
    };
    let verdict =
        verdict_on(&rollout, revision).filter(|_| revision.template != family.workload.template);
    let mut said = None;
    if let Some(verdict) = verdict {
        retry::lift(session, name, SignalKind::Rechecked, verdict).await?;
        // The controller puts back a template that was kept out.
        let subject = &rollout.spec.workload_ref;
        let live = session.workload(subject).await?.template;
        if live != family.workload.template && live.as_authored() == revision.template.as_authored()
        {
            said = Some(goes_in_steps(subject, revision.number));
        }
    }
    let said = match said {
        Some(said) => said,
        None => go_back(session, &rollout, &family, revision, false).await?,
    };
    Ok(said
        + &verdict
            .map(|it| format!("\n{} It is judged afresh.", it.sentence()))
            .unwrap_or_default())
}

/// Goes back to the stable revision. With `guarded`, the template that goes cannot be applied again.
async fn give_up(
    session: &Session,
    rollout: &Rollout,
    family: &Family,
    guarded: bool,
) -> Result<String> {
    let stable = stable(rollout, family)?;
    let mut said = go_back(session, rollout, family, stable, guarded).await?;
    let mut releases = rollout.status.release.iter();
    let given_up = releases.find(|release| {
        guarded && !release.rollback && stable.template != family.workload.template
    });
    // Rights on the workload alone are enough to abort.
    if let Some(release) = given_up
        && let Err(error) = session
            .signal(&rollout.metadata.name, SignalKind::Aborted, &release.id)
            .await
    {
        said += &format!("\nYour name is not recorded: {}", explain(&error));
    }
    Ok(said)
}

fn stable<'a>(rollout: &Rollout, family: &'a Family) -> Result<&'a Revision> {
    let mut revisions = family.revisions.iter();
    revisions
        .find(|revision| Some(&revision.hash) == rollout.status.stable_revision.as_ref())
        .with_context(|| format!("the stable revision is not known. Find the number of a good one with {}, and give it to undo as --to-revision", rollout.command("history")))
}

fn verdict_on<'a>(rollout: &'a Rollout, revision: &Revision) -> Option<&'a FailedRevision> {
    let mut verdicts = rollout.status.failed_revisions.iter();
    verdicts.find(|verdict| {
        verdict.revision == revision.hash || verdict.template == revision.template.digest()
    })
}

fn previous<'a>(
    rollout: &Rollout,
    Family {
        workload,
        revisions,
        ..
    }: &'a Family,
) -> Result<&'a Revision> {
    let has_failed = |revision: &Revision| {
        // A retry forgets the verdict, and the history does not.
        let latest = rollout
            .status
            .history
            .iter()
            .find(|past| past.revision == revision.hash);
        verdict_on(rollout, revision).is_some()
            || latest.is_some_and(|past| {
                matches!(past.outcome, PastOutcome::Failed | PastOutcome::Aborted)
            })
            || workload
                .guard
                .iter()
                .any(|guard| guard.names(&revision.template))
    };
    let others = revisions
        .iter()
        .filter(|revision| revision.template != workload.template);
    let (failed, sound): (Vec<_>, Vec<_>) = others.partition(|revision| has_failed(revision));
    match sound.into_iter().max_by_key(|revision| revision.number) {
        Some(revision) => Ok(revision),
        None if failed.is_empty() => bail!(NothingToDo("there is no earlier revision".into())),
        None => bail!(
            "every other revision has failed or was aborted. To go to one all the same, name it with --to-revision"
        ),
    }
}

fn goes_in_steps(subject: &WorkloadRef, number: i64) -> String {
    format!("{subject} goes back to revision {number}, in steps: it is not the stable one.")
}

async fn go_back(
    session: &Session,
    rollout: &Rollout,
    family: &Family,
    revision: &Revision,
    guarded: bool,
) -> Result<String> {
    let (subject, seen, status) = (
        &rollout.spec.workload_ref,
        &family.workload,
        &rollout.status,
    );
    if revision.template == seen.template {
        return Ok(format!("{subject} already has that template."));
    }
    let is_stable =
        stable(rollout, family).is_ok_and(|stable| stable.template == revision.template);
    let manager = if is_stable {
        names::REVERT_MANAGER
    } else {
        names::UNDO_MANAGER
    };
    let writer = Writer::new(&session.client, rollout).minding_traffic(rollout);
    let unchanged = |live: &Workload| live.template == seen.template;
    let after = until_unconflicted(async || {
        Ok(match guarded {
            true => writer.roll_back(revision, true, status, unchanged).await?,
            false => writer.revert(revision, manager, unchanged).await?,
        })
    })
    .await?;
    until_unconflicted(async || Ok(writer.transfer_fields().await?))
        .await
        .context("the template is back, but its fields are not handed back to their owners yet; the controller will do that")?;

    let (window, number) = (
        rollout.spec.strategy.canary.rollback_window,
        revision.number,
    );
    let mut lines = vec![match is_stable {
        _ if after.hold.is_none() => format!(
            "{subject} is not held, so Kubernetes takes it back to revision {number} by its own strategy."
        ),
        true if status.stable_guessed == Some(true) => format!(
            "{subject} goes back to revision {number}, in steps: it was never seen on every pod. To go all the way now, run {}.",
            rollout.command("promote")
        ),
        true => format!("{subject} is rolling back to the stable revision."),
        false
            if status.within_rollback_window(window, Timestamp::now()) == Some(&revision.hash) =>
        {
            format!("{subject} is rolling back to revision {number}, within its rollbackWindow.")
        }
        false => goes_in_steps(subject, number),
    }];
    if guarded && after.guard.is_some() && after.guard != seen.guard {
        lines.push(format!("The aborted template is kept out if it is applied again. To release it after all, run {}.", rollout.command("recheck")));
    }
    lines.extend(LiveConfig::all(rollout, seen).caution());
    Ok(lines.join("\n"))
}
