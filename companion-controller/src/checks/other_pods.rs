//! Lists the pods of a comparison's nodes, one node at a time, and keeps only their counts.

use std::time::Duration;

use jiff::Timestamp;
use kube::Client;
use kube::api::{ListParams, VersionMatch};
use kube::runtime::watcher::Config;
use tokio::sync::watch;
use tokio::time::timeout;
use tranche_client::collection::Collection;
use tranche_client::lean::api;
use tranche_client::reflector::Changes;
use tranche_planner::checks::answer::CheckResult;
use tranche_planner::checks::other_pods::{Comparison, Tally};
use tranche_planner::checks::sample::UpdatedNode;
use tranche_planner::objects::{OtherPod, Preemption};
use tranche_planner::view::other_releases::Releases;

use crate::executor::describe;
use crate::watches::SharedCache;

const COMPARISON_TIMEOUT: Duration = Duration::from_secs(60);

pub struct OtherPods {
    pods: Collection,
    preemptions: SharedCache<Preemption>,
    releases: watch::Receiver<Releases>,
    /// The UID of the Rollout that asks.
    own: String,
}

impl OtherPods {
    pub fn new(client: &Client, releases: watch::Receiver<Releases>, own: String) -> Self {
        let events = Changes::queued(
            api(client, None, "v1", "Event"),
            Config::default().fields(Preemption::SELECTOR),
        );
        Self {
            pods: Collection::new(client, None, "v1", "Pod"),
            preemptions: SharedCache::new(events),
            releases,
            own,
        }
    }

    pub async fn compare(&self, comparison: &Comparison) -> Result<CheckResult, String> {
        // Another release may have begun since the question was put.
        let comparison = &comparison.apart_from(self.releases.borrow().beside(&self.own));
        let both = async {
            let updated = self.tally(comparison, &comparison.updated).await?;
            Ok(comparison.read(updated, self.tally(comparison, &comparison.others).await?))
        };
        timeout(COMPARISON_TIMEOUT, both)
            .await
            .unwrap_or_else(|_| Err("the API server did not answer".into()))
    }

    async fn tally(
        &self,
        comparison: &Comparison,
        nodes: &[UpdatedNode],
    ) -> Result<Vec<Tally>, String> {
        let (mut tallies, mut preemptions) = (Vec::new(), self.preemptions.cache.clone());
        for node in nodes {
            // The API server answers this from its cache, where it has an index by node.
            let params = ListParams::default()
                .fields(&format!(
                    "spec.nodeName={},status.phase!=Succeeded",
                    node.name
                ))
                .at(&comparison.version.to_string())
                .matching(VersionMatch::NotOlderThan);
            let mut pods: Vec<OtherPod> = self
                .pods
                .list_at_once(&params)
                .await
                .map_err(|error| describe(&error))?;
            let known = preemptions
                .wait_for(|it| it.synced)
                .await
                .map_err(|error| error.to_string())?;
            let releases = self.releases.borrow();
            pods.retain(|pod| {
                !releases
                    .beside(&self.own)
                    .have_the_pod(&pod.namespace, &pod.labels)
            });
            tallies.push(comparison.tally(node, &pods, &known.store, Timestamp::now()));
        }
        Ok(tallies)
    }
}
