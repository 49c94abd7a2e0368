//! A workload's revisions.

use tranche_protocol::guard::Guard;

use crate::objects::{Pod, Revision, Shape, Size, Store, Workload};

#[derive(Debug, Clone)]
pub(crate) struct History<'a> {
    /// The revisions that the workload owns.
    pub revisions: Vec<&'a Revision>,
    /// The owned revisions that are ReplicaSets, each with its pods.
    pub replica_sets: Vec<ReplicaSet<'a>>,
    /// The revision of the workload's template, once Kubernetes has recorded it.
    pub target: Option<&'a Revision>,
    /// The pairs of hashes that stand for the same template. A ControllerRevision's hash comes from its serialized
    /// text, which differs between versions of Kubernetes.
    aliases: Vec<(&'a str, &'a str)>,
    /// Every revision and pod that the workload's selector matches, whoever owns it.
    watched: (&'a Store<Revision>, &'a Store<Pod>),
}

#[derive(Debug, Clone)]
pub(crate) struct ReplicaSet<'a> {
    pub revision: &'a Revision,
    pub size: &'a Size,
    /// The ReplicaSet's pods that are neither terminating nor finished.
    pub pods: Vec<&'a Pod>,
    /// The ReplicaSet's pods that have stopped for good.
    pub finished: Vec<&'a Pod>,
}

/// Every hash of one template.
pub(crate) struct SameTemplate<'a> {
    hash: String,
    aliases: Vec<&'a str>,
}

impl SameTemplate<'_> {
    pub fn contains(&self, hash: &str) -> bool {
        self.hash == hash || self.aliases.contains(&hash)
    }
}

impl<'a> History<'a> {
    pub fn new(workload: &Workload, revisions: &'a Store<Revision>, pods: &'a Store<Pod>) -> Self {
        let owned = |revision: &&Revision| revision.owner.as_ref() == Some(&workload.uid);
        let watched = (revisions, pods);
        let revisions: Vec<_> = revisions.iter().filter(owned).collect();
        Self {
            watched,
            replica_sets: replica_sets(&revisions, pods),
            target: target(workload, &revisions),
            aliases: aliases(&revisions),
            revisions,
        }
    }

    pub fn get(&self, hash: &str) -> Option<&'a Revision> {
        self.revisions
            .iter()
            .copied()
            .find(|revision| revision.hash == hash)
    }

    /// The revision whose template `guard` keeps out, unless it has been pruned.
    pub fn kept_out_by(&self, guard: &Guard) -> Option<&'a Revision> {
        kept_out_by(guard, self.revisions.iter().copied())
    }

    /// Whether a running pod belongs to a ReplicaSet that the watch of ReplicaSets has not shown yet. That
    /// ReplicaSet may be this Deployment's.
    pub fn lacks_a_replica_set(&self, workload: &Workload) -> bool {
        let (replica_sets, pods) = self.watched;
        let is_of_none = |pod: &Pod| {
            let owns = |set: &Revision| pod.owner.as_ref() == Some(&set.uid);
            pod.in_deployment && !pod.terminating && !pod.finished && !replica_sets.iter().any(owns)
        };
        matches!(workload.shape, Shape::Deployment { .. }) && pods.iter().any(is_of_none)
    }

    /// A Deployment's pods that were ready when they began to terminate.
    pub fn leaving_pods(&self) -> impl Iterator<Item = &'a Pod> {
        let pods = self.watched.1.iter();
        pods.filter(|pod| pod.in_deployment && pod.terminating && pod.ready_since.is_some())
    }

    /// Whether both hashes stand for one template.
    pub fn are_same(&self, a: &str, b: &str) -> bool {
        a == b || self.aliases.contains(&(a, b))
    }

    pub fn same_template(&self, hash: &str) -> SameTemplate<'a> {
        let aliases = self.aliases.iter().filter(|(of, _)| *of == hash);
        SameTemplate {
            hash: hash.into(),
            aliases: aliases.map(|(_, alias)| *alias).collect(),
        }
    }
}

pub(crate) fn kept_out_by<'a>(
    guard: &Guard,
    revisions: impl Iterator<Item = &'a Revision>,
) -> Option<&'a Revision> {
    let same = revisions.filter(|it| it.template.digest() == guard.revision);
    same.max_by_key(|it| it.number)
}

/// The revision of the workload's template, or `None` while the view of the revisions is behind.
///
/// Kubernetes gives that revision the highest number, even when it reuses an old revision. A ReplicaSet that Tranche
/// created has no number at first, so it is not the target until Kubernetes has numbered it.
fn target<'a>(workload: &Workload, revisions: &[&'a Revision]) -> Option<&'a Revision> {
    let numbers = revisions.iter().map(|revision| revision.number);
    let newest = numbers
        .max()
        .filter(|number| *number > 0 && workload.observed)?;
    let is_of_template = |revision: &Revision| match &workload.shape {
        // OpenKruise records a template with defaults that the stored one may lack.
        Shape::CloneSet(set) => revision.hash == set.update,
        _ => revision.template == workload.template,
    };
    let current = |revision: &&Revision| revision.number == newest && is_of_template(revision);
    revisions.iter().copied().find(current)
}

/// The pairs of ControllerRevisions with the same template. ReplicaSets are never paired, as each has its own size.
fn aliases<'a>(revisions: &[&'a Revision]) -> Vec<(&'a str, &'a str)> {
    let recorded = || revisions.iter().filter(|revision| revision.size.is_none());
    recorded()
        .flat_map(|a| recorded().map(move |b| (a, b)))
        .filter(|(a, b)| a.hash != b.hash && a.template == b.template)
        .map(|(a, b)| (a.hash.as_str(), b.hash.as_str()))
        .collect()
}

fn replica_sets<'a>(revisions: &[&'a Revision], pods: &'a Store<Pod>) -> Vec<ReplicaSet<'a>> {
    let replica_set = |revision: &&'a Revision| {
        let size = revision.size.as_ref()?;
        let own = |pod: &&Pod| !pod.terminating && pod.owner.as_ref() == Some(&revision.uid);
        let (finished, pods) = pods.iter().filter(own).partition(|pod| pod.finished);
        Some(ReplicaSet {
            revision,
            size,
            pods,
            finished,
        })
    };
    revisions.iter().filter_map(replica_set).collect()
}
