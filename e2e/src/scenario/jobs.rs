//! The Jobs of pre-flight and of checks.

use serde_json::{Value, json};

use super::Scenario;
use crate::manifests::{merged, probe};
use crate::wait;

impl Scenario {
    /// Applies the suspended CronJob `probe`, with `spec` merged into its own.
    pub fn apply_probe(&self, spec: Value) {
        self.apply(&merged(probe(), json!({"spec": spec})));
    }

    pub fn jobs(&self) -> Vec<Value> {
        self.api().list(&self.path("/apis/batch/v1", "jobs"))
    }

    pub fn job_pods(&self) -> Vec<Value> {
        self.api()
            .list(&self.path("/api/v1", "pods?labelSelector=tranche.dev/job"))
    }

    #[track_caller]
    pub fn await_no_jobs(&self) {
        wait::until("the Jobs and their pods to go", || {
            self.jobs().is_empty() && self.job_pods().is_empty()
        });
    }
}
