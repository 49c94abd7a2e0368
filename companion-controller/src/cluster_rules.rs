//! Follows the freeze and the ClusterRolloutPolicies, for every worker.

use kube::Client;
use tokio::sync::watch;
use tranche_api::{ClusterPolicy, Freeze};
use tranche_client::lean::api;
use tranche_client::reflector::Changes;
use tranche_planner::view::cluster_rules::{ClusterRules, FreezeState};
use tranche_planner::worker::Cache;
use tranche_protocol::names;

use crate::metrics::METRICS;

pub struct RuleWatches {
    pub rules: watch::Sender<ClusterRules>,
    pub policies: watch::Sender<Cache<ClusterPolicy>>,
}

impl RuleWatches {
    pub fn new(follows_policies: bool) -> Self {
        Self {
            rules: watch::Sender::new(ClusterRules {
                freeze: FreezeState::Unknown,
                ..ClusterRules::default()
            }),
            policies: watch::Sender::new(if follows_policies {
                Cache::default()
            } else {
                Cache::empty()
            }),
        }
    }

    /// Keeps the rules up to date. While a watch is broken, the last rules that it gave stay in force.
    pub async fn follow(&self, client: &Client, follows_policies: bool) {
        let of = |kind| api(client, None, names::API_VERSION, kind);
        let (mut freezes, mut freeze) = (
            Changes::<Freeze>::optional_at_once(of(Freeze::KIND)),
            Cache::default(),
        );
        let mut policies = match follows_policies {
            true => Changes::optional_at_once(of(ClusterPolicy::KIND)),
            false => Changes::none(),
        };
        loop {
            tokio::select! {
                change = freezes.next() => freeze.apply(change),
                change = policies.next() => self.policies.send_if_modified(|cache| cache.apply(change)),
            };
            let mut next = self.rules.borrow().clone();
            if freeze.synced {
                let order = freeze.store.get(names::FREEZE);
                METRICS.frozen.set(order.is_some().into());
                next.freeze =
                    order.map_or(FreezeState::Off, |it| FreezeState::Frozen(it.spec.clone()));
            }
            if let Cache {
                store,
                synced: true,
            } = &*self.policies.borrow()
            {
                next.limits = (store.iter())
                    .filter_map(|it| {
                        Some((it.metadata.name.clone(), it.spec.max_concurrent_releases?))
                    })
                    .collect();
            }
            self.rules
                .send_if_modified(|rules| std::mem::replace(rules, next) != *rules);
        }
    }

    /// Waits until both have been listed once.
    pub async fn listed(&self) {
        _ = self
            .rules
            .subscribe()
            .wait_for(|it| it.freeze != FreezeState::Unknown)
            .await;
        _ = self.policies.subscribe().wait_for(|it| it.synced).await;
    }
}
