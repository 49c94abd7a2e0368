//! A watch whose cache several tasks read.

use tokio::sync::watch;
use tokio::task::JoinSet;
use tranche_rollout::worker::Cache;
use tranche_watch::reflector::{Changes, Watched};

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
