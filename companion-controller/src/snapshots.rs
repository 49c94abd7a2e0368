//! The writes of one workload's snapshots. Content passes through, and is not kept.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use kube::Client;
use kube::api::Patch;
use serde::Deserialize;
use serde_json::{Map, Value};
use tokio::sync::Semaphore;
use tranche_api::{Rollout, WorkloadRef};
use tranche_client::collection::is_status;
use tranche_client::config::ConfigReader;
use tranche_client::pacing::{LONGEST_TURN, turn};
use tranche_client::writer::Error;
use tranche_planner::config::compare::snapshot_name;
use tranche_planner::config::secret_key;
use tranche_planner::decision::patch;
use tranche_planner::objects::{ConfigMap, Content, Workload};
use tranche_protocol::config_source::{ConfigKind, ConfigSource};
use tranche_protocol::names;
use tranche_protocol::stamp::Stamp;

/// How many workers read or copy content at once, as each then holds a few copies of a whole ConfigMap.
static READERS: Semaphore = Semaphore::const_new(4);

pub struct Snapshots {
    reader: ConfigReader,
    subject: WorkloadRef,
}

impl Snapshots {
    pub fn new(client: &Client, rollout: &Rollout) -> Self {
        Self {
            reader: ConfigReader::new(client, &rollout.metadata.namespace),
            subject: rollout.spec.workload_ref.clone(),
        }
    }

    /// Copies `source` to `name`, or adopts an object there that has the same content.
    pub async fn make(
        &self,
        workload: &Workload,
        kind: ConfigKind,
        name: &str,
        source: Option<&str>,
    ) -> Result<ConfigMap, Error> {
        let _turn = turn(&READERS, LONGEST_TURN).await;
        let (objects, subject) = (self.reader.objects(kind), &self.subject);
        let (content, digest) = match source {
            Some(source) => {
                let content: Content = objects.get(source).await?;
                let digest = self
                    .reader
                    .naming(subject, workload, kind, &content.digest())
                    .await?;
                (content, digest)
            }
            None => (Content::default(), Some(Content::default().digest())),
        };
        // A Secret's snapshot that is only being adopted may have been named with an earlier key.
        let is_adopted = kind == ConfigKind::Secret && source == Some(name);
        if !is_adopted && digest.is_none_or(|it| snapshot_name(subject, &it) != name) {
            return Err(Error::Changed);
        }
        let snapshot = patch::snapshot(subject, workload, kind, name, &content);
        self.create_or_adopt(workload, kind, &snapshot, |found| *found == content)
            .await
    }

    /// A key that has lost its label is adopted, so that the snapshots keep their names.
    pub async fn make_key(&self, workload: &Workload) -> Result<ConfigMap, Error> {
        let (kind, subject) = (ConfigKind::Secret, &self.subject);
        let mut bytes = [0; 32];
        getrandom::fill(&mut bytes)
            .map_err(|error| kube::Error::Service(error.to_string().into()))?;
        let content = Content {
            data: Map::from_iter([("key".into(), BASE64_STANDARD.encode(bytes).into())]),
            ..Content::default()
        };
        let name = secret_key::name(subject, &workload.uid);
        let key = patch::snapshot(subject, workload, kind, &name, &content);
        self.create_or_adopt(workload, kind, &key, |found| found.data.contains_key("key"))
            .await
    }

    async fn create_or_adopt(
        &self,
        workload: &Workload,
        kind: ConfigKind,
        object: &Value,
        will_do: impl Fn(&Content) -> bool,
    ) -> Result<ConfigMap, Error> {
        let (objects, name) = (
            self.reader.objects(kind),
            object["metadata"]["name"].as_str().unwrap_or_default(),
        );
        let existing: Value = match objects.get(name).await {
            Err(error) if is_status(&error, 404) => return Ok(objects.create(object).await?),
            existing => existing?,
        };
        if !will_do(&Content::deserialize(&existing)?) {
            return Err(Error::NameTaken(name.into()));
        }
        let adoption =
            patch::adopt_snapshot(&self.subject, workload, &ConfigMap::deserialize(&existing)?);
        Ok(objects
            .patch(name, names::MANAGER, &Patch::Merge(adoption))
            .await?)
    }

    /// Reads afresh whether the stamp is of the live content, as a silent watch looks like a quiet one.
    pub async fn confirm(&self, workload: &Workload, stamp: &Stamp) -> Result<(), Error> {
        for (key, snapshot) in stamp {
            let _turn = turn(&READERS, LONGEST_TURN).await;
            // The cache may still have one that was pruned a moment ago.
            let objects = self.reader.objects(ConfigSource::of(key).kind());
            objects.get::<ConfigMap>(snapshot).await?;
            let live = self
                .reader
                .live_digest(&self.subject, workload, key)
                .await?;
            if live.is_some_and(|it| snapshot_name(&self.subject, &it) != *snapshot) {
                return Err(Error::Changed);
            }
        }
        Ok(())
    }

    pub async fn delete(&self, snapshot: &ConfigMap) -> Result<(), Error> {
        let objects = self.reader.objects(snapshot.kind);
        Ok(objects
            .delete_version(&snapshot.name, &snapshot.uid, snapshot.version)
            .await?)
    }
}
