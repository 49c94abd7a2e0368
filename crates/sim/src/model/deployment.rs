//! Kubernetes' own Deployment controller.

use tranche_planner::objects::{Revision, Size, Workload};

use super::api::Api;
use super::history;

/// A ReplicaSet, with the size that this pass gives it.
struct Set {
    revision: Revision,
    size: usize,
    available: usize,
}

pub(super) fn sync(api: &mut Api, workload: &Workload) {
    let held = workload.hold.is_some();
    let paused = held || api.form.paused;
    if !paused {
        let hash = api.revision.clone();
        history::create(api, workload, &hash, Some(Size::default()));
    }
    history::renumber(api, workload);
    let set = |revision: &Revision| {
        let size = revision.size.as_ref()?;
        Some(Set {
            revision: revision.clone(),
            size: size.replicas,
            available: size.available.min(size.replicas),
        })
    };
    let sets = history::owned(api, workload).into_iter();
    let mut sets: Vec<_> = sets.filter_map(set).collect();
    match sets.split_last_mut() {
        _ if paused => scale(workload, &mut sets),
        Some((new, old)) if api.manifest.rolling_update.is_some() => roll(workload, new, old),
        Some((new, old)) => {
            old.iter_mut().for_each(|set| set.size = 0);
            if !old.iter().any(|set| has_pods(api, &set.revision)) {
                new.size = workload.desired;
            }
        }
        None => {}
    }
    for mut set in sets {
        let resized = |size: &&mut Size| size.replicas != set.size;
        if let Some(size) = set.revision.size.as_mut().filter(resized) {
            (size.replicas, size.of_total) = (set.size, Some(workload.desired));
            api.put_revision(set.revision);
        }
    }
    history::prune(api, workload, |api, set| {
        set.size.as_ref().is_some_and(|size| size.replicas > 0) || has_pods(api, set)
    });
    api.put_workload(Workload {
        observed: true,
        ..workload.clone()
    });
}

fn has_pods(api: &Api, set: &Revision) -> bool {
    let mut pods = api.all_pods();
    pods.any(|pod| pod.owner.as_ref() == Some(&set.uid))
}

/// All that a paused Deployment does. A sole active set, or with none the newest, gets the full size.
/// Several are left alone until the new one is saturated, as they are under `Recreate`.
fn scale(workload: &Workload, sets: &mut [Set]) {
    let active = sets.iter().filter(|set| set.size > 0).count();
    if active <= 1 {
        if let Some(sole) = sets.iter_mut().rfind(|set| active == 0 || set.size > 0) {
            sole.size = workload.desired;
        }
    } else if let Some((new, old)) = sets.split_last_mut() {
        let saturated = Size {
            replicas: workload.desired,
            available: workload.desired,
            of_total: Some(workload.desired),
        };
        if new.revision.template == workload.template && new.revision.size == Some(saturated) {
            old.iter_mut().for_each(|set| set.size = 0);
        }
    }
}

/// A native `RollingUpdate`.
fn roll(workload: &Workload, new: &mut Set, old: &mut [Set]) {
    let desired = workload.desired;
    let surge = workload.budget.max_surge.ceil(desired);
    let unavailable = workload.budget.max_unavailable.floor(desired);
    let needed = desired.saturating_sub(unavailable.max((surge == 0).into()));
    let old_size: usize = old.iter().map(|set| set.size).sum();
    let room = (desired + surge).saturating_sub(old_size);
    new.size = new.size.max(room).min(desired);
    let mut removable = (old_size + new.available).saturating_sub(needed);
    for set in old.iter_mut() {
        let removed = (set.size - set.available).min(removable);
        set.size -= removed;
        removable -= removed;
    }
    for set in old {
        let removed = set.size.min(removable);
        set.size -= removed;
        removable -= removed;
    }
}
