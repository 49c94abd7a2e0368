//! Creates and deletes snapshots. A snapshot is created before a stamp names it, and is kept for as long as a template,
//! revision or pod names it.

use std::collections::BTreeSet;

use tranche_api::WorkloadRef;
use tranche_protocol::stamp::{self, Stamp};
use tranche_protocol::text::digest;

use super::compare::snapshot_name;
use crate::decision::action::Action;
use crate::objects::Content;
use crate::view::input::{ConfigMaps, Fleet};

#[derive(Clone, Copy)]
pub(crate) struct Snapshots<'a> {
    pub subject: &'a WorkloadRef,
    pub fleet: &'a Fleet<'a>,
    pub config_maps: &'a ConfigMaps<'a>,
}

/// The snapshots that a stamp names, but that are missing or not owned by the workload.
#[derive(Default)]
pub(crate) struct Lacking {
    /// The actions that create the missing snapshots, or adopt those that the workload does not own.
    pub actions: Vec<Action>,
    /// The ConfigMaps whose snapshot is gone and cannot be made again, as the live content is no longer the same.
    pub lost: Vec<String>,
}

impl Snapshots<'_> {
    pub fn lacking(self, stamp: &Stamp) -> Lacking {
        let mut lacking = Lacking::default();
        for (live, name) in stamp {
            let is = |digest: &str| snapshot_name(self.subject, digest) == *name;
            let mut snapshots = self.config_maps.snapshots.iter();
            let found = snapshots.find(|found| found.name == *name && is(&found.digest));
            let source = match self.config_maps.live.get(live.as_str()) {
                _ if found.is_some_and(|found| {
                    found.owner.as_ref() == Some(&self.fleet.workload.uid)
                }) =>
                {
                    continue;
                }
                _ if found.is_some() => Some(name.clone()),
                Some(source) if is(&source.digest) => Some(live.clone()),
                _ if is(&Content::default().digest()) => None,
                _ => {
                    lacking.lost.push(live.clone());
                    continue;
                }
            };
            let action = Action::Snapshot {
                name: name.clone(),
                source,
            };
            if !lacking.actions.contains(&action) {
                lacking.actions.push(action);
            }
        }
        lacking
    }

    /// Deletes the workload's snapshots that are named by no template, revision or pod, and by no stamp in `kept`.
    pub fn prune<'k>(self, kept: impl Iterator<Item = &'k Stamp>) -> Vec<Action> {
        let Fleet {
            workload, history, ..
        } = self.fleet;
        let recorded = history.revisions.iter().map(|revision| &revision.stamp);
        let mut stamps: Vec<_> = recorded.chain([&workload.stamp]).collect();
        kept.for_each(|stamp| stamps.push(stamp));
        let named: BTreeSet<_> = stamps.iter().flat_map(|stamp| stamp.values()).collect();
        let snapshots = self.config_maps.snapshots.iter();
        let unused: Vec<_> = snapshots
            .filter(|it| it.owner.as_ref() == Some(&workload.uid) && !named.contains(&it.name))
            .map(|it| Action::DeleteSnapshot((*it).clone()))
            .collect();
        if unused.is_empty() {
            return unused;
        }
        // The planner keeps only the digest of a pod's stamp. If that digest matches no known stamp, as when the pod's
        // revision is gone, the pod may read any snapshot, so none is deleted.
        let known: BTreeSet<_> = stamps
            .iter()
            .map(|it| stamp::text(it).as_deref().map(digest))
            .collect();
        let mut pods = self.config_maps.pods.iter();
        match pods.any(|pod| pod.stamp.is_some() && !known.contains(&pod.stamp)) {
            true => Vec::new(),
            false => unused,
        }
    }
}
