//! Finds the checks that need no set-up, by trying each on one running pod with the user's own rights.
//!
//! A check that cannot be answered would keep every gate shut, so one that cannot be tried is left out.

use std::collections::BTreeMap;
use std::time::Duration;

use futures::AsyncReadExt;
use kube::api::ListParams;
use serde::Deserialize;
use serde_json::Value;
use tokio::time::timeout;
use tranche_client::metrics_page::{self, Sample};
use tranche_manifest::first_rollout::PodCheck;
use tranche_planner::checks::readings::series::Reading;
use tranche_planner::objects::{ReadablePod, Workload};
use tranche_protocol::selector::{Labels, Selector};
use tranche_protocol::text::excerpt;

use crate::session::{Connection, Session};
use crate::verbs::doctor::installation::variable;

const TIMEOUT: Duration = Duration::from_secs(3);
const MOST_METRICS: usize = 4;
const MOST_BYTES: u64 = 16 << 20;

pub async fn for_cluster(connection: &Connection) -> Vec<PodCheck> {
    let pod = async {
        let session = connection.open().await.ok()?;
        let pod = running_pod(&session, None, "").await?;
        Some((session, pod))
    };
    match timeout(TIMEOUT, pod).await.ok().flatten() {
        Some((session, pod)) => of_any_pod(&session, &pod).await,
        None => {
            eprintln!(
                "No running pod could be read, so the checks resourceUsage and logs are left out."
            );
            Vec::new()
        }
    }
}

pub async fn for_workload(session: &Session, workload: &Workload) -> Vec<PodCheck> {
    let selector = workload.selector.to_string();
    let Some(pod) = running_pod(session, Some(&session.namespace), &selector).await else {
        return Vec::new();
    };
    let (mut checks, metrics) =
        tokio::join!(of_any_pod(session, &pod), error_metrics(session, &pod));
    checks.extend(metrics);
    checks
}

/// The oldest of a few, as a pod that has only just started has no usage yet.
async fn running_pod(session: &Session, namespace: Option<&str>, selector: &str) -> Option<Value> {
    let params = ListParams::default()
        .labels(selector)
        .fields("status.phase=Running")
        .limit(20);
    let pods: Vec<Value> = session
        .collection(namespace, "v1", "Pod")
        .list_at_once(&params)
        .await
        .ok()?;
    pods.into_iter()
        .min_by_key(|pod| pod["metadata"]["creationTimestamp"].to_string())
}

fn path_of(pod: &Value, group: &str, suffix: &str) -> String {
    let [namespace, name] =
        ["namespace", "name"].map(|it| pod["metadata"][it].as_str().unwrap_or_default());
    format!("{group}/namespaces/{namespace}/pods/{name}{suffix}")
}

async fn get(session: &Session, path: &str) -> Option<String> {
    let read = async {
        let stream = session
            .client
            .request_stream(http::Request::get(path).body(Vec::new()).ok()?);
        let mut bytes = Vec::new();
        Box::pin(stream.await.ok()?)
            .take(MOST_BYTES)
            .read_to_end(&mut bytes)
            .await
            .ok()?;
        Some(String::from_utf8_lossy(&bytes).into())
    };
    timeout(TIMEOUT, read).await.ok()?
}

/// What any pod of the cluster can answer, if this one can.
async fn of_any_pod(session: &Session, pod: &Value) -> Vec<PodCheck> {
    let container = pod["spec"]["containers"][0]["name"]
        .as_str()
        .unwrap_or_default();
    let (usage, log) = (
        path_of(pod, "/apis/metrics.k8s.io/v1beta1", ""),
        path_of(
            pod,
            "/api/v1",
            &format!("/log?container={container}&limitBytes=1"),
        ),
    );
    let (usage, log, controllers) = tokio::join!(
        get(session, &usage),
        get(session, &log),
        session.of_controller("apps/v1", "Deployment")
    );
    // A controller that is not installed yet, or that the user may not see, is taken to have the chart's defaults.
    let counts_lines = |it: &Value| variable(it, "TRANCHE_LOG_CHECKS").is_some();
    let log = log.filter(|_| controllers.unwrap_or_default().iter().all(counts_lines));
    [usage.map(|_| PodCheck::Usage), log.map(|_| PodCheck::Logs)]
        .into_iter()
        .flatten()
        .collect()
}

