//! Sends a worker's requests.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use kube::api::{DynamicObject, ListParams, Patch};
use kube::{Api, Client, ResourceExt};
use tracing::{info, warn};
use tranche_api::Rollout;
use tranche_client::collection::{Collection, is_status};
use tranche_client::cordons;
use tranche_client::lean::api;
use tranche_client::versions::Lists;
use tranche_client::writer::{Error, Writer};
use tranche_planner::decision::action::{Action, Resize};
use tranche_planner::decision::patch;
use tranche_planner::decision::request_error::RequestError;
use tranche_planner::objects::{Revision, Shape, Workload};
use tranche_planner::worker::{Reply, Request};
use tranche_protocol::names;
use tranche_protocol::text::excerpt;

use crate::leader::Election;
use crate::metrics::METRICS;
use crate::routes;
use crate::snapshots::Snapshots;

/// The requests for one Rollout that are sent together.
pub struct Executor {
    client: Client,
    election: Arc<Election>,
    lists: Lists,
    rollouts: Collection,
    workloads: Api<DynamicObject>,
    writer: Writer,
    snapshots: Snapshots,
    policy_has_failed: AtomicBool,
}

impl Executor {
    pub fn new(client: &Client, election: Arc<Election>, lists: Lists, rollout: &Rollout) -> Self {
        let (namespace, kind) = (
            Some(rollout.metadata.namespace.as_str()),
            rollout.spec.workload_ref.kind,
        );
        Self {
            client: client.clone(),
            election,
            lists,
            rollouts: Collection::new(client, namespace, names::API_VERSION, "Rollout"),
            workloads: api(client, namespace, kind.api_version(), kind.name()),
            writer: Writer::new(client, rollout),
            snapshots: Snapshots::new(client, rollout),
            policy_has_failed: AtomicBool::new(false),
        }
    }

    /// `rollout` and `workload` are as the worker knows them, and give the preconditions.
    pub async fn send(
        &self,
        request: &Request,
        rollout: &Rollout,
        workload: Option<&Workload>,
    ) -> Result<Reply, RequestError> {
        // A process that was frozen may wake up here before it notices that its term is over.
        let outcome = match self.election.leads() {
            true => self
                .try_send(request, rollout, workload)
                .await
                .map_err(|error| failure(request, error)),
            false => Err(RequestError::Refused("this replica no longer leads".into())),
        };
        record(request, outcome.as_ref().err());
        outcome
    }

    async fn try_send(
        &self,
        request: &Request,
        rollout: &Rollout,
        workload: Option<&Workload>,
    ) -> Result<Reply, Error> {
        match request {
            Request::AddFinalizer => self.set_finalizer(rollout, true).await,
            Request::StoreStatus(status) => {
                let patch = Patch::Json(serde_json::from_value(patch::status(rollout, status))?);
                Ok(Reply::Rollout(Arc::new(
                    self.rollouts
                        .patch_status(&rollout.metadata.name, &patch)
                        .await?,
                )))
            }
            Request::ReadRollout => {
                // By a list, as the chart grants no `get`.
                let named = ListParams::default()
                    .fields(&format!("metadata.name={}", rollout.metadata.name));
                let live = self
                    .rollouts
                    .list(named)
                    .await?
                    .pop()
                    .ok_or(Error::Changed)?;
                Ok(Reply::Rollout(Arc::new(live)))
            }
            Request::ListVersions(selector) => {
                let namespace = &rollout.metadata.namespace;
                let list = |kind| self.lists.versions(&self.client, namespace, kind, selector);
                let revisions = ("apps/v1", rollout.spec.workload_ref.kind.revisions());
                let (pods, revisions) = tokio::try_join!(list(("v1", "Pod")), list(revisions))?;
                Ok(Reply::Versions {
                    pods: pods.into(),
                    revisions: revisions.into(),
                })
            }
            Request::Confirm => self.confirm(workload.ok_or(Error::Changed)?).await,
            Request::ConfirmIdle(other) => {
                let workloads: Api<DynamicObject> = api(
                    &self.client,
                    Some(&rollout.metadata.namespace),
                    other.kind.api_version(),
                    other.kind.name(),
                );
                let held = workloads
                    .get_metadata(&other.name)
                    .await?
                    .annotations()
                    .contains_key(names::HOLD);
                (!held).then_some(Reply::Confirmed).ok_or(Error::Changed)
            }
            Request::Perform(action) => self.perform(action, rollout, workload).await,
        }
    }

