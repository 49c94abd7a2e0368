//! The policy that refuses a write which takes a DaemonSet's pod off nodes that run it.
//!
//! Kubernetes removes those pods whatever the update strategy, so no hold can stage such a write.
//! This policy only validates, and so it sees the object after the guard and every other webhook.

use std::collections::BTreeMap;

use serde::Deserialize;
use tranche_rollout::cluster::{Fit, Node, Placement, Taint};
use tranche_rollout::names::REVERT_MANAGER;

use crate::decision::Refusal;
use crate::lookup::{self, Reader};
use crate::placement;
use crate::request::Request;
use crate::workload::Workload;

pub fn check(request: &Request, read: Reader) -> Result<(), Refusal> {
    let (Some(old), new) = (&request.old, &request.new) else {
        return Ok(());
    };
    let fields = placement::narrowed(old, new).join(", ");
    // A rollback takes the pod off the nodes that only the failed template had added.
    if fields.is_empty()
        || placement::may_narrow(old, new)
        || request.manager.as_deref() == Some(REVERT_MANAGER)
    {
        return Ok(());
    }
    let count = |field| {
        old.get::<usize>(&["status", field])
            .map(Option::unwrap_or_default)
    };
    // A pod stays on a node that was tainted after it came. Kubernetes counts such pods as misscheduled.
    let some_linger = count("numberMisscheduled")? > 0;
    let (before, after) = (placement_of(old)?, placement_of(new)?);
    let Some(nodes) = nodes(old, read) else {
        return Err(Refusal::NodesUnknown { fields });
    };
    let (mut running, mut losing) = (0, 0);
    for node in &nodes {
        let loses = match before.fit(node) {
            // With a taint that is no longer tolerated, the pod is deleted for its update and not replaced.
            Fit::Wanted => after.fit(node) != Fit::Wanted,
            Fit::Lingers if some_linger => after.fit(node) == Fit::Unwanted,
            Fit::Lingers | Fit::Unwanted => continue,
        };
        (running, losing) = (running + 1, losing + usize::from(loses));
    }
    if losing > 0 {
        Err(Refusal::Narrows {
            fields,
            losing,
            running,
        })
    } else if running < count("currentNumberScheduled")? {
        // Kubewarden's list of nodes may be of any age, and this one lacks nodes that have a pod.
        Err(Refusal::NodesUnknown { fields })
    } else {
        Ok(())
    }
}

fn placement_of(workload: &Workload) -> Result<Placement, Refusal> {
    Ok(workload
        .get(&["spec", "template", "spec"])?
        .unwrap_or_default())
}

fn nodes(daemon_set: &Workload, read: Reader) -> Option<Vec<Node>> {
    // Kubewarden never answers a list that it may not make, but it fails a `get` at once. One role
    // grants both.
    let field = |name| daemon_set.get::<String>(&["metadata", name]).ok()?;
    lookup::get(
        read,
        ["apps/v1", "DaemonSet"],
        &field("namespace")?,
        &field("name")?,
    )?;
    let list: NodeList = lookup::list(read, ["v1", "Node"], &["spec.taints"])?;
    let node = |item: ListedNode| Node {
        name: item.metadata.name,
        labels: item.metadata.labels.into_iter().collect(),
        taints: item.spec.taints,
        ..Node::default()
    };
    Some(list.items.into_iter().map(node).collect())
}

#[derive(Deserialize)]
struct NodeList {
    items: Vec<ListedNode>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ListedNode {
    metadata: Metadata,
    spec: Spec,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Metadata {
    name: String,
    labels: BTreeMap<String, String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Spec {
    taints: Vec<Taint>,
}
