//! The `job` check: runs the Job template of a suspended CronJob on updated nodes.

use jiff::Timestamp;
use serde_json::{Value, json};
use tranche_api::Rollout;

use super::answer::CheckResult;
use super::job::{self, JobObservation, Observer};
use crate::objects::{JobPod, Pod};

/// The most nodes that the check runs on at each interval.
pub const MOST_NODES: usize = 5;
const DEFAULT_DEADLINE_SECONDS: u32 = 120;

#[derive(Debug, Clone, PartialEq)]
pub struct Probe {
    pub cron_job: String,
    pub canaries: Vec<Canary>,
    /// The revision that is being judged.
    pub revision: String,
}

/// An updated node, and a new pod on it.
#[derive(Debug, Clone, PartialEq)]
pub struct Canary {
    pub node: String,
    pub pod: String,
}

/// The Job for one node. Its pod sets `nodeName` and so skips the scheduler: it preempts nothing, and
/// runs on a cordoned node too.
///
/// `address` is the IP address of the canary's pod.
pub fn manifest(
    rollout: &Rollout,
    cron_job: &Value,
    canary: &Canary,
    address: &str,
) -> Result<Value, String> {
    let mut spec = cron_job["spec"]["jobTemplate"]["spec"].clone();
    if cron_job["spec"]["suspend"] != true || !spec["template"]["spec"].is_object() {
        return Err(format!(
            "the CronJob {} is not suspended",
            cron_job["metadata"]["name"].as_str().unwrap_or_default()
        ));
    }
    for (field, default) in [
        ("activeDeadlineSeconds", DEFAULT_DEADLINE_SECONDS),
        ("backoffLimit", 0),
    ] {
        if spec[field].is_null() {
            spec[field] = default.into();
        }
    }
    spec["suspend"] = false.into();
    let pod = &mut spec["template"]["spec"];
    pod["nodeName"] = json!(canary.node);
    let told = [
        ("TRANCHE_NODE", &*canary.node),
        ("TRANCHE_POD", &canary.pod),
        ("TRANCHE_POD_IP", address),
    ];
    let told = told.map(|(name, value)| json!({"name": name, "value": value}));
    for list in ["initContainers", "containers"] {
        let containers = pod
            .get_mut(list)
            .and_then(Value::as_array_mut)
            .into_iter()
            .flatten();
        for container in containers.filter(|it| it.is_object()) {
            // These come first, so that the container's own variables can refer to them.
            let own = container["env"].as_array().into_iter().flatten();
            container["env"] = told.iter().chain(own).cloned().collect();
        }
    }
    Ok(job::manifest(rollout, "check", spec))
}

/// Follows one Job. It keeps the last state seen of the Job's pod, as Kubernetes deletes that pod when
/// the Job runs out of time.
#[derive(Debug, Default)]
pub struct Run {
    node: String,
    /// The containers of the CronJob's own template. Only these must succeed, as a sidecar that a
    /// webhook adds may never end.
    containers: Vec<String>,
    pod: Option<Pod>,
    warning: Option<String>,
}

impl Run {
    /// Follows the Job with this manifest.
    pub fn of(job: &Value) -> Self {
        let spec = &job["spec"]["template"]["spec"];
        let containers = spec["containers"].as_array().into_iter().flatten();
        Self {
            node: spec["nodeName"].as_str().unwrap_or_default().into(),
            containers: containers
                .filter_map(|it| Some(it["name"].as_str()?.into()))
                .collect(),
            ..Self::default()
        }
    }

    /// Why the probe could not run, if the cause is not the revision's fault, such as a missing probe image.
    fn excuse(&self, reason: &str) -> Option<String> {
        let Some(pod) = &self.pod else {
            let never_made = reason == "DeadlineExceeded";
            return never_made.then(|| self.warning.clone().unwrap_or("no pod was made".into()));
        };
        let reason = pod.fault_reason.as_deref().unwrap_or_default();
        let own_fault = ["Image", "CreateContainerConfigError"].iter().any(|it| {
            reason
                .split(':')
                .next()
                .is_some_and(|word| word.contains(it))
        });
        (own_fault || pod.disrupted || pod.finished && pod.unstarted).then(|| reason.into())
    }
}

impl Observer for Run {
    fn refused(&mut self, why: &str, _: Timestamp) -> CheckResult {
        CheckResult::NotRun(format!("its Job is refused: {why}"))
    }

    fn observe(
        &mut self,
        JobObservation {
            job, pod, warning, ..
        }: JobObservation<'_>,
    ) -> CheckResult {
        if let Some(seen) = pod.filter(|it| !it.pod.terminating || it.pod.disrupted) {
            self.pod = Some(seen.pod.clone());
        }
        if let Some(warning) = warning {
            self.warning = Some(warning.message.clone());
        }
        let node = &self.node;
        let has_succeeded = |pod: &JobPod| {
            self.containers
                .iter()
                .all(|name| pod.succeeded.contains(name))
        };
        let reason = match &job.outcome {
            _ if job.completions <= 1 && pod.is_some_and(has_succeeded) => {
                return CheckResult::Passed;
            }
            None if job.suspended => {
                return CheckResult::Suspended(format!("its Job on node {node} is suspended"));
            }
            None => return CheckResult::Pending(format!("its Job on node {node} has not ended")),
            Some(Ok(())) => return CheckResult::Passed,
            Some(Err(reason)) => reason,
        };
        if let Some(excuse) = self.excuse(reason) {
            let why = format!("its Job could not run on node {node}: {excuse}");
            // A full node would turn the pod away every time. Waive that node, and let the other nodes
            // decide the check.
            let turned_away = self
                .pod
                .as_ref()
                .is_some_and(|pod| pod.finished && pod.unstarted);
            return if turned_away {
                CheckResult::Waived(why)
            } else {
                CheckResult::NotRun(why)
            };
        }
        let detail = self.pod.as_ref().and_then(|pod| match pod.unstarted {
            true => self.warning.as_deref().or(Some("the pod never started")),
            false => pod.last_exit.as_deref(),
        });
        CheckResult::Failed(format!(
            "its Job failed on node {node}: {}",
            detail.unwrap_or(reason)
        ))
    }
}