    async fn perform(
        &self,
        action: &Action,
        rollout: &Rollout,
        workload: Option<&Workload>,
    ) -> Result<Reply, Error> {
        let (writer, workload) = (&self.writer, || workload.ok_or(Error::Changed));
        let pod = |pod| Reply::Pod(Box::new(pod));
        let revision = |revision| Reply::Revision(Box::new(revision));
        let written = match action {
            Action::Delete(old) => return writer.delete_pod(old).await.map(pod),
            Action::Lend(old) => {
                return writer
                    .patch_pod(old, patch::lend(old, rollout))
                    .await
                    .map(pod);
            }
            Action::HandBack(old) => {
                return writer.patch_pod(old, patch::hand_back(old)).await.map(pod);
            }
            Action::Ungate(gated) => {
                return writer.patch_pod(gated, patch::ungate(gated)).await.map(pod);
            }
            Action::KeepRevision(stable) => {
                let patch = Patch::Strategic(patch::keep_revision(stable, rollout));
                return Ok(revision(
                    writer
                        .revisions
                        .patch(&stable.name, names::MANAGER, &patch)
                        .await?,
                ));
            }
            Action::Record(hash) => {
                return writer
                    .create_replica_set(workload()?, hash)
                    .await
                    .map(revision);
            }
            Action::Resize(resize) => return self.resize(resize.clone()).await.map(revision),
            Action::Route(write) => return routes::write(&self.client, rollout, write).await,
            Action::Finalize => return self.set_finalizer(rollout, false).await,
            Action::Label => {
                writer
                    .patch(patch::label(workload()?, Some(&rollout.metadata.name)))
                    .await?
            }
            Action::Unlabel => writer.patch(patch::label(workload()?, None)).await?,
            Action::Restore => writer.restore(workload()?).await?,
            Action::Partition(partition) => {
                let lowered = |after: &Workload| after.shape.partition() == Some(*partition);
                writer
                    .send_marker(patch::partition(workload()?, *partition), lowered)
                    .await?
            }
            Action::KeepOld(partition) => {
                let set = |after: &Workload| matches!(&after.shape, Shape::CloneSet(it) if it.partition == *partition);
                writer
                    .send_marker(patch::partition(workload()?, partition), set)
                    .await?
            }
            Action::SetCurrentRevision(name) => {
                let patch = Patch::Merge(patch::current_revision(workload()?, name));
                writer
                    .workloads
                    .patch_status(&workload()?.name, &patch)
                    .await?
            }
            Action::Revert(stable) => {
                let planned = workload()?;
                let unchanged = |live: &Workload| {
                    planned.is_at(&live.uid, live.generation, live.hold.is_some())
                };
                writer
                    .roll_back(stable, false, &rollout.status, unchanged)
                    .await?
            }
            Action::PutBack(stopped, stamp) => {
                if *stamp != stopped.stamp {
                    self.snapshots.confirm(workload()?, stamp).await?;
                }
                writer.put_back(workload()?, stopped, stamp).await?
            }
            Action::SetProgress(progress) => {
                let patch = Patch::Merge(patch::progress(workload()?, *progress));
                writer
                    .workloads
                    .patch_status(&workload()?.name, &patch)
                    .await?
            }
            Action::NoteReverted(guard) => {
                writer
                    .patch(patch::replace_guard(workload()?, guard))
                    .await?
            }
            Action::LiftGuard => writer.patch(patch::lift_guard(workload()?)).await?,
            Action::RetryPods(at) => writer.patch(patch::retry_pods(workload()?, *at)).await?,
            Action::KeepHistory => {
                let raised = |after: &Workload| !after.may_prune_history;
                writer
                    .send_marker(patch::revisit(workload()?), raised)
                    .await?
            }
            Action::Cordon(node, cordon) | Action::Uncordon(node, cordon) => {
                cordons::write(
                    &self.client,
                    node,
                    cordon,
                    matches!(action, Action::Cordon(..)),
                )
                .await?;
                return Ok(Reply::Confirmed);
            }
            Action::CreateSecretKey => {
                return self
                    .snapshots
                    .make_key(workload()?)
                    .await
                    .map(Reply::Snapshot);
            }
            Action::Snapshot { kind, name, source } => {
                return self
                    .snapshots
                    .make(workload()?, *kind, name, source.as_deref())
                    .await
                    .map(Reply::Snapshot);
            }
            Action::DeleteSnapshot(snapshot) => {
                return self
                    .snapshots
                    .delete(snapshot)
                    .await
                    .map(|()| Reply::Confirmed);
            }
            Action::DeleteRevision(draft) => {
                writer
                    .revisions
                    .delete_version(&draft.name, &draft.uid, draft.version)
                    .await?;
                return Ok(Reply::Confirmed);
            }
            Action::ReplaceUnstaged(old) | Action::Withdraw(old) => {
                self.require_policy().await?;
                return writer.delete_pod(old).await.map(pod);
            }
            Action::Stamp(stamp) => {
                self.snapshots.confirm(workload()?, stamp).await?;
                let stamped = |after: &Workload| after.stamp == *stamp && after.hold.is_some();
                writer
                    .send_marker(patch::stamp(workload()?, stamp), stamped)
                    .await?
            }
            Action::Unstamp => writer.patch(patch::unstamp(workload()?)).await?,
            Action::TransferFields => writer.transfer_fields().await?,
        };
        Ok(Reply::Workload(Box::new(written)))
    }

    /// After one failure, the other requests fail at once. If each waited for a policy that hangs, the pass would take minutes.
    async fn require_policy(&self) -> Result<(), Error> {
        if self.policy_has_failed.load(Ordering::Relaxed) {
            return Err(Error::NotAnswered);
        }
        let answer = self.writer.require_policy().await;
        answer.inspect_err(|_| self.policy_has_failed.store(true, Ordering::Relaxed))
    }

