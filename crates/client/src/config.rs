//! Reads a workload's ConfigMaps and Secrets, and works out the digests that name their snapshots.

use kube::{Client, Result};
use tranche_api::WorkloadRef;
use tranche_planner::config::secret_key;
use tranche_planner::objects::{Content, Workload};
use tranche_protocol::config_source::{ConfigKind, ConfigSource};

use crate::collection::{Collection, is_status};

pub struct ConfigReader {
    config_maps: Collection,
    secrets: Collection,
}

impl ConfigReader {
    pub fn new(client: &Client, namespace: &str) -> Self {
        let of = |kind: ConfigKind| Collection::new(client, Some(namespace), "v1", kind.name());
        Self {
            config_maps: of(ConfigKind::ConfigMap),
            secrets: of(ConfigKind::Secret),
        }
    }

    pub fn objects(&self, kind: ConfigKind) -> &Collection {
        match kind {
            ConfigKind::ConfigMap => &self.config_maps,
            ConfigKind::Secret => &self.secrets,
        }
    }

    /// `None` if the object does not exist.
    pub async fn content(&self, kind: ConfigKind, name: &str) -> Result<Option<Content>> {
        match self.objects(kind).get(name).await {
            Err(error) if is_status(&error, 404) => Ok(None),
            content => content.map(Some),
        }
    }

    /// The digest that names a snapshot of content whose plain digest is `plain`. For a Secret, it is `None` while the
    /// workload has no key.
    pub async fn naming(
        &self,
        subject: &WorkloadRef,
        workload: &Workload,
        kind: ConfigKind,
        plain: &str,
    ) -> Result<Option<String>> {
        if kind == ConfigKind::ConfigMap {
            return Ok(Some(plain.into()));
        }
        let key = self
            .content(kind, &secret_key::name(subject, &workload.uid))
            .await?;
        Ok(key.and_then(|key| secret_key::keyed(&key.digest(), plain)))
    }

    /// The digest that names a snapshot of the live object that a stamp's key stands for.
    pub async fn live_digest(
        &self,
        subject: &WorkloadRef,
        workload: &Workload,
        key: &str,
    ) -> Result<Option<String>> {
        let (kind, name) = ConfigSource::of(key).object();
        match self.content(kind, name).await? {
            Some(content) => {
                self.naming(subject, workload, kind, &content.digest())
                    .await
            }
            None => Ok(None),
        }
    }
}
