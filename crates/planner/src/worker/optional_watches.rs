//! The watches that only some features need. Each is open only while its feature is in use.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use tranche_api::{Rollout, WorkloadRef};
use tranche_protocol::config_source::{ConfigKind, ConfigSource, is_secret};

use super::cache::{Cache, Change};
use crate::config::compare::staged;
use crate::config::secret_key;
use crate::objects::{ConfigMap, DisruptionBudget, NetworkObject, Pod, Revision, Store, Workload};
use crate::traffic::assess::in_force;
use crate::traffic::objects::{Network, NetworkWatch, RoutingObjects};
use crate::view::history::kept_out_by;
use crate::view::input::{ConfigMaps, ConfigView};

/// How long a list of ConfigMaps may hold up the passes.
const LONGEST_LIST: Duration = Duration::from_secs(20);

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum OptionalWatch {
    /// The snapshots of the workload's ConfigMaps, or of its Secrets.
    Snapshots(ConfigKind),
    /// One of the user's ConfigMaps or Secrets, by its name.
    Config(ConfigKind, String),
    Network(NetworkWatch),
    /// The namespace's PodDisruptionBudgets.
    DisruptionBudgets,
}

/// A change as an optional watch reports it.
#[derive(Debug, Clone)]
pub enum OptionalChange {
    ConfigMap(Change<ConfigMap>),
    Network(Change<NetworkObject>),
    DisruptionBudget(Change<DisruptionBudget>),
}

#[derive(Default)]
pub(super) struct OptionalCaches {
    /// Whether the chart lets the controller read ConfigMaps.
    pub stages_config: bool,
    /// Whether the chart lets the controller read the Secrets of this namespace.
    pub stages_secrets: bool,
    /// Whether the chart lets the controller route traffic.
    pub routes_traffic: bool,
    open: BTreeSet<OptionalWatch>,
    config_maps: BTreeMap<OptionalWatch, Cache<ConfigMap>>,
    network: BTreeMap<NetworkWatch, Cache<NetworkObject>>,
    disruption_budgets: Cache<DisruptionBudget>,
    /// When to stop waiting for the lists of ConfigMaps that are under way.
    pub overdue_at: Option<Duration>,
}

impl OptionalCaches {
    /// The watches that are needed now. `is_ruler` is false if an older Rollout manages the workload.
    pub fn wanted(
        &self,
        rollout: &Rollout,
        is_ruler: bool,
        workload: Option<&Workload>,
        pods: &Store<Pod>,
        revisions: &Store<Revision>,
    ) -> BTreeSet<OptionalWatch> {
        let (spec, status, mut wanted) = (&rollout.spec, &rollout.status, BTreeSet::new());
        let is_held = workload.is_some_and(|it| it.hold.is_some());
        let reads_config =
            self.stages_config && is_ruler && rollout.metadata.deletion_timestamp.is_none();
        let named = |key: &String| {
            let (kind, name) = ConfigSource::of(key).object();
            (self.stages_secrets || kind == ConfigKind::ConfigMap)
                .then(|| OptionalWatch::Config(kind, name.into()))
        };
        let of_secrets = self
            .stages_secrets
            .then_some(OptionalWatch::Snapshots(ConfigKind::Secret));
        if let Some(workload) = workload.filter(|_| reads_config && spec.disabled) {
            wanted.extend(workload.stamp.keys().filter_map(named));
            wanted.extend(
                of_secrets
                    .clone()
                    .filter(|_| workload.stamp.keys().any(|key| is_secret(key))),
            );
        }
        let stages = |it: &&Workload| {
            spec.stage_config.is_some() || !it.stamp.is_empty() || status.config.is_some()
        };
        if let Some(workload) = workload
            .filter(|_| reads_config && !spec.disabled)
            .filter(stages)
        {
            wanted.extend(staged(spec, workload).keys().filter_map(named));
            let guard = workload.guard.as_ref().filter(|it| !it.reverted);
            let stopped = guard.and_then(|it| kept_out_by(it, revisions.iter()));
            let is_staged = |key: &&String| {
                spec.stage_config
                    .iter()
                    .any(|it| it.allows(ConfigSource::of(key)))
            };
            wanted.extend(
                stopped
                    .iter()
                    .flat_map(|it| it.stamp.keys())
                    .filter(is_staged)
                    .filter_map(named),
            );
            wanted.insert(OptionalWatch::Snapshots(ConfigKind::ConfigMap));
            wanted.extend(of_secrets);
            wanted.extend(
                pods.iter()
                    .any(Pod::reads_live_config)
                    .then_some(OptionalWatch::DisruptionBudgets),
            );
        }
        if let Some(routing) = in_force(rollout)
            .filter(|_| self.routes_traffic && (is_held || status.traffic.is_some()))
        {
            wanted.extend(routing.watches().into_iter().map(OptionalWatch::Network));
        }
        wanted.extend(
            (is_held && spec.strategy.canary.respect_disruption_budgets)
                .then_some(OptionalWatch::DisruptionBudgets),
        );
        wanted
    }

