//! The watches that a worker opens only for some features: of ConfigMaps, routes and PodDisruptionBudgets.

use std::collections::{BTreeMap, BTreeSet};

use tranche_planner::objects::{ConfigMap, DisruptionBudget, NetworkObject, Object};
use tranche_planner::worker::Change::{Apply, Delete};
use tranche_planner::worker::{self, OptionalChange, OptionalWatch, Worker};

use super::api::{Api, Change, Write};
use super::clock::Second;
use super::manifest::BUDGET;
use super::watch::Stream;
use super::{config_store, network};

type Streams<T> = BTreeMap<OptionalWatch, Stream<T>>;

#[derive(Default)]
pub(super) struct OptionalWatches {
    config_maps: Streams<ConfigMap>,
    network: Streams<NetworkObject>,
    budgets: Streams<DisruptionBudget>,
}

impl OptionalWatches {
    /// Keeps exactly these open. The list of a new one `arrives` later.
    pub fn follow(
        &mut self,
        api: &Api,
        watches: &BTreeSet<OptionalWatch>,
        mut arrives: impl FnMut() -> Second,
    ) {
        self.config_maps.retain(|watch, _| watches.contains(watch));
        self.network.retain(|watch, _| watches.contains(watch));
        self.budgets.retain(|watch, _| watches.contains(watch));
        for watch in watches.iter().cloned() {
            match watch.clone() {
                OptionalWatch::DisruptionBudgets => {
                    let listed = api.disruption_budget.iter().map(|(_, it)| it.clone());
                    self.budgets
                        .entry(watch)
                        .or_insert_with(|| Stream::list(listed, api.now, arrives()));
                }
                OptionalWatch::Network(wanted) => {
                    let objects = api
                        .network
                        .objects
                        .iter()
                        .filter(|(key, _)| network::watch_of(key) == wanted);
                    let listed = objects.map(|(_, (_, it))| it.clone());
                    self.network
                        .entry(watch)
                        .or_insert_with(|| Stream::list(listed, api.now, arrives()));
                }
                of_config => {
                    let listed = api.config.list(&of_config, &api.names.config_map);
                    self.config_maps
                        .entry(watch)
                        .or_insert_with(|| Stream::list(listed, api.now, arrives()));
                }
            }
        }
    }

    pub fn hear(&mut self, api: &Api, write: &Write, arrives: impl FnOnce() -> Second) {
        fn send<T: Object>(
            stream: Option<&mut Stream<T>>,
            (now, version): (Second, u64),
            arrives: impl FnOnce() -> Second,
            change: worker::Change<T>,
        ) {
            if let Some(stream) = stream {
                stream.send(now, version, arrives(), change);
            }
        }
        let at = (api.now, write.version);
        let of_config = |name| config_store::watch_of(api.config.kind, name, &api.names.config_map);
        let of_network = |key| OptionalWatch::Network(network::watch_of(key));
        let budgets = self.budgets.values_mut().next();
        match &write.change {
            Change::ConfigMap(it) => send(
                self.config_maps.get_mut(&of_config(&it.name)),
                at,
                arrives,
                Apply(it.clone()),
            ),
            Change::ConfigMapGone(name) => send(
                self.config_maps.get_mut(&of_config(name)),
                at,
                arrives,
                Delete(name.clone()),
            ),
            Change::Network(key, it) => send(
                self.network.get_mut(&of_network(key)),
                at,
                arrives,
                Apply(*it.clone()),
            ),
            Change::NetworkGone(key) => send(
                self.network.get_mut(&of_network(key)),
                at,
                arrives,
                Delete(key.name.clone()),
            ),
            Change::Budget(it) => send(budgets, at, arrives, Apply(*it.clone())),
            Change::BudgetGone => send(budgets, at, arrives, Delete(BUDGET.into())),
            _ => {}
        }
    }

    pub fn silence(&mut self, until: Second) {
        self.config_maps
            .values_mut()
            .for_each(|it| it.silence(until));
        self.network.values_mut().for_each(|it| it.silence(until));
        self.budgets.values_mut().for_each(|it| it.silence(until));
    }

    pub fn next_due(&self) -> Option<Second> {
        let dues = self.config_maps.values().map(Stream::next_due);
        let dues = dues.chain(self.network.values().map(Stream::next_due));
        dues.chain(self.budgets.values().map(Stream::next_due))
            .flatten()
            .min()
    }

    /// The version up to which every write to the user's ConfigMap has arrived.
    pub fn config_horizon(&self, api: &Api) -> u64 {
        let stream = self.config_maps.get(&OptionalWatch::Config(
            api.config.kind,
            api.names.config_map.clone(),
        ));
        stream.map_or(api.version, |it| it.horizon(api.version))
    }

    /// The version up to which every write to the PodDisruptionBudget has arrived.
    pub fn budget_horizon(&self, latest: u64) -> u64 {
        self.budgets
            .values()
            .next()
            .map_or(latest, |it| it.horizon(latest))
    }

    /// Gives the worker what has arrived.
    pub fn deliver(&mut self, worker: &mut Worker, now: Second) {
        fn drain<T: Object>(
            streams: &mut Streams<T>,
            worker: &mut Worker,
            now: Second,
            wrap: fn(worker::Change<T>) -> OptionalChange,
        ) {
            for (watch, stream) in streams {
                while let Some(change) = stream.receive(now) {
                    worker.optional_changed(watch, wrap(change));
                }
            }
        }
        drain(
            &mut self.config_maps,
            worker,
            now,
            OptionalChange::ConfigMap,
        );
        drain(&mut self.network, worker, now, OptionalChange::Network);
        drain(
            &mut self.budgets,
            worker,
            now,
            OptionalChange::DisruptionBudget,
        );
    }
}
