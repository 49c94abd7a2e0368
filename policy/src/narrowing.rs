//! The policy that refuses a write which takes a DaemonSet's pod off nodes that run it.
//!
//! Kubernetes removes those pods whatever the update strategy, so no hold can stage such a write.
//! This policy only validates, and so it sees the object after the guard and every other webhook.

use serde_json::Value;
use tranche_protocol::names::{HOLD, REVERT_MANAGER};

use crate::decision::Refusal;
use crate::json::{Json, Outline};
use crate::lookup::{self, Reader};
use crate::node::Node;
use crate::request::Request;
use crate::workload::Workload;

pub fn check(request: &Request, read: Reader) -> Result<(), Refusal> {
    let (Some(old), new) = (&request.old, &request.new) else {
        return Ok(());
    };
    let Some((before, after)) = old.placement().zip(new.placement()) else {
        return Ok(());
    };
    let fields = before.narrowed_by(&after).join(", ");
    // A rollback takes the pod off the nodes that only the failed template had added.
    if fields.is_empty()
        || old.allows_narrowing()
        || new.allows_narrowing()
        || request.manager.as_deref() == Some(REVERT_MANAGER)
    {
        return Ok(());
    }
    let count = |field| {
        let count = old.get::<Value>(&["status", field]).ok().flatten();
        count.and_then(|it| it.as_u64()).unwrap_or(0) as usize
    };
    // A pod stays on a node that was tainted after it came. Kubernetes counts such pods as misscheduled.
    let some_linger = count("numberMisscheduled") > 0;
    let Some(nodes) = nodes(old, read) else {
        return Err(Refusal::NodesUnknown { fields });
    };
    let (mut running, mut losing) = (0, 0);
    for node in &nodes {
        running += usize::from(before.runs_on(node, some_linger));
        losing += usize::from(after.takes_the_pod_off(node, &before, some_linger));
    }
    if losing > 0 {
        Err(Refusal::Narrows {
            fields,
            abort: old.annotation(HOLD)?.map(|_| request.command("abort")),
            losing,
            running,
        })
    } else if running < count("currentNumberScheduled") {
        // Kubewarden's list of nodes may be of any age, and this one lacks nodes that have a pod.
        Err(Refusal::NodesUnknown { fields })
    } else {
        Ok(())
    }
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
    let list = lookup::list(read, ["v1", "Node"], &["spec.taints"])?;
    let mut list = Json::parse(&list, Outline(&[("items", Outline::SHALLOW)]))?;
    let Json::Array(items) = list.take(&["items"])? else {
        return None;
    };
    items.iter().map(node).collect()
}

/// One node at a time is parsed, so that the list of a large cluster takes little memory.
fn node(item: &Json<'_>) -> Option<Node> {
    let field = |name| {
        item.get::<Value>(&[name])
            .ok()
            .map(Option::unwrap_or_default)
    };
    Some(Node::new(&field("metadata")?, &field("spec")?))
}
