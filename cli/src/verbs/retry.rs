//! Lifting a verdict: `retry` forgives what failed, and `recheck` judges afresh.

use anyhow::{Result, bail, ensure};
use tranche_api::{FailedRevision, Rollout, SignalKind};
use tranche_planner::config::compare::retry_token;

use super::steering::with_reminders;
use super::targets::NothingToDo;
use crate::session::{CONTROLLER_REPLY_TIMEOUT, Session};
use crate::{config, freshness};

pub async fn retry(session: &Session, name: &str) -> Result<String> {
    run(session, name, SignalKind::Retried).await
}

pub async fn recheck(session: &Session, name: &str) -> Result<String> {
    run(session, name, SignalKind::Rechecked).await
}

async fn run(session: &Session, name: &str, kind: SignalKind) -> Result<String> {
    let rollout = freshness::current(session, name).await?;
    let (status, unreleased) = (&rollout.status, config::is_unreleased(&rollout));
    ensure!(
        !rollout.spec.disabled,
        NothingToDo(format!(
            "{name} is disabled, so no verdict stops anything. Remove spec.disabled first."
        ))
    );
    let standing = status.standing_verdict();
    // Rights on the Rollout alone are enough to lift a verdict.
    let family = session.family(&rollout.spec.workload_ref).await.ok();
    let guard = family.as_ref().and_then(|it| it.workload.guard.as_ref());
    let guarded = guard.and_then(|guard| {
        status
            .failed_revisions
            .iter()
            .find(|it| it.template == guard.revision)
    });
    let verdict = match standing.or(guarded).or(status.failed_revisions.first()) {
        Some(verdict) => verdict,
        None if unreleased => {
            let token = retry_token(&status.workload_uid, status.observed_workload_generation);
            session.signal(name, kind, &token).await?;
            return Ok(with_reminders(
                session,
                &rollout,
                "The live config is released in steps.".into(),
            )
            .await);
        }
        None => bail!(NothingToDo(format!(
            "no revision of {name} has failed, so there is no verdict to lift."
        ))),
    };
    let lifted = lift(session, name, kind, verdict).await?;
    let kept_out = guard.filter(|it| !it.reverted);
    let is_put_back = match kept_out {
        Some(guard) => {
            let now = session.family(&rollout.spec.workload_ref).await;
            let before = family.as_ref().map(|it| &it.workload.template);
            now.is_ok_and(|it| {
                Some(&it.workload.template) != before
                    && guard.has_the_essence_of(&it.workload.template)
            })
        }
        None => false,
    };
    let what = match (standing, kind) {
        _ if !lifted => "stays marked as failed until the controller has seen this".into(),
        (Some(_), SignalKind::Retried) => format!(
            "goes on, and is no longer stopped for: {}",
            verdict.causes.join(", ")
        ),
        (Some(_), _) => "is judged afresh, from the beginning of its step".into(),
        (None, _) if is_put_back => {
            "is back in the template, and is judged afresh from its first step".into()
        }
        (None, _) if unreleased && kept_out.is_none() => {
            "is no longer marked as failed, and the live config is released in steps".into()
        }
        (None, _) => "is no longer marked as failed. Apply it again to release it".into(),
    };
    Ok(with_reminders(
        session,
        &rollout,
        format!("Revision {} {what}.", verdict.revision),
    )
    .await)
}

/// Says whether the verdict has gone, and its guard with it. An apply before that would be kept out.
pub async fn lift(
    session: &Session,
    name: &str,
    kind: SignalKind,
    verdict: &FailedRevision,
) -> Result<bool> {
    session.signal(name, kind, &verdict.id).await?;
    let is_gone = |rollout: &Rollout| {
        rollout
            .status
            .failed_revisions
            .iter()
            .all(|it| it.id != verdict.id)
    };
    Ok(is_gone(
        &session
            .rollout_once(name, CONTROLLER_REPLY_TIMEOUT, is_gone)
            .await?,
    ))
}
