//! One look at every workload, every Rollout and every policy.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use jiff::Timestamp;
use tranche_api::{
    ClusterPolicy, ClusterPolicyStatus, Gap, Kind, Rollout, Spec, Unprotected, WorkloadRef,
};
use tranche_protocol::text::excerpt;
use tranche_protocol::{names, selection};

use super::gaps;
use super::keep::{self, Write};
use super::objects::{Candidate, Installation, Namespace};
use super::status::{self, Tally};
use crate::objects::Store;

/// An object's namespace and name.
pub type Place = (String, String);

/// The most ConfigMaps that a Rollout's `stageConfig.except` may name.
const MOST_EXCEPTED: usize = 100;

pub struct Cluster<'a> {
    pub installation: &'a Installation,
    pub policies: &'a Store<ClusterPolicy>,
    pub namespaces: &'a Store<Namespace>,
    /// Every workload of each kind that [`kinds`] gives.
    pub workloads: Vec<(Kind, &'a Store<Candidate>)>,
    pub rollouts: &'a [Arc<Rollout>],
    /// Whether each ConfigMap that has been read holds certificates.
    pub holds_trust: &'a HashMap<Place, bool>,
    /// Why the API server refused the last write of each Rollout.
    pub refusals: &'a HashMap<Place, String>,
}

#[derive(Debug, Default)]
pub struct Review {
    pub writes: Vec<Write>,
    /// The ConfigMaps that the Rollouts' specs depend on. A Rollout is not written until its own have been read.
    pub config_maps: BTreeSet<Place>,
    /// The status of each policy, by its name.
    pub statuses: BTreeMap<String, ClusterPolicyStatus>,
    pub unprotected: Vec<Unprotected>,
    /// When to look again if nothing changes before then.
    pub wake: Option<Timestamp>,
}

/// The kinds whose workloads a review needs.
pub fn kinds(
    installation: &Installation,
    policies: &Store<ClusterPolicy>,
    rollouts: &[Arc<Rollout>],
) -> Vec<Kind> {
    let is_needed = |kind: &&Kind| {
        kind.has_a_pod_per_node()
            || policies.iter().any(|it| {
                it.spec
                    .selection
                    .kinds
                    .iter()
                    .any(|name| name == kind.name())
            })
            || rollouts
                .iter()
                .any(|it| it.spec.workload_ref.kind == **kind && it.policy().is_some())
    };
    installation
        .kinds
        .iter()
        .filter(is_needed)
        .copied()
        .collect()
}

/// The Rollouts of one workload.
#[derive(Default)]
struct Claims<'a> {
    kept: Option<&'a Rollout>,
    hand_written: Option<&'a Rollout>,
}

pub fn review(cluster: &Cluster<'_>, now: Timestamp) -> Review {
    let mut claims = HashMap::<_, Claims<'_>>::new();
    for rollout in cluster.rollouts {
        let subject = &rollout.spec.workload_ref;
        let claim = claims
            .entry((subject.kind, &*rollout.metadata.namespace, &*subject.name))
            .or_default();
        match rollout.policy() {
            Some(_) => claim.kept = Some(rollout),
            None if claim
                .hand_written
                .is_none_or(|other| rollout.outranks(other)) =>
            {
                claim.hand_written = Some(rollout)
            }
            None => {}
        }
    }
    let names = cluster
        .rollouts
        .iter()
        .map(|it| (&*it.metadata.namespace, &*it.metadata.name));
    let mut reviewer = Reviewer {
        cluster,
        names: names.collect(),
        review: Review::default(),
        tallies: HashMap::new(),
    };
    for (kind, workloads) in &cluster.workloads {
        for workload in workloads.iter().filter(|it| !it.deleting) {
            let (namespace, name) = workload.place();
            reviewer.workload(
                *kind,
                workload,
                &claims.remove(&(*kind, namespace, name)).unwrap_or_default(),
            );
        }
    }
    let Reviewer {
        mut review,
        mut tallies,
        ..
    } = reviewer;
    let mut wakes = Vec::new();
    for kept in claims
        .values()
        .filter_map(|it| it.kept)
        .filter(|it| it.metadata.deletion_timestamp.is_none())
    {
        match keep::expires_at(kept) {
            Some(at) if at <= now => review.writes.push(keep::delete(kept)),
            at => wakes.extend(at),
        }
    }
    let created = cluster.namespaces.get("kube-system").map(|it| it.created);
    for policy in cluster.policies.iter() {
        let tally = tallies.remove(&*policy.metadata.name).unwrap_or_default();
        let old_enough = policy
            .spec
            .first_install
            .as_ref()
            .zip(created)
            .map(|(it, created)| it.min_cluster_age().after(created));
        wakes.extend(old_enough.filter(|at| now < *at));
        let status = status::of(
            policy,
            tally,
            &review.unprotected,
            old_enough,
            cluster.installation,
            now,
        );
        review.statuses.insert(policy.metadata.name.clone(), status);
    }
    Review {
        wake: wakes.into_iter().min(),
        ..review
    }
}

struct Reviewer<'c, 'a> {
    cluster: &'c Cluster<'a>,
    /// The namespace and name of every Rollout.
    names: HashSet<(&'a str, &'a str)>,
    review: Review,
    tallies: HashMap<&'a str, Tally>,
}

