//! Reads from a Rollout what a node of a held DaemonSet should get in place of the pod that Kubernetes asks for.

use serde_json::Value;

pub enum Instead<'a> {
    /// A pod of this revision, which is the stable one.
    Stable(&'a str),
    /// No running pod, because a first install has yet to reach the node.
    Nothing,
}

/// `None` leaves the pod as it is. `rollout` is null if there is none, and `uid` is the DaemonSet's.
pub fn instead<'a>(
    rollout: &'a Value,
    uid: &Value,
    first_install: bool,
    asked: &str,
    node: &str,
) -> Option<Instead<'a>> {
    let (status, release) = (&rollout["status"], &rollout["status"]["release"]);
    if rollout["spec"]["disabled"] == true {
        return None;
    }
    if status["workloadUID"] != *uid {
        // The controller has yet to see this DaemonSet. If it has not even seen the last one of this name go, that has
        // only just happened, and the nodes have lost their agent.
        let replaces =
            status["stableRevision"].is_string() && status["workloadDeletedAt"].is_null();
        return (first_install && !replaces).then_some(Instead::Nothing);
    }
    // A node gains nothing from a stable pod that works nowhere, and that pod may be what takes it down.
    let chosen = has_chosen(rollout, node)
        || release["stage"] == "Restoring"
        || release["stableDown"] == true;
    if status["stableRevision"] == asked
        || (release["revision"] == asked && chosen && !has_failed(rollout, asked))
    {
        return None;
    }
    // A release that was restoring when the next template came has become the stable one.
    let finished = release["stage"] == "Restoring" && release["revision"] != asked;
    let stable = if finished {
        &release["revision"]
    } else {
        &status["stableRevision"]
    };
    match stable.as_str() {
        Some(stable) => Some(Instead::Stable(stable)),
        None => (first_install && status["replaced"].is_null()).then_some(Instead::Nothing),
    }
}

pub fn has_chosen(rollout: &Value, node: &str) -> bool {
    let release = &rollout["status"]["release"];
    let mut nodes = release["nodes"].as_array().into_iter().flatten();
    release["everyNode"] == true || nodes.any(|name| name == node)
}

pub fn has_failed(rollout: &Value, revision: &str) -> bool {
    let mut verdicts = rollout["status"]["failedRevisions"]
        .as_array()
        .into_iter()
        .flatten();
    verdicts.any(|verdict| verdict["revision"] == revision)
}
