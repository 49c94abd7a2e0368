//! Ending a hold by hand. It needs the policy, but not the controller.

use std::cell::Cell;

use anyhow::{Context, Result, anyhow, ensure};
use futures::{StreamExt, stream};
use kube::api::{ListParams, Patch};
use tranche_api::{Kind, Rollout, WorkloadRef};
use tranche_client::cordons;
use tranche_client::writer::Writer;
use tranche_planner::decision::action::Action;
use tranche_planner::decision::patch;
use tranche_planner::kind::daemon_set::surge::end_loans;
use tranche_planner::objects::Cordon;
use tranche_planner::objects::{NetworkObject, Pod};
use tranche_planner::traffic;
use tranche_planner::traffic::objects::RoutingObjects;
use tranche_planner::view::loan::Loan;
use tranche_protocol::names;
use tranche_protocol::text::some_of;

use crate::session::{Family, Session, is_status, until_unconflicted};

/// `target` is a Rollout's name, or KIND/NAME for a workload, which may have no Rollout.
pub async fn run(session: &Session, target: &str) -> Result<String> {
    let Some((kind, name)) = target.split_once('/') else {
        let rollout = session.rollout(target).await?;
        return Ok(end_hold(session, &rollout).await? + &uncordon(session, &[rollout]).await?);
    };
    let mut stand_in = Rollout::default();
    stand_in.metadata.namespace.clone_from(&session.namespace);
    let kind: Kind = kind.parse().map_err(|error| anyhow!("{kind}: {error}"))?;
    stand_in.spec.workload_ref = WorkloadRef::new(kind, name);
    let rollouts: Vec<Rollout> = match session.rollouts().list(ListParams::default()).await {
        Err(error) if is_status(&error, 404) => Vec::new(),
        listed => listed?,
    };
    let mut own = rollouts
        .iter()
        .filter(|it| it.spec.workload_ref == stand_in.spec.workload_ref);
    stand_in.status.traffic = own.clone().find_map(|it| it.status.traffic.clone());
    let said = end_hold(session, &stand_in).await?
        + &uncordon(session, &Vec::from_iter(own.clone().cloned())).await?;
    if own.any(|it| it.metadata.deletion_timestamp.is_none()) {
        return Ok(said);
    }
    Ok(said + opt_out(session, &stand_in).await?)
}

/// Gives back the nodes that these Rollouts have cordoned. A controller that runs does so too.
async fn uncordon(session: &Session, rollouts: &[Rollout]) -> Result<String> {
    if rollouts.iter().all(|it| {
        it.spec.strategy.canary.prepare_node.is_none() && it.status.cordoned_nodes.is_none()
    }) {
        return Ok(String::new());
    }
    let is_theirs = |cordon: &Cordon| rollouts.iter().any(|it| it.metadata.uid == cordon.uid);
    let nodes = cordons::give_back(&session.client, is_theirs)
        .await
        .context("the hold has ended, but its nodes could not be uncordoned")?;
    Ok(some_of(nodes.iter()).map_or_else(String::new, |it| format!("\nIts cordon is off {it}.")))
}

/// Finishes what deleting the Rollout could not while the workload was held.
async fn opt_out(session: &Session, stand_in: &Rollout) -> Result<&'static str> {
    let subject = &stand_in.spec.workload_ref;
    let writer = Writer::new(&session.client, stand_in);
    until_unconflicted(async || {
        let mut workload = session.workload(subject).await?;
        if workload.guard.is_some() {
            workload = writer.patch(patch::lift_guard(&workload)).await?;
        }
        if workload.hold.is_none() && workload.progress().is_some() {
            let patch = Patch::Merge(patch::progress(&workload, None));
            workload = writer.workloads.patch_status(&subject.name, &patch).await?;
        }
        // A Rollout that was disabled leaves the stamp without the label.
        if workload.label.is_none() && !workload.stamp.is_empty() {
            writer.patch(patch::unstamp(&workload)).await?;
            return Ok(
                "\nIts stamp is off, so Kubernetes restarts its pods on the live ConfigMaps.",
            );
        }
        if workload.label.is_none() {
            return Ok("");
        }
        if workload.label_is_users || workload.hold.is_some() || !workload.stamp.is_empty() {
            return Ok("\nIt is still opted in, with no Rollout. Run `kubectl tranche doctor`.");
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
        let started = start_gated_pods(session, &writer, subject).await?;
        return Ok(format!("{subject} is not held.{started}"));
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
    let started = start_gated_pods(session, &writer, subject)
        .await
        .with_context(|| {
            format!("{subject} is released, but some of its pods are still gated. Run this again")
        })?;
    unpin_services(session, rollout).await.with_context(|| format!("{subject} is released, but its Services may lead to no pod until the controller restores the route"))?;
    let next = match after.updates_by_itself() {
        true => "and Kubernetes rolls it from here",
        false => "under which Kubernetes replaces no pod by itself",
    };
    let verdict = rollout.status.standing_verdict().map(|it| {
        format!(
            "\n{} To go back, run {}.",
            it.sentence(),
            rollout.command("undo")
        )
    });
    Ok(format!(
        "{subject} has its own strategy back, {next}.{started}{}",
        verdict.unwrap_or_default()
    ))
}

/// Kubernetes never removes a scheduling gate, and there may be no controller to. Returns a sentence if it found any.
async fn start_gated_pods(
    session: &Session,
    writer: &Writer,
    subject: &WorkloadRef,
) -> Result<&'static str> {
    const CONCURRENT_WRITES: usize = 16;
    let found = Cell::new(false);
    until_unconflicted(async || {
        let Family {
            workload,
            revisions,
            pods,
        } = session.family(subject).await?;
        let is_current = |pod: &Pod| {
            revisions
                .iter()
                .any(|it| it.hash == pod.revision && it.template == workload.template)
        };
        let starts = pods
            .iter()
            .filter(|pod| pod.gated && !pod.terminating)
            .map(async |pod| {
                found.set(true);
                match Action::start(pod, is_current(pod)) {
                    Action::Ungate(pod) => writer.patch_pod(&pod, patch::ungate(&pod)).await,
                    _ => writer.delete_pod(pod).await,
                }
            });
        let outcomes: Vec<_> = stream::iter(starts)
            .buffer_unordered(CONCURRENT_WRITES)
            .collect()
            .await;
        // Kubernetes replaces a gated pod of an old template by itself, once the hold has ended.
        let mut errors = outcomes
            .into_iter()
            .filter_map(Result::err)
            .filter(|error| !is_status(error, 404));
        errors.next().map_or(Ok(()), |error| Err(error.into()))
    })
    .await?;
    Ok(if found.get() {
        " The pods that were gated are starting."
    } else {
        ""
    })
}

/// With no controller to restore the route, the Services that it leads to would lose their pods. Before
/// the hold has ended, a controller that runs would only pin them again.
async fn unpin_services(session: &Session, rollout: &Rollout) -> Result<()> {
    let services = session.local("v1", "Service");
    for own in rollout
        .status
        .traffic
        .iter()
        .flat_map(|it| it.routing.own_services())
    {
        let named = ListParams::default().fields(&format!("metadata.name={}", own.name));
        for patch in services
            .list::<NetworkObject>(named)
            .await?
            .iter()
            .filter_map(traffic::write::unpin)
        {
            services
                .patch::<NetworkObject>(&own.name, names::PLUGIN_MANAGER, &Patch::Merge(patch))
                .await?;
        }
    }
    Ok(())
}
