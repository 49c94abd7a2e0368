//! Gives back the nodes that a Rollout cordoned before it was deleted with no clean-up, as by removing its finalizer.

use std::time::Duration;

use kube::Client;
use kube::api::ListParams;
use tokio::sync::watch;
use tokio::time::sleep;
use tracing::warn;
use tranche_api::Rollout;
use tranche_client::collection::Collection;
use tranche_client::cordons;
use tranche_planner::objects::{Cordon, Node};
use tranche_planner::worker::Cache;
use tranche_protocol::names;

use crate::executor::describe;

const INTERVAL: Duration = Duration::from_secs(15);

/// It makes no request while no node is cordoned.
pub async fn sweep(client: Client, nodes: watch::Receiver<Cache<Node>>) {
    loop {
        sleep(INTERVAL).await;
        let of_node = |node: &Node| {
            Vec::from_iter(
                node.cordons
                    .iter()
                    .map(|it| (node.name.clone(), it.clone())),
            )
        };
        let found: Vec<_> = nodes.borrow().store.iter().flat_map(of_node).collect();
        for (node, cordon) in found {
            if let Err(error) = give_back_if_stray(&client, &node, &cordon).await {
                warn!(node, error = describe(&error), "cannot look after a cordon");
            }
        }
    }
}

async fn give_back_if_stray(client: &Client, node: &str, cordon: &Cordon) -> kube::Result<()> {
    let rollouts = Collection::new(
        client,
        Some(&*cordon.namespace).filter(|it| !it.is_empty()),
        names::API_VERSION,
        "Rollout",
    );
    let named = ListParams::default().fields(&format!("metadata.name={}", cordon.rollout));
    let found: Vec<Rollout> = rollouts.list_at_once(&named).await?;
    match found.iter().any(|it| it.metadata.uid == cordon.uid) {
        true => Ok(()),
        false => cordons::write(client, node, cordon, false).await,
    }
}
