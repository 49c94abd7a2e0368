//! What a hold cannot protect in a pod template, and what a release could not see or do.

use std::collections::BTreeSet;

use serde_json::Value;
use tranche_api::{Rollout, Span};
use tranche_protocol::stamp;

use crate::objects::Workload;
use crate::view::input::Fleet;

/// Kubernetes takes 50 s to notice that a kubelet is gone, and looks every 5 s.
const TIME_TO_SEE_A_NODE_FAIL: Span = Span::seconds(60);

/// Every warning about releasing `template` in place of `old`, where these ConfigMaps are staged.
pub fn of_release(
    rollout: &Rollout,
    fleet: &Fleet<'_>,
    old: Option<&Value>,
    template: &Value,
    staged: &[&str],
) -> Vec<String> {
    let mut warnings = Vec::new();
    if !fleet.can_be_staged() {
        warnings.push("The strategy Recreate cannot be staged: after one approval, Kubernetes replaces every pod at once.".into());
    }
    warnings.extend(of_on_delete(fleet.workload));
    warnings.extend(with_staged_config(old, template, staged));
    if !staged.is_empty() {
        warnings.push("While Kubewarden is down, a new pod reads the live ConfigMaps. What an agent reads through the API is never staged.".into());
    }
    warnings.extend(of_steps(rollout, fleet, template));
    warnings
}

/// The warning for a workload whose user replaces its pods, as for a GPU driver or a FUSE mount.
pub fn of_on_delete(workload: &Workload) -> Option<String> {
    workload.is_replaced_by_hand().then(|| format!(
        "{} has the strategy OnDelete, which is often chosen because a restart harms other pods on the node. A release deletes its pods all the same, and drains no node.",
        workload.name
    ))
}

/// Warnings about releasing `new`. Without `old`, every reference is taken to be unchanged.
pub fn cautions(old: Option<&Value>, new: &Value) -> Vec<String> {
    with_staged_config(old, new, &[])
}

/// The same, where these ConfigMaps are staged.
pub fn with_staged_config(old: Option<&Value>, new: &Value, staged: &[&str]) -> Vec<String> {
    let (before, after) = (references(old.unwrap_or(new)), references(new));
    let shared = after
        .intersection(&before)
        .filter(|(kind, name)| *kind != "ConfigMap" || !staged.contains(&name.as_str()));
    let shared = shared.map(|(kind, name)| {
        let advice = if *kind == "ConfigMap" { "; see spec.stageConfig" } else { "" };
        format!("Old and new pods share the {kind} {name}. A change to it is not staged and is not rolled back{advice}.")
    });
    let containers = new["spec"]["containers"].as_array().into_iter().flatten();
    let unprobed = containers.filter(|container| !container["readinessProbe"].is_object()).map(|container| {
        let name = container["name"].as_str().unwrap_or_default();
        format!("The container {name} has no readiness probe, so it counts as ready as soon as it starts, working or not.")
    });
    shared.chain(unprobed).collect()
}

/// Warnings about releasing `template` to this fleet in these steps.
pub fn of_steps(rollout: &Rollout, fleet: &Fleet<'_>, template: &Value) -> Vec<String> {
    let mut warnings = Vec::from_iter(fleet.workload.controller.iter().map(|owner| {
        format!("The workload is controlled by {owner}. Its operator may not expect a hold, may delete pods or the workload by itself, and will write a rolled-back template again. Try a release in a test cluster first.")
    }));
    if !rollout.spec.workload_ref.kind.has_a_pod_per_node() {
        return warnings;
    }
    let (workload, steps) = (fleet.workload, &rollout.spec.strategy.canary.steps);
    let watched = steps.first().and_then(|step| step.soak());
    let watched =
        watched.map(|soak| Span::seconds(soak.seconds.saturating_add(workload.min_ready.seconds)));
    if let Some(watched) = watched.filter(|watched| *watched < TIME_TO_SEE_A_NODE_FAIL) {
        warnings.push(format!("The first step is watched for {watched}, which is too short to see a node fail. Pause for at least {TIME_TO_SEE_A_NODE_FAIL}."));
    }
    for (index, step) in steps.iter().enumerate() {
        let mut nodes = fleet.slots.iter().filter_map(|slot| slot.node);
        if let Some(selector) = step
            .node_selector
            .as_ref()
            .filter(|it| !nodes.any(|node| it.matches(&node.labels)))
        {
            warnings.push(format!("The nodeSelector of step {}, {selector}, matches none of the workload's nodes, so that step tests nothing and waits for an approval.", index + 1));
        }
    }
    let surges = steps.iter().any(|step| fleet.kind.surges(workload, step));
    if let Some(port) = host_port(template).filter(|_| surges) {
        warnings.push(format!("A new pod cannot be scheduled beside an old one that has the host port {port}, so a surge fails. Use maxUnavailable in place of maxSurge."));
    }
    warnings
}

/// On the host's network, every port of a container is the host's.
fn host_port(template: &Value) -> Option<u64> {
    let spec = &template["spec"];
    let field = if spec["hostNetwork"] == true {
        "containerPort"
    } else {
        "hostPort"
    };
    let containers = spec["containers"].as_array()?.iter();
    let ports =
        containers.flat_map(|container| container["ports"].as_array().into_iter().flatten());
    ports
        .filter_map(|port| port[field].as_u64())
        .find(|port| *port > 0)
}

/// The ConfigMaps and Secrets that a template's volumes and variables read.
fn references(template: &Value) -> BTreeSet<(&'static str, String)> {
    let config_maps = stamp::references(template)
        .into_keys()
        .map(|name| ("ConfigMap", name));
    let secrets = stamp::secrets(template)
        .into_keys()
        .map(|name| ("Secret", name));
    config_maps.chain(secrets).collect()
}
