//! The pods that share the agent's nodes.

use serde_json::{Value, json};

use super::Scenario;
use crate::api::{condition, text};
use crate::manifests::{APP, merged};
use crate::{kubelet, wait};

impl Scenario {
    /// Makes so many pods on a node, with `spec` merged into theirs, and returns their names.
    pub fn add_other_pods(&self, node: usize, count: usize, spec: &Value) -> Vec<String> {
        let own = json!({"nodeName": self.nodes.name(node), "terminationGracePeriodSeconds": 1, "containers": [{"name": "app", "image": APP}]});
        let pod = json!({"metadata": {"generateName": "app-"}, "spec": merged(own, spec.clone())});
        let make = |_| {
            let made = self
                .api()
                .post(&self.path("/api/v1", "pods"), &pod)
                .expect("make a pod");
            text(&made["metadata"]["name"]).to_owned()
        };
        (0..count).map(make).collect()
    }

    /// Waits until all of them are ready, and older than any pod that is made next.
    #[track_caller]
    pub fn await_other_pods(&self) {
        wait::until("the other pods to be ready", || {
            self.pods_with(APP)
                .iter()
                .all(|pod| condition(pod, "Ready")["status"] == "True")
        });
        self.let_the_second_end();
    }

    /// Kubernetes' times are whole seconds, so this makes whatever has happened earlier than what follows.
    pub fn let_the_second_end(&self) {
        let second = kubelet::now();
        wait::until("the next second", || kubelet::now() != second);
    }

    /// Waits until the first check has this result, and returns its message.
    #[track_caller]
    pub fn await_check(&self, result: &str) -> String {
        let status = self.await_status(&format!("a check to be {result}"), |status| {
            status["release"]["checks"][0]["result"] == result
        });
        text(&status["release"]["checks"][0]["message"]).into()
    }
}
