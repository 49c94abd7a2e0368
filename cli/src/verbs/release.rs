//! Ending a hold by hand. It needs the policy, but not the controller.

use anyhow::{Context, Result, anyhow, ensure};
use kube::api::ListParams;
use tranche_rollout::api::{Rollout, WorkloadRef};
use tranche_rollout::patch;
use tranche_rollout::plan::{Action, end_loans};
use tranche_rollout::snapshot::Loan;
use tranche_watch::writer::Writer;

use crate::session::{Session, is_status, until_unconflicted};

/// `target` is a Rollout's name, or KIND/NAME for a workload, which may have no Rollout.
pub async fn run(session: &Session, target: &str) -> Result<String> {
    let Some((kind, name)) = target.split_once('/') else {
        return end_hold(session, &session.rollout(target).await?).await;
    };
    let mut stand_in = Rollout::default();
    stand_in.metadata.namespace.clone_from(&session.namespace);
    stand_in.spec.workload_ref = WorkloadRef {
        api_version: "apps/v1".into(),
        kind: kind.parse().map_err(|error| anyhow!("{kind}: {error}"))?,
        name: name.into(),
    };
    let said = end_hold(session, &stand_in).await?;
    Ok(said + opt_out(session, &stand_in).await?)
}

/// Finishes what deleting the Rollout could not while the workload was held.
async fn opt_out(session: &Session, stand_in: &Rollout) -> Result<&'static str> {
    let subject = &stand_in.spec.workload_ref;
    let rollouts: Vec<Rollout> = match session.rollouts().list(ListParams::default()).await {
        Err(error) if is_status(&error, 404) => Vec::new(),
        listed => listed?,
    };
    if rollouts
        .iter()
        .any(|it| it.spec.workload_ref == *subject && it.metadata.deletion_timestamp.is_none())
    {
        return Ok("");
    }
    let writer = Writer::new(&session.client, stand_in);
    until_unconflicted(async || {
        let mut workload = session.workload(subject).await?;
        if workload.guard.is_some() {
            workload = writer.patch(patch::lift_guard(&workload)).await?;
        }
        if workload.label.is_none() {
            return Ok("");
        }
        if workload.label_is_users || workload.hold.is_some() || !workload.stamp.is_empty() {
            return Ok("\nIt is still opted in, with no Rollout. Run: kubectl tranche doctor");
        }
        writer.patch(patch::label(&workload, None)).await?;
        Ok("\nIt has no Rollout, so it is no longer opted in.")
    })
    .await
}

async fn end_hold(session: &Session, rollout: &Rollout) -> Result<String> {
    let (subject, writer) = (
        &rollout.spec.workload_ref,
        Writer::new(&session.client, rollout),
    );
    let first = session.workload(subject).await?;
    if first.hold.is_none() {
        return Ok(format!("{subject} is not held."));
    }
    until_unconflicted(async || {
        let pods = session.family(subject).await?.pods;
        let lent = pods
            .iter()
            .filter(|pod| pod.lent_to.is_some() && !pod.terminating);
        for action in end_loans(&Loan::all(lent.collect(), &pods)) {
            match action {
                Action::Delete(pod) => writer.delete_pod(&pod).await?,
                Action::HandBack(pod) => writer.patch_pod(&pod, patch::hand_back(&pod)).await?,
                _ => continue,
            };
        }
        Ok(())
    })
    .await?;
    let after = until_unconflicted(async || {
        let workload = session.workload(subject).await?;
        ensure!(
            workload.template == first.template,
            "the template has just changed; look again before releasing it"
        );
        Ok(writer.restore(&workload).await?)
    })
    .await
    .with_context(|| format!("{subject} is still held"))?;
    let next = match after.updates_by_itself() {
        true => "and Kubernetes rolls it from here",
        false => "under which Kubernetes replaces no pod by itself",
    };
    let verdict = rollout.status.standing_verdict().map(|it| {
        format!(
            "\n{} To go back: kubectl tranche undo {}",
            it.sentence(),
            rollout.metadata.name
        )
    });
    Ok(format!(
        "{subject} has its own strategy back, {next}.{}",
        verdict.unwrap_or_default()
    ))
}
