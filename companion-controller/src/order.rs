//! Every Rollout by its name, for the workers whose Rollouts release after others.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use tokio::sync::watch;
use tranche_api::Rollout;
use tranche_planner::view::predecessors;
use tranche_planner::worker::Worker;

/// By namespace and name. It has only the namespaces in which some Rollout follows another.
type Index = HashMap<String, HashMap<String, Arc<Rollout>>>;
/// For each namespace, the Rollouts whose order [may have a fault](predecessors::in_doubt).
type Doubts = HashMap<String, BTreeSet<String>>;

#[derive(Clone, Default)]
pub struct Order {
    index: watch::Sender<Index>,
    doubts: watch::Sender<Doubts>,
}

impl Order {
    pub fn update<'a>(&self, rollouts: impl Iterator<Item = &'a Arc<Rollout>> + Clone) {
        let mut index = Index::new();
        for follower in rollouts.clone().filter(|it| !it.spec.after.is_empty()) {
            index
                .entry(follower.metadata.namespace.clone())
                .or_default();
        }
        for rollout in rollouts {
            if let Some(of_namespace) = index.get_mut(&rollout.metadata.namespace) {
                of_namespace.insert(rollout.metadata.name.clone(), rollout.clone());
            }
        }
        let mut doubts = Doubts::from_iter(index.iter().map(|(namespace, rollouts)| {
            let in_doubt = predecessors::in_doubt(rollouts.values().map(Arc::as_ref));
            (namespace.clone(), in_doubt)
        }));
        doubts.retain(|_, in_doubt| !in_doubt.is_empty());
        self.index.send_replace(index);
        self.doubts
            .send_if_modified(|known| std::mem::replace(known, doubts) != *known);
    }

    pub fn subscribe(&self) -> Follower {
        Follower {
            index: self.index.subscribe(),
            doubts: self.doubts.subscribe(),
        }
    }
}

pub struct Follower {
    index: watch::Receiver<Index>,
    doubts: watch::Receiver<Doubts>,
}

impl Follower {
    /// Whether the worker has to know of every change of every Rollout.
    fn follows_closely(&self, worker: &Worker) -> bool {
        let meta = &worker.rollout().metadata;
        let doubts = self.doubts.borrow();
        worker.needs_predecessors()
            || doubts
                .get(&meta.namespace)
                .is_some_and(|it| it.contains(&meta.name))
    }

    /// Waits for a change that could matter to `worker`.
    pub fn changed(&mut self, worker: &Worker) -> impl Future<Output = Option<()>> + use<'_> {
        let closely = self.follows_closely(worker);
        async move {
            tokio::select! {
                changed = self.index.changed(), if closely => changed.ok(),
                changed = self.doubts.changed() => changed.ok(),
            }
        }
    }

    /// Gives the worker its predecessors. An idle one whose order is sound gets none, so a long chain costs nothing at rest.
    pub fn tell(&mut self, worker: &mut Worker) {
        self.doubts.mark_unchanged();
        let closely = self.follows_closely(worker);
        let (index, rollout) = (self.index.borrow_and_update(), worker.rollout());
        let find = |name: &str| Some(&**index.get(&rollout.metadata.namespace)?.get(name)?);
        let found = closely.then(|| predecessors::of(rollout, find));
        worker.follow(found.unwrap_or_default());
    }
}
