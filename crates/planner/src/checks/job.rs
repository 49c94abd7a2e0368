//! What pre-flight and a Job check have in common: a Job that cleans itself up, and what is seen of it.

use jiff::Timestamp;
use serde_json::{Value, json};
use tranche_api::Rollout;
use tranche_protocol::names;

use super::answer::CheckResult;
use crate::objects::{Job, JobPod, Refusal};

/// A Job's `ttlSecondsAfterFinished`, so that Kubernetes deletes a finished Job that Tranche's controller has not.
const KEPT_SECONDS: u32 = 60;

/// The field selectors for the events that tell why a Job has no pod, and why a pod has no network.
pub const NO_POD: &str = "reason=FailedCreate,involvedObject.kind=Job";
pub const NO_SANDBOX: &str = "reason=FailedCreatePodSandBox";

/// One Job, as it is now.
#[derive(Debug, Clone, Copy)]
pub struct JobObservation<'a> {
    pub job: &'a Job,
    /// The Job's newest pod.
    pub pod: Option<&'a JobPod>,
    /// The latest `NO_SANDBOX` event about that pod or, if there is no pod, the latest `NO_POD` event about the Job.
    pub warning: Option<&'a Refusal>,
    pub now: Timestamp,
}

/// Follows one Job until there is a final result, as `CheckResult::is_final` defines it.
pub trait Observer {
    fn observe(&mut self, observation: JobObservation<'_>) -> CheckResult;

    /// Called when the API server refuses to create the Job. Unless the result is final, the controller tries again.
    fn refused(&mut self, why: &str, now: Timestamp) -> CheckResult;
}

/// The Job with this spec, which must have an `activeDeadlineSeconds`. The Rollout owns the Job, so
/// deleting the Rollout deletes the Job.
pub(crate) fn manifest(rollout: &Rollout, purpose: &str, mut spec: Value) -> Value {
    let meta = &rollout.metadata;
    spec["ttlSecondsAfterFinished"] = KEPT_SECONDS.into();
    spec["template"]["metadata"]["labels"][names::JOB_LABEL] = json!(meta.uid);
    let name: String = meta.name.chars().take(40).collect();
    json!({
        "apiVersion": "batch/v1",
        "kind": "Job",
        "metadata": {
            "generateName": format!("{}-{purpose}-", name.trim_end_matches(['-', '.'])),
            "labels": {names::JOB_LABEL: meta.uid},
            "ownerReferences": [{"apiVersion": names::API_VERSION, "kind": "Rollout", "name": meta.name, "uid": meta.uid}],
        },
        "spec": spec,
    })
}
