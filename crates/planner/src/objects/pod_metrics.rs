//! What a check needs in order to read one pod, and that pod's usage as `metrics.k8s.io` gives it.

use std::net::{IpAddr, SocketAddr};

use jiff::Timestamp;
use serde::Deserialize;
use serde_json::Value;
use tranche_protocol::amount::IntOrString;

use super::requests::{Requests, units};

#[derive(Debug, Clone, Deserialize)]
#[serde(from = "Value")]
pub struct ReadablePod {
    pub name: String,
    pub address: Option<IpAddr>,
    /// Each TCP port that it declares, with the port's name and the time at which that container last started.
    pub ports: Vec<(u16, String, Option<Timestamp>)>,
    /// The containers that keep running, with any sidecar last.
    pub containers: Vec<String>,
    /// In bytes, unless a container has none.
    pub memory_limit: Option<f64>,
}

impl ReadablePod {
    /// Where it serves `port`, and since when. It is an error unless the pod declares that port.
    pub fn endpoint(&self, port: &IntOrString) -> Result<(SocketAddr, Option<Timestamp>), String> {
        let port = port.to_string();
        let found = self
            .ports
            .iter()
            .find(|(number, name, _)| *name == port || number.to_string() == port);
        let (number, _, started) = found.ok_or_else(|| format!("it declares no port {port}"))?;
        Ok((
            (self.address.ok_or("it has no address")?, *number).into(),
            *started,
        ))
    }
}

impl From<Value> for ReadablePod {
    fn from(pod: Value) -> Self {
        fn items(list: &Value) -> impl Iterator<Item = &Value> + Clone {
            list.as_array().into_iter().flatten()
        }
        let text = |it: &Value| it.as_str().unwrap_or_default().to_owned();
        let (spec, status) = (&pod["spec"], &pod["status"]);
        let sidecars = items(&spec["initContainers"]).filter(|it| it["restartPolicy"] == "Always");
        let containers = items(&spec["containers"]).chain(sidecars);
        let started = |container: &Value| {
            let mut all =
                items(&status["containerStatuses"]).chain(items(&status["initContainerStatuses"]));
            let own = all.find(|it| it["name"] == container["name"])?;
            own["state"]["running"]["startedAt"].as_str()?.parse().ok()
        };
        let mut ports = Vec::new();
        for container in containers.clone() {
            let tcp = items(&container["ports"])
                .filter(|it| it["protocol"].as_str().is_none_or(|it| it == "TCP"));
            ports.extend(tcp.filter_map(|it| {
                let number = it["containerPort"].as_u64()?.try_into().ok()?;
                Some((number, text(&it["name"]), started(container)))
            }));
        }
        let limit = |it: &Value| Some(*Requests::limits_of(it).0.get("memory")? as f64 / 1000.0);
        Self {
            name: text(&pod["metadata"]["name"]),
            address: status["podIP"].as_str().and_then(|it| it.parse().ok()),
            ports,
            memory_limit: limit(spec).or_else(|| containers.clone().map(limit).sum()),
            containers: containers.map(|it| text(&it["name"])).collect(),
        }
    }
}

#[derive(Debug, Deserialize)]
pub struct PodMetrics {
    pub timestamp: Timestamp,
    containers: Vec<ContainerMetrics>,
}

#[derive(Debug, Deserialize)]
struct ContainerMetrics {
    usage: ContainerUsage,
}

#[derive(Debug, Deserialize)]
struct ContainerUsage {
    cpu: String,
    memory: String,
}

impl PodMetrics {
    /// The cores and the bytes that its containers use together. It is `None` if it lists no container.
    pub fn total(&self) -> Option<(f64, f64)> {
        let mut usages = self.containers.iter().map(|it| &it.usage).peekable();
        usages.peek()?;
        usages.try_fold((0.0, 0.0), |sum, it| {
            Some((sum.0 + units(&it.cpu)?, sum.1 + units(&it.memory)?))
        })
    }
}
