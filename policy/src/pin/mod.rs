//! Pinning: while a DaemonSet is held, a node that the release has not reached gets the stable pod.
//!
//! A node needs its agent more than it needs the right revision. So whatever cannot be read or
//! understood leaves the pod as Kubernetes made it.

mod merge;

use serde_json::Value;
use tranche_protocol::names::{API_VERSION, HOLD, REVISION_LABEL, ROLLOUT_LABEL};

use crate::lookup::{self, Reader};

/// Kubernetes counts a DaemonSet's templates in this annotation, and labels each pod with the count.
const TEMPLATE_GENERATION: &str = "deprecated.daemonset.template.generation";

/// The stable pod to create in place of the one that `request` asks for.
pub fn stable_pod(request: &Value, read: Reader) -> Option<Value> {
    let pod = &request["object"];
    if request["operation"] != "CREATE" || request["kind"]["kind"] != "Pod" {
        return None;
    }
    // Never from the cache: a node that was chosen a moment ago would get the stable pod again,
    // and the controller would delete it again.
    let namespace = request["namespace"].as_str()?;
    let get =
        |api_version, kind, name: &str| lookup::get(read, [api_version, kind], namespace, name);
    let owners = pod["metadata"]["ownerReferences"].as_array()?;
    let owner = owners
        .iter()
        .find(|owner| owner["controller"] == true && owner["kind"] == "DaemonSet")?;
    let name = owner["name"].as_str()?;
    let daemon_set = get("apps/v1", "DaemonSet", name)
        .filter(|found| found["metadata"]["uid"] == owner["uid"])?;
    daemon_set["metadata"]["annotations"].get(HOLD)?;
    let rollout = get(
        API_VERSION,
        "Rollout",
        daemon_set["metadata"]["labels"][ROLLOUT_LABEL].as_str()?,
    )?;
    let status = &rollout["status"];
    if status["workloadUID"] != owner["uid"] || rollout["spec"]["disabled"] == true {
        return None;
    }

    let labels = &pod["metadata"]["labels"];
    let asked = labels[REVISION_LABEL].as_str()?;
    let stable = pinned_revision(status, asked, node(pod)?)?;
    // Only from an object that the DaemonSet owns: whoever may write a Rollout's status must not
    // get to choose what a pod runs.
    let template_of = |hash: &str| {
        let mut revision = get("apps/v1", "ControllerRevision", &format!("{name}-{hash}"))?;
        let owners = revision["metadata"]["ownerReferences"].as_array()?;
        owners.iter().find(|found| found["uid"] == owner["uid"])?;
        revision.pointer_mut("/data/spec/template").map(Value::take)
    };
    // Kubernetes may have made the pod from a template that has just been replaced, as by a rollback.
    // Merged against the new template, the old one's image would pass for another webhook's edit.
    let made_from = match daemon_set["metadata"]["annotations"][TEMPLATE_GENERATION]
        == labels[merge::GENERATION_LABEL]
    {
        true => daemon_set["spec"]["template"].clone(),
        false => template_of(asked)?,
    };
    merge::pod_from(&template_of(stable)?, &made_from, pod, stable)
}

/// The node that the DaemonSet controller has tied the pod to.
fn node(pod: &Value) -> Option<&str> {
    let terms =
        &pod["spec"]["affinity"]["nodeAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"];
    terms["nodeSelectorTerms"][0]["matchFields"][0]["values"][0].as_str()
}

/// The revision that `node` should get in place of `asked`, if that is another one.
fn pinned_revision<'a>(status: &'a Value, asked: &str, node: &str) -> Option<&'a str> {
    let release = &status["release"];
    let lists = |list: &Value, test: &dyn Fn(&Value) -> bool| {
        list.as_array().is_some_and(|items| items.iter().any(test))
    };
    // A node gains nothing from a stable pod that works nowhere, and that pod may be what takes it down.
    let chosen = release["everyNode"] == true
        || release["stage"] == "Restoring"
        || release["stableDown"] == true
        || lists(&release["nodes"], &|name| name == node);
    let failed = lists(&status["failedRevisions"], &|failed| {
        failed["revision"] == asked
    });
    if status["stableRevision"] == asked || (release["revision"] == asked && chosen && !failed) {
        return None;
    }
    // A release that was restoring when the next template came has become the stable one.
    let finished = release["stage"] == "Restoring" && release["revision"] != asked;
    if finished {
        release["revision"].as_str()
    } else {
        status["stableRevision"].as_str()
    }
}
