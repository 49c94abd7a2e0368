//! What the installation lacks to roll back a CNI that has broken the pod network.

use anyhow::Result;
use kube::api::ListParams;
use serde_json::Value;
use tranche_api::Kind;
use tranche_protocol::names;
use tranche_protocol::text::some_of;

use super::finding::Finding;
use super::installation::{deployments, variable};
use crate::session::Session;

fn pod(workload: &Value) -> &Value {
    &workload["spec"]["template"]["spec"]
}

/// A CNI's agent writes its config where the container runtime looks for it, as in `/etc/cni/net.d`.
fn is_a_cni(daemon_set: &Value) -> bool {
    let volumes = pod(daemon_set)["volumes"].as_array().into_iter().flatten();
    volumes
        .filter_map(|it| it["hostPath"]["path"].as_str())
        .any(|path| path.contains("/cni/") && path.trim_end_matches('/').ends_with("net.d"))
}

pub async fn check(session: &Session, scope: Option<&str>) -> Result<Vec<Finding>> {
    let opted_in = ListParams::default().labels(names::ROLLOUT_LABEL);
    let daemon_sets = session
        .all_of::<Value>(Kind::DaemonSet, scope, opted_in)
        .await?;
    let agents = daemon_sets.iter().filter(|it| is_a_cni(it));
    let Some(agents) = some_of(agents.filter_map(|it| it["metadata"]["name"].as_str())) else {
        return Ok(Vec::new());
    };
    let controllers = deployments(session).await?;
    let server = controllers
        .iter()
        .find_map(|it| variable(it, "TRANCHE_POLICY_SERVER"));
    let named = ListParams::default().fields(&format!(
        "metadata.name=policy-server-{}",
        server.unwrap_or("default")
    ));
    let servers = session
        .all_of::<Value>(Kind::Deployment, None, named)
        .await?;
    let needs_the_pod_network = |it: &Value| pod(it)["hostNetwork"] != true;
    let lacks = [
        (
            controllers.iter().any(needs_the_pod_network),
            "the controller could not roll it back. Set Tranche's chart value controller.hostNetwork",
        ),
        (
            servers.iter().any(needs_the_pod_network),
            "Kubewarden could not answer, and a fix would be refused. Set Kubewarden's chart value hostNetwork",
        ),
        (
            servers.iter().any(|it| it["spec"]["replicas"] == 1),
            "one node could take Kubewarden down. Set its chart value policyServer.replicaCount to 2",
        ),
    ];
    let lacking = lacks.into_iter().filter(|(applies, _)| *applies);
    Ok(lacking
        .map(|(_, what)| {
            Finding::Note(format!(
                "if a release of {agents} broke the pod network, {what}"
            ))
        })
        .collect())
}
