//! Copies the last lines of failed containers' logs to a SavedLog. They go nowhere else.

use std::sync::Arc;
use std::time::Duration;

use futures::AsyncReadExt;
use futures::future::join_all;
use jiff::Timestamp;
use kube::Client;
use kube::api::{ListParams, LogParams, Patch};
use kube::core::Request;
use serde_json::Value;
use tokio::time::timeout;
use tracing::warn;
use tranche_api::{ContainerLog, LogSource, Rollout, SavedLog};
use tranche_client::collection::{Collection, managed_by};
use tranche_planner::report::saved_logs::{LogRequest, MOST_LINES, containers, tail};
use tranche_protocol::names;

use crate::executor::describe;

/// The longest that a rollback waits for the logs. A kubelet that is slower races with the deletion of its pod.
const LONGEST_DELAY: Duration = Duration::from_millis(700);
const LONGEST_READ: Duration = Duration::from_secs(10);
/// The kubelet cuts a log at its end, so this is far more than is saved.
const MOST_BYTES_READ: i64 = 1 << 20;

/// Saves the logs. If that takes long, it goes on after this has returned.
pub async fn save(client: &Client, rollout: &Arc<Rollout>, source: LogSource, request: LogRequest) {
    let (client, rollout) = (client.clone(), rollout.clone());
    let saving = tokio::spawn(async move {
        let namespace = &rollout.metadata.namespace;
        let reads = request
            .pods
            .iter()
            .map(|pod| of_pod(&client, namespace, pod));
        let saved = SavedLog {
            containers: join_all(reads).await.concat(),
            revision: request.revision,
            saved_at: Timestamp::now(),
        };
        // A Job runs on several nodes, and one whose pod never started must not overwrite another's log.
        if source == LogSource::Job && saved.containers.is_empty() {
            return;
        }
        let logs = Collection::new(
            &client,
            Some(namespace),
            SavedLog::API_VERSION,
            SavedLog::KIND,
        );
        let (name, object) = (
            source.name(&rollout.metadata.name),
            Patch::Apply(saved.manifest(source, &rollout)),
        );
        if let Err(error) = logs
            .patch_with::<Value>(&name, managed_by(names::MANAGER).force(), &object)
            .await
        {
            warn!(
                namespace,
                name,
                error = describe(&error),
                "cannot save the logs of a failed release"
            );
        }
    });
    timeout(LONGEST_DELAY, saving).await.ok();
}

async fn of_pod(client: &Client, namespace: &str, name: &str) -> Vec<ContainerLog> {
    // By a list, as the chart grants no `get` on pods.
    let named = ListParams::default().fields(&format!("metadata.name={name}"));
    let pods = Collection::new(client, Some(namespace), "v1", "Pod");
    let pod: Value = match pods.list_at_once(&named).await {
        Ok(mut found) => found.pop().unwrap_or_default(),
        Err(error) => {
            return vec![ContainerLog {
                pod: name.into(),
                error: Some(describe(&error)),
                ..ContainerLog::default()
            }];
        }
    };
    let node = pod["spec"]["nodeName"].as_str().unwrap_or_default();
    let reads = containers(&pod)
        .into_iter()
        .map(|(container, previous)| async move {
            let read = timeout(
                LONGEST_READ,
                read(client, namespace, name, container, previous),
            )
            .await;
            let read = read.unwrap_or_else(|_| Err("the kubelet did not answer".into()));
            ContainerLog {
                pod: name.into(),
                node: node.into(),
                container: container.into(),
                lines: read.as_deref().map(tail).unwrap_or_default(),
                error: read.err(),
            }
        });
    join_all(reads).await
}

async fn read(
    client: &Client,
    namespace: &str,
    pod: &str,
    container: &str,
    previous: bool,
) -> Result<Vec<u8>, String> {
    let params = LogParams {
        container: Some(container.into()),
        previous,
        tail_lines: Some(MOST_LINES),
        limit_bytes: Some(MOST_BYTES_READ),
        ..LogParams::default()
    };
    read_log(client, namespace, pod, &params).await
}

/// `params` must have a `limit_bytes`.
pub async fn read_log(
    client: &Client,
    namespace: &str,
    pod: &str,
    params: &LogParams,
) -> Result<Vec<u8>, String> {
    let pods = Request::new(format!("/api/v1/namespaces/{namespace}/pods"));
    let request = pods.logs(pod, params).map_err(|error| error.to_string())?;
    let stream = client.request_stream(request).await;
    let most = params.limit_bytes.unwrap_or(0).unsigned_abs();
    let (mut stream, mut log) = (
        Box::pin(stream.map_err(|error| describe(&error))?.take(most)),
        Vec::new(),
    );
    stream
        .read_to_end(&mut log)
        .await
        .map_err(|error| error.to_string())?;
    Ok(log)
}
