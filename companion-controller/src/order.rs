//! Every Rollout by its name, for the workers whose Rollouts release after others.

use std::collections::HashMap;
use std::sync::Arc;

use tokio::sync::watch;
use tranche_api::Rollout;
use tranche_planner::view::predecessors::{self, Predecessor};

type Index = HashMap<String, HashMap<String, Arc<Rollout>>>;

#[derive(Clone, Default)]
pub struct Order {
    index: watch::Sender<Index>,
    /// Changes when a Rollout is deleted, or its `spec.after` is edited.
    edits: watch::Sender<()>,
}

impl Order {
    pub fn update<'a>(&self, rollouts: impl Iterator<Item = &'a Arc<Rollout>> + Clone) {
        let mut index = Index::new();
        let is_used = rollouts.clone().any(|it| !it.spec.after.is_empty());
        for rollout in rollouts.filter(|_| is_used) {
            let of_namespace = index.entry(rollout.metadata.namespace.clone()).or_default();
            of_namespace.insert(rollout.metadata.name.clone(), rollout.clone());
        }
        let before = self.index.send_replace(index);
        let index = self.index.borrow();
        let is_edited = |old: &Arc<Rollout>| {
            find(&index, &old.metadata.namespace, &old.metadata.name)
                .is_none_or(|new| new.spec.after != old.spec.after)
        };
        if before.values().flat_map(HashMap::values).any(is_edited) {
            self.edits.send_replace(());
        }
    }

    pub fn subscribe(&self) -> Follower {
        Follower {
            index: self.index.subscribe(),
            edits: self.edits.subscribe(),
        }
    }
}

fn find<'a>(index: &'a Index, namespace: &str, name: &str) -> Option<&'a Rollout> {
    Some(index.get(namespace)?.get(name)?)
}

pub struct Follower {
    index: watch::Receiver<Index>,
    edits: watch::Receiver<()>,
}

impl Follower {
    /// Waits for any change of any Rollout or else, unless `closely`, for one that could break the order.
    pub async fn changed(&mut self, closely: bool) -> Option<()> {
        match closely {
            true => self.index.changed().await.ok(),
            false => self.edits.changed().await.ok(),
        }
    }

    pub fn predecessors_of(&mut self, rollout: &Rollout) -> Vec<Predecessor> {
        self.edits.mark_unchanged();
        let index = self.index.borrow_and_update();
        predecessors::of(rollout, |name| {
            find(&index, &rollout.metadata.namespace, name)
        })
    }
}
