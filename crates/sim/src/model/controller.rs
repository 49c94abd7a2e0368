//! Tranche's controller as a process: it lives and dies, and has the cluster-wide watches and a
//! worker for each Rollout.

use std::collections::BTreeMap;
use std::sync::Arc;
use tranche_planner::view::predecessors;

use tranche_api::{Rollout, Status};
use tranche_planner::objects::{Node, Object};
use tranche_planner::plan::Plan;
use tranche_planner::worker::{self, Cache, RateLimiter, assignments};

use super::api::{Api, Change, Write};
use super::clock::Second;
use super::conditions::{Conditions, Delay, Watch};
use super::watch::Stream;
use super::worker::{Deed, Driver, Process, uptime};

/// A Rollout by UID.
struct Entry(Arc<Rollout>);

impl Object for Entry {
    #[expect(clippy::misnamed_getters, reason = "the UID is the key")]
    fn name(&self) -> &str {
        &self.0.metadata.uid
    }

    fn version(&self) -> u64 {
        self.0.metadata.resource_version
    }
}

pub(super) struct Controller {
    /// When it starts, unless it is running.
    starts: Option<Second>,
    started: Second,
    skew: Second,
    rollouts: (Stream<Entry>, Cache<Entry>),
    nodes: (Stream<Node>, Cache<Node>),
    status_writes: RateLimiter,
    /// The Rollout that releases first, as its watch has delivered it.
    predecessor: Option<Arc<Rollout>>,
    workers: BTreeMap<String, Driver>,
}

impl Controller {
    pub fn starting_at(starts: Second) -> Self {
        Self {
            starts: Some(starts),
            started: starts,
            skew: 0,
            rollouts: (Stream::none(), Cache::default()),
            nodes: (Stream::none(), Cache::default()),
            status_writes: RateLimiter::default(),
            predecessor: None,
            workers: BTreeMap::new(),
        }
    }

    pub fn die(&mut self, now: Second, conditions: &mut impl Conditions) {
        *self = Self::starting_at(now + conditions.delay(Delay::Restart));
    }

    pub fn silence(&mut self, watch: Watch, until: Second) {
        match watch {
            Watch::Nodes => self.nodes.0.silence(until),
            Watch::Rollout => self.rollouts.0.silence(until),
            _ => self
                .workers
                .values_mut()
                .for_each(|driver| driver.silence(watch, until)),
        }
    }

    pub fn each_worker(&mut self, tell: fn(&mut Driver)) {
        self.workers.values_mut().for_each(tell);
    }

    /// What a check would answer may have changed.
    pub fn ask_again(&mut self) {
        self.workers.values_mut().for_each(Driver::ask_again);
    }

    /// Puts a write on its way to the caches that it belongs in.
    pub fn hear(&mut self, api: &Api, write: &Write, conditions: &mut impl Conditions) {
        use worker::Change::{Apply, Delete};
        let now = api.now;
        self.ask_again();
        let mut due = |watch| now + conditions.delay(Delay::Watch(watch));
        let (at, nodes, rollouts) = (write.version, &mut self.nodes.0, &mut self.rollouts.0);
        match &write.change {
            Change::Node(node) => nodes.send(now, at, due(Watch::Nodes), Apply(node.clone())),
            Change::NodeGone(name) => nodes.send(now, at, due(Watch::Nodes), Delete(name.clone())),
            Change::Rollout(it) | Change::Predecessor(it) => {
                rollouts.send(now, at, due(Watch::Rollout), Apply(Entry(it.clone())))
            }
            Change::RolloutGone(uid) => {
                rollouts.send(now, at, due(Watch::Rollout), Delete(uid.clone()))
            }
            _ => self
                .workers
                .values_mut()
                .for_each(|driver| driver.hear(api, write, &mut due)),
        }
    }

    pub fn next_due(&self) -> Option<Second> {
        let workers = self.workers.values().filter_map(Driver::next_due);
        self.next_own_due().into_iter().chain(workers).min()
    }

    /// Whether it waits only for instants that its plans named.
    pub fn is_asleep(&self, now: Second) -> bool {
        self.next_own_due().is_none() && self.workers.values().all(|driver| driver.is_asleep(now))
    }

    /// The status that the worker of the ruling Rollout last planned.
    pub fn planned_status(&self, api: &Api) -> Option<&Status> {
        let driver = self.workers.get(&api.rollout.as_ref()?.metadata.uid)?;
        Some(driver.planned_status())
    }

    /// What the worker of the ruling Rollout would plan if it were woken now.
    pub fn rehearse(&self, api: &Api) -> Option<Plan> {
        let driver = self.workers.get(&api.rollout.as_ref()?.metadata.uid)?;
        driver.rehearse(api, self.process())
    }

    pub fn step(&mut self, api: &mut Api, conditions: &mut impl Conditions) -> Option<Deed> {
        let now = api.now;
        if self.starts.take().is_some() {
            self.skew = conditions.skew();
            let rollouts = api.rollouts.values().chain(&api.predecessor.rollout);
            self.rollouts.0 = Stream::list(rollouts.cloned().map(Entry), now, now);
            self.nodes.0 = Stream::list(api.nodes.values().cloned(), now, now);
        }
        self.receive(api);
        while conditions.has_many_releases() && self.status_writes.take(uptime(now)) {}
        let mut workers = std::mem::take(&mut self.workers);
        let due = workers
            .values_mut()
            .find(|driver| driver.next_due().is_some_and(|due| due <= now));
        let (deed, crashed) = due.map_or((None, false), |driver| {
            driver.step(api, self.process(), conditions)
        });
        self.workers = workers;
        if crashed {
            self.die(now, conditions);
        }
        deed
    }

    fn next_own_due(&self) -> Option<Second> {
        [
            self.starts,
            self.rollouts.0.next_due(),
            self.nodes.0.next_due(),
        ]
        .into_iter()
        .flatten()
        .min()
    }

    fn process(&self) -> Process<'_> {
        Process {
            started: self.started,
            skew: self.skew,
            nodes: &self.nodes.1,
            node_watch: &self.nodes.0,
            status_writes: &self.status_writes,
            predecessor: self.predecessor.as_ref(),
        }
    }

    fn receive(&mut self, api: &Api) {
        while let Some(change) = self.nodes.0.receive(api.now) {
            if self.nodes.1.apply(change) {
                self.workers.values_mut().for_each(Driver::node_changed);
            }
        }
        let (stream, cache) = &mut self.rollouts;
        while let Some(change) = stream.receive(api.now) {
            if !cache.apply(change) || !cache.synced {
                continue;
            }
            self.workers.retain(|uid, _| cache.store.get(uid).is_some());
            // The predecessor's worker runs in the predecessor's own world.
            let all = cache.store.iter().map(|entry| &entry.0);
            let (own, others): (Vec<_>, Vec<_>) =
                all.partition(|it| it.spec.workload_ref.name == api.names.workload);
            self.predecessor = others.first().copied().cloned();
            for assignment in assignments(own.into_iter()) {
                let find = |name: &str| {
                    self.predecessor
                        .as_deref()
                        .filter(|it| it.metadata.name == name)
                };
                let predecessors = predecessors::of(&assignment.rollout, find);
                let entry = self.workers.entry(assignment.rollout.metadata.uid.clone());
                entry
                    .or_insert_with(|| Driver::new(api, &assignment.rollout))
                    .assign(assignment, predecessors);
            }
        }
    }
}
