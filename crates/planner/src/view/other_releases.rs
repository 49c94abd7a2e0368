//! What the Rollouts of a cluster know of each other's releases, so that they keep out of each other's way.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use tranche_api::{Rollout, Status};
use tranche_protocol::names::{REVISION_LABEL, TEMPLATE_HASH_LABEL};
use tranche_protocol::selector::Labels;

use super::departures::{Departure, Departures};
use super::queues::Queues;
use crate::objects::Workload;

/// A release that has chosen more nodes than this is past its canaries. Other releases no longer avoid its nodes.
const MOST_CANARIES: usize = 20;

/// The releases in flight.
#[derive(Debug, Default)]
pub struct Releases {
    /// Each release, by the UID of its Rollout.
    in_flight: BTreeMap<String, InFlight>,
    /// The UIDs of the Rollouts that have a canary on each node.
    canaries: BTreeMap<String, BTreeSet<String>>,
    queues: Queues,
    departures: Departures,
}

#[derive(Debug, Default)]
struct InFlight {
    namespace: String,
    /// The revision that is being released, and the failed revisions, whose pods a rollback may be replacing.
    revisions: Vec<String>,
    nodes: BTreeSet<String>,
    /// The PodDisruptionBudgets under which the release is replacing pods.
    budgets: Vec<String>,
}

impl Releases {
    /// Records a Rollout's release, from the status that it has or is about to store. `budgets` names the
    /// PodDisruptionBudgets that the release is using. Returns whether a worker that [follows the other
    /// releases](crate::worker::Worker::follows_releases) needs a pass.
    pub fn note(&mut self, rollout: &Rollout, status: &Status, budgets: &[String]) -> bool {
        self.note_pods(rollout, status, budgets);
        self.queues.note(rollout, status) | self.departures.note(rollout, status)
    }

    fn note_pods(&mut self, rollout: &Rollout, status: &Status, budgets: &[String]) {
        let uid = &rollout.metadata.uid;
        let before = self.take(uid);
        let mut in_flight = InFlight {
            namespace: rollout.metadata.namespace.clone(),
            budgets: budgets.to_vec(),
            ..InFlight::default()
        };
        let Some(release) = &status.release else {
            // A pod that is replaced to read staged config uses a budget with no release.
            self.in_flight
                .extend((!budgets.is_empty()).then(|| (uid.clone(), in_flight)));
            return;
        };
        let on_nodes = rollout.spec.workload_ref.kind.has_a_pod_per_node();
        let nodes = match release.rollback {
            // A rollback keeps the failed release's canary nodes, because the harm there lasts until it is over.
            true => before.unwrap_or_default().nodes,
            false
                if on_nodes
                    && release.slots.nodes.len() <= MOST_CANARIES
                    && !release.slots.every_node =>
            {
                release.slots.nodes.clone()
            }
            false => BTreeSet::new(),
        };
        for node in &nodes {
            self.canaries
                .entry(node.clone())
                .or_default()
                .insert(uid.clone());
        }
        let failed = status.failed_revisions.iter().map(|it| &it.revision);
        let revisions = failed.chain((!release.rollback).then_some(&release.revision));
        (in_flight.revisions, in_flight.nodes) = (revisions.cloned().collect(), nodes);
        self.in_flight.insert(uid.clone(), in_flight);
    }

    /// Forgets the Rollout with this UID, and returns whether it had a place in a queue.
    pub fn forget(&mut self, uid: &str) -> bool {
        self.take(uid);
        self.queues.take(uid).is_some()
    }

    /// Every release except that of the Rollout whose UID is `own`.
    pub fn beside<'a>(&'a self, own: &'a str) -> OtherReleases<'a> {
        OtherReleases(Some((self, own)))
    }

    fn take(&mut self, uid: &str) -> Option<InFlight> {
        let in_flight = self.in_flight.remove(uid)?;
        for node in &in_flight.nodes {
            let mut rollouts = self.canaries.remove(node).unwrap_or_default();
            rollouts.remove(uid);
            self.canaries
                .extend((!rollouts.is_empty()).then(|| (node.clone(), rollouts)));
        }
        Some(in_flight)
    }
}

/// The releases of other Rollouts. By default there are none.
#[derive(Debug, Clone, Copy, Default)]
pub struct OtherReleases<'a>(Option<(&'a Releases, &'a str)>);

impl<'a> OtherReleases<'a> {
    /// Whether fewer than `limit` releases of this Rollout's policy are running, or have queued since before `started_at`.
    pub fn leave_room(self, rollout: &Rollout, started_at: Timestamp, limit: usize) -> bool {
        self.0
            .is_none_or(|(all, _)| all.queues.have_room(rollout, started_at, limit))
    }

    /// The protected DaemonSet that `workload` has replaced.
    pub(crate) fn replaced_by(self, namespace: &str, workload: &Workload) -> Option<&'a Departure> {
        self.0?.0.departures.replaced_by(namespace, workload)
    }

    pub fn have_a_canary_on(self, node: &str) -> bool {
        self.0.is_some_and(|(all, own)| {
            let mut rollouts = all.canaries.get(node).into_iter().flatten();
            rollouts.any(|uid| uid != own)
        })
    }

    /// Whether another release is replacing pods under this PodDisruptionBudget.
    pub fn use_the_budget(self, namespace: &str, budget: &str) -> bool {
        self.0.is_some_and(|(all, own)| {
            all.in_flight.iter().any(|(uid, it)| {
                uid != own
                    && it.namespace == namespace
                    && it.budgets.iter().any(|name| name == budget)
            })
        })
    }

    /// Whether a pod with these labels is of a revision that another Rollout is releasing or rolling back.
    pub fn have_the_pod(self, namespace: &str, labels: &Labels) -> bool {
        let label = labels
            .get(REVISION_LABEL)
            .or(labels.get(TEMPLATE_HASH_LABEL));
        // On a StatefulSet's pod the label is `<StatefulSet's name>-<hash>`.
        let hash = label.and_then(|label| label.rsplit('-').next());
        self.0.zip(hash).is_some_and(|((all, own), hash)| {
            all.in_flight.iter().any(|(uid, it)| {
                uid != own && it.namespace == namespace && it.revisions.iter().any(|it| it == hash)
            })
        })
    }
}
