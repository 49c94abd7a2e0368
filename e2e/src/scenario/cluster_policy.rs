//! A cluster that one ClusterRolloutPolicy protects.

use serde_json::{Value, json};

use super::Scenario;
use crate::api::{self, condition, text};
use crate::wait;

/// The path of the policy that `init --cluster` prints.
pub const POLICY: &str = "/apis/tranche.dev/v1beta1/clusterrolloutpolicies/agents";
/// The name of the Rollout that a policy keeps for the agent.
pub const KEPT: &str = "agent.daemonset";

impl Scenario {
    /// Applies what `kubectl tranche init --cluster` prints, with other pauses and for a cluster of any age. From then
    /// on, the scenario's Rollout is the one that the policy keeps.
    #[track_caller]
    pub fn protect_cluster(&mut self, pause: &str) -> Value {
        let edits =
            format!("s/duration: 10m/duration: {pause}/; s/minClusterAge: 1h/minClusterAge: 0/");
        self.sh(&format!(
            "kubectl tranche init --cluster | sed '{edits}' | kubectl apply -f -"
        ))
        .ok();
        self.rollout_name = KEPT.into();
        self.await_policy()
    }

    /// Merges these fields into the policy's spec, and waits until its Rollouts have them.
    #[track_caller]
    pub fn edit_policy(&self, spec: Value) -> Value {
        self.api()
            .patch(POLICY, api::MERGE, &json!({"spec": spec}))
            .expect("edit the policy");
        self.await_policy()
    }

    /// Waits until the policy has settled, and returns its status.
    #[track_caller]
    pub fn await_policy(&self) -> Value {
        wait::value("the policy to settle", || {
            let mut policy = self.api().get(POLICY).ok()?;
            let is_current =
                policy["status"]["observedGeneration"] == policy["metadata"]["generation"];
            (is_current && condition(&policy, "Ready")["status"] == "True")
                .then(|| policy["status"].take())
        })
    }

    /// Waits until so many pods are behind a scheduling gate, and the others have these images.
    #[track_caller]
    pub fn await_gated(&self, gated: usize, others: &[&str]) {
        wait::until(&format!("{gated} gated pods beside {others:?}"), || {
            let (waiting, running): (Vec<_>, Vec<_>) =
                self.pods().into_iter().partition(api::is_gated);
            let mut images: Vec<_> = running
                .iter()
                .map(|pod| text(&pod["spec"]["containers"][0]["image"]))
                .collect();
            images.sort_unstable();
            waiting.len() == gated && images == others
        });
    }
}
