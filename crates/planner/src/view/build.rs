//! From a workload's objects to the planner's [`View`].

use std::collections::BTreeSet;

use tranche_api::Rollout;

use super::history::History;
use super::input::{Fleet, View};
use super::loan::Loan;
use super::other_releases::OtherReleases;
use crate::kind;
use crate::objects::{Node, Pod, Revision, Store, Workload};

/// The largest workload that is released. A slot is made for each replica, existing or not.
pub const MOST_PODS: usize = 50_000;

/// The objects around one Rollout. The stores may hold those of other workloads too.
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
    // A lent pod shares the fate of the workload's others, which is known once the workload has
    // gone: `kubectl delete --cascade=orphan` leaves them running, with no owner.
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
        fleet: workload.map(|workload| fleet(workload, objects)),
        loans: Loan::all(lent, objects.pods),
        stranded,
        ..View::default()
    }
}

fn fleet<'a>(workload: &'a Workload, objects: Objects<'a>) -> Fleet<'a> {
    static NONE: BTreeSet<String> = BTreeSet::new();
    let kind = kind::of(&workload.shape);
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
        history,
        kind,
    }
}
