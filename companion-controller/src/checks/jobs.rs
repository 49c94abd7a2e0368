//! Runs one Rollout's Jobs, and deletes each as soon as it has told what it can.

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use kube::Client;
use kube::api::{DeleteParams, ListParams, Preconditions};
use kube::runtime::watcher::Config;
use serde_json::Value;
use tokio::sync::OnceCell;
use tokio::time::{sleep, timeout};
use tracing::warn;
use tranche_api::Rollout;
use tranche_client::collection::{Collection, is_status};
use tranche_planner::checks::answer::CheckResult;
use tranche_planner::checks::job::{JobObservation, NO_POD, NO_SANDBOX, Observer};
use tranche_planner::objects::{Job, JobPod, Refusal};
use tranche_protocol::names;

use crate::executor::describe;
use crate::leader::Election;
use crate::watches::{SharedCache, follow};

/// How often a Job is looked at if its watches say nothing.
const TICK: Duration = Duration::from_secs(1);
/// When a Job that was refused is tried again.
const RETRY: Duration = Duration::from_secs(4);
/// How long a deleted Job's pod is waited for.
const LONGEST_EXIT: Duration = Duration::from_secs(60);

pub struct Jobs {
    election: Arc<Election>,
    collection: Collection,
    selector: String,
    /// Set once the Jobs that an earlier process left have been deleted.
    swept: OnceCell<()>,
    jobs: SharedCache<Job>,
    pods: SharedCache<JobPod>,
    warnings: [SharedCache<Refusal>; 2],
}

/// Deletes its Job when it is dropped, as when the question is no longer asked.
struct Running(Collection, Job);

impl Drop for Running {
    fn drop(&mut self) {
        let (jobs, job) = (self.0.clone(), self.1.clone());
        tokio::spawn(async move {
            if let Err(error) = delete(&jobs, &job).await {
                warn!(job = job.name, %error, "cannot delete a Job; its deadline will end it");
            }
        });
    }
}

async fn delete(jobs: &Collection, job: &Job) -> kube::Result<()> {
    let params = DeleteParams::background().preconditions(Preconditions {
        uid: Some(job.uid.clone()),
        resource_version: None,
    });
    match jobs.delete(&job.name, &params).await {
        Err(error) if is_status(&error, 404) => Ok(()),
        outcome => outcome,
    }
}

impl Jobs {
    pub fn new(client: &Client, election: Arc<Election>, rollout: &Rollout) -> Self {
        let selector = format!("{}={}", names::JOB_LABEL, rollout.metadata.uid);
        let ours = Config::default().labels(&selector);
        Self {
            election,
            collection: Collection::new(
                client,
                Some(&rollout.metadata.namespace),
                "batch/v1",
                "Job",
            ),
            selector,
            swept: OnceCell::new(),
            jobs: SharedCache::new(follow(client, rollout, "batch/v1", "Job", ours.clone())),
            pods: SharedCache::new(follow(client, rollout, "v1", "Pod", ours)),
            warnings: [NO_POD, NO_SANDBOX].map(|reason| {
                SharedCache::new(follow(
                    client,
                    rollout,
                    "v1",
                    "Event",
                    Config::default().fields(reason),
                ))
            }),
        }
    }

    /// Runs a Job until `observer` has a result. `tell` is given each that is pending. If the Job fails, `on_failure`
    /// is given its pods' names while those still exist.
    pub async fn run(
        &self,
        manifest: &Value,
        mut observer: impl Observer,
        tell: &impl Fn(CheckResult),
        on_failure: impl AsyncFnOnce(Vec<String>),
    ) -> CheckResult {
        let running = loop {
            let result = match self.start(manifest).await {
                Ok(Ok(running)) => break running,
                Ok(Err(refusal)) => observer.refused(&refusal, Timestamp::now()),
                Err(why) => CheckResult::Error(format!("its Job cannot be made: {why}")),
            };
            if result.is_final() {
                return result;
            }
            tell(result);
            sleep(RETRY).await;
        };
        let (result, uid) = (
            self.observe(&running.1, observer, tell).await,
            running.1.uid.clone(),
        );
        if matches!(result, CheckResult::Failed(_)) {
            on_failure(self.newest_pod(&uid).into_iter().collect()).await;
        }
        drop(running);
        // The room that its pod holds must be free before the new pod asks for it.
        let holds_room = |it: &JobPod| it.pod.owner.as_ref() == Some(&uid) && !it.pod.finished;
        let mut pods = self.pods.cache.clone();
        let gone = pods.wait_for(|pods| pods.synced && !pods.store.iter().any(holds_room));
        let clears = matches!(result, CheckResult::Passed | CheckResult::Waived(_));
        match clears && timeout(LONGEST_EXIT, gone).await.is_err() {
            true => CheckResult::Error("its Job's pod is not being deleted".into()),
            false => result,
        }
    }

