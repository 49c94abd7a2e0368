//! The pre-flight Job for one node. Its pod pulls the new images and runs none of their code. It requests the resources
//! that the new pod needs beyond the old pod's: 200m of CPU, if the request rises from 300m to 500m. At the default
//! priority it evicts nothing, so the scheduler's answer shows whether the new pod fits.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use jiff::Timestamp;
use serde_json::{Map, Value, json};
use tranche_api::{Rollout, Span};

use crate::checks::answer::CheckResult;
use crate::checks::job::{self, JobObservation, Observer};
use crate::objects::{JobPod, PodFault, Requests, UNSCHEDULABLE, fault_of_reason};

/// The containers' command, which can never run. The runtime mounts its own `/dev`, so no image can put a program here.
const NO_PROGRAM: &str = "/dev/null";
/// How long a Job must go on being refused, or its pod go on getting no network, before pre-flight is waived on that
/// node. One attempt can fail by chance.
const LASTING_REFUSAL: Span = Span::seconds(10);
/// The taints that Kubernetes has every DaemonSet's pod tolerate.
const TOLERATED: [&str; 6] = [
    "not-ready",
    "unreachable",
    "disk-pressure",
    "memory-pressure",
    "pid-pressure",
    "unschedulable",
];

#[derive(Debug, Clone, PartialEq)]
pub struct PreflightJob {
    pub node: String,
    pub is_windows: bool,
    /// The spec of the new pod.
    pub pod_spec: Arc<Value>,
    pub requests: Requests,
    /// How long an error that can heal may last.
    pub grace: Span,
}

impl PreflightJob {
    /// Why there can be no Job on this node, if there cannot.
    pub fn waiver(&self) -> Option<CheckResult> {
        let why = "it is a Windows node, and only on Linux can a pod pull an image and run none of its code";
        self.is_windows.then(|| CheckResult::Waived(why.into()))
    }

    pub fn manifest(&self, rollout: &Rollout) -> Value {
        let new = &*self.pod_spec;
        let list = |field: &str| new[field].as_array().into_iter().flatten();
        let mut seen = BTreeSet::new();
        let images = list("containers")
            .chain(list("initContainers"))
            .filter(|it| seen.insert(it["image"].as_str()));
        let container = |(index, of): (usize, &Value)| {
            json!({
                "name": format!("image-{index}"),
                "image": of["image"],
                "imagePullPolicy": of["imagePullPolicy"],
                "command": [NO_PROGRAM],
                "resources": self.resources(of, index == 0),
                "securityContext": {"runAsNonRoot": true, "allowPrivilegeEscalation": false, "capabilities": {"drop": ["ALL"]}, "readOnlyRootFilesystem": true},
            })
        };
        let built_in = TOLERATED.map(
            |taint| json!({"key": format!("node.kubernetes.io/{taint}"), "operator": "Exists"}),
        );
        let only_node = json!({"matchFields": [{"key": "metadata.name", "operator": "In", "values": [self.node]}]});
        let pod = json!({
            "containers": Vec::from_iter(images.enumerate().map(container)),
            "affinity": {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [only_node]}}},
            "tolerations": Vec::from_iter(list("tolerations").chain(&built_in)),
            // Use the new pod's ServiceAccount, as it can have pull secrets too.
            "serviceAccountName": new["serviceAccountName"],
            "imagePullSecrets": new["imagePullSecrets"],
            // A runtime may keep images of its own, and its class may bring tolerations.
            "runtimeClassName": new["runtimeClassName"],
            "automountServiceAccountToken": false,
            "enableServiceLinks": false,
            "restartPolicy": "Never",
            "terminationGracePeriodSeconds": 0,
            "securityContext": {"seccompProfile": {"type": "RuntimeDefault"}},
        });
        let no_sidecars = json!({"labels": {"sidecar.istio.io/inject": "false"}, "annotations": {"linkerd.io/inject": "disabled"}});
        // The Job's deadline is 60 s longer than the progress deadline, so that the release's deadline falls first. A
        // pull that the Job's deadline cuts short does not count as done.
        let deadline = rollout.spec.strategy.canary.progress_deadline().seconds + 60;
        job::manifest(
            rollout,
            "preflight",
            json!({"backoffLimit": 0, "activeDeadlineSeconds": deadline, "template": {"metadata": no_sidecars, "spec": pod}}),
        )
    }

    pub fn run(&self) -> Run<'_> {
        Run {
            preflight: self,
            since: None,
            first_refused: None,
        }
    }

    /// The `resources` of the container that pulls the image of `like`. The first container carries all of the pod's
    /// requests, and the others request 0. Requests and limits are explicit, as a LimitRange would otherwise add a
    /// request of its own, or a limit below this pod's request.
    fn resources(&self, like: &Value, is_first: bool) -> Value {
        let is_elastic = |name: &str| ["cpu", "memory", "ephemeral-storage"].contains(&name);
        let (whole, mut limits) = (Requests::of(&self.pod_spec), Requests::limits_of(like).0);
        limits.retain(|name, _| is_elastic(name));
        let mut requests: BTreeMap<_, _> = ["cpu", "memory"]
            .map(String::from)
            .into_iter()
            .chain(limits.keys().cloned())
            .map(|name| (name, 0))
            .collect();
        for (name, amount) in self.requests.0.iter().filter(|_| is_first) {
            // A resource that cannot be overcommitted, such as a GPU, must have a limit equal to its request. For CPU,
            // memory and ephemeral storage, the limit is at least the new pod's whole request.
            let least = whole
                .0
                .get(name)
                .filter(|_| is_elastic(name))
                .unwrap_or(amount);
            let limit = limits.entry(name.clone()).or_default();
            *limit = (*limit).max(*least);
            requests.insert(name.clone(), *amount);
        }
        let written = |list: BTreeMap<String, u64>| {
            Map::from_iter(
                list.into_iter()
                    .map(|(name, it)| (name, Requests::quantity(it).into())),
            )
        };
        json!({"requests": written(requests), "limits": written(limits)})
    }
}

