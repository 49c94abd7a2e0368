//! The nodes that a Rollout has cordoned, and those that it could not drain.

use anyhow::Result;
use kube::api::ListParams;
use tranche_api::Rollout;
use tranche_planner::objects::{Cordon, Node};

use super::finding::{Finding, fault};
use super::rollouts::Rollouts;
use crate::session::Session;

pub async fn check(session: &Session, scope: Option<&str>) -> Result<Vec<Finding>> {
    let nodes: Vec<Node> = session.nodes().list(ListParams::default()).await?;
    // Not the shared list, as only one that is newer than a cordon shows that its Rollout is gone.
    let rollouts = Rollouts::new(session, scope);
    let rollouts = rollouts.list().await?;
    let mut findings = Vec::new();
    for node in &nodes {
        let cordons = node
            .cordons
            .iter()
            .filter(|it| scope.is_none_or(|scope| it.namespace == scope));
        findings.extend(cordons.map(|it| of_cordon(&node.name, it, rollouts)));
    }
    for Rollout {
        metadata, status, ..
    } in rollouts
    {
        for (node, undrained) in status.release.iter().flat_map(|it| &it.slots.undrained) {
            findings.push(Finding::Note(format!(
                "{}/{} could not drain {node} at {:.0}: {}",
                metadata.namespace, metadata.name, undrained.at, undrained.reason
            )));
        }
    }
    if findings.is_empty() {
        findings.push(Finding::Fine("no Rollout has cordoned a node".into()));
    }
    Ok(findings)
}

fn of_cordon(node: &str, cordon: &Cordon, rollouts: &[Rollout]) -> Finding {
    let done = if cordon.in_service {
        "kept from the autoscalers"
    } else {
        "cordoned"
    };
    let what = format!(
        "{}/{} has had {node} {done} since {:.0}",
        cordon.namespace, cordon.rollout, cordon.since
    );
    match rollouts.iter().any(|it| it.metadata.uid == cordon.uid) {
        true => Finding::Note(what),
        // Unlike `kubectl uncordon`, this lifts nobody else's cordon.
        false => fault(
            format!("{what}, and that Rollout is gone"),
            format!(
                "echo '{}' | kubectl apply --server-side --field-manager {} -f -",
                cordon.manifest(node, false),
                cordon.manager()
            ),
        ),
    }
}
