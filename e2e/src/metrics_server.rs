//! A stand-in for metrics-server, written from its source, that reports what real nodes' processes use.
//!
//! As there, a pod is unknown until each of its containers has two measurements, CPU is the average between those, and
//! one answer is repeated until the next measurement. The nodes have no cgroups, so a container's memory is the sum of
//! its processes' resident sets, where a kubelet would report its working set.

use std::collections::BTreeMap;
use std::fs;
use std::net::SocketAddr;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use http::{Request, Response, StatusCode};
use hyper::body::Bytes;
use jiff::Timestamp;
use serde_json::{Value, json};

use crate::api::{self, Api, condition, text};
use crate::cluster::Cluster;
use crate::pki::Pki;
use crate::process::Usage;
use crate::runtime::Task;
use crate::scratch::Scratch;
use crate::server::Server;
use crate::{network, ports, wait};

/// The shortest `--metric-resolution` that metrics-server takes.
const RESOLUTION: Duration = Duration::from_secs(10);
const GROUP: &str = "/apis/metrics.k8s.io/v1beta1";

/// By the pod's UID, and then by the container's name.
type Batch = BTreeMap<String, BTreeMap<String, Usage>>;
/// The last two measurements, the older first.
type Storage = Arc<Mutex<[(Timestamp, Batch); 2]>>;

pub struct MetricsServer {
    _server: Server,
    _scraper: Task,
    _scratch: Scratch,
}

impl MetricsServer {
    /// Serves `metrics.k8s.io` through the cluster's API server.
    pub fn start(cluster: &Cluster) -> Self {
        assert!(
            cluster.machines().is_some(),
            "only real nodes have processes"
        );
        let address = SocketAddr::from((network::GATEWAY, ports::free().port()));
        let (scratch, storage) = (Scratch::new(), Storage::default());
        let pki = Pki::generate(&scratch).expect("make certificates");
        let (api, stored) = (cluster.api().clone(), storage.clone());
        let server = Server::start(address, Some(&pki), move |request| {
            answer(api.clone(), stored.clone(), request)
        });
        let scraper = Task::spawn(async move {
            loop {
                let batch = (Timestamp::now(), measure());
                {
                    let mut stored = storage.lock().unwrap();
                    stored[0] = std::mem::replace(&mut stored[1], batch);
                }
                tokio::time::sleep(RESOLUTION).await;
            }
        });
        let (api, name) = (cluster.api(), "v1beta1.metrics.k8s.io");
        let metadata = json!({"name": "metrics-server", "labels": {"kubernetes.io/service-name": "metrics-server"}});
        let ports = json!([{"name": "https", "port": address.port()}]);
        let endpoints = json!([{"addresses": [address.ip()], "conditions": {"ready": true}}]);
        for (group, plural, object) in [
            (
                "/api/v1",
                "services",
                json!({"metadata": metadata, "spec": {"ports": ports}}),
            ),
            (
                "/apis/discovery.k8s.io/v1",
                "endpointslices",
                json!({"metadata": metadata, "addressType": "IPv4", "ports": ports, "endpoints": endpoints}),
            ),
        ] {
            api.post(&format!("{group}/namespaces/kube-system/{plural}"), &object)
                .expect(plural);
        }
        let spec = json!({
            "group": "metrics.k8s.io", "version": "v1beta1", "groupPriorityMinimum": 100, "versionPriority": 100,
            "insecureSkipTLSVerify": true, "service": {"namespace": "kube-system", "name": "metrics-server", "port": address.port()},
        });
        let services = "/apis/apiregistration.k8s.io/v1/apiservices";
        api.post(services, &json!({"metadata": {"name": name}, "spec": spec}))
            .expect("create an APIService");
        wait::until("metrics.k8s.io to be available", || {
            api.get(&format!("{services}/{name}"))
                .is_ok_and(|it| condition(&it, "Available")["status"] == "True")
        });
        Self {
            _server: server.expect("serve metrics.k8s.io"),
            _scraper: scraper,
            _scratch: scratch,
        }
    }
}

/// A kubelet mounts a file from `pods/UID/containers/NAME/` as each container's termination log.
fn measure() -> Batch {
    let container_of = |id: u32| {
        let mounts = fs::read_to_string(format!("/proc/{id}/mountinfo")).ok()?;
        let log = mounts
            .lines()
            .find(|line| line.contains(" /dev/termination-log "))?;
        let mut path = log.split_once("/pods/")?.1.split('/');
        Some((path.next()?.to_owned(), path.nth(1)?.to_owned()))
    };
    let processes = fs::read_dir("/proc").expect("list processes");
    let mut batch = Batch::new();
    for id in processes.filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok()) {
        if let Some(((pod, container), usage)) = container_of(id).zip(Usage::of(id)) {
            let sum = batch.entry(pod).or_default().entry(container).or_default();
            (sum.cpu, sum.memory) = (sum.cpu + usage.cpu, sum.memory + usage.memory);
        }
    }
    batch
}

async fn answer(
    api: Api,
    storage: Storage,
    request: Request<Bytes>,
) -> anyhow::Result<Response<String>> {
    let found = match request.uri().path().strip_prefix(GROUP) {
        Some("") => {
            let pods = json!({"name": "pods", "singularName": "", "namespaced": true, "kind": "PodMetrics", "verbs": ["get"]});
            Some(
                json!({"kind": "APIResourceList", "apiVersion": "v1", "groupVersion": "metrics.k8s.io/v1beta1", "resources": [pods]}),
            )
        }
        Some(pod) => {
            let pod = api
                .send(
                    http::Method::GET,
                    &format!("/api/v1{pod}"),
                    api::JSON,
                    &Value::Null,
                )
                .await;
            pod.ok()
                .and_then(|pod| pod_metrics(&pod, &storage.lock().unwrap()))
        }
        None => None,
    };
    let status = found
        .as_ref()
        .map_or(StatusCode::NOT_FOUND, |_| StatusCode::OK);
    let missing = json!({"kind": "Status", "apiVersion": "v1", "status": "Failure", "reason": "NotFound", "code": 404});
    let response = Response::builder()
        .status(status)
        .header("content-type", api::JSON);
    Ok(response.body(found.unwrap_or(missing).to_string())?)
}

fn pod_metrics(
    pod: &Value,
    [(before, previous), (at, last)]: &[(Timestamp, Batch); 2],
) -> Option<Value> {
    let (metadata, window) = (&pod["metadata"], at.duration_since(*before).as_secs_f64());
    let uid = text(&metadata["uid"]);
    let container = |(name, usage): (&String, &Usage)| {
        let cpu = usage.cpu.saturating_sub(previous.get(uid)?.get(name)?.cpu);
        let usage = json!({"cpu": format!("{:.0}n", cpu.as_nanos() as f64 / window), "memory": format!("{}Ki", usage.memory / 1024)});
        Some(json!({"name": name, "usage": usage}))
    };
    Some(json!({
        "kind": "PodMetrics", "apiVersion": "metrics.k8s.io/v1beta1",
        "metadata": {"name": metadata["name"], "namespace": metadata["namespace"]},
        "timestamp": format!("{at:.0}"), "window": format!("{window:.3}s"),
        "containers": last.get(uid)?.iter().map(container).collect::<Option<Vec<_>>>()?,
    }))
}