impl<'a> Reviewer<'_, 'a> {
    fn workload(&mut self, kind: Kind, workload: &Candidate, claims: &Claims<'_>) {
        let (cluster, (namespace, name)) = (self.cluster, workload.place());
        let labels = match cluster.namespaces.get(namespace) {
            Some(it) if !it.deleting => Some(&it.labels),
            // Namespaces are watched only while there is a policy.
            None if cluster.policies.iter().next().is_none() => None,
            _ => return,
        };
        let selecting = cluster.policies.iter().filter(|it| {
            it.metadata.deletion_timestamp.is_none()
                && labels.is_some_and(|labels| {
                    it.spec
                        .selection
                        .selects(kind.name(), labels, &workload.labels)
                })
        });
        // An owner's `OnDelete` goes to the first policy that has nodes drained.
        let mut selecting: Vec<_> = selecting.collect();
        selecting.sort_by_key(|it| workload.on_delete && !it.spec.prepares_nodes(kind));
        let policy = selecting.first().copied();
        for other in selecting.into_iter().skip(1) {
            self.tally(other).overridden += 1;
        }
        let is_drained = policy.is_some_and(|it| it.spec.prepares_nodes(kind));
        let wanted = match self.passed_over(workload, is_drained) {
            Some(gap) => Err(gap),
            None => policy.ok_or(Gap::NotSelected),
        };
        let subject = WorkloadRef::new(kind, name);
        let refusal = self.keep(&subject, workload, wanted.ok(), claims);

        let gap = match (claims.hand_written, claims.kept, wanted) {
            (Some(rollout), ..) => gaps::of_rollout(rollout),
            (_, _, Err(gap)) => Some((gap, "")),
            _ if let Some(refusal) = &refusal => Some((Gap::RolloutRefused, refusal.as_str())),
            (_, Some(rollout), _) => gaps::of_rollout(rollout),
            _ => Some((Gap::Pending, "")),
        };
        let entry = gap.map(|(gap, detail)| gaps::describe(kind, workload, gap, detail));
        if let Some(policy) = policy {
            let tally = self.tally(policy);
            tally.count(entry.as_ref());
            tally.has_stranded_a_first_install |=
                workload.first_install && claims.kept.is_none() && refusal.is_some();
        }
        self.review
            .unprotected
            .extend(entry.filter(|_| kind.has_a_pod_per_node() || policy.is_some()));
    }

    fn tally(&mut self, policy: &'a ClusterPolicy) -> &mut Tally {
        self.tallies.entry(&policy.metadata.name).or_default()
    }

    /// Why a policy must not or cannot hold this workload.
    fn passed_over(&self, workload: &Candidate, is_drained: bool) -> Option<Gap> {
        let (installation, place) = (self.cluster.installation, workload.place());
        let gaps = [
            (
                place == (&installation.namespace, names::CONTROLLER),
                Gap::TrancheItself,
            ),
            (
                place.0 == installation.kubewarden_namespace,
                Gap::KubewardenNamespace,
            ),
            (
                installation
                    .excluded_namespaces
                    .iter()
                    .any(|it| it == place.0),
                Gap::ExcludedNamespace,
            ),
        ];
        gaps::of_workload(workload, is_drained).or(gaps
            .into_iter()
            .find_map(|(applies, gap)| applies.then_some(gap)))
    }

    /// Adds the write that this workload's Rollout needs. Returns why it cannot be written, if it cannot.
    fn keep(
        &mut self,
        subject: &WorkloadRef,
        workload: &Candidate,
        policy: Option<&'a ClusterPolicy>,
        claims: &Claims<'_>,
    ) -> Option<String> {
        let (namespace, name) = (
            workload.place().0,
            selection::rollout_name(subject.kind.name(), &subject.name),
        );
        let write = match (claims.kept, claims.hand_written, policy) {
            (Some(kept), ..) if kept.metadata.deletion_timestamp.is_some() => None,
            (kept, Some(heir), _) => kept
                .filter(|kept| keep::is_superseded(kept, heir, workload))
                .map(keep::delete),
            (Some(kept), None, None) => keep::retire(kept, workload),
            // The policy that had this DaemonSet held has gone, and no pod may stay gated.
            (None, None, None) => workload
                .first_install
                .then(|| keep::create_to_hand_back(namespace, subject.clone())),
            (None, None, Some(_)) if self.names.contains(&(namespace, &name)) => {
                return Some(format!("another Rollout has the name {name}."));
            }
            (kept, None, Some(policy)) => {
                let spec = match policy.spec.rollout_spec(subject) {
                    Ok(spec) => self.with_trust_left_live(spec, workload),
                    Err(error) => return Some(excerpt(&error.to_string())),
                };
                let is_unread = spec.is_none();
                let write = spec.and_then(|spec| match kept {
                    Some(kept) => keep::update(kept, &policy.metadata.name, spec),
                    None => Some(keep::create(namespace, &policy.metadata.name, &spec)),
                });
                self.tally(policy).outdated += usize::from(is_unread || write.is_some());
                write
            }
        };
        self.review.writes.push(write?);
        self.cluster
            .refusals
            .get(&(namespace.into(), name))
            .cloned()
    }

    /// Adds the workload's CA bundles and revocation lists to `stageConfig.except`, as `init` does. `None` if some of its
    /// ConfigMaps have yet to be read.
    fn with_trust_left_live(&mut self, mut spec: Spec, workload: &Candidate) -> Option<Spec> {
        let Some(staging) = spec
            .stage_config
            .as_mut()
            .filter(|_| self.cluster.installation.stages_config)
        else {
            return Some(spec);
        };
        let mut is_known = true;
        for name in &workload.config_maps {
            let place = (workload.place().0.to_owned(), name.clone());
            match self.cluster.holds_trust.get(&place) {
                Some(true)
                    if !staging.except.contains(name) && staging.except.len() < MOST_EXCEPTED =>
                {
                    staging.except.push(name.clone())
                }
                Some(_) => {}
                None => is_known = false,
            }
            self.review.config_maps.insert(place);
        }
        is_known.then_some(spec)
    }
}
