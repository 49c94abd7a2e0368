//! Putting an earlier template back. On a held workload that needs no policy server.

use anyhow::{Context, Result, ensure};
use tranche_rollout::api::Rollout;
use tranche_rollout::cluster::{Revision, Workload};
use tranche_rollout::{cautions, names};
use tranche_watch::writer::Writer;

use super::history::numbered;
use crate::session::{Family, Session, until_unconflicted};
use crate::terminal::say;

#[derive(clap::Args)]
pub struct Args {
    /// The Rollout's name
    name: String,
    /// The revision's number [default: the stable revision during a release, else the previous one]
    #[arg(long)]
    to_revision: Option<i64>,
}

pub async fn abort(session: &Session, name: &str) -> Result<()> {
    let rollout = session.rollout(name).await?;
    let family = session.family(&rollout.spec.workload_ref).await?;
    ensure!(
        family.workload.hold.is_some(),
        "{name} has no release in flight; `kubectl tranche undo` goes back to an earlier revision"
    );
    go_back(session, &rollout, &family, stable(&rollout, &family)?).await
}

pub async fn run(session: &Session, args: &Args) -> Result<()> {
    let rollout = session.rollout(&args.name).await?;
    let family = session.family(&rollout.spec.workload_ref).await?;
    let revision = match args.to_revision.filter(|number| *number != 0) {
        Some(number) => numbered(&family, number)?,
        None if family.workload.hold.is_some() => stable(&rollout, &family)?,
        None => {
            let others = family
                .revisions
                .iter()
                .filter(|revision| revision.template != family.workload.template);
            others
                .max_by_key(|revision| revision.number)
                .context("there is no earlier revision")?
        }
    };
    go_back(session, &rollout, &family, revision).await
}

fn stable<'a>(rollout: &Rollout, family: &'a Family) -> Result<&'a Revision> {
    let mut revisions = family.revisions.iter();
    revisions
        .find(|revision| Some(&revision.hash) == rollout.status.stable_revision.as_ref())
        .context("the stable revision is not known; choose one with `kubectl tranche undo --to-revision`")
}

async fn go_back(
    session: &Session,
    rollout: &Rollout,
    family: &Family,
    revision: &Revision,
) -> Result<()> {
    let (subject, seen) = (&rollout.spec.workload_ref, &family.workload);
    if revision.template == seen.template {
        return say(&format!("{subject} already has that template."));
    }
    let is_stable =
        stable(rollout, family).is_ok_and(|stable| stable.template == revision.template);
    let manager = if is_stable {
        names::REVERT_MANAGER
    } else {
        names::UNDO_MANAGER
    };
    let writer = Writer::new(&session.client, rollout);
    let unchanged = |live: &Workload| live.template == seen.template;
    until_unconflicted(async || Ok(writer.revert(revision, manager, unchanged).await?)).await?;
    until_unconflicted(async || Ok(writer.transfer_fields().await?))
        .await
        .context("the template is back, but its fields are not handed to their applier yet; the controller will do that")?;
    say(&match is_stable {
        true if rollout.status.stable_guessed == Some(true) => format!(
            "{subject} goes back to revision {}, in steps: it was never seen on every pod. To go all the way, use `kubectl tranche promote`.",
            revision.number
        ),
        true => format!("{subject} is rolling back to the stable revision."),
        false => format!(
            "{subject} goes back to revision {}, in steps: it is not the stable one.",
            revision.number
        ),
    })?;
    cautions::config_left_as_it_is(seen).map_or(Ok(()), |note| say(&note))
}
