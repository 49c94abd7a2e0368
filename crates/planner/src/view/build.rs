//! From a workload's objects to the planner's [`View`].

use std::collections::BTreeSet;

use tranche_api::Rollout;

use super::history::History;
use super::input::{Fleet, View};
use super::loan::Loan;
use super::other_releases::OtherReleases;
use crate::kind;
use crate::objects::{Node, Pod, Revision, Store, Workload};

/// The most pods that a workload may want and still be released. The planner makes a slot for each replica, even one
/// whose pod does not exist.
pub const MOST_PODS: usize = 50_000;

/// The cached objects that one Rollout is planned from. The stores may hold other workloads' objects too.
#[derive(Clone, Copy)]
pub struct Objects<'a> {
    pub workload: Option<&'a Workload>,
    pub revisions: &'a Store<Revision>,
    pub pods: &'a Store<Pod>,
    pub nodes: &'a Store<Node>,
}

pub fn view<'a>(rollout: &Rollout, objects: Objects<'a>) -> View<'a> {
    let workload = objects.workload.filter(|workload| !workload.deleting);
    let owned = |owner: &Option<String>| {
        workload.is_some_and(|workload| owner.as_ref() == Some(&workload.uid))
    };
    let on_a_node = |pod: &Pod| {
        pod.node
            .as_ref()
            .is_some_and(|name| objects.nodes.get(name).is_some())
    };
    // When a workload is deleted, a lent pod is treated like its other pods. `kubectl delete --cascade=orphan` leaves
    // those running with no owner, and that shows only once the workload is gone. Until then the lent pod is left
    // alone.
    let undecided = objects.workload.is_some_and(|workload| workload.deleting);
    let orphaned = |pod: &Pod| {
        let abandoned = |other: &Pod| {
            other.owner.is_none()
                && other.lent_to.is_none()
                && !other.terminating
                && !other.revision.is_empty()
        };
        pod.owner.is_none() && objects.pods.iter().any(abandoned)
    };
    let borrowed = |pod: &Pod| !undecided && pod.lent_to.as_ref() == Some(&rollout.metadata.uid);
    let (lent, stranded) = objects
        .pods
        .iter()
        .filter(|pod| {
            pod.lent_to.is_some() && !pod.terminating && (owned(&pod.owner) || borrowed(pod))
        })
        .partition(|pod| (owned(&pod.owner) || orphaned(pod)) && on_a_node(pod));
    View {
        fleet: workload.map(|workload| {
            fleet(
                workload,
                objects,
                rollout.spec.strategy.canary.prepare_node.is_some(),
            )
        }),
        cordons: objects
            .nodes
            .iter()
            .filter_map(|node| {
                Some((
                    node,
                    node.cordons
                        .iter()
                        .find(|it| it.uid == rollout.metadata.uid)?,
                ))
            })
            .collect(),
        loans: Loan::all(lent, objects.pods),
        stranded,
        ..View::default()
    }
}

fn fleet<'a>(workload: &'a Workload, objects: Objects<'a>, prepares_nodes: bool) -> Fleet<'a> {
    static NONE: BTreeSet<String> = BTreeSet::new();
    let kind = kind::of(&workload.shape, prepares_nodes);
    let history = History::new(workload, objects.revisions, objects.pods);
    let slots = match workload.desired {
        ..=MOST_PODS => kind.slots(workload, &history, objects.pods, objects.nodes),
        _ => Vec::new(),
    };
    Fleet {
        workload,
        target: history.target,
        slots,
        critical_nodes: &NONE,
        other_releases: OtherReleases::default(),
        prepares_nodes,
        history,
        kind,
    }
}
