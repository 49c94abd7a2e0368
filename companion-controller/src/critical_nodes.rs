//! Keeps track of the nodes that a release takes last: this leader's, and a lone policy server's.

use std::collections::BTreeSet;
use std::time::Duration;

use kube::Client;
use kube::runtime::watcher::Config;
use tokio::sync::watch;
use tokio::time::timeout;
use tranche_client::lean::api;
use tranche_client::reflector::Reflector;
use tranche_planner::objects::{SystemPod, critical_nodes};

/// The order is only a preference, so no rollback waits for it longer than this.
const FIRST_LIST_TIMEOUT: Duration = Duration::from_secs(5);

pub struct CriticalNodes {
    controllers: Reflector<SystemPod>,
    policy_servers: Reflector<SystemPod>,
    host_name: String,
}

impl CriticalNodes {
    /// Publishes them to `nodes` once, unless the API server is slow to say.
    pub async fn find(client: &Client, nodes: &watch::Sender<BTreeSet<String>>) -> Self {
        let pods = |namespace, selector| {
            Reflector::new(
                api(client, namespace, "v1", "Pod"),
                Config::default().labels(selector),
            )
        };
        let mut this = Self {
            controllers: pods(Some(client.default_namespace()), SystemPod::CONTROLLERS),
            policy_servers: pods(None, SystemPod::POLICY_SERVERS),
            host_name: gethostname::gethostname().to_string_lossy().into(),
        };
        timeout(FIRST_LIST_TIMEOUT, this.update(nodes)).await.ok();
        this
    }

    pub async fn follow(mut self, nodes: &watch::Sender<BTreeSet<String>>) {
        loop {
            self.update(nodes).await;
        }
    }

    /// Takes in changes until both watches are whole. Until then, what was last known stands.
    async fn update(&mut self, nodes: &watch::Sender<BTreeSet<String>>) {
        loop {
            tokio::select! {
                _ = self.controllers.next_change() => {}
                _ = self.policy_servers.next_change() => {}
            }
            let caches = [&self.controllers.cache, &self.policy_servers.cache];
            if caches.iter().all(|cache| cache.synced) {
                let pods = caches.iter().flat_map(|cache| cache.store.iter());
                nodes.send_replace(critical_nodes(pods, &self.host_name));
                return;
            }
        }
    }
}
