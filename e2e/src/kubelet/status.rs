//! The status that a kubelet or the scheduler reports for a pod, in the words of real ones.

use jiff::Timestamp;
use serde_json::{Value, json};

/// The exit code of a container whose command cannot be run.
pub const NOT_A_PROGRAM: u8 = 128;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum State {
    Unschedulable,
    Creating,
    PullFailing,
    RegistryDown,
    Rejected,
    Evicted,
    Unconfigured,
    Crashed {
        restarts: u64,
    },
    /// Ready again.
    Restarted {
        restarts: u64,
    },
    Unready,
    Ready,
    /// The pod of a Job has ended with this code.
    Exited(u8),
    /// Its node stopped reporting.
    Lost,
}

/// A strategic merge patch for a pod with these container names and images.
pub fn patch(state: State, names: &[String], images: &[String]) -> Value {
    let now = now();
    let condition = |kind: &str, holds: bool| {
        let status = if holds { "True" } else { "False" };
        json!({"type": kind, "status": status, "lastTransitionTime": now})
    };
    let waiting =
        |reason: &str, message: &str| json!({"waiting": {"reason": reason, "message": message}});
    let pull = |error: &str| {
        let message = format!(
            "Back-off pulling image {:?}: ErrImagePull: {error}",
            images.join(" ")
        );
        waiting("ImagePullBackOff", &message)
    };
    let running = json!({"running": {"startedAt": now}});
    let exit = json!({"terminated": {"exitCode": 7, "reason": "Error", "message": "the flow table is full\n", "finishedAt": now}});
    let (phase, container, restarts) = match state {
        State::Unschedulable => {
            let mut scheduled = condition("PodScheduled", false);
            scheduled["reason"] = json!("Unschedulable");
            scheduled["message"] = json!("0/1 nodes are available: 1 Insufficient memory.");
            return json!({"conditions": [scheduled]});
        }
        State::Lost => return json!({"conditions": [condition("Ready", false)]}),
        State::Rejected => {
            let message = "Pod was rejected: Node didn't have enough resource: cpu";
            return json!({"phase": "Failed", "reason": "OutOfcpu", "message": message});
        }
        State::Evicted => ("Failed", exit.clone(), 0),
        State::Exited(0) => (
            "Succeeded",
            json!({"terminated": {"exitCode": 0, "reason": "Completed"}}),
            0,
        ),
        State::Exited(NOT_A_PROGRAM) => (
            "Failed",
            json!({"terminated": {"exitCode": NOT_A_PROGRAM, "reason": "StartError"}}),
            0,
        ),
        State::Exited(_) => ("Failed", exit.clone(), 0),
        State::RegistryDown => (
            "Pending",
            pull("failed to do request: connect: connection refused"),
            0,
        ),
        State::Restarted { restarts } => ("Running", running, restarts),
        State::Creating => ("Pending", waiting("ContainerCreating", ""), 0),
        State::PullFailing => (
            "Pending",
            pull("rpc error: code = NotFound desc = failed to resolve reference: not found"),
            0,
        ),
        State::Unconfigured => (
            "Pending",
            waiting(
                "CreateContainerConfigError",
                "configmap \"agent\" not found",
            ),
            0,
        ),
        State::Crashed { restarts } => (
            "Running",
            waiting("CrashLoopBackOff", "back-off restarting failed container"),
            restarts,
        ),
        State::Unready | State::Ready => ("Running", running, 0),
    };
    let ready = matches!(state, State::Ready | State::Restarted { .. });
    let last = if restarts > 0 { exit } else { json!({}) };
    let containers = names.iter().zip(images).map(|(name, image)| {
        json!({"name": name, "image": image, "imageID": "", "ready": ready, "restartCount": restarts, "state": container, "lastState": last})
    });
    let mut conditions = vec![
        condition("Initialized", true),
        condition("ContainersReady", ready),
        condition("Ready", ready),
    ];
    let mut status = json!({"phase": phase, "containerStatuses": containers.collect::<Vec<_>>()});
    if state == State::Evicted {
        conditions.push(condition("DisruptionTarget", true));
        status["reason"] = json!("Evicted");
        status["message"] = json!("The node was low on resource: ephemeral-storage.");
    }
    status["conditions"] = conditions.into();
    status
}

/// The time, in the whole seconds that Kubernetes stores.
pub fn now() -> String {
    let now = Timestamp::try_from(std::time::SystemTime::now()).expect("a sane clock");
    format!("{now:.0}")
}
