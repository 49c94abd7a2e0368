//! Asks one Rollout's requests, beside its passes. What they need is watched only while they are asked.

mod drain;
mod endpoint;
mod jobs;
mod other_pods;
pub mod prometheus;
mod readings;
mod routing;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use futures::future::join_all;
use jiff::Timestamp;
use kube::Client;
use serde_json::Value;
use tokio::sync::{Mutex, mpsc, watch};
use tokio::time::sleep;
use tranche_api::{LogSource, Rollout};
use tranche_client::collection::Collection;
use tranche_planner::checks::answer::{CheckAnswer, CheckResult};
use tranche_planner::checks::job_check::{self, Probe};
use tranche_planner::checks::prometheus::compare;
use tranche_planner::checks::readings::source::Source;
use tranche_planner::checks::request::{CheckKind, CheckRequest};
use tranche_planner::decision::event::Event;
use tranche_planner::objects::Node;
use tranche_planner::report::saved_logs::LogRequest;
use tranche_planner::view::other_releases::Releases;
use tranche_planner::worker::Cache;

use self::jobs::Jobs;
use self::other_pods::OtherPods;
use self::prometheus::Prometheus;
use self::readings::{Memory, Reader};
use crate::events;
use crate::executor::describe;
use crate::leader::Election;
use crate::saved_logs;
use crate::settings::CheckSettings;
use crate::tasks::Tasks;

/// When a request with no interval is asked again after an error.
const RETRY: Duration = Duration::from_secs(5);

/// What answers are got with.
#[derive(Clone)]
pub struct Sources {
    pub client: Client,
    pub election: Arc<Election>,
    pub settings: Arc<CheckSettings>,
    pub prometheus: Arc<Prometheus>,
    pub nodes: watch::Receiver<Cache<Node>>,
    pub releases: watch::Receiver<Releases>,
}

pub struct Checks {
    sources: Sources,
    jobs: Option<Arc<Jobs>>,
    other_pods: Option<Arc<OtherPods>>,
    /// By the name of the series.
    readings: HashMap<String, Arc<Mutex<Memory>>>,
    asking: Tasks<CheckRequest>,
    /// Boxed, as a channel keeps room for 32 from the start.
    answers: (
        mpsc::UnboundedSender<Box<CheckAnswer>>,
        mpsc::UnboundedReceiver<Box<CheckAnswer>>,
    ),
}

/// One request's task.
struct Asker {
    sources: Sources,
    rollout: Arc<Rollout>,
    jobs: Option<Arc<Jobs>>,
    other_pods: Option<Arc<OtherPods>>,
    readings: HashMap<String, Arc<Mutex<Memory>>>,
    answers: mpsc::UnboundedSender<Box<CheckAnswer>>,
}

impl Checks {
    pub fn new(sources: Sources) -> Self {
        Self {
            sources,
            jobs: None,
            other_pods: None,
            readings: HashMap::new(),
            asking: Tasks::default(),
            answers: mpsc::unbounded_channel(),
        }
    }

    /// Makes these the requests that are asked.
    pub fn ask(&mut self, rollout: &Arc<Rollout>, requests: Vec<CheckRequest>) {
        let Sources {
            client,
            election,
            settings,
            releases,
            ..
        } = &self.sources;
        let any = |test: fn(&CheckKind) -> bool| requests.iter().any(|it| test(&it.kind));
        let runs_jobs =
            settings.jobs && any(|it| matches!(it, CheckKind::Job(_) | CheckKind::Preflight(_)));
        self.jobs = runs_jobs.then(|| {
            self.jobs
                .take()
                .unwrap_or_else(|| Jobs::new(client, election.clone(), rollout).into())
        });
        self.other_pods = any(|it| matches!(it, CheckKind::OtherPods(_))).then(|| {
            self.other_pods.take().unwrap_or_else(|| {
                OtherPods::new(client, releases.clone(), rollout.metadata.uid.clone()).into()
            })
        });
        let series = requests.iter().filter_map(|it| match &it.kind {
            CheckKind::Readings(comparison) => Some(&comparison.series),
            _ => None,
        });
        self.readings = series
            .map(|name| {
                (
                    name.clone(),
                    self.readings.get(name).cloned().unwrap_or_default(),
                )
            })
            .collect();
        let keyed = requests.into_iter().map(|it| (it.round.clone(), it));
        self.asking.keep(keyed, |request| {
            let asker = Asker {
                sources: self.sources.clone(),
                rollout: rollout.clone(),
                jobs: self.jobs.clone(),
                other_pods: self.other_pods.clone(),
                readings: self.readings.clone(),
                answers: self.answers.0.clone(),
            };
            asker.repeat(request)
        });
    }

    /// If cancelled, it has taken nothing.
    pub async fn next(&mut self) -> Option<CheckAnswer> {
        self.answers.1.recv().await.map(|answer| *answer)
    }
}

impl Asker {
    async fn repeat(self, request: watch::Receiver<CheckRequest>) {
        loop {
            let CheckRequest {
                round,
                kind,
                interval,
            } = request.borrow().clone();
            let tell = |result| {
                drop(self.answers.send(Box::new(CheckAnswer {
                    round: round.clone(),
                    taken: Timestamp::now(),
                    result,
                })))
            };
            let result = self
                .read(&kind, &tell)
                .await
                .unwrap_or_else(CheckResult::Error);
            let retry =
                matches!(result, CheckResult::Error(_) | CheckResult::Refused(_)).then_some(RETRY);
            tell(result);
            match interval.map(|it| Duration::from_secs(it.seconds)).or(retry) {
                Some(interval) => sleep(interval).await,
                None => return,
            }
        }
    }