    async fn set_finalizer(&self, rollout: &Rollout, present: bool) -> Result<Reply, Error> {
        let patch = Patch::Merge(patch::finalizer(rollout, present));
        Ok(Reply::Rollout(Arc::new(
            self.rollouts
                .patch(&rollout.metadata.name, names::MANAGER, &patch)
                .await?,
        )))
    }

    /// A deleted pod comes back with whatever template is current, not the one that we planned for.
    async fn confirm(&self, planned: &Workload) -> Result<Reply, Error> {
        let live = self.workloads.get_metadata(&planned.name).await?;
        let (uid, generation) = (
            live.uid().unwrap_or_default(),
            live.metadata.generation.unwrap_or_default(),
        );
        let same = planned.is_at(
            &uid,
            generation,
            live.annotations().contains_key(names::HOLD),
        );
        same.then_some(Reply::Confirmed).ok_or(Error::Changed)
    }

    /// Tries again at once if the ReplicaSet has changed but its counts have not. By way of the
    /// watch, a writer that is quicker than a pass would win every time.
    async fn resize(&self, mut resize: Resize) -> Result<Revision, Error> {
        const ATTEMPTS: usize = 4;
        let sets = &self.writer.revisions;
        for _ in 0..ATTEMPTS {
            match sets
                .patch(
                    &resize.name,
                    names::MANAGER,
                    &Patch::Merge(patch::resize(&resize)),
                )
                .await
            {
                Err(error) if is_status(&error, 409) => {}
                reply => return Ok(reply?),
            }
            let live: Revision = sets.get(&resize.name).await?;
            if live.size.as_ref() != Some(&resize.from) || !self.election.leads() {
                break;
            }
            resize.version = live.version;
        }
        Err(Error::Changed)
    }
}

fn failure(request: &Request, error: Error) -> RequestError {
    let creates =
        matches!(request, Request::Perform(action) if matches!(**action, Action::Record(_)));
    match &error {
        Error::Changed => RequestError::Stale,
        Error::TemplateEdited => RequestError::TemplateEdited,
        Error::Request(cause @ kube::Error::Api(status)) => match status.code {
            409 if creates && status.reason == "AlreadyExists" => RequestError::NameTaken,
            404 | 409 if !creates => RequestError::Stale,
            ..500 => RequestError::Refused(describe(cause)),
            _ => RequestError::Unknown(describe(cause)),
        },
        Error::Request(cause) => RequestError::Unknown(describe(cause)),
        Error::Unreadable(cause) => RequestError::Refused(excerpt(&cause.to_string())),
        Error::NotAnswered | Error::NotRouted | Error::NameTaken(_) | Error::Versions(_) => {
            RequestError::Refused(error.to_string())
        }
    }
}

pub fn describe(error: &kube::Error) -> String {
    match error {
        kube::Error::Api(status) => excerpt(&status.message),
        other => excerpt(&other.to_string()),
    }
}

/// Logs and counts a request.
fn record(request: &Request, failure: Option<&RequestError>) {
    let (action, pod) = match request {
        Request::Perform(action) => (action.name(), action.pod()),
        Request::StoreStatus(_) => ("status", None),
        Request::AddFinalizer => ("add_finalizer", None),
        Request::ReadRollout | Request::ListVersions(_) => ("read", None),
        Request::Confirm | Request::ConfirmIdle(_) => ("confirm", None),
    };
    let (node, pod) = (
        pod.and_then(|pod| pod.node.as_ref()),
        pod.map(|pod| &pod.name),
    );
    let result = match failure {
        None => "ok",
        Some(RequestError::Stale) => "conflict",
        Some(error) => {
            warn!(action, pod, %error, "write failed");
            "error"
        }
    };
    if failure.is_none() && matches!(request, Request::Perform(_)) {
        info!(action, pod, node, "done");
    }
    if matches!(request, Request::Perform(_) | Request::StoreStatus(_)) {
        METRICS
            .writes
            .get_or_create(&[("action", action), ("result", result)])
            .inc();
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::AtomicUsize;

    use clap::Parser;
    use kube::client::Body;

    use super::*;
    use crate::settings::Settings;

    #[tokio::test]
    async fn a_policy_that_has_failed_is_not_waited_for_again() {
        static ASKED: AtomicUsize = AtomicUsize::new(0);
        let server = tower::service_fn(|_: http::Request<Body>| async {
            ASKED.fetch_add(1, Ordering::Relaxed);
            http::Response::builder().status(500).body(Body::empty())
        });
        let client = Client::new(server, "default");
        let settings = Settings::parse_from(["tranche-controller"]);
        let election = Election::new(client.clone(), &settings, "test".into());
        let mut rollout = Rollout::default();
        rollout.spec.workload_ref.name = "agent".into();
        let executor = Executor::new(&client, election.into(), Lists::default(), &rollout);

        for _ in 0..3 {
            assert!(executor.require_policy().await.is_err());
        }

        assert_eq!(ASKED.load(Ordering::Relaxed), 1);
    }
}
