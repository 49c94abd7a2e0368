//! A workload's revisions, as Kubernetes records and prunes them.

use tranche_planner::objects::{Revision, Size, Workload};

use super::api::Api;
use super::clock::timestamp;

/// Oldest first.
pub(super) fn owned<'a>(api: &'a Api, workload: &Workload) -> Vec<&'a Revision> {
    let revisions = api.revisions.iter();
    let mut owned: Vec<_> = revisions
        .filter(|revision| revision.owner.as_ref() == Some(&workload.uid))
        .collect();
    owned.sort_by_key(|revision| revision.number);
    owned
}

/// Creates the revision of the template, unless it exists. It has no number yet.
pub(super) fn create(api: &mut Api, workload: &Workload, hash: &str, size: Option<Size>) {
    let name = format!("{}-{hash}", workload.uid);
    if api.revisions.iter().all(|known| known.name != name) {
        api.put_revision(Revision {
            name,
            uid: format!("{}/{}", workload.uid, api.unique("revision")),
            created: timestamp(api.now),
            owner: Some(workload.uid.clone()),
            hash: hash.into(),
            template: workload.template.clone(),
            stamp: workload.stamp.clone(),
            placement: workload.placement.clone(),
            size,
            ..Revision::default()
        });
    }
}

/// Gives the template's revision the highest number, also when it is an old one that came back.
pub(super) fn renumber(api: &mut Api, workload: &Workload) {
    let (new, old): (Vec<_>, Vec<_>) = owned(api, workload)
        .into_iter()
        .partition(|revision| revision.template == workload.template);
    let number = old.last().map_or(1, |newest| newest.number + 1);
    if let Some(&new) = new.first().filter(|new| new.number < number) {
        api.put_revision(Revision {
            number,
            ..new.clone()
        });
    }
}

/// Records the template as a ControllerRevision.
pub(super) fn record(api: &mut Api, workload: &Workload) {
    let owned = owned(api, workload);
    let newest = owned.last();
    if newest.is_none_or(|newest| newest.template != workload.template) {
        let hash = api.revision.clone();
        api.put_revision(Revision {
            name: format!("{}-{hash}", workload.uid),
            created: timestamp(api.now),
            owner: Some(workload.uid.clone()),
            hash,
            number: newest.map_or(1, |newest| newest.number + 1),
            template: workload.template.clone(),
            stamp: workload.stamp.clone(),
            placement: workload.placement.clone(),
            ..Revision::default()
        });
    }
}

/// Removes the oldest revisions beyond the limit, except those that are `live`.
pub(super) fn prune(api: &mut Api, workload: &Workload, live: impl Fn(&Api, &Revision) -> bool) {
    let mut old = owned(api, workload);
    old.retain(|revision| revision.template != workload.template);
    let limit = api.object["spec"]["revisionHistoryLimit"]
        .as_u64()
        .unwrap_or(10) as usize;
    let doomed: Vec<_> = old
        .iter()
        .filter(|revision| !live(api, revision))
        .take(old.len().saturating_sub(limit))
        .map(|revision| revision.name.clone())
        .collect();
    for name in doomed {
        api.remove_revision(name);
    }
}
