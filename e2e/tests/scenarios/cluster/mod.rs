//! What applies to a whole cluster: the ClusterRolloutPolicy, first installs, the queue and the freeze.

mod first_install;
mod freeze;
mod policy;

use serde_json::{Value, json};
use tranche_e2e::Scenario;
use tranche_e2e::manifests::{canary_then_all, merged};

/// The agent's manifest under another name, with pods of its own.
fn named(s: &Scenario, name: &str, image: &str) -> Value {
    let labels = json!({"app.kubernetes.io/name": name});
    let spec =
        json!({"selector": {"matchLabels": labels}, "template": {"metadata": {"labels": labels}}});
    merged(s.agent(image, &spec), json!({"metadata": {"name": name}}))
}

/// A cluster of its own, with `init`'s policy. Its first step waits for a person, so that a test can look at it.
fn with_policy(nodes: usize) -> Scenario {
    let mut s = Scenario::exclusive(nodes);
    s.protect_cluster("1s");
    s.edit_policy(json!({"template": {"strategy": {"canary": {"steps": canary_then_all()}}}}));
    s
}

/// Installs a DaemonSet on every node at once, and waits until its Rollout protects it.
fn install(s: &Scenario, name: &str, image: &str) {
    s.apply(&named(s, name, image));
    s.tranche(&format!("wait {name} --until-paused --timeout 90s"))
        .ok();
    s.tranche(&format!("promote {name}")).ok();
    s.tranche(&format!("wait {name} --timeout 90s")).ok();
}

/// Waits until the Rollout that is kept for this DaemonSet is not ready, for this reason.
#[track_caller]
fn await_reason(s: &Scenario, name: &str, reason: &str) -> Value {
    s.await_rollout(&format!("{name}.daemonset"), reason, |it| {
        tranche_e2e::api::condition(it, "Ready")["reason"] == reason
    })["status"]
        .take()
}
