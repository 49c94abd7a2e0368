//! From the planner's actions to requests.

use std::sync::Arc;

use http::header::{ACCEPT, HeaderValue};
use kube::api::{
    DeleteParams, DynamicObject, GetParams, Patch, PatchParams, PostParams, Preconditions,
};
use kube::core::Request;
use kube::{Api, Client};
use serde::Deserialize;
use serde_json::Value;
use tracing::info;
use tranche_rollout::api::{Rollout, Status};
use tranche_rollout::cluster::{Meta, Pod, Revision, Shape, Template, Workload, excerpt};
use tranche_rollout::plan::{Action, Resize};
use tranche_rollout::{names, ownership, patch};
use tranche_watch::lean::{Lean, api};

use crate::leader::Election;
use crate::supervisor::Entry;

const METADATA_ONLY: HeaderValue =
    HeaderValue::from_static("application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1");

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The object has changed or gone since we looked. Its watch will say how.
    #[error("the view was out of date")]
    Stale,
    /// The write did not happen.
    #[error("{0}")]
    Refused(String),
    /// The write may have happened.
    #[error("{0}")]
    Unknown(String),
}

impl From<kube::Error> for Error {
    fn from(error: kube::Error) -> Self {
        match &error {
            kube::Error::Api(status) if matches!(status.code, 404 | 409) => Self::Stale,
            kube::Error::Api(status) if status.code < 500 => Self::Refused(describe(&error)),
            _ => Self::Unknown(describe(&error)),
        }
    }
}

impl From<serde_json::Error> for Error {
    fn from(error: serde_json::Error) -> Self {
        Self::Refused(error.to_string())
    }
}

pub fn describe(error: &kube::Error) -> String {
    match error {
        kube::Error::Api(status) => excerpt(&status.message),
        other => excerpt(&other.to_string()),
    }
}

/// What a write left behind, for the caches.
pub enum Written {
    Pod(Pod),
    Revision(Revision),
    Workload(Box<Workload>),
    Rollout(Arc<Rollout>),
}

/// An object's metadata, without the large `managedFields`.
#[derive(Deserialize)]
struct Described {
    metadata: Meta,
}

/// The writes for one Rollout.
pub struct Hands {
    client: Client,
    election: Arc<Election>,
    rollouts: Api<Lean<Entry>>,
    objects: Api<DynamicObject>,
    records: Api<DynamicObject>,
    pub revisions: Api<Lean<Revision>>,
    pub workloads: Api<Lean<Workload>>,
    pub pods: Api<Lean<Pod>>,
}

fn params() -> PatchParams {
    PatchParams {
        field_manager: Some(names::MANAGER.into()),
        ..PatchParams::default()
    }
}

impl Hands {
    pub fn new(client: &Client, election: Arc<Election>, rollout: &Rollout) -> Self {
        let (namespace, subject) = (
            Some(rollout.metadata.namespace.as_str()),
            &rollout.spec.workload_ref,
        );
        Self {
            client: client.clone(),
            election,
            rollouts: api(client, namespace, names::API_VERSION, "Rollout"),
            objects: api(client, namespace, &subject.api_version, subject.kind.name()),
            workloads: api(client, namespace, &subject.api_version, subject.kind.name()),
            pods: api(client, namespace, "v1", "Pod"),
            records: api(client, namespace, "apps/v1", subject.kind.revisions()),
            revisions: api(client, namespace, "apps/v1", subject.kind.revisions()),
        }
    }

    /// A process that was frozen may wake up here before it notices that its term is over.
    fn still_leading(&self) -> Result<(), Error> {
        self.election
            .leads()
            .then_some(())
            .ok_or_else(|| Error::Refused("this replica no longer leads".into()))
    }

    pub async fn store_status(
        &self,
        rollout: &Rollout,
        status: &Status,
    ) -> Result<Arc<Rollout>, Error> {
        self.still_leading()?;
        let patch = Patch::<()>::Json(serde_json::from_value(patch::status(rollout, status))?);
        self.rollouts
            .patch_status(&rollout.metadata.name, &params(), &patch)
            .await?
            .object
            .rollout
            .ok_or(Error::Stale)
    }

