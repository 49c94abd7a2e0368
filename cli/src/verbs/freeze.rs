//! Stopping every release in the cluster, and letting one through.

use std::time::Instant;

use anyhow::{Context, Result, bail};
use kube::api::{DeleteParams, ListParams, Patch};
use serde::de::IgnoredAny;
use serde_json::json;
use tranche_api::{Freeze, LetThrough, Order, Reason, Rollout};
use tranche_client::collection::Collection;
use tranche_protocol::names;
use tranche_protocol::text::some_of;

use crate::freshness;
use crate::session::{CONTROLLER_REPLY_TIMEOUT, Session, is_status, until_unconflicted};
use crate::terminal::{pasteable, say};

/// The most releases that one freeze remembers having let through.
const MOST_LET_THROUGH: usize = 100;

#[derive(clap::Args)]
pub struct Args {
    /// Why, in at most 240 characters. Every stopped release shows it
    #[arg(long, value_parser = clap::builder::NonEmptyStringValueParser::new())]
    reason: String,
}

#[derive(clap::Args)]
pub struct UnfreezeArgs {
    /// Let only the release in flight of this Rollout through. The freeze stays
    #[arg(requires = "reason")]
    name: Option<String>,
    /// Why that release cannot wait
    #[arg(long, requires = "name", value_parser = clap::builder::NonEmptyStringValueParser::new())]
    reason: Option<String>,
}

fn freezes(session: &Session) -> Collection {
    session.collection(None, names::API_VERSION, Freeze::KIND)
}

async fn current(session: &Session) -> Result<Option<Freeze>> {
    match freezes(session).get(names::FREEZE).await {
        Err(error) if is_status(&error, 404) => Ok(None),
        found => Ok(Some(found?)),
    }
}

pub async fn freeze(session: &Session, args: &Args) -> Result<()> {
    let order = Order {
        reason: args.reason.clone(),
        by: session.user_name().await,
    };
    let object = json!({"apiVersion": names::API_VERSION, "kind": Freeze::KIND, "metadata": {"name": names::FREEZE}, "spec": order});
    let said = match freezes(session).create::<IgnoredAny>(&object).await {
        Err(error) if is_status(&error, 409) => {
            let first = current(session)
                .await?
                .context("the freeze has just been lifted; run this again")?;
            format!("The cluster is already frozen{}.", first.spec.order)
        }
        Err(error) if is_status(&error, 404) => {
            bail!("the cluster has no ReleaseFreeze resource. Run `kubectl tranche doctor`")
        }
        created => created.map(|_| format!("The cluster is frozen{order}."))?,
    };
    say(&said)?;
    say(&pasteable(&format!(
        "{} Rollbacks go on, and a new change stays held. To lift the freeze, run `kubectl tranche unfreeze`.",
        effect(session).await?
    )))
}

/// Waits for the releases in flight to stop, and says what has become of them.
async fn effect(session: &Session) -> Result<String> {
    if freshness::is_leaderless(session).await {
        return Ok("No controller leads, so no release is moving.".into());
    }
    let deadline = Instant::now() + CONTROLLER_REPLY_TIMEOUT;
    loop {
        let rollouts: Vec<Rollout> = session
            .rollouts_in(None)
            .list(ListParams::default())
            .await?;
        let name = |it: &&Rollout| format!("{}/{}", it.metadata.namespace, it.metadata.name);
        let is_moving = |it: &&Rollout| {
            let goes_forward = it.status.release.as_ref().is_some_and(|release| {
                !release.rollback
                    && it.status.stable_revision.as_ref() != Some(&release.revision)
                    && !release.freezes.last().is_some_and(|it| it.let_through)
            });
            goes_forward
                && matches!(
                    it.status.reason(),
                    Some(
                        Reason::ReplacingPods
                            | Reason::Soaking
                            | Reason::Queued
                            | Reason::AwaitingApproval
                    )
                )
        };
        let frozen = rollouts
            .iter()
            .filter(|it| it.status.reason() == Some(Reason::Frozen));
        match (
            some_of(rollouts.iter().filter(is_moving).map(|it| name(&it))),
            some_of(frozen.map(|it| name(&it))),
        ) {
            (None, None) => return Ok("No release was moving.".into()),
            (None, Some(frozen)) => return Ok(format!("It has stopped {frozen}.")),
            (Some(moving), _) if Instant::now() > deadline => {
                bail!("the controller has yet to stop {moving}. Run `kubectl tranche doctor`")
            }
            _ => tokio::time::sleep(std::time::Duration::from_millis(200)).await,
        }
    }
}

pub async fn unfreeze(session: &Session, args: &UnfreezeArgs) -> Result<()> {
    let Some(freeze) = current(session).await? else {
        return say("The cluster is not frozen.");
    };
    if let Some((name, reason)) = args.name.as_ref().zip(args.reason.clone()) {
        return let_through(
            session,
            name,
            Order {
                reason,
                by: session.user_name().await,
            },
        )
        .await;
    }
    freezes(session)
        .delete(names::FREEZE, &DeleteParams::default())
        .await?;
    say(&format!(
        "Releases go on. The cluster had been frozen{}.",
        freeze.spec.order
    ))
}

async fn let_through(session: &Session, name: &str, order: Order) -> Result<()> {
    let name = session.resolve(name).await;
    // A change that has just been applied becomes a release only once its config is staged.
    let workload = session
        .workload(&session.rollout(&name).await?.spec.workload_ref)
        .await?;
    let has_begun = |it: &Rollout| {
        workload.hold.is_none()
            || freshness::is_current(it, Some(&workload))
                && !it.status.reason().is_some_and(Reason::precedes_a_release)
    };
    let rollout = session
        .rollout_once(&name, CONTROLLER_REPLY_TIMEOUT * 2, has_begun)
        .await?;
    let Some(release) = rollout
        .status
        .release
        .as_ref()
        .filter(|it| !it.rollback && has_begun(&rollout))
    else {
        bail!(
            "{name} has no release to let through. Apply the fix first, and it stays held. Then run this again"
        );
    };
    let entry = LetThrough {
        rollout: format!("{}/{name}", session.namespace),
        release: release.id.clone(),
        order,
    };
    until_unconflicted(async || {
        let freeze = current(session).await?.context("the freeze has just been lifted")?;
        let mut entries = freeze.spec.let_through;
        entries.retain(|it| it.release != entry.release);
        entries.push(entry.clone());
        entries.drain(..entries.len().saturating_sub(MOST_LET_THROUGH));
        let patch = json!({"metadata": {"resourceVersion": freeze.metadata.resource_version.to_string()}, "spec": {"letThrough": entries}});
        Ok(freezes(session).patch::<IgnoredAny>(names::FREEZE, names::PLUGIN_MANAGER, &Patch::Merge(patch)).await?)
    })
    .await?;
    say(&format!(
        "Revision {} of {name} goes on in steps. Every other release stays frozen, and so does a later change to {name}.",
        release.revision
    ))
}
