//! Kubernetes' own ReplicaSet controller.

use std::cmp::Reverse;

use tranche_planner::objects::{Revision, Workload};

use super::api::Api;
use super::history;

/// Makes one pass over each of the workload's ReplicaSets.
pub(super) fn sync(api: &mut Api, workload: &Workload) {
    let sets: Vec<_> = history::owned(api, workload).into_iter().cloned().collect();
    for set in sets {
        sync_one(api, workload, set);
    }
}

/// The status is from the pods that the pass found, so it lags behind those that it sheds.
fn sync_one(api: &mut Api, workload: &Workload, mut set: Revision) {
    let Some(size) = &mut set.size else { return };
    let mut pods: Vec<_> = api
        .all_pods()
        .filter(|pod| pod.owner.as_ref() == Some(&set.uid) && !pod.terminating)
        .collect();
    let available = pods.iter().filter(|pod| api.is_available(pod)).count();
    let missing = size.replicas.saturating_sub(pods.len());
    // Unready pods go first. Of the others it may be any, and the oldest does the most harm.
    pods.sort_by_key(|pod| (pod.ready_since.is_none(), Reverse(pod.created)));
    let surplus: Vec<_> = pods.into_iter().skip(size.replicas).cloned().collect();
    for pod in surplus {
        api.delete_pod(pod);
    }
    for _ in 0..missing {
        api.create_pod(api.unique(&workload.name), &set.hash, &set.uid, None);
    }
    if size.available != available {
        size.available = available;
        api.put_revision(set);
    }
}
