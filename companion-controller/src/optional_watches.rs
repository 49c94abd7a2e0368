//! The I/O of the watches that only some features need.

use std::collections::{BTreeMap, BTreeSet};

use futures::FutureExt;
use futures::future::select_all;
use kube::Client;
use kube::runtime::watcher::Config;
use tranche_api::Rollout;
use tranche_client::reflector::{AtRest, Changes};
use tranche_planner::config::compare::snapshot_label;
use tranche_planner::objects::{ConfigMap, DisruptionBudget, NetworkObject};
use tranche_planner::worker::{OptionalChange, OptionalWatch};
use tranche_protocol::config_source::ConfigKind;
use tranche_protocol::names;

use crate::routes;
use crate::watches::{by_name, follow, follow_at_rest};

enum Stream {
    ConfigMaps(Changes<ConfigMap>),
    Network(Changes<NetworkObject>),
    DisruptionBudgets(Changes<DisruptionBudget>),
}

impl Stream {
    fn open(client: &Client, rollout: &Rollout, watch: &OptionalWatch, at_rest: &AtRest) -> Self {
        let config_maps = |kind: &ConfigKind, config| {
            Self::ConfigMaps(follow_at_rest(
                client,
                rollout,
                ("v1", kind.name()),
                config,
                at_rest,
            ))
        };
        match watch {
            OptionalWatch::Config(kind, name) => config_maps(kind, by_name(name)),
            OptionalWatch::Snapshots(kind) => {
                let own = snapshot_label(&rollout.spec.workload_ref);
                config_maps(
                    kind,
                    Config::default().labels(&format!("{}={own}", names::SNAPSHOT_LABEL)),
                )
            }
            OptionalWatch::Network(watch) => Self::Network(routes::watch(client, rollout, watch)),
            OptionalWatch::DisruptionBudgets => Self::DisruptionBudgets(follow(
                client,
                rollout,
                "policy/v1",
                "PodDisruptionBudget",
                Config::default(),
            )),
        }
    }

    async fn next(&mut self) -> OptionalChange {
        match self {
            Self::ConfigMaps(changes) => OptionalChange::ConfigMap(changes.next().await),
            Self::Network(changes) => OptionalChange::Network(changes.next().await),
            Self::DisruptionBudgets(changes) => {
                OptionalChange::DisruptionBudget(changes.next().await)
            }
        }
    }
}

#[derive(Default)]
pub struct OptionalWatches(BTreeMap<OptionalWatch, Stream>);

impl OptionalWatches {
    /// Keeps these watches open, and no others.
    pub fn follow(
        &mut self,
        client: &Client,
        rollout: &Rollout,
        watches: BTreeSet<OptionalWatch>,
        at_rest: &AtRest,
    ) {
        self.0.retain(|watch, _| watches.contains(watch));
        for watch in watches {
            self.0
                .entry(watch)
                .or_insert_with_key(|watch| Stream::open(client, rollout, watch, at_rest));
        }
    }

    /// The next change of any of them. If cancelled, it has taken nothing.
    pub async fn next(&mut self) -> (OptionalWatch, OptionalChange) {
        if self.0.is_empty() {
            return std::future::pending().await;
        }
        let each = self
            .0
            .iter_mut()
            .map(|(watch, stream)| async { (watch.clone(), stream.next().await) }.boxed());
        select_all(each).await.0
    }
}