    fn newest_pod(&self, job: &String) -> Option<String> {
        let pods = self.pods.cache.borrow();
        let own = pods
            .store
            .iter()
            .filter(|it| it.pod.owner.as_ref() == Some(job));
        Some(own.max_by_key(|it| it.pod.created)?.pod.name.clone())
    }

    /// The inner error is a refusal by a quota or a policy.
    async fn start(&self, manifest: &Value) -> Result<Result<Running, String>, String> {
        if !self.election.leads() {
            return Err("this replica no longer leads".into());
        }
        let sweep = || async {
            for job in self
                .collection
                .list(ListParams::default().labels(&self.selector))
                .await?
            {
                delete(&self.collection, &job).await?;
            }
            Ok(())
        };
        self.swept
            .get_or_try_init(sweep)
            .await
            .map_err(|error| describe(&error))?;
        // In a task of its own, so that a Job is deleted even if its question is dropped meanwhile.
        let (jobs, manifest) = (self.collection.clone(), manifest.clone());
        let made =
            tokio::spawn(async move { jobs.create(&manifest).await.map(|job| Running(jobs, job)) });
        match made.await.map_err(|error| error.to_string())? {
            Err(error) if ![400, 403, 422].iter().any(|code| is_status(&error, *code)) => {
                Err(describe(&error))
            }
            made => Ok(made.map_err(|error| describe(&error))),
        }
    }

    async fn observe(
        &self,
        made: &Job,
        mut observer: impl Observer,
        tell: &impl Fn(CheckResult),
    ) -> CheckResult {
        let (mut jobs, mut pods) = (self.jobs.cache.clone(), self.pods.cache.clone());
        let (mut seen, mut told) = (false, None);
        loop {
            match self.look(made, &mut seen, &mut observer) {
                Some(result) if result.is_final() => return result,
                Some(pending) if told.as_ref() != Some(&pending) => {
                    tell(told.insert(pending).clone())
                }
                _ => {}
            }
            tokio::select! {
                Ok(()) = jobs.changed() => {}
                Ok(()) = pods.changed() => {}
                () = sleep(TICK) => {}
            }
        }
    }

    /// `None` until the watches show the Job. `seen` says whether they have.
    fn look(
        &self,
        made: &Job,
        seen: &mut bool,
        observer: &mut impl Observer,
    ) -> Option<CheckResult> {
        let (jobs, pods) = (self.jobs.cache.borrow(), self.pods.cache.borrow());
        if !jobs.synced || !pods.synced {
            return None;
        }
        let Some(job) = jobs.store.get(&made.name) else {
            return seen.then(|| CheckResult::Error("its Job was deleted".into()));
        };
        *seen = true;
        let own = pods
            .store
            .iter()
            .filter(|it| it.pod.owner.as_ref() == Some(&job.uid));
        let pod = own.max_by_key(|it| it.pod.created);
        let about = pod.map_or(&job.uid, |it| &it.pod.uid);
        let warnings = self.warnings.each_ref().map(|it| it.cache.borrow());
        let warning = warnings
            .iter()
            .flat_map(|it| it.store.iter())
            .filter(|it| it.owner == *about)
            .max_by_key(|it| it.version);
        Some(observer.observe(JobObservation {
            job,
            pod,
            warning,
            now: Timestamp::now(),
        }))
    }
}
