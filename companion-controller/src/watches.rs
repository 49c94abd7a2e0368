//! Watches: of a Rollout's namespace, and those whose cache several tasks read.

use kube::Client;
use kube::runtime::watcher::Config;
use tokio::sync::watch;
use tokio::task::JoinSet;
use tranche_api::Rollout;
use tranche_client::lean::api;
use tranche_client::reflector::{AtRest, Changes, Watched};
use tranche_planner::worker::Cache;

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

/// Like [`follow`], for a watch that stays open between releases.
pub fn follow_at_rest<T: Watched>(
    client: &Client,
    rollout: &Rollout,
    (api_version, kind): (&str, &str),
    config: Config,
    at_rest: &AtRest,
) -> Changes<T> {
    Changes::resting(
        api(client, Some(&rollout.metadata.namespace), api_version, kind),
        config,
        at_rest,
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
