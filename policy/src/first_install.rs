//! The policy for a new DaemonSet. If a ClusterRolloutPolicy stages its first install, the DaemonSet is opted in and held
//! as it is created. The policy for pods then gates each of its pods until a step reaches that node.
//!
//! A cluster may need the agent to start at all. So whatever cannot be read leaves the DaemonSet as it was sent.

use serde::Deserialize;
use serde_json::Value;
use tranche_protocol::names::{API_VERSION, ROLLOUT_LABEL, TEMPLATE_GENERATION};
use tranche_protocol::selection::{self, Selection};
use tranche_protocol::text::command;

use crate::decision::Decision;
use crate::hold;
use crate::json::Json;
use crate::lookup::{self, Reader};
use crate::request::Request;

/// Velero puts this label on each object that it restores.
const RESTORED_LABEL: &str = "velero.io/restore-name";

pub fn decide<'a>(payload: Json<'a>, read: Reader) -> Decision<'a> {
    let (held, warning) = held(payload, read).unzip();
    Decision::accept(held, Vec::from_iter(warning))
}

/// The held DaemonSet, and the warning for its writer.
fn held<'a>(payload: Json<'a>, read: Reader) -> Option<(Json<'a>, String)> {
    let namespace: String = payload.get(&["request", "namespace"]).ok()??;
    let is_daemon_set = payload.says(&["request", "kind", "kind"], "DaemonSet");
    let mut request = Request::read(payload)
        .ok()?
        .filter(|it| is_daemon_set && it.old.is_none())?;
    let metadata: Value = request.new.get(&["metadata"]).ok()??;
    // A name that is yet to be generated could not go into the label.
    let name = metadata["name"].as_str().filter(|it| !it.is_empty())?;
    if (request.kind.looks_held)(&request.new)
        || is_restored(&metadata)
        || !is_selected(&metadata, &namespace, read)?
    {
        return None;
    }

    let label = metadata["labels"][ROLLOUT_LABEL].as_str();
    let hand_written = lookup::get(
        read,
        [API_VERSION, "Rollout"],
        &namespace,
        label.unwrap_or(name),
    )
    .filter(|it| {
        let subject = &it["spec"]["workloadRef"];
        subject["kind"] == "DaemonSet" && subject["name"] == name
    });
    let rollout = match hand_written {
        Some(it) if it["spec"]["disabled"] == true => return None,
        Some(_) => name.into(),
        None => selection::rollout_name("DaemonSet", name),
    };
    let rollout = label.map_or(rollout, String::from);
    request
        .new
        .set(
            &["metadata", "labels", ROLLOUT_LABEL],
            Some(rollout.as_str().into()),
        )
        .ok()?;
    hold::from_creation(&mut request).ok()?;
    let warning = format!(
        "Tranche starts this DaemonSet's pods in steps. To follow that, run {}. To start them all now, run {}",
        command("status", &rollout, &namespace),
        command("release", &format!("daemonset/{name}"), &namespace)
    );
    Some((request.new.into_edited()?, warning))
}

/// Whether the DaemonSet comes from a backup or an export. Only a DaemonSet that was once stored has counted a template.
fn is_restored(metadata: &Value) -> bool {
    let count = metadata["annotations"][TEMPLATE_GENERATION].as_str();
    count.is_some_and(|it| it != "0") || metadata["labels"].get(RESTORED_LABEL).is_some()
}

/// Whether the first policy by name that selects the DaemonSet stages first installs.
fn is_selected(metadata: &Value, namespace: &str, read: Reader) -> Option<bool> {
    let labels = lookup::labels(metadata);
    if selection::opts_out(&labels) {
        return Some(false);
    }
    // Kubewarden never answers a list that it may not make, but it fails a `get` at once. One role grants both.
    let namespace =
        lookup::labels(&lookup::get(read, ["v1", "Namespace"], "", namespace)?["metadata"]);
    let fields = [
        "spec.kinds",
        "spec.namespaceSelector",
        "spec.selector",
        "spec.firstInstall",
        "status.stagesFirstInstalls",
    ];
    let list: Value = serde_json::from_str(&lookup::list(
        read,
        [API_VERSION, "ClusterRolloutPolicy"],
        &fields,
    )?)
    .ok()?;
    let selects = |policy: &&Value| {
        Selection::deserialize(&policy["spec"])
            .is_ok_and(|it| it.selects("DaemonSet", &namespace, &labels))
            && policy["metadata"]["deletionTimestamp"].is_null()
    };
    let policy = list["items"]
        .as_array()?
        .iter()
        .filter(selects)
        .min_by_key(|it| it["metadata"]["name"].as_str())?;
    // The module has no clock, so the controller says when the cluster is old enough.
    Some(
        policy["spec"]["firstInstall"].is_object()
            && policy["status"]["stagesFirstInstalls"] == true,
    )
}
