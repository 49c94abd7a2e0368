//! The manifests that a user would keep in Git.

use serde_json::{Value, json};

use crate::kubelet::SETTINGS_VOLUME;
use crate::nodes::FLEET_LABEL;

pub const V1: &str = "registry.example/agent:1";
pub const V2: &str = "registry.example/agent:2";
pub const V3: &str = "registry.example/agent:3";

/// The DaemonSet `agent` for one fleet of nodes, with `spec` merged into its own.
pub fn agent(fleet: &str, image: &str, spec: &Value) -> Value {
    fill_in(include_str!("../fixtures/agent.yaml"), fleet, image, spec)
}

/// Likewise, with containers that real nodes can run.
pub fn real_agent(image: &str, spec: &Value) -> Value {
    fill_in(
        include_str!("../fixtures/real-agent.yaml"),
        FLEET,
        image,
        spec,
    )
}

fn fill_in(manifest: &str, fleet: &str, image: &str, spec: &Value) -> Value {
    let mut agent: Value = serde_saphyr::from_str(manifest).expect("read the agent's manifest");
    let pod = &mut agent["spec"]["template"]["spec"];
    pod["nodeSelector"] = json!({FLEET_LABEL: fleet});
    pod["containers"][0]["image"] = json!(image);
    json_patch::merge(&mut agent["spec"], spec);
    agent
}

/// The Rollout `agent`, for the DaemonSet of that name. A release that fails stays where it is, so
/// that a test can look at it.
pub fn rollout(steps: Value) -> Value {
    json!({
        "apiVersion": "tranche.dev/v1beta1",
        "kind": "Rollout",
        "metadata": {"name": "agent"},
        "spec": {
            "workloadRef": {"apiVersion": "apps/v1", "kind": "DaemonSet", "name": "agent"},
            "strategy": {"canary": {"steps": steps, "onFailure": "Pause"}},
        },
    })
}

/// Gives a pod's `spec` the volume that the agent reads its settings from. `source` is such as `{"configMap": …}`.
pub fn mount_settings(pod: &mut Value, source: Value) {
    let push = |list: &mut Value, item| list.as_array_mut().expect("a list").push(item);
    push(
        &mut pod["volumes"],
        merged(source, json!({"name": SETTINGS_VOLUME})),
    );
    push(
        &mut pod["containers"][0]["volumeMounts"],
        json!({"name": SETTINGS_VOLUME, "mountPath": "/settings"}),
    );
}

/// One node, an approval, and then the rest.
pub fn canary_then_all() -> Value {
    json!([{"replicas": 1}, {"replicas": "100%"}])
}

/// A DaemonSet's `spec` with these limits on a rolling update.
pub fn rolling_update(limits: Value) -> Value {
    json!({"updateStrategy": {"type": "RollingUpdate", "rollingUpdate": limits}})
}

/// A DaemonSet's `spec` that starts up to this many new pods beside the old, and takes none away first.
pub fn surge(limit: impl Into<Value>) -> Value {
    rolling_update(json!({"maxUnavailable": 0, "maxSurge": limit.into()}))
}

/// `manifest` with a merge patch applied.
pub fn merged(mut manifest: Value, patch: Value) -> Value {
    json_patch::merge(&mut manifest, &patch);
    manifest
}

pub const PROBE: &str = "registry.example/probe:1";

/// The suspended CronJob `probe`, for a Job check.
pub fn probe() -> Value {
    let pod = json!({"restartPolicy": "Never", "containers": [{"name": "probe", "image": PROBE}]});
    let spec = json!({"schedule": "@yearly", "suspend": true, "jobTemplate": {"spec": {"template": {"spec": pod}}}});
    json!({"apiVersion": "batch/v1", "kind": "CronJob", "metadata": {"name": "probe"}, "spec": spec})
}

pub const APP: &str = "registry.example/app:1";

/// The name of the fleet of real nodes, and of its scenario's namespace.
pub const FLEET: &str = "fleet";
