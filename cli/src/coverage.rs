//! The DaemonSets that are not protected, and why.

use std::collections::{HashMap, HashSet};

use anyhow::Result;
use kube::api::ListParams;
use tranche_api::{ClusterPolicy, Gap, Kind, Rollout, Unprotected};
use tranche_planner::coverage::gaps;
use tranche_planner::coverage::objects::Candidate;

use crate::session::Session;

/// The kind, the namespace and the name of each workload that one of these Rollouts names.
pub fn named_by(rollouts: &[Rollout]) -> HashSet<(Kind, &str, &str)> {
    let named = rollouts.iter().map(|it| {
        let workload = &it.spec.workload_ref;
        (workload.kind, &*it.metadata.namespace, &*workload.name)
    });
    named.collect()
}

/// Those in the namespace `scope`, or in every one. `rollouts` are all that are there.
pub async fn unprotected(
    session: &Session,
    scope: Option<&str>,
    rollouts: &[Rollout],
) -> Result<Vec<Unprotected>> {
    let kind = Kind::DaemonSet;
    let (daemon_sets, policies) = tokio::try_join!(
        session.all_of::<Candidate>(kind, scope, ListParams::default()),
        session.cluster_wide::<ClusterPolicy>(ClusterPolicy::KIND)
    )?;
    let mut rulers = HashMap::<_, &Rollout>::new();
    for rollout in rollouts
        .iter()
        .filter(|it| it.spec.workload_ref.kind == kind)
    {
        let ruler = rulers
            .entry((
                &*rollout.metadata.namespace,
                &*rollout.spec.workload_ref.name,
            ))
            .or_insert(rollout);
        if rollout.outranks(ruler) {
            *ruler = rollout;
        }
    }
    // Only the controller knows which namespaces the chart leaves out, and why a Rollout could not be written.
    let reported = policies
        .iter()
        .flat_map(|it| &it.status.unprotected)
        .filter(|it| it.kind == kind);
    let reported: HashMap<_, _> = reported
        .map(|it| ((&*it.namespace, &*it.name), it))
        .collect();
    let entry = |workload: &Candidate| match (
        rulers.get(&workload.place()),
        reported.get(&workload.place()),
    ) {
        (Some(rollout), _) => gaps::of_rollout(rollout)
            .map(|(gap, detail)| gaps::describe(kind, workload, gap, detail)),
        (None, Some(known)) => Some((*known).clone()),
        (None, None) => Some(gaps::describe(
            kind,
            workload,
            gaps::of_workload(workload, false).unwrap_or(Gap::NotSelected),
            "",
        )),
    };
    Ok(daemon_sets
        .iter()
        .filter(|it| !it.deleting)
        .filter_map(entry)
        .collect())
}
