//! Creates and deletes snapshots. A snapshot is created before a stamp names it, and is kept for as long as a template,
//! revision or pod names it.

use std::collections::BTreeSet;

use tranche_api::WorkloadRef;
use tranche_protocol::config_source::{ConfigKind, ConfigSource, is_secret};
use tranche_protocol::stamp::{self, Stamp};
use tranche_protocol::text::digest;

use super::compare::snapshot_name;
use crate::decision::action::Action;
use crate::objects::{ConfigMap, Content};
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
    /// The keys whose snapshot is gone and cannot be made again, as the live content is no longer the same.
    pub lost: Vec<String>,
}

impl Snapshots<'_> {
    /// Whether the snapshot is this workload's. A copy of a Secret that an earlier workload of its name has left with no
    /// owner counts, so that it is not kept for ever.
    fn has(self, snapshot: &ConfigMap) -> bool {
        match &snapshot.owner {
            Some(owner) => *owner == self.fleet.workload.uid,
            None => snapshot.kind == ConfigKind::Secret,
        }
    }

    pub fn lacking(self, stamp: &Stamp) -> Lacking {
        let mut lacking = Lacking::default();
        let is_visible = |key: &String| self.config_maps.allows_secrets || !is_secret(key);
        for (key, name) in stamp.iter().filter(|(key, _)| is_visible(key)) {
            let (kind, live) = ConfigSource::of(key).object();
            let is = |digest: Option<String>| {
                digest.is_some_and(|it| snapshot_name(self.subject, &it) == *name)
            };
            let is_owned = |it: &ConfigMap| it.owner.as_ref() == Some(&self.fleet.workload.uid);
            let is_empty = is(Some(Content::default().digest()));
            // A Secret's snapshot that an earlier key named cannot be verified, and a rollback may still need it.
            let is_intact = |it: &ConfigMap| {
                is(self.config_maps.digest_of(it)) || kind == ConfigKind::Secret && self.has(it)
            };
            let mut snapshots = self.config_maps.snapshots.iter();
            let source =
                match snapshots.find(|it| it.kind == kind && it.name == *name && is_intact(it)) {
                    Some(found) if is_owned(found) => continue,
                    _ if is_empty => None,
                    Some(_) => Some(name.clone()),
                    None if is(self.config_maps.digest(key)) => Some(live.into()),
                    None => {
                        lacking.lost.push(key.clone());
                        continue;
                    }
                };
            let action = Action::Snapshot {
                kind,
                name: name.clone(),
                source,
            };
            if !lacking.actions.contains(&action) {
                lacking.actions.push(action);
            }
        }
        lacking
    }

    /// Deletes the workload's snapshots that are named by no template, revision or pod, and by no stamp in `kept`. The key goes
    /// with the last snapshot of a Secret, unless `stages_secrets`.
    pub fn prune<'k>(
        self,
        kept: impl Iterator<Item = &'k Stamp>,
        stages_secrets: bool,
    ) -> Vec<Action> {
        let Fleet {
            workload, history, ..
        } = self.fleet;
        let recorded = history.revisions.iter().map(|revision| &revision.stamp);
        let mut stamps: Vec<_> = recorded.chain([&workload.stamp]).collect();
        kept.for_each(|stamp| stamps.push(stamp));
        let entries = stamps.iter().flat_map(|stamp| stamp.iter());
        let named: BTreeSet<_> = entries
            .map(|(key, name)| (ConfigSource::of(key).kind(), name))
            .collect();
        let needs_key = stages_secrets || named.iter().any(|(kind, _)| *kind == ConfigKind::Secret);
        let key = self.config_maps.secret_key.filter(|_| !needs_key);
        let snapshots = self.config_maps.snapshots.iter().chain(&key);
        let unused: Vec<_> = snapshots
            .filter(|it| self.has(it) && !named.contains(&(it.kind, &it.name)))
            // An action may be logged, and a Secret's plain digest must not be.
            .map(|it| {
                Action::DeleteSnapshot(ConfigMap {
                    digest: String::new(),
                    ..(*it).clone()
                })
            })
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