    /// Keeps the caches of the `wanted` watches and drops the others. Returns whether the set of watches changed.
    pub fn follow(&mut self, wanted: &BTreeSet<OptionalWatch>, now: Duration) -> bool {
        for closed in self.open.difference(wanted) {
            match closed {
                OptionalWatch::Network(watch) => drop(self.network.remove(watch)),
                OptionalWatch::DisruptionBudgets => self.disruption_budgets = Cache::default(),
                watch => drop(self.config_maps.remove(watch)),
            }
        }
        let has_changed = self.open != *wanted;
        self.open.clone_from(wanted);
        self.overdue_at = self
            .lists_config(wanted)
            .then(|| self.overdue_at.unwrap_or(now + LONGEST_LIST));
        has_changed
    }

    /// Applies the change, and returns whether it could change a decision.
    pub fn apply(&mut self, watch: &OptionalWatch, change: OptionalChange) -> bool {
        match (watch, change) {
            _ if !self.open.contains(watch) => false,
            (_, OptionalChange::ConfigMap(change)) => self
                .config_maps
                .entry(watch.clone())
                .or_default()
                .apply(change),
            (OptionalWatch::Network(watch), OptionalChange::Network(change)) => {
                self.network.entry(watch.clone()).or_default().apply(change)
            }
            (_, OptionalChange::Network(_)) => false,
            (_, OptionalChange::DisruptionBudget(change)) => self.disruption_budgets.apply(change),
        }
    }

    fn lists_config(&self, wanted: &BTreeSet<OptionalWatch>) -> bool {
        let mut of_config = wanted
            .iter()
            .filter(|it| matches!(it, OptionalWatch::Snapshots(_) | OptionalWatch::Config(..)));
        of_config.any(|watch| {
            !self
                .config_maps
                .get(watch)
                .is_some_and(|cache| cache.synced)
        })
    }

    pub fn config<'a>(
        &'a self,
        wanted: &BTreeSet<OptionalWatch>,
        subject: &WorkloadRef,
        workload: Option<&Workload>,
        pods: &'a Store<Pod>,
        now: Duration,
    ) -> ConfigView<'a> {
        if !self.stages_config {
            return ConfigView::NotInstalled;
        }
        if self.lists_config(wanted) {
            return match self.overdue_at.is_some_and(|at| at <= now) {
                true => ConfigView::Unreadable,
                false => ConfigView::Listing,
            };
        }
        let mut known = ConfigMaps {
            allows_secrets: self.stages_secrets,
            ..ConfigMaps::default()
        };
        for (watch, cache) in &self.config_maps {
            let objects = cache.store.iter();
            match watch {
                OptionalWatch::Snapshots(ConfigKind::ConfigMap) => {
                    known.snapshots.extend(objects);
                    known.pods = pods.iter().collect();
                }
                OptionalWatch::Snapshots(ConfigKind::Secret) => {
                    let key = workload
                        .map(|it| secret_key::name(subject, &it.uid))
                        .unwrap_or_default();
                    known.secret_key = cache.store.get(&key);
                    known.snapshots.extend(objects.filter(|it| it.name != key));
                }
                _ => known.live.extend(objects),
            }
        }
        ConfigView::Known(known)
    }

    pub fn network(&self) -> Option<Network<'_>> {
        let listed = self.network.iter().filter(|(_, cache)| cache.synced);
        self.routes_traffic
            .then(|| Network(listed.map(|(watch, cache)| (watch, &cache.store)).collect()))
    }

    pub fn disruption_budgets(&self) -> Option<&Store<DisruptionBudget>> {
        self.disruption_budgets
            .synced
            .then_some(&self.disruption_budgets.store)
    }
}
