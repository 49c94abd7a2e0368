//! The writes of one workload's ConfigMaps. Content passes through, and is not kept.

use kube::Client;
use kube::api::Patch;
use serde::Deserialize;
use serde_json::Value;
use tokio::sync::Semaphore;
use tranche_api::{Rollout, WorkloadRef};
use tranche_client::collection::{Collection, is_status};
use tranche_client::pacing::{LONGEST_TURN, turn};
use tranche_client::writer::Error;
use tranche_planner::config::compare::snapshot_name;
use tranche_planner::decision::patch;
use tranche_planner::objects::{ConfigMap, Content, Workload};
use tranche_protocol::names;
use tranche_protocol::stamp::Stamp;

/// How many workers read or copy content at once, as each then holds a few copies of a whole ConfigMap.
static READERS: Semaphore = Semaphore::const_new(4);

pub struct Snapshots {
    config_maps: Collection,
    subject: WorkloadRef,
}

impl Snapshots {
    pub fn new(client: &Client, rollout: &Rollout) -> Self {
        Self {
            config_maps: Collection::new(
                client,
                Some(&rollout.metadata.namespace),
                "v1",
                "ConfigMap",
            ),
            subject: rollout.spec.workload_ref.clone(),
        }
    }

    /// Copies `source` to `name`, or adopts a ConfigMap there that has the same content.
    pub async fn make(
        &self,
        workload: &Workload,
        name: &str,
        source: Option<&str>,
    ) -> Result<ConfigMap, Error> {
        let _turn = turn(&READERS, LONGEST_TURN).await;
        let content = match source {
            Some(source) => self.config_maps.get(source).await?,
            None => Content::default(),
        };
        if snapshot_name(&self.subject, &content.digest()) != name {
            return Err(Error::Changed);
        }
        let existing: Value = match self.config_maps.get(name).await {
            Err(error) if is_status(&error, 404) => {
                return Ok(self
                    .config_maps
                    .create(&patch::snapshot(&self.subject, workload, &content))
                    .await?);
            }
            existing => existing?,
        };
        if Content::deserialize(&existing)? != content {
            return Err(Error::NameTaken(name.into()));
        }
        let adoption =
            patch::adopt_snapshot(&self.subject, workload, &ConfigMap::deserialize(&existing)?);
        Ok(self
            .config_maps
            .patch(name, names::MANAGER, &Patch::Merge(adoption))
            .await?)
    }

    /// Reads afresh whether the stamp is of the live content, as a silent watch looks like a quiet one.
    pub async fn confirm(&self, stamp: &Stamp) -> Result<(), Error> {
        for (name, snapshot) in stamp {
            let _turn = turn(&READERS, LONGEST_TURN).await;
            // The cache may still have one that was pruned a moment ago.
            self.config_maps.get::<ConfigMap>(snapshot).await?;
            match self.config_maps.get::<ConfigMap>(name).await {
                Ok(live) if snapshot_name(&self.subject, &live.digest) != *snapshot => {
                    return Err(Error::Changed);
                }
                Err(error) if !is_status(&error, 404) => return Err(error.into()),
                _ => {}
            }
        }
        Ok(())
    }

    pub async fn delete(&self, snapshot: &ConfigMap) -> Result<(), Error> {
        Ok(self
            .config_maps
            .delete_version(&snapshot.name, &snapshot.uid, snapshot.version)
            .await?)
    }
}
