//! Prints a first Rollout for workloads in the cluster.

mod answerable;

use std::collections::BTreeSet;

use anyhow::{Result, anyhow, bail, ensure};
use kube::api::ListParams;
use tranche_api::{Kind, Rollout};
use tranche_manifest::first_rollout::{self, Choices};
use tranche_planner::config::trust::holds_trust;
use tranche_planner::objects::Workload;
use tranche_planner::report::cautions;
use tranche_protocol::config_source::ConfigKind;

use crate::config;
use crate::session::{Connection, Session, is_status};
use crate::terminal::say;

#[derive(clap::Args)]
pub struct Args {
    /// The workload, as NAME or KIND/NAME
    #[arg(required_unless_present_any = ["all", "cluster"])]
    workload: Option<String>,
    /// Print one for each DaemonSet in the namespace that has none, and is not OnDelete
    #[arg(long, conflicts_with = "workload")]
    all: bool,
    /// Print a ClusterRolloutPolicy that protects every DaemonSet in the cluster.
    #[arg(long, conflicts_with_all = ["workload", "all"])]
    cluster: bool,
    /// Make the first step wait for a person, in place of a timed pause
    #[arg(long)]
    approval: bool,
}

pub async fn run(connection: &Connection, args: &Args) -> Result<()> {
    if args.cluster {
        let checks = answerable::for_cluster(connection).await;
        return say(&first_rollout::cluster_policy(args.approval, &checks));
    }
    let session = &connection.open().await?;
    match &args.workload {
        Some(workload) => one(session, args, workload).await,
        None => all(session, args).await,
    }
}

async fn manifest(
    session: &Session,
    args: &Args,
    kind: Kind,
    workload: &Workload,
) -> Result<String> {
    let mut live = Vec::new();
    for name in workload.config_maps.keys() {
        let content = match config::content(session, ConfigKind::ConfigMap, name).await {
            Err(error) if is_status(&error, 403) => None,
            content => content?,
        };
        live.extend(holds_trust(name, content.as_ref()).then_some(name.as_str()));
    }
    let choices = Choices {
        namespace: Some(&session.namespace),
        approval: args.approval,
        live,
        checks: answerable::for_workload(session, workload).await,
    };
    Ok(first_rollout::manifest(kind, workload, &choices))
}

async fn all(session: &Session, args: &Args) -> Result<()> {
    let rollouts: Vec<Rollout> = match session.rollouts().list(ListParams::default()).await {
        Err(error) if is_status(&error, 404) => Vec::new(),
        listed => listed?,
    };
    let daemon_sets: Vec<Workload> = session
        .local("apps/v1", "DaemonSet")
        .list(ListParams::default())
        .await?;
    ensure!(
        !daemon_sets.is_empty(),
        "there is no DaemonSet in namespace {}",
        session.namespace
    );
    let mut taken: BTreeSet<_> = rollouts.iter().map(|it| it.metadata.name.clone()).collect();
    for daemon_set in &daemon_sets {
        let (name, mut subjects) = (
            &daemon_set.name,
            rollouts.iter().map(|it| &it.spec.workload_ref),
        );
        if subjects.any(|subject| subject.kind == Kind::DaemonSet && subject.name == *name) {
            eprintln!("The DaemonSet {name} has a Rollout already.");
        } else if daemon_set.is_replaced_by_hand() {
            eprintln!(
                "The DaemonSet {name} has the strategy OnDelete, and is left out. For a Rollout that drains each node before it replaces the pod there, run `kubectl tranche init daemonset/{name} -n {}`.",
                session.namespace
            );
        } else if !taken.insert(first_rollout::name(daemon_set)) {
            eprintln!(
                "The DaemonSet {name} is left out: another Rollout has its name. Run init for it alone, and rename the result."
            );
        } else {
            say(&format!(
                "---\n{}",
                manifest(session, args, Kind::DaemonSet, daemon_set).await?
            ))?;
        }
    }
    Ok(())
}

async fn one(session: &Session, args: &Args, workload: &str) -> Result<()> {
    let (kinds, name) = match workload.split_once('/') {
        Some((kind, name)) => (
            vec![kind.parse().map_err(|error| anyhow!("{kind}: {error}"))?],
            name,
        ),
        None => (Kind::KNOWN.to_vec(), workload),
    };
    let mut found = Vec::new();
    for kind in kinds {
        let named = ListParams::default().fields(&format!("metadata.name={name}"));
        let workloads: Vec<Workload> = session
            .all_of(kind, Some(&session.namespace), named)
            .await?;
        found.extend(workloads.into_iter().map(|workload| (kind, workload)));
    }
    match found.as_slice() {
        [] => bail!(
            "there is no workload {} in namespace {}",
            workload,
            session.namespace
        ),
        [(kind, workload)] => {
            if first_rollout::drains(*kind, workload) {
                eprintln!(
                    "Warning: {name} has the strategy OnDelete, which is often chosen because a restart harms other pods on the node. So this Rollout has prepareNode, which drains each node first. If a restart harms nothing, remove it."
                );
            } else if let Some(caution) = cautions::of_on_delete(workload) {
                eprintln!("Warning: {caution}");
            }
            say(&manifest(session, args, *kind, workload).await?)
        }
        [(kind, _), ..] => bail!(
            "several workloads are named {name}; write it as {}/{name}",
            kind.name().to_lowercase()
        ),
    }
}
