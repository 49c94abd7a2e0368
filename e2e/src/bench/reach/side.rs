//! What releases the agent, and how a user sets it up.

use std::time::Duration;

use http::Method;
use serde_json::{Value, json};

use crate::api::{STRATEGIC, condition, items};
use crate::bench::kruise::Manager;
use crate::cluster::Cluster;
use crate::runtime::Task;
use crate::scenario::cluster_policy::{KEPT, POLICY};
use crate::{chart, kubelet, wait};

/// What each pause of `init`'s Rollout is shortened to.
const PAUSE: Duration = Duration::from_secs(15);
/// Longer than the default progress deadline, which is what ends some releases.
pub const TRIAL_TIMEOUT: Duration = Duration::from_secs(900);

pub enum Side {
    Native,
    Kruise(Manager),
    Tranche,
}

impl Side {
    /// Gives the DaemonSet `agent` this side's Rollout. OpenKruise gets the steps of Tranche's.
    pub fn protect(&self, cluster: &Cluster, namespace: &str) {
        match self {
            Self::Native => {}
            Self::Kruise(manager) => {
                let rollout = first_rollout(cluster, namespace);
                let steps = items(&rollout["spec"]["strategy"]["canary"]["steps"]).iter();
                // With no duration, even its last step would wait for a person.
                let timed = steps.map(|step| {
                    let seconds = step["pause"]["duration"].as_u64().unwrap_or(0);
                    json!({"replicas": step["replicas"], "pause": {"duration": seconds}})
                });
                manager.protect(
                    cluster.api(),
                    [namespace, "DaemonSet", "agent"],
                    &timed.collect(),
                );
            }
            Self::Tranche => {
                chart::store(cluster.api(), &first_rollout(cluster, namespace));
                wait::until("Protected=True", || {
                    condition(&rollout(cluster, namespace), "Protected")["status"] == "True"
                });
            }
        }
    }

    /// Gives the namespace the policy that `kubectl tranche init --cluster` prints. Only Tranche has such a thing.
    pub fn protect_in_advance(&self, cluster: &Cluster, namespace: &str) -> bool {
        let Self::Tranche = self else { return false };
        let mut policy = printed(cluster, "--cluster", "/spec/template");
        policy["spec"]["namespaceSelector"] =
            json!({"matchLabels": {"kubernetes.io/metadata.name": namespace}});
        policy["spec"]["firstInstall"]["minClusterAge"] = 0.into();
        chart::store(cluster.api(), &policy);
        wait::until("first installs to be staged", || {
            cluster
                .api()
                .get(POLICY)
                .is_ok_and(|it| it["status"]["stagesFirstInstalls"] == true)
        });
        true
    }

    /// OpenKruise looks at a DaemonSet's pods only when its status changes. If its cache of pods lags
    /// then, the release stalls for good, which would pass for stopping a bad change. So its DaemonSet's
    /// status gets a new condition every few seconds, until the task is dropped.
    pub fn keep_awake(&self, cluster: &Cluster, namespace: &str) -> Option<Task> {
        let Self::Kruise(_) = self else { return None };
        let api = cluster.api().clone();
        let path = format!("/apis/apps/v1/namespaces/{namespace}/daemonsets/agent/status");
        Some(Task::spawn(async move {
            loop {
                tokio::time::sleep(Duration::from_secs(3)).await;
                let tick = json!({"type": "example.com/Tick", "status": "True", "message": kubelet::now()});
                let patch = json!({"status": {"conditions": [tick]}});
                // The DaemonSet may not exist yet.
                let _retried = api.send(Method::PATCH, &path, STRATEGIC, &patch).await;
            }
        }))
    }

    /// Waits until this side says that it has made a release.
    pub fn await_released(&self, cluster: &Cluster, namespace: &str) {
        match self {
            Self::Native => {}
            Self::Kruise(manager) => manager.await_released(cluster.api(), namespace, "agent"),
            Self::Tranche => wait::until("Tranche to complete the good release", || {
                let status = &rollout(cluster, namespace)["status"];
                status["phase"] == "Healthy" && status["lastRelease"]["outcome"] == "Completed"
            }),
        }
    }

    /// For how long no pod may come or go before a release counts as still. OpenKruise can go
    /// through all three pauses without touching a pod, if enough nodes have the change already.
    pub fn quiet(&self) -> Duration {
        match self {
            Self::Kruise(_) => PAUSE * 6,
            _ => PAUSE * 2,
        }
    }

    /// Whether a release is in flight that may move again by itself, however long it has been still.
    /// Only Tranche's waits, for a check or a deadline, can outlast [`Self::quiet`].
    pub fn may_go_on(&self, cluster: &Cluster, namespace: &str) -> bool {
        matches!(self, Self::Tranche) && {
            let status = &rollout(cluster, namespace)["status"];
            status["release"].is_object() && status["phase"] != "Degraded"
        }
    }

    /// What this side has done about a change that was stored.
    pub fn response(&self, cluster: &Cluster, namespace: &str) -> &'static str {
        let Self::Tranche = self else { return "" };
        let status = &rollout(cluster, namespace)["status"];
        if status["lastRelease"]["outcome"] == "RolledBack" {
            "rolled it back"
        } else if status["release"]["withdrawnAt"].is_string() {
            "removed its pods"
        } else if status["release"].is_object() {
            "stopped the release"
        } else {
            "did not stop it"
        }
    }
}

fn first_rollout(cluster: &Cluster, namespace: &str) -> Value {
    printed(cluster, &format!("daemonset/agent -n {namespace}"), "/spec")
}

/// What `kubectl tranche init` prints, with shorter pauses in the Rollout's spec at this path.
fn printed(cluster: &Cluster, args: &str, spec: &str) -> Value {
    let printed = cluster.sh(&format!("kubectl tranche init {args}")).ok();
    let mut object: Value = serde_saphyr::from_str(&printed).expect("read what init printed");
    let steps = object.pointer_mut(&format!("{spec}/strategy/canary/steps"));
    for step in steps.and_then(Value::as_array_mut).expect("steps") {
        if let Some(duration) = step.pointer_mut("/pause/duration") {
            *duration = PAUSE.as_secs().into();
        }
    }
    object
}

fn rollout(cluster: &Cluster, namespace: &str) -> Value {
    let get = |name| {
        cluster.api().get(&format!(
            "/apis/tranche.dev/v1beta1/namespaces/{namespace}/rollouts/{name}"
        ))
    };
    get("agent")
        .or_else(|_| get(KEPT))
        .expect("read the Rollout")
}
