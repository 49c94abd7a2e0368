//! Lists a node's pods, and evicts those that the planner says must go.

use std::time::Duration;

use jiff::Timestamp;
use kube::Client;
use kube::api::ListParams;
use tokio::time::timeout;
use tranche_client::collection::{Collection, is_status};
use tranche_planner::checks::answer::CheckResult;
use tranche_planner::node_hooks::drain::{Drain, refused};
use tranche_planner::objects::Tenant;

use crate::executor::describe;
use crate::leader::Election;

const LONGEST_ROUND: Duration = Duration::from_secs(60);

pub async fn run(
    client: &Client,
    election: &Election,
    drain: &Drain,
) -> Result<CheckResult, String> {
    let round = async {
        // The API server's cache answers quickly, and may lag. So only a fresh list can show that the node is empty.
        let on_node = ListParams::default().fields(&format!("spec.nodeName={}", drain.node));
        let all = Collection::new(client, None, "v1", "Pod");
        let mut pods: Vec<Tenant> = all.list_at_once(&on_node.clone().at("0")).await?;
        if !matches!(
            drain.review(&pods, Timestamp::now()).1,
            CheckResult::Pending(_)
        ) {
            pods = all.list_at_once(&on_node).await?;
        }
        let (evictions, mut result) = drain.review(&pods, Timestamp::now());
        for pod in evictions.into_iter().take_while(|_| election.leads()) {
            let pods = Collection::new(client, Some(&pod.namespace), "v1", "Pod");
            match pods.evict(&pod.name, &pod.uid).await {
                Err(error) if !is_status(&error, 404) && !is_status(&error, 409) => {
                    result = refused(pod, &describe(&error))
                }
                _ => {}
            }
        }
        kube::Result::Ok(result)
    };
    let outcome = timeout(LONGEST_ROUND, round)
        .await
        .map_err(|_| "the API server did not answer")?;
    outcome.map_err(|error| describe(&error))
}
