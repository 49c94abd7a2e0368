//! Having a release judged, and reading the verdict.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::Scenario;
use crate::api::{condition, node_of, text};
use crate::wait;

impl Scenario {
    /// Merges these fields into the Rollout's `canary`, and waits until the controller knows.
    #[track_caller]
    pub fn judge_by(&self, fields: Value) {
        self.patch_rollout(json!({"spec": {"strategy": {"canary": fields}}}));
        self.await_status("the controller to observe the settings", |_| true);
    }

    /// Waits until the current template is Degraded and Stalled for `reason`, and returns the status.
    #[track_caller]
    pub fn await_stalled(&self, reason: &str) -> Value {
        let revision = self.revision();
        let mut rollout = self.await_rollout(&self.rollout_name, reason, |rollout| {
            let stalled = condition(rollout, "Stalled");
            rollout["status"]["updateRevision"] == revision
                && rollout["status"]["phase"] == "Degraded"
                && stalled["status"] == "True"
                && stalled["reason"] == reason
        });
        rollout["status"].take()
    }

    /// Waits until the current template has failed for this cause alone, and returns the message.
    #[track_caller]
    pub fn await_failure(&self, cause: &str) -> String {
        let status = self.await_stalled("ReleaseFailed");
        assert_eq!(status["failedRevisions"][0]["causes"], json!([cause]));
        text(&status["message"]).into()
    }

    /// Waits until a failed release has been rolled back and the hold is over.
    #[track_caller]
    pub fn await_rolled_back(&self) -> Value {
        self.await_status("a rollback to end", |status| {
            status["lastRelease"]["outcome"] == "RolledBack" && status["release"].is_null()
        });
        self.await_healthy()
    }

    /// Asserts that the workload has none of Tranche's annotations, but for a guard that the status tells of.
    #[track_caller]
    pub fn assert_only_a_verdicts_guard_is_left(&self) {
        let guarded = condition(&self.rollout(), "Guarded")["status"] == "True";
        assert_eq!(
            self.our_annotations(),
            Vec::from_iter(guarded.then_some("tranche.dev/guard"))
        );
    }

    /// Lets a template that was aborted be applied again.
    #[track_caller]
    pub fn lift_any_verdict(&self) {
        if !self.status()["failedRevisions"].is_null() {
            self.tranche("recheck agent").ok();
        }
    }

    /// Waits until exactly one pod has this image, and returns its name and its node.
    #[track_caller]
    pub fn await_canary(&self, image: &str) -> (String, String) {
        wait::value("a lone canary", || match self.pods_with(image).as_slice() {
            [pod] => Some((text(&pod["metadata"]["name"]).into(), node_of(pod)?.into())),
            _ => None,
        })
    }

    /// The names of the pods that are not terminating, to tell whether any has been replaced.
    pub fn pod_names(&self) -> BTreeSet<String> {
        let pods = self.pods();
        pods.iter()
            .map(|pod| text(&pod["metadata"]["name"]).into())
            .collect()
    }
}
