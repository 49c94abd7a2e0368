//! Watches: of a Rollout's namespace, and those whose cache several tasks read.

use std::collections::{BTreeMap, BTreeSet};

use futures::FutureExt;
use futures::future::select_all;
use kube::Client;
use kube::runtime::watcher::Config;
use tokio::sync::watch;
use tokio::task::JoinSet;
use tranche_api::Rollout;
use tranche_client::lean::api;
use tranche_client::reflector::{Changes, Watched};
use tranche_planner::worker::{Cache, Change};

pub fn follow<T: Watched>(
    client: &Client,
    rollout: &Rollout,
    api_version: &str,
    kind: &str,
    config: Config,
) -> Changes<T> {
    Changes::queued(
        api(client, Some(&rollout.metadata.namespace), api_version, kind),
        config,
    )
}

/// A template may refer to a name that no object could have.
pub fn by_name(name: &str) -> Config {
    let name = name
        .replace('\\', r"\\")
        .replace(',', r"\,")
        .replace('=', r"\=");
    Config::default().fields(&format!("metadata.name={name}"))
}

/// Several watches of one type of object.
pub struct Watches<K, T>(BTreeMap<K, Changes<T>>);

impl<K: Ord + Clone + Send + Sync, T: Watched> Watches<K, T> {
    pub fn none() -> Self {
        Self(BTreeMap::new())
    }

    /// Keeps these and no others.
    pub fn follow(&mut self, watches: BTreeSet<K>, open: impl Fn(&K) -> Changes<T>) {
        self.0.retain(|watch, _| watches.contains(watch));
        for watch in watches {
            self.0.entry(watch).or_insert_with_key(&open);
        }
    }

    /// If cancelled, it has taken nothing.
    pub async fn next(&mut self) -> (K, Change<T>) {
        if self.0.is_empty() {
            return std::future::pending().await;
        }
        let each = self
            .0
            .iter_mut()
            .map(|(watch, changes)| async { (watch.clone(), changes.next().await) }.boxed());
        select_all(each).await.0
    }
}

/// Keeps the cache, and wakes its readers only for news.
pub async fn share<T: Watched>(mut changes: Changes<T>, cache: &watch::Sender<Cache<T>>) {
    loop {
        let change = changes.next().await;
        cache.send_if_modified(|cache| cache.apply(change));
    }
}

/// Likewise in a task of its own, until this is dropped.
pub struct SharedCache<T> {
    pub cache: watch::Receiver<Cache<T>>,
    _task: JoinSet<()>,
}

impl<T: Watched> SharedCache<T> {
    pub fn new(changes: Changes<T>) -> Self {
        let ((sender, cache), mut task) = (watch::channel(Cache::default()), JoinSet::new());
        task.spawn(async move { share(changes, &sender).await });
        Self { cache, _task: task }
    }
}