    pub async fn set_finalizer(
        &self,
        rollout: &Rollout,
        present: bool,
    ) -> Result<Arc<Rollout>, Error> {
        self.still_leading()?;
        let patch = Patch::Merge(patch::finalizer(rollout, present));
        self.rollouts
            .patch(&rollout.metadata.name, &params(), &patch)
            .await?
            .object
            .rollout
            .ok_or(Error::Stale)
    }

    /// A deleted pod comes back with whatever template is current, not the one that we planned for.
    pub async fn confirm(&self, workload: &Workload) -> Result<(), Error> {
        let request = Request::new(self.workloads.resource_url())
            .get_metadata(&workload.name, &GetParams::default());
        let request = request.map_err(kube::Error::BuildRequest)?;
        let live = self.client.request::<Described>(request).await?.metadata;
        // Ending the hold of a workload that is OnDelete anyway changes no spec.
        let held = live.annotations.contains_key(names::HOLD);
        let same = (&live.uid, live.generation, held)
            == (&workload.uid, workload.generation, workload.hold.is_some());
        same.then_some(()).ok_or(Error::Stale)
    }

    pub async fn perform(
        &self,
        action: &Action,
        rollout: &Rollout,
        workload: Option<&Workload>,
    ) -> Result<Written, Error> {
        self.still_leading()?;
        let workload = || workload.ok_or(Error::Stale);
        let written = match action {
            Action::Delete(pod) => self.delete(pod).await?,
            Action::Lend(pod) => self.patch_pod(pod, patch::lend(pod, rollout)).await?,
            Action::HandBack(pod) => self.patch_pod(pod, patch::hand_back(pod)).await?,
            Action::Label => {
                self.patch_workload(
                    rollout,
                    patch::label(workload()?, Some(&rollout.metadata.name)),
                )
                .await?
            }
            Action::Unlabel => {
                self.patch_workload(rollout, patch::label(workload()?, None))
                    .await?
            }
            Action::Restore => {
                self.mark(rollout, patch::release(workload()?), |after| {
                    after.hold.is_none()
                })
                .await?
            }
            Action::Partition(partition) => {
                let lowered = |after: &Workload| matches!(&after.shape, Shape::StatefulSet(ordinals) if ordinals.partition == Some(*partition));
                self.mark(rollout, patch::partition(workload()?, *partition), lowered)
                    .await?
            }
            Action::Record(hash) => self.record(workload()?, hash).await?,
            Action::Resize(resize) => self.resize(resize.clone()).await?,
            Action::Revert(template) => self.revert(rollout, workload()?, template).await?,
            Action::TransferFields => {
                self.patch_workload(rollout, ownership::handover(&self.read(rollout).await?))
                    .await?
            }
            Action::Finalize => Written::Rollout(self.set_finalizer(rollout, false).await?),
        };
        let pod = action.pod();
        info!(
            action = action.name(),
            pod = pod.map(|pod| &pod.name),
            node = pod.and_then(|pod| pod.node.as_ref()),
            "done"
        );
        Ok(written)
    }

    async fn delete(&self, pod: &Pod) -> Result<Written, Error> {
        // If someone has handed a lent pod back, Kubernetes is deleting the new one instead.
        let lent = pod.lent_to.is_some();
        let preconditions = Some(Preconditions {
            uid: Some(pod.uid.clone()),
            resource_version: lent.then(|| pod.version.to_string()),
        });
        let params = DeleteParams {
            preconditions,
            ..DeleteParams::default()
        };
        let request = Request::new(self.pods.resource_url()).delete(&pod.name, &params);
        let mut request = request.map_err(kube::Error::BuildRequest)?;
        // `Api::delete` has the whole pod sent back, and builds it in memory.
        request.headers_mut().insert(ACCEPT, METADATA_ONLY);
        match self.client.request_text(request).await.map_err(Error::from) {
            Err(Error::Stale) if lent => Err(Error::Stale),
            // Either way this pod is leaving, and no version of it that the watch has yet to
            // deliver may bring it back.
            Ok(_) | Err(Error::Stale) => Ok(Written::Pod(pod.clone().deleted())),
            Err(error) => Err(error),
        }
    }