/// The metrics that count the agent's own errors, from the first port that looks as if it serves metrics, and does.
async fn error_metrics(session: &Session, pod: &Value) -> Vec<PodCheck> {
    let annotation =
        |key: &str| pod["metadata"]["annotations"][format!("prometheus.io/{key}")].as_str();
    let is_plain = |path: &&str| {
        path.starts_with('/')
            && path
                .chars()
                .all(|it| it.is_ascii_alphanumeric() || "-_./".contains(it))
    };
    let path = annotation("path")
        .filter(is_plain)
        .filter(|it| *it != "/metrics");
    for (number, name, _) in ReadablePod::from(pod.clone()).ports {
        let is_likely = name.contains("metrics")
            || name.contains("prom")
            || annotation("port") == Some(&number.to_string());
        let page = path_of(
            pod,
            "/api/v1",
            &format!(":{number}/proxy{}", path.unwrap_or("/metrics")),
        );
        let samples = match is_likely {
            true => metrics_page::samples(&get(session, &page).await.unwrap_or_default()),
            false => continue,
        };
        let mut names: Vec<_> = samples
            .into_iter()
            .filter(is_about_errors)
            .map(|it| it.name)
            .collect();
        names.sort_by_key(|name| (name.len(), name.clone()));
        names.dedup();
        let Some(first) = names.first() else { continue };
        if is_behind_a_network_policy(session, pod).await {
            eprintln!(
                "A NetworkPolicy may keep the controller from the pods' port {number}, so no podMetric check is added. If it does not, add one for {}.",
                excerpt(first)
            );
            break;
        }
        let port = if name.is_empty() {
            number.to_string()
        } else {
            name
        };
        let check = |name| PodCheck::Metric {
            name,
            port: port.clone(),
            path: path.map(String::from),
        };
        return names.into_iter().take(MOST_METRICS).map(check).collect();
    }
    Vec::new()
}

/// Whether the series counts the program's own errors, and would be on a fresh pod's page too.
fn is_about_errors(sample: &Sample) -> bool {
    let has = |words: &[&str]| sample.name.split('_').any(|word| words.contains(&word));
    // Most of node_exporter's metrics are about its node.
    let is_own = !sample.name.starts_with("node_") || has(&["scrape"]);
    let is_zero = [Reading::Total(0.0), Reading::Gauge(0.0)].contains(&sample.reading);
    has(&["error", "errors", "failure", "failures", "failed", "panics"])
        && !has(&[
            "seconds",
            "bytes",
            "timestamp",
            "time",
            "info",
            "bucket",
            "sum",
        ])
        && sample.name.len() <= 63
        && sample.name.starts_with(|it: char| it.is_ascii_alphabetic())
        && sample
            .name
            .chars()
            .all(|it| it.is_ascii_alphanumeric() || it == '_')
        && is_own
        && (sample.labels.is_empty() || is_zero)
}

async fn is_behind_a_network_policy(session: &Session, pod: &Value) -> bool {
    let labels =
        BTreeMap::<String, String>::deserialize(&pod["metadata"]["labels"]).unwrap_or_default();
    let labels: Labels = labels.into_iter().collect();
    let restricts = |policy: &Value| {
        let types = policy["spec"]["policyTypes"].as_array();
        types.is_none_or(|it| it.contains(&"Ingress".into()))
            && Selector::deserialize(&policy["spec"]["podSelector"])
                .map_or(true, |it| it.matches(&labels))
    };
    let policies = session.local("networking.k8s.io/v1", "NetworkPolicy");
    pod["spec"]["hostNetwork"] != true
        && policies
            .list::<Value>(ListParams::default())
            .await
            .map_or(true, |it| it.iter().any(restricts))
}
