//! The writes to a workload and its pods that the controller and the plugin both make.

use kube::Client;
use kube::api::{DeleteParams, Patch, Preconditions};
use serde::Deserialize;
use serde_json::Value;
use tranche_api::{Rollout, Status};
use tranche_planner::decision::patch;
use tranche_planner::objects::{Pod, Revision, Workload, ownership};
use tranche_protocol::names;
use tranche_protocol::stamp::Stamp;
use tranche_protocol::template::Template;

use crate::collection::{Collection, is_status, managed_by};
use crate::probe;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("the request failed")]
    Request(#[from] kube::Error),
    #[error("an object cannot be read")]
    Unreadable(#[from] serde_json::Error),
    #[error("the workload has just changed; look again")]
    Changed,
    #[error("the policy did not answer. Run `kubectl tranche doctor`")]
    NotAnswered,
    #[error(
        "the ClusterAdmissionPolicy tranche-routes did not rewrite it; check that it is active"
    )]
    NotRouted,
    #[error("the ConfigMap {0} has a snapshot's name and other content; delete it")]
    NameTaken(String),
    #[error("a webhook edits the template of each new ReplicaSet")]
    TemplateEdited,
    #[error("cannot list versions: {0}")]
    Versions(#[from] crate::versions::Error),
}

pub struct Writer {
    name: String,
    /// Whether a revert should have the policy raise the partition again. Under a lowered partition,
    /// Kubernetes would delete the new pods while they still get requests.
    guards_traffic: bool,
    pub workloads: Collection,
    pub revisions: Collection,
    pub pods: Collection,
}

impl Writer {
    /// A writer for the workload that `rollout` names.
    pub fn new(client: &Client, rollout: &Rollout) -> Self {
        let subject = &rollout.spec.workload_ref;
        let of = |api_version, kind| {
            Collection::new(client, Some(&rollout.metadata.namespace), api_version, kind)
        };
        Self {
            name: subject.name.clone(),
            guards_traffic: false,
            workloads: of(subject.kind.api_version(), subject.kind.name()),
            revisions: of("apps/v1", subject.kind.revisions()),
            pods: of("v1", "Pod"),
        }
    }

    /// If `rollout` is splitting traffic, makes a revert raise the workload's partition again. Tranche's
    /// controller can then move the traffic off the new pods before they are replaced.
    pub fn minding_traffic(self, rollout: &Rollout) -> Self {
        let by_partition = rollout.spec.workload_ref.kind.revisions() == "ControllerRevision";
        Self {
            guards_traffic: by_partition && rollout.status.traffic.is_some(),
            ..self
        }
    }

    /// Sends a merge patch of the workload.
    pub async fn patch(&self, patch: Value) -> Result<Workload, Error> {
        Ok(self
            .workloads
            .patch(&self.name, names::MANAGER, &Patch::Merge(patch))
            .await?)
    }

    /// Fails unless the policy answers a dry-run probe of the workload now.
    pub async fn require_policy(&self) -> Result<(), Error> {
        let is_answered = probe::is_answered(&self.workloads, &self.name).await?;
        is_answered.then_some(()).ok_or(Error::NotAnswered)
    }

    /// Creates the ReplicaSet for a Deployment's template. A dry run first checks that no webhook edits
    /// the template. The Deployment would not recognise an edited ReplicaSet as its new one, and each
    /// retry would leave another behind.
    pub async fn create_replica_set(
        &self,
        deployment: &Workload,
        hash: &str,
    ) -> Result<Revision, Error> {
        let manifest = patch::replica_set(deployment, hash)?;
        let rehearsed: Revision = self.revisions.create_with(&manifest, true).await?;
        if rehearsed.template != deployment.template {
            return Err(Error::TemplateEdited);
        }
        Ok(self.revisions.create(&manifest).await?)
    }

    /// Sends the release marker, which makes the policy end the hold and restore the saved fields.
    pub async fn restore(&self, workload: &Workload) -> Result<Workload, Error> {
        self.send_marker(patch::release(workload), |after| after.hold.is_none())
            .await
    }

    /// Sends a patch that carries a marker, if a dry run shows that the policy `obeyed` it. With no
    /// policy to strip the marker, it would stay on the workload and take effect at some later write.
    pub async fn send_marker(
        &self,
        patch: Value,
        obeyed: impl Fn(&Workload) -> bool,
    ) -> Result<Workload, Error> {
        let (params, rehearsal) = (
            managed_by(names::MANAGER).dry_run(),
            Patch::Merge(patch.clone()),
        );
        match obeyed(
            &self
                .workloads
                .patch_with(&self.name, params, &rehearsal)
                .await?,
        ) {
            true => self.patch(patch).await,
            false => Err(Error::NotAnswered),
        }
    }

    /// Reverts the workload to the template of `revision`. Fails unless the workload owns `revision` and
    /// passes `unchanged`. Call [`Self::transfer_fields`] afterwards.
    pub async fn revert(
        &self,
        revision: &Revision,
        manager: &str,
        unchanged: impl Fn(&Workload) -> bool,
    ) -> Result<Workload, Error> {
        self.write_template(revision, None, manager, unchanged, |_, _| None)
            .await
    }

