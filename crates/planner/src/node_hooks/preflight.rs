//! The pre-flight hook. A node's old pod is replaced only after a pre-flight Job has run on that node. The Jobs run
//! ahead of the replacements, but never beyond the current step.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use tranche_api::{Fault, Finding, Reason};
use tranche_protocol::names::DEADLINE_CAUSE;
use tranche_protocol::template::Template;
use tranche_protocol::text::digest;

use super::node_hook::NodeHook;
use super::preflight_job::PreflightJob;
use crate::checks::answer::CheckResult;
use crate::checks::request::{CheckKind, CheckRequest};
use crate::kind::batch::Batch;
use crate::objects::{Pod, Requests};
use crate::release::gates::{Awaited, Gate};
use crate::release::progress::Progress;
use crate::release::slot_states::{OldPod, SlotState};

const CAUSE: &str = "PreflightFailed";
/// The most pre-flight Jobs that run at once, one to a node.
const MOST_NODES: usize = 100;
/// How many batches pre-flight runs ahead once a new pod is available, as an image pull takes several times as long as
/// a restart. With batches of 4 nodes, Jobs run on the next 20 nodes.
const BATCHES_AHEAD: usize = 5;

pub(super) struct Preflight;

impl NodeHook for Preflight {
    fn applies(&self, progress: &Progress<'_>) -> bool {
        progress.canary().preflight
            && !progress.goes_back()
            && ![CAUSE, DEADLINE_CAUSE]
                .iter()
                .any(|cause| progress.release().overridden.contains(*cause))
    }

    fn gate(&self, progress: &Progress<'_>) -> Gate {
        match !progress.scope.view.installed.is_some_and(|it| it.jobs) {
            true => Gate::wait(
                Awaited::Intervention,
                Reason::JobsNotEnabled,
                "preflight needs the chart value jobs.enabled",
            ),
            false => Gate::Open,
        }
    }