    async fn patch_pod(&self, pod: &Pod, patch: Value) -> Result<Written, Error> {
        Ok(Written::Pod(
            self.pods
                .patch(&pod.name, &params(), &Patch::Strategic(patch))
                .await?
                .object
                .patched(),
        ))
    }

    async fn read(&self, rollout: &Rollout) -> Result<Value, Error> {
        Ok(serde_json::to_value(
            self.objects.get(&rollout.spec.workload_ref.name).await?,
        )?)
    }

    async fn patch_workload(&self, rollout: &Rollout, patch: Value) -> Result<Written, Error> {
        let reply = self
            .workloads
            .patch(
                &rollout.spec.workload_ref.name,
                &params(),
                &Patch::Merge(patch),
            )
            .await?;
        Ok(Written::Workload(Box::new(reply.object)))
    }

    async fn revert(
        &self,
        rollout: &Rollout,
        workload: &Workload,
        template: &Template,
    ) -> Result<Written, Error> {
        let object = self.read(rollout).await?;
        let live = Workload::deserialize(&object)?;
        if (&live.uid, live.generation) != (&workload.uid, workload.generation) {
            return Err(Error::Stale);
        }
        let stable = rollout
            .status
            .stable_revision
            .as_deref()
            .unwrap_or_default();
        let recorded = self
            .records
            .get_opt(&format!("{}-{stable}", workload.name))
            .await?
            .map(serde_json::to_value)
            .transpose()?;
        let operations = patch::revert(&object, &template.to_value()?, recorded.as_ref());
        let params = PatchParams {
            field_manager: Some(names::REVERT_MANAGER.into()),
            ..params()
        };
        let reply = self
            .workloads
            .patch(
                &workload.name,
                &params,
                &Patch::<()>::Json(serde_json::from_value(operations)?),
            )
            .await?;
        Ok(Written::Workload(Box::new(reply.object)))
    }

    /// Tries again at once if the ReplicaSet has changed but its counts have not. By way of the
    /// watch, a writer that is quicker than a pass would win every time.
    async fn resize(&self, mut resize: Resize) -> Result<Written, Error> {
        const ATTEMPTS: usize = 4;
        for _ in 0..ATTEMPTS {
            let patch = Patch::Merge(patch::resize(&resize));
            let reply = self.revisions.patch(&resize.name, &params(), &patch).await;
            match reply.map_err(Error::from) {
                Err(Error::Stale) => {}
                reply => return Ok(Written::Revision(reply?.object)),
            }
            let live = self.revisions.get(&resize.name).await?.object;
            if live.size.as_ref() != Some(&resize.from) {
                break;
            }
            resize.version = live.version;
            self.still_leading()?;
        }
        Err(Error::Stale)
    }

    async fn record(&self, workload: &Workload, hash: &str) -> Result<Written, Error> {
        let replica_set = serde_json::from_value(patch::replica_set(workload, hash)?)?;
        let params = PostParams {
            field_manager: Some(names::MANAGER.into()),
            ..PostParams::default()
        };
        match self.records.create(&params, &replica_set).await {
            Ok(created) => Ok(Written::Revision(serde_json::from_value(
                serde_json::to_value(created)?,
            )?)),
            // A namesake that is not the Deployment's own would never show up in our watch.
            Err(kube::Error::Api(status)) if status.code == 409 => {
                Err(Error::Refused(excerpt(&status.message)))
            }
            Err(error) => Err(error.into()),
        }
    }

    /// Sends a marker, after a rehearsal: with no policy to strip it, it would stay on the workload
    /// and take effect at some later write.
    async fn mark(
        &self,
        rollout: &Rollout,
        patch: Value,
        obeyed: impl Fn(&Workload) -> bool,
    ) -> Result<Written, Error> {
        let rehearsal = self
            .workloads
            .patch(
                &rollout.spec.workload_ref.name,
                &params().dry_run(),
                &Patch::Merge(&patch),
            )
            .await?;
        if !obeyed(&rehearsal.object) {
            return Err(Error::Refused(
                "the policy did not answer; see the Protected condition".into(),
            ));
        }
        self.patch_workload(rollout, patch).await
    }
}