    /// Reverts a held workload to its `stable` revision, if the workload passes `unchanged`. The same
    /// write sets a guard against the template that is removed. Call `transfer_fields` afterwards.
    pub async fn roll_back(
        &self,
        stable: &Revision,
        aborted: bool,
        status: &Status,
        unchanged: impl Fn(&Workload) -> bool,
    ) -> Result<Workload, Error> {
        let guard =
            |live: &Workload, stable: &Template| patch::set_guard(live, stable, aborted, status);
        let is_held = |live: &Workload| live.hold.is_some() && unchanged(live);
        self.write_template(stable, None, names::REVERT_MANAGER, is_held, guard)
            .await
    }

    /// Lifts the guard of the `planned` workload, and puts back the template of the `stopped` revision with this stamp.
    /// Only the policy can hold that change, so it has to answer first.
    pub async fn put_back(
        &self,
        planned: &Workload,
        stopped: &Revision,
        stamp: &Stamp,
    ) -> Result<Workload, Error> {
        self.require_policy().await?;
        let unchanged = |live: &Workload| {
            planned.is_at(&live.uid, live.generation, live.hold.is_some())
                && live.guard == planned.guard
                && live.label.is_some()
        };
        let lift = |_: &Workload, _: &Template| Some(patch::remove_guard());
        self.write_template(stopped, Some(stamp), names::UNDO_MANAGER, unchanged, lift)
            .await
    }

    async fn write_template(
        &self,
        revision: &Revision,
        stamp: Option<&Stamp>,
        manager: &str,
        unchanged: impl Fn(&Workload) -> bool,
        guard: impl Fn(&Workload, &Template) -> Option<Value>,
    ) -> Result<Workload, Error> {
        let recorded: Value = self.revisions.get(&revision.name).await?;
        let object: Value = self.workloads.get(&self.name).await?;
        let live = Workload::deserialize(&object)?;
        // `revision` may hold only an outline of a large template, so use the template that was just read.
        let template = Revision::deserialize(&recorded)?.template;
        let is_its_own = revision.owner.as_ref() == Some(&live.uid);
        if !is_its_own || template != revision.template || !unchanged(&live) {
            return Err(Error::Changed);
        }
        let written = match stamp.zip(live.guard.as_ref()) {
            Some((stamp, guard)) => guard.as_last_sent(template.to_value()?, stamp),
            None => template.to_value()?,
        };
        let operations = patch::revert(&object, &written, Some(&recorded));
        let mut operations = Vec::<Value>::deserialize(operations)?;
        operations.extend(guard(&live, &template));
        let send = async |operations: Vec<Value>| {
            let patch = Patch::Json(serde_json::from_value(operations.into())?);
            Ok::<Workload, Error>(self.workloads.patch(&self.name, manager, &patch).await?)
        };
        if self.guards_traffic && live.hold.is_some() {
            match send([operations.clone(), vec![patch::call_policy()]].concat()).await {
                // A 500 can mean that the policy server is down. A revert must work without it, so send
                // the plain revert below.
                Err(error) if is_status(&error, 500) => {}
                outcome => return outcome,
            }
        }
        send(operations).await
    }

    /// Gives the workload a template that none of its own revisions has. Call [`Self::transfer_fields`] afterwards.
    pub async fn put_template(
        &self,
        template: &Value,
        unchanged: impl Fn(&Workload) -> bool,
    ) -> Result<Workload, Error> {
        let object: Value = self.workloads.get(&self.name).await?;
        if !unchanged(&Workload::deserialize(&object)?) {
            return Err(Error::Changed);
        }
        let patch = Patch::Json(serde_json::from_value(patch::revert(
            &object, template, None,
        ))?);
        Ok(self
            .workloads
            .patch(&self.name, names::UNDO_MANAGER, &patch)
            .await?)
    }

    /// Hands the fields that a revert wrote, in `managedFields`, back to their owners, unless the policy has.
    pub async fn transfer_fields(&self) -> Result<Workload, Error> {
        let object: Value = self.workloads.get(&self.name).await?;
        match Workload::deserialize(&object)? {
            live if live.owes_handover => self.patch(ownership::handover(&object)).await,
            live => Ok(live),
        }
    }

    /// Deletes a pod. Returns the pod marked as terminating, for the caller to put in its cache.
    pub async fn delete_pod(&self, pod: &Pod) -> Result<Pod, Error> {
        let patch::Preconditions {
            uid,
            resource_version,
        } = patch::delete(pod);
        let lent = pod.lent_to.is_some();
        let params = DeleteParams::default().preconditions(Preconditions {
            uid,
            resource_version,
        });
        match self.pods.delete(&pod.name, &params).await {
            Err(error) if lent || !is_status(&error, 404) && !is_status(&error, 409) => {
                Err(error.into())
            }
            // The delete succeeded, or the pod was already gone (404) or replaced (409). No older
            // version that the watch has yet to deliver may make the pod look alive again.
            _ => Ok(pod.clone().deleted()),
        }
    }

    /// Sends a strategic merge patch of a pod.
    pub async fn patch_pod(&self, pod: &Pod, patch: Value) -> Result<Pod, Error> {
        let reply: Pod = self
            .pods
            .patch(&pod.name, names::MANAGER, &Patch::Strategic(patch))
            .await?;
        Ok(reply.patched())
    }
}