    fn hold_back(
        &self,
        progress: &Progress<'_>,
        mut batch: Batch,
        mut next: Vec<OldPod<'_>>,
    ) -> Batch {
        let step = progress.current();
        let in_batch: BTreeSet<_> = batch
            .actions
            .iter()
            .filter_map(|it| Some(it.pod()?.uid.clone()))
            .collect();

        next.sort_by_key(|(_, pod)| !in_batch.contains(&pod.uid));
        // Once a Job has been refused, as by a quota, run only one batch ahead. More Jobs would use up the quota that
        // the next batch's Jobs and the new pods need.
        let (counts, is_cramped) = (progress.counts(), progress.scope.view.job_was_refused);
        let batches = match counts.updated > 0 && counts.canaries > 0 && !is_cramped {
            true => BATCHES_AHEAD,
            false => 1,
        };
        let ahead = progress.kind().at_once(&step).saturating_mul(batches);
        next.truncate(ahead.max(in_batch.len()).min(MOST_NODES));
        let is_clear = |(entry, pod): &&OldPod<'_>| {
            !is_needed(progress, entry)
                || matches!(
                    result(progress, pod),
                    Some(CheckResult::Passed | CheckResult::Waived(_))
                )
        };
        let clear: BTreeSet<_> = next
            .iter()
            .filter(is_clear)
            .map(|(_, pod)| &pod.uid)
            .collect();
        // No pod of the first batch is replaced until the whole batch is clear, so a failure leaves every pod in place.
        let waits = clear.len() < next.len() && progress.counts().canaries == 0;
        batch.actions.retain(|action| {
            action
                .pod()
                .is_none_or(|pod| !waits && clear.contains(&pod.uid))
        });
        let needed = next.iter().filter(|(entry, _)| is_needed(progress, entry));
        batch
            .prepared
            .extend(needed.map(|(entry, _)| entry.name().into()));
        batch
    }

    fn requests(&self, progress: &Progress<'_>, pods: &[OldPod<'_>]) -> Vec<CheckRequest> {
        if pods.is_empty() {
            return Vec::new();
        }
        let fleet = progress.scope.fleet;
        // Take the new pod's spec from the workload, whose template is never abridged. A revision's template may be.
        let spec_of = |template: &Template| template.outline()["spec"].clone();
        let (pod_spec, mut requests) =
            (Arc::new(spec_of(&fleet.workload.template)), BTreeMap::new());
        let surges = progress.kind().surges(fleet.workload, progress.step());
        let ask = |(entry, pod): OldPod<'_>| {
            // The old pod's resources are free for the new pod only if the old pod is deleted first. A surge keeps a
            // ready old pod running, and deletes an unready one first.
            let freed = fleet
                .history
                .get(&pod.revision)
                .filter(|_| !surges || pod.ready_since.is_none());
            let requests = requests.entry(freed.map(|it| &it.hash)).or_insert_with(|| {
                Requests::of(&pod_spec).beyond(
                    freed
                        .map(|it| Requests::of(&spec_of(&it.template)))
                        .unwrap_or_default(),
                )
            });
            CheckRequest {
                round: round(progress, pod),
                kind: CheckKind::Preflight(PreflightJob {
                    node: entry.name().into(),
                    is_windows: entry
                        .slot
                        .node
                        .is_some_and(|it| it.labels.get("kubernetes.io/os") == Some("windows")),
                    pod_spec: pod_spec.clone(),
                    requests: requests.clone(),
                    grace: progress.canary().error_grace(),
                }),
                interval: None,
            }
        };
        pods.iter()
            .copied()
            .filter(|(entry, _)| is_needed(progress, entry))
            .map(ask)
            .collect()
    }

    fn awaited(&self, progress: &Progress<'_>, pods: &[OldPod<'_>]) -> Vec<Finding> {
        let finding = |(entry, pod): OldPod<'_>| match result(progress, pod) {
            None => Some(entry.finding(None, "pre-flight".into())),
            Some(
                CheckResult::Pending(why) | CheckResult::Refused(why) | CheckResult::Error(why),
            ) => Some(entry.finding(None, format!("pre-flight: {why}"))),
            Some(_) => None,
        };
        pods.iter()
            .copied()
            .filter(|(entry, _)| is_needed(progress, entry))
            .filter_map(finding)
            .collect()
    }

    fn faults(&self, progress: &Progress<'_>) -> Vec<Fault> {
        let answers = progress.scope.view.answers;
        if !answers
            .iter()
            .any(|it| matches!(it.result, CheckResult::Failed(_)))
        {
            return Vec::new();
        }
        let fault = |(entry, pod): OldPod<'_>| match result(progress, pod)? {
            CheckResult::Failed(why) => Some(Fault {
                cause: CAUSE.into(),
                finding: entry.finding(None, format!("pre-flight: {why}")),
            }),
            _ => None,
        };
        progress.states().old().filter_map(fault).collect()
    }
}

/// Whether the slot needs pre-flight. A node that is down could not run the Job. A slot whose failure was already
/// tolerated is not tested again. A node that the release has cordoned has passed already.
fn is_needed(progress: &Progress<'_>, entry: &SlotState<'_>) -> bool {
    progress
        .preparation()
        .is_none_or(|it| it.cordon(entry).is_none())
        && !entry.is_gated()
        && !entry.slot.is_down()
        && !progress.release().slots.has_failed(entry.name())
}

fn round(progress: &Progress<'_>, pod: &Pod) -> String {
    let release = progress.release();
    format!(
        "{}/{}",
        digest(&format!("{}/{}", release.id, release.attempt)),
        pod.uid
    )
}

fn result<'a>(progress: &Progress<'a>, pod: &Pod) -> Option<&'a CheckResult> {
    let view = progress.scope.view;
    let round = (!view.answers.is_empty()).then(|| round(progress, pod))?;
    Some(&view.answer(&round)?.result)
}