#[derive(Debug)]
pub struct Run<'a> {
    preflight: &'a PreflightJob,
    /// The cause of an error that can heal, and when it was first seen.
    since: Option<(&'static str, Timestamp)>,
    first_refused: Option<Timestamp>,
}

impl Run<'_> {
    /// What is wrong with the revision, if anything.
    fn failure(
        &self,
        JobPod {
            pod, pull_errors, ..
        }: &JobPod,
    ) -> Option<PodFault> {
        let lacks_room = |failure: &PodFault| {
            let mut asked = self.preflight.requests.0.keys();
            // A RuntimeClass's overhead counts again for this pod, and not for one that replaces the old pod.
            failure.cause == UNSCHEDULABLE
                && self.preflight.pod_spec["runtimeClassName"].is_null()
                && asked.any(|name| failure.reason.contains(&format!("Insufficient {name}")))
        };
        let of_room = pod
            .fault_reason
            .iter()
            .filter_map(|it| fault_of_reason(it, pod))
            .filter(lacks_room);
        let of_room = of_room.map(|it| PodFault {
            reason: format!(
                "the new pod would not fit, or would evict others. {}",
                it.reason
            ),
            ..it
        });
        let of_images = pull_errors.iter().filter_map(|it| fault_of_reason(it, pod));
        of_images
            .chain(of_room)
            .min_by_key(|failure| failure.can_heal)
    }
}

impl Observer for Run<'_> {
    fn refused(&mut self, why: &str, now: Timestamp) -> CheckResult {
        match LASTING_REFUSAL.after(*self.first_refused.get_or_insert(now)) <= now {
            true => CheckResult::Waived(why.into()),
            false => CheckResult::Refused(why.into()),
        }
    }

    fn observe(
        &mut self,
        JobObservation {
            job,
            pod,
            warning,
            now,
        }: JobObservation<'_>,
    ) -> CheckResult {
        if pod.is_some_and(|pod| pod.has_its_images) {
            return CheckResult::Passed;
        }
        // Treat a suspended Job as refused. A job queue may hold it for hours, which says nothing about the revision.
        if job.suspended {
            return self.refused("its Job is suspended", now);
        }
        let (grace, earlier) = (self.preflight.grace, self.since.take());
        if let Some(PodFault {
            cause,
            reason,
            can_heal,
        }) = pod.and_then(|pod| self.failure(pod))
        {
            let (_, since) = *self.since.insert(
                earlier
                    .filter(|(known, _)| *known == cause)
                    .unwrap_or((cause, now)),
            );
            return match can_heal {
                false => CheckResult::Failed(reason),
                true if grace.after(since) <= now => {
                    CheckResult::Failed(format!("for {grace}, {reason}"))
                }
                true => CheckResult::Pending(reason),
            };
        }
        let pod = pod.map(|it| &it.pod);
        let turned_away = pod.and_then(|pod| {
            let fault_reason = pod.fault_reason.as_deref()?;
            (fault_reason.starts_with(UNSCHEDULABLE) || pod.finished && pod.unstarted)
                .then_some(fault_reason)
        });
        let lasting = warning.filter(|it| it.last_seen >= Some(LASTING_REFUSAL.after(job.created)));
        match (turned_away.or(lasting.map(|it| &*it.message)), &job.outcome) {
            (Some(why), _) => CheckResult::Waived(why.into()),
            // A failed Job is an error only once its pod has ended or gone. Until then, the pod's last
            // status may still be on its way.
            (None, Some(Err(_))) if pod.is_none_or(|pod| pod.finished || pod.terminating) => {
                CheckResult::Error("its Job ended before the images were pulled".into())
            }
            _ => match warning.filter(|_| pod.is_none()) {
                Some(refusal) => CheckResult::Refused(refusal.message.to_string()),
                None => CheckResult::Pending("pulling the images".into()),
            },
        }
    }
}
