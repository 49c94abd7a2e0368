//! What each kind of check asks. A new kind is a file beside this one, and a branch in [`of`].

use std::collections::{BTreeMap, BTreeSet};

use jiff::SignedDuration;
use serde_json::json;
use tranche_api::{Check, Measure, Span};
use tranche_protocol::amount::Amount;

use super::node_conditions::NodeConditions;
use super::other_pods::{self, Comparison};
use super::readings::sampling;
use super::readings::source::Source;
use super::request::CheckKind;
use super::sample::{UpdatedNode, spread};
use super::{http, job_check, prometheus};
use crate::release::progress::Progress;
use crate::release::slot_states::SlotState;

/// The most updated nodes that `otherPods` samples for each node that is not updated, as a few nodes are a poor
/// baseline for many. With 2 other nodes, at most 6 updated nodes are sampled.
const UPDATED_PER_OTHER: usize = 3;

/// `otherPods` counts failures from this long before a node's new pod was created. That includes the pods that fail
/// while the old agent stops, and never recover under the new one.
const TIME_TO_STOP: SignedDuration = SignedDuration::from_secs(60);

pub(super) fn of(progress: &Progress<'_>, check: &Check, interval: Span) -> Option<CheckKind> {
    if let Some((source, bounds)) = Source::of(check) {
        let comparison = sampling::comparison(progress, source, bounds, interval);
        return Some(CheckKind::Readings(comparison.into()));
    }
    if let Some(measure) = &check.prometheus {
        let (namespace, revision) = (
            &progress.scope.rollout.metadata.namespace,
            &progress.release().revision,
        );
        let query = prometheus::render(
            &measure.query,
            namespace,
            revision,
            progress.states(),
            &progress.current().old_pods(),
        );
        return Some(CheckKind::Prometheus(Measure { query, ..*measure }));
    }
    let (scope, release, updated) = (progress.scope, progress.release(), updated_nodes(progress));
    let (meta, workload) = (&scope.rollout.metadata, scope.fleet.workload);
    if let Some(spec) = &check.other_pods {
        let others = spread(&other_nodes(progress), other_pods::MOST_NODES);
        let updated = spread(
            &updated,
            other_pods::MOST_NODES.min(UPDATED_PER_OTHER * others.len()),
        );
        let updated: Vec<_> = updated
            .into_iter()
            .map(|node| {
                let stopping = node
                    .since
                    .saturating_sub(TIME_TO_STOP)
                    .unwrap_or(node.since);
                UpdatedNode {
                    since: stopping.max(release.started_at).min(node.since),
                    ..node
                }
            })
            .collect();
        let alike = |(name, like): (&str, &UpdatedNode)| UpdatedNode {
            name: name.into(),
            since: like.since,
        };
        let versions = progress
            .states()
            .all
            .iter()
            .flat_map(|entry| entry.slot.running().map(|pod| pod.version));
        Some(CheckKind::OtherPods(Comparison {
            others: others
                .into_iter()
                .zip(updated.iter().cycle())
                .map(alike)
                .collect(),
            updated,
            max_failing: spec.max_failing.unwrap_or(Amount::Count(1)),
            grace: match progress.canary() {
                // The pods that a drain evicts start afresh on the updated nodes, which are the emptiest.
                it if it.prepare_node.is_some() && it.error_grace_seconds.is_none() => {
                    it.progress_deadline()
                }
                it => it.error_grace(),
            },
            namespace: meta.namespace.clone(),
            selector: workload.selector.clone(),
            version: versions.max().unwrap_or(0),
        }))
    } else if let Some(conditions) = &check.node_conditions {
        Some(CheckKind::NodeConditions(NodeConditions {
            conditions: conditions.clone(),
            nodes: updated,
        }))
    } else if let Some(job) = &check.job {
        let states = progress.states();
        let new_pods = || {
            states
                .all
                .iter()
                .filter(|it| it.is_updated())
                .filter_map(|it| states.new_pod(it.slot))
        };
        let canary = |node: UpdatedNode| {
            let pod = new_pods().find(|pod| pod.node.as_ref() == Some(&node.name))?;
            Some(job_check::Canary {
                node: node.name,
                pod: pod.name.clone(),
            })
        };
        let nodes = spread(&updated, job_check::MOST_NODES).into_iter();
        Some(CheckKind::Job(job_check::Probe {
            revision: progress.release().revision.clone(),
            cron_job: job.cron_job.clone(),
            canaries: nodes.filter_map(canary).collect(),
        }))
    } else {
        Some(CheckKind::Http(http::Call {
            endpoint: check.http.as_ref()?.endpoint.clone(),
            body: json!({
                "check": check.name,
                "namespace": meta.namespace,
                "rollout": meta.name,
                "workloadRef": scope.rollout.spec.workload_ref,
                "release": release.id,
                "revision": release.revision,
                "stableRevision": scope.stable,
                "images": release.images,
                "step": release.step,
                "updatedNodes": BTreeSet::from_iter(updated.iter().map(|node| &node.name)),
                "otherNodes": other_nodes(progress),
            }),
        }))
    }
}

/// The nodes with an available new pod, the most recently updated first. A node that joined during the release or is
/// being drained has faults of its own, so it counts only if no other node is updated.
fn updated_nodes(progress: &Progress<'_>) -> Vec<UpdatedNode> {
    let (states, started) = (progress.states(), progress.release().started_at);
    let is_settled = |entry: &SlotState<'_>| {
        entry
            .slot
            .node
            .is_none_or(|node| node.created <= started && !node.is_leaving())
    };
    let updated = || states.all.iter().filter(|entry| entry.is_updated());
    let any_settled = updated().any(is_settled);
    let mut since = BTreeMap::new();
    for pod in updated()
        .filter(|entry| !any_settled || is_settled(entry))
        .filter_map(|entry| states.new_pod(entry.slot))
    {
        if let Some(node) = pod.node.as_deref() {
            let first = since.entry(node).or_insert(pod.began());
            *first = pod.began().min(*first);
        }
    }
    let mut nodes: Vec<_> = since
        .into_iter()
        .map(|(name, since)| UpdatedNode {
            name: name.into(),
            since,
        })
        .collect();
    nodes.sort_by_key(|node| std::cmp::Reverse(node.since));
    nodes
}

/// The nodes that are up, and have an old or a gated pod and no new one.
pub(super) fn other_nodes<'a>(progress: &Progress<'a>) -> Vec<&'a str> {
    let states = progress.states();
    let old = progress.current().old_pods().into_iter();
    let mut nodes: BTreeSet<_> = old.filter_map(|pod| pod.node.as_deref()).collect();
    nodes.extend(
        states
            .all
            .iter()
            .filter(|entry| entry.is_gated())
            .map(SlotState::name),
    );
    for entry in states.all.iter().filter(|entry| entry.slot.is_down()) {
        nodes.remove(entry.name());
    }
    for node in states
        .all
        .iter()
        .filter_map(|entry| states.new_pod(entry.slot)?.node.as_deref())
    {
        nodes.remove(node);
    }
    nodes.into_iter().collect()
}
