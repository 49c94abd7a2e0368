//! Reads the sampled pods of a `podMetric`, `resourceUsage` or `logs` check. The planner judges the readings.

mod log;
mod page;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use futures::future::join_all;
use jiff::Timestamp;
use kube::Client;
use kube::api::ListParams;
use kube::core::Request;
use tokio::sync::Mutex;
use tokio::time::{sleep, timeout};
use tranche_api::{Baseline, Figure, Span};
use tranche_client::collection::{Collection, is_status};
use tranche_planner::checks::answer::CheckResult;
use tranche_planner::checks::readings::comparison::{BaselineRequest, Comparison, SampledPod};
use tranche_planner::checks::readings::judge::{FIRST_USAGE_WITHIN, judge};
use tranche_planner::checks::readings::series::{
    COUNTER_WATCH, Reading, Series, Usage, counter_baseline,
};
use tranche_planner::checks::readings::source::Source;
use tranche_planner::objects::{PodMetrics, ReadablePod};

use crate::executor::describe;

const READ_TIMEOUT: Duration = Duration::from_secs(10);
/// For how long a workload's only pod is asked again for its baseline.
const SECOND_CHANCE: Span = Span::seconds(10);
/// How much of an old pod's log its baseline covers.
const LOG_BEFORE: Span = Span::seconds(600);

/// What one check remembers between its rounds.
#[derive(Default)]
pub struct Memory {
    series: Series,
    /// By UID. A pod's ports and containers do not change, so it is looked up again only after it has failed to answer.
    pods: HashMap<String, Arc<ReadablePod>>,
}

pub struct Reader<'a> {
    pub client: &'a Client,
    pub namespace: &'a str,
    pub source: &'a Source,
}

impl Reader<'_> {
    pub async fn compare(&self, comparison: &Comparison, memory: &Mutex<Memory>) -> CheckResult {
        let memory = &mut *memory.lock().await;
        let (series, known) = (&memory.series, &memory.pods);
        let reads = series
            .due(comparison, Timestamp::now())
            .into_iter()
            .map(|pod| async move {
                let found = match known.get(&pod.uid) {
                    Some(found) => Ok(found.clone()),
                    None => find(self.client, self.namespace, &pod.name)
                        .await
                        .map(Arc::new),
                };
                let answer = match &found {
                    Ok(found) => self.read(found, series.read_at(pod)).await,
                    Err(why) => Err(why.clone()),
                };
                (
                    pod,
                    found.ok().filter(|_| answer.is_ok()),
                    Timestamp::now(),
                    answer,
                )
            });
        for (pod, found, at, answer) in join_all(reads).await {
            memory.series.record(comparison, pod, at, answer);
            memory.pods.remove(&pod.uid);
            memory.pods.extend(found.map(|it| (pod.uid.clone(), it)));
        }

        memory
            .pods
            .retain(|uid, _| comparison.sampled().any(|pod| pod.uid == *uid));
        memory.series.forget_others(comparison, Timestamp::now());
        judge(comparison, &memory.series, Timestamp::now())
    }

    /// A pod that gives no reading is left out.
    pub async fn baseline(&self, request: &BaselineRequest) -> Baseline {
        let reads = request
            .pods
            .iter()
            .map(|pod| async move { Some((pod.slot.clone(), self.before(pod).await?)) });
        let mut baseline: Baseline = join_all(reads).await.into_iter().flatten().collect();
        // A workload's only pod leaves no stable one to compare with, so it is worth waiting for.
        if let [only] = &request.pods[..] {
            let known_by =
                (*self.source == Source::Usage).then(|| FIRST_USAGE_WITHIN.after(only.began));
            let until = known_by.max(Some(SECOND_CHANCE.after(Timestamp::now())));
            while baseline.is_empty() && Some(Timestamp::now()) < until {
                sleep(Duration::from_secs(3)).await;
                baseline.extend(self.before(only).await.map(|it| (only.slot.clone(), it)));
            }
        }
        baseline
    }

    async fn before(&self, sampled: &SampledPod) -> Option<Figure> {
        let pod = find(self.client, self.namespace, &sampled.name)
            .await
            .ok()?;
        let first = Timestamp::now();
        let since = first
            .checked_sub(Duration::from_secs(LOG_BEFORE.seconds))
            .ok()?;
        let reading = self.read(&pod, Some(since.max(sampled.began))).await.ok()?;
        let (Reading::Total(total), Source::Metric(metric)) = (reading, self.source) else {
            return reading.baseline(Span::between(sampled.began, first));
        };
        sleep(Duration::from_secs(COUNTER_WATCH.seconds)).await;
        let Reading::Total(later) = self.read(&pod, None).await.ok()? else {
            return None;
        };
        let started = pod.endpoint(&metric.port).ok()?.1.unwrap_or(sampled.began);
        let seconds = |since| Timestamp::now().duration_since(since).as_secs_f64();
        Some(counter_baseline(
            later,
            seconds(started),
            later - total,
            seconds(first),
        ))
    }

    /// `since` is where a log is read from.
    async fn read(&self, pod: &ReadablePod, since: Option<Timestamp>) -> Result<Reading, String> {
        let read = async {
            match self.source {
                Source::Metric(metric) => page::read(pod, metric).await,
                Source::Usage => self.usage(pod).await,
                Source::Log(log) => log::read(self.client, self.namespace, pod, log, since).await,
            }
        };
        within_time(read).await
    }

    async fn usage(&self, pod: &ReadablePod) -> Result<Reading, String> {
        let pods = Request::new(format!(
            "/apis/metrics.k8s.io/v1beta1/namespaces/{}/pods",
            self.namespace
        ));
        let request = pods
            .get(&pod.name, &Default::default())
            .map_err(|error| error.to_string())?;
        let unknown = "metrics.k8s.io does not have its usage. Check that `kubectl top pods` works";
        let metrics: PodMetrics = match self.client.request(request).await {
            Err(error) if is_status(&error, 404) => return Err(unknown.into()),
            answer => {
                answer.map_err(|error| format!("metrics.k8s.io failed: {}", describe(&error)))?
            }
        };
        let (cpu, memory) = metrics.total().ok_or(unknown)?;
        Ok(Reading::Usage(Usage {
            measured: metrics.timestamp,
            cpu,
            memory,
            limit: pod.memory_limit,
        }))
    }
}

/// By a list, as the chart grants no `get` on pods.
pub async fn find(client: &Client, namespace: &str, name: &str) -> Result<ReadablePod, String> {
    let named = ListParams::default().fields(&format!("metadata.name={name}"));
    let pods = Collection::new(client, Some(namespace), "v1", "Pod");
    within_time(async {
        let mut found = pods
            .list_at_once(&named)
            .await
            .map_err(|error| describe(&error))?;
        found.pop().ok_or_else(|| "it is gone".into())
    })
    .await
}

async fn within_time<T>(work: impl Future<Output = Result<T, String>>) -> Result<T, String> {
    let late = |_| Err(format!("there was no answer in {READ_TIMEOUT:?}"));
    timeout(READ_TIMEOUT, work).await.unwrap_or_else(late)
}
