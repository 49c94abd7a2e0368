//! Kubernetes' own StatefulSet controller.

use std::collections::BTreeMap;

use tranche_planner::objects::{Ordinals, Pod, Shape, Workload};

use super::api::Api;
use super::history;

pub(super) fn sync(api: &mut Api, workload: &Workload, ordinals: &Ordinals) {
    history::record(api, workload);
    let update = api.revision.clone();
    let mut ordinals = ordinals.clone();
    if ordinals.current.is_empty() {
        ordinals.current.clone_from(&update);
    }
    let own = |pod: &&Pod| pod.owner.as_ref() == Some(&workload.uid);
    let pods: Vec<_> = api.all_pods().filter(own).cloned().collect();
    move_pods(api, workload, &ordinals, &pods);
    let count = |test: &dyn Fn(&Pod) -> bool| pods.iter().filter(|pod| test(pod)).count();
    if (ordinals.partition.is_some() || api.completes_on_delete)
        && count(&|pod| pod.revision == update && !pod.terminating) >= workload.desired
        && count(&|pod| pod.ready_since.is_some()) >= workload.desired
    {
        ordinals.current = update;
    }
    history::prune(api, workload, |_, revision| {
        revision.hash == ordinals.current || count(&|pod| pod.revision == revision.hash) > 0
    });
    api.put_workload(Workload {
        observed: true,
        shape: Shape::StatefulSet(ordinals),
        ..workload.clone()
    });
}

/// Fills the gaps, then removes the surplus, and then updates one pod. Under `OrderedReady` the pass
/// ends at the first pod that is not available.
fn move_pods(api: &mut Api, workload: &Workload, ordinals: &Ordinals, pods: &[Pod]) {
    let (form, update) = (api.form, api.revision.clone());
    let indexed = pods.iter().rev().map(|pod| (form.index(&pod.name), pod));
    let indexed: BTreeMap<_, _> = indexed.collect();
    let at = |index| indexed.get(&Some(index)).copied();
    for index in 0..workload.desired {
        let pod = at(index);
        let name = format!("{}-{}", workload.name, ordinals.start + index);
        // The pod of an earlier workload may still have the name.
        if pod.is_none() && api.all_pods().all(|pod| pod.name != name) {
            let revision = match ordinals.partition {
                Some(partition) if index < partition => &ordinals.current,
                _ => &update,
            };
            api.create_pod(name, revision, &workload.uid, None);
            if api.refused.contains(revision) {
                return;
            }
        }
        if !form.parallel && !pod.is_some_and(|pod| api.is_available(pod)) {
            return;
        }
    }
    let mut surplus: Vec<_> = pods.iter().collect();
    surplus.retain(|pod| form.index(&pod.name) >= Some(workload.desired));
    surplus.sort_by_key(|pod| form.index(&pod.name));
    let first_unwell = surplus.iter().position(|pod| !api.is_available(pod));
    for (position, pod) in surplus.into_iter().enumerate().rev() {
        if form.parallel || api.is_available(pod) || first_unwell == Some(position) {
            api.delete_pod(pod.clone());
        }
        if !form.parallel {
            return;
        }
    }
    for index in (ordinals.partition.unwrap_or(usize::MAX)..workload.desired).rev() {
        match at(index) {
            Some(pod) if pod.revision != update => return api.delete_pod(pod.clone()),
            Some(pod) if api.is_available(pod) => {}
            _ => return,
        }
    }
}
