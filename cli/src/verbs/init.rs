//! A first Rollout for a workload, with steps that suit its size.

use anyhow::{Result, anyhow, bail};
use kube::api::ListParams;
use tranche_rollout::api::Kind;
use tranche_rollout::cluster::Workload;
use tranche_rollout::names;

use crate::session::Session;
use crate::terminal::say;

#[derive(clap::Args)]
pub struct Args {
    /// The workload, as NAME or KIND/NAME
    workload: String,
}

pub async fn run(session: &Session, args: &Args) -> Result<()> {
    let (kinds, name) = match args.workload.split_once('/') {
        Some((kind, name)) => (
            vec![kind.parse().map_err(|error| anyhow!("{kind}: {error}"))?],
            name,
        ),
        None => (Kind::ALL.to_vec(), args.workload.as_str()),
    };
    let mut found = Vec::new();
    for kind in kinds {
        let named = ListParams::default().fields(&format!("metadata.name={name}"));
        let workloads: Vec<Workload> = session.local("apps/v1", kind.name()).list(named).await?;
        found.extend(workloads.into_iter().map(|workload| (kind, workload)));
    }
    match found.as_slice() {
        [] => bail!(
            "there is no workload {} in namespace {}",
            args.workload,
            session.namespace
        ),
        [(kind, workload)] => say(&manifest(&session.namespace, *kind, workload)),
        [(kind, _), ..] => bail!(
            "several workloads are named {name}; write it as {}/{name}",
            kind.name().to_lowercase()
        ),
    }
}

fn manifest(namespace: &str, kind: Kind, workload: &Workload) -> String {
    let shares: &[u32] = match workload.desired {
        0..4 => &[],
        4..20 => &[50],
        20..500 => &[10, 50],
        _ => &[1, 10, 50],
    };
    let soaks: String = shares
        .iter()
        .map(|share| format!("        - replicas: {share}%\n          pause: {{duration: 10m}}\n"))
        .collect();
    let spread = match kind {
        Kind::DaemonSet => format!(
            "      spreadBy: [kubernetes.io/arch, {}]\n",
            names::ZONE_LABEL
        ),
        Kind::Deployment | Kind::StatefulSet => String::new(),
    };
    let config = match workload
        .config_maps
        .keys()
        .any(|name| name != names::ROOT_CA)
    {
        true => {
            "  # stageConfig: {} # releases changes to its ConfigMaps in steps; needs the chart's stageConfig.enabled\n"
        }
        false => "",
    };
    // A Rollout's name becomes a label, which is shorter than a workload's name may be.
    let name: String = workload.name.chars().take(63).collect();
    format!(
        "apiVersion: {}
kind: Rollout
metadata:
  name: {:?}
  namespace: {namespace:?}
spec:
  workloadRef: {{apiVersion: apps/v1, kind: {}, name: {:?}}}
{config}  strategy:
    canary:
      steps:
        - replicas: 1 # then waits for an approval
{soaks}        - replicas: 100%
{spread}      onFailure: Pause # or Rollback
",
        names::API_VERSION,
        name.trim_end_matches(['-', '.']),
        kind.name(),
        workload.name,
    )
}