    /// `tell` takes what is known in the meantime.
    async fn read(
        &self,
        kind: &CheckKind,
        tell: &(impl Fn(CheckResult) + Sync),
    ) -> Result<CheckResult, String> {
        match kind {
            CheckKind::Prometheus(measure) => {
                match self.sources.prometheus.query(&measure.query).await {
                    Ok(value) => Ok(compare(measure, value)),
                    Err(error) => Err(error.to_string()),
                }
            }
            CheckKind::OtherPods(comparison) => {
                self.other_pods
                    .as_ref()
                    .ok_or("nothing is watched")?
                    .compare(comparison)
                    .await
            }
            CheckKind::NodeConditions(conditions) => match &*self.sources.nodes.borrow() {
                Cache {
                    store,
                    synced: true,
                } => Ok(conditions.read(store)),
                _ => Err(
                    "the nodes are not watched, which needs DaemonSet among the chart's kinds"
                        .into(),
                ),
            },
            CheckKind::Readings(comparison) => {
                let memory = self
                    .readings
                    .get(&comparison.series)
                    .ok_or("nothing is kept")?;
                Ok(match self.reader(&comparison.source) {
                    Ok(reader) => reader.compare(comparison, memory).await,
                    Err(why) => CheckResult::NotRun(why.into()),
                })
            }
            CheckKind::Baseline(request) => {
                Ok(CheckResult::Measured(match self.reader(&request.source) {
                    Ok(reader) => reader.baseline(request).await,
                    Err(_) => Default::default(),
                }))
            }
            CheckKind::Drain(drain) => {
                drain::run(&self.sources.client, &self.sources.election, drain).await
            }
            CheckKind::Rehearsal(it) => {
                routing::rehearse(&self.sources.client, &self.rollout.metadata.namespace, it).await
            }
            CheckKind::Detours(it) => {
                routing::detours(&self.sources.client, &self.rollout.metadata.namespace, it).await
            }
            CheckKind::Http(call) => endpoint::call(&self.sources.settings, call).await,
            CheckKind::Job(probe) => self.probe(probe, tell).await,
            CheckKind::Preflight(preflight) => {
                let result = match preflight.waiver() {
                    Some(waiver) => waiver,
                    None => {
                        self.jobs()?
                            .run(
                                &preflight.manifest(&self.rollout),
                                preflight.run(),
                                tell,
                                async |_| {},
                            )
                            .await
                    }
                };
                if let CheckResult::Waived(why) = &result {
                    let message = format!(
                        "Pre-flight could not run on node {}, which is updated without it: {why}",
                        preflight.node
                    );
                    events::announce(
                        &self.sources.client,
                        &self.rollout,
                        vec![Event::warning("PreflightSkipped", message)],
                    );
                }
                Ok(result)
            }
        }
    }

    async fn probe(
        &self,
        Probe {
            cron_job,
            canaries,
            revision,
        }: &Probe,
        tell: &(impl Fn(CheckResult) + Sync),
    ) -> Result<CheckResult, String> {
        let jobs = self.jobs()?;
        let cron_jobs = Collection::new(
            &self.sources.client,
            Some(&self.rollout.metadata.namespace),
            "batch/v1",
            "CronJob",
        );
        let cron_job: &Value = &cron_jobs
            .get(cron_job)
            .await
            .map_err(|error| describe(&error))?;
        // The last result stands while the next Jobs run, unless something keeps them from running.
        let tell = &|result| {
            if matches!(result, CheckResult::Suspended(_)) {
                tell(result);
            }
        };
        let runs = canaries.iter().map(|canary| async move {
            let save_logs = async move |pods| {
                if self.sources.settings.save_logs {
                    let request = LogRequest {
                        revision: revision.clone(),
                        pods,
                    };
                    saved_logs::save(&self.sources.client, &self.rollout, LogSource::Job, request)
                        .await;
                }
            };
            let (client, namespace) = (&self.sources.client, &self.rollout.metadata.namespace);
            let job = readings::find(client, namespace, &canary.pod).await;
            let job = job
                .map_err(|why| format!("cannot look up pod {}: {why}", canary.pod))
                .and_then(|pod| {
                    let address = pod.address.map(|it| it.to_string()).unwrap_or_default();
                    job_check::manifest(&self.rollout, cron_job, canary, &address)
                });
            match job {
                Ok(job) => {
                    jobs.run(&job, job_check::Run::of(&job), tell, save_logs)
                        .await
                }
                Err(why) => CheckResult::Error(why),
            }
        });
        Ok(CheckResult::worst(join_all(runs).await))
    }

    fn reader<'a>(&'a self, source: &'a Source) -> Result<Reader<'a>, &'static str> {
        if matches!(source, Source::Log(_)) && !self.sources.settings.log_checks {
            return Err("it needs the chart value logChecks.enabled");
        }
        Ok(Reader {
            client: &self.sources.client,
            namespace: &self.rollout.metadata.namespace,
            source,
        })
    }

    fn jobs(&self) -> Result<&Jobs, &'static str> {
        self.jobs
            .as_deref()
            .ok_or("it needs the chart value jobs.enabled")
    }
}
