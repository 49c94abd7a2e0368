//! What the watcher keeps of a workload.

use serde_json::Value;

use super::steps::resolve;
use crate::api::text;
use crate::workload::Workload as Kind;

pub struct Workload {
    pub kind: Kind,
    pub name: String,
    pub generation: u64,
    /// What tells its revisions apart: a DaemonSet's template, or another kind's first image.
    pub revision: String,
    /// What a DaemonSet labels the pods of this template with.
    pub template_generation: String,
    /// The Rollout that its label names.
    pub rollout: Option<String>,
    pub held: bool,
    pub replicas: usize,
    pub min_ready_seconds: f64,
    first_ordinal: usize,
    node_selector: Value,
    // The rest is what its user asked for, whatever a hold has put there.
    pub paused: bool,
    pub recreate: bool,
    pub partition: usize,
    pub max_unavailable: Value,
    max_surge: Value,
}

impl Workload {
    pub fn read(kind: Kind, object: &Value) -> Self {
        let (metadata, spec) = (&object["metadata"], &object["spec"]);
        let annotation = |name| &metadata["annotations"][name];
        let hold = annotation("tranche.dev/hold");
        let saved = serde_json::from_str::<Value>(text(hold)).ok();
        let asked = saved.as_ref().map_or(spec, |hold| &hold["saved"]);
        let count = |value: &Value| value.as_u64().unwrap_or(0) as usize;
        let limits = match kind {
            Kind::DaemonSet | Kind::StatefulSet => &spec["updateStrategy"]["rollingUpdate"],
            Kind::Deployment => &asked["strategy"]["rollingUpdate"],
            Kind::CloneSet => &spec["updateStrategy"],
        };
        Self {
            kind,
            name: text(&metadata["name"]).into(),
            generation: metadata["generation"].as_u64().unwrap_or(0),
            revision: match kind {
                Kind::DaemonSet => spec["template"].to_string(),
                _ => image(&spec["template"]),
            },
            template_generation: text(annotation("deprecated.daemonset.template.generation"))
                .into(),
            rollout: metadata["labels"]["tranche.dev/rollout"]
                .as_str()
                .map(Into::into),
            held: hold.is_string(),
            replicas: count(&spec["replicas"]),
            min_ready_seconds: spec["minReadySeconds"].as_f64().unwrap_or(0.0),
            first_ordinal: count(&spec["ordinals"]["start"]),
            node_selector: spec["template"]["spec"]["nodeSelector"].clone(),
            paused: asked["paused"] == true,
            recreate: asked["strategy"]["type"] == "Recreate",
            partition: match kind {
                Kind::CloneSet => resolve(
                    &asked["updateStrategy"]["partition"],
                    count(&spec["replicas"]),
                )
                .unwrap_or(0),
                _ => count(&asked["updateStrategy"]["rollingUpdate"]["partition"]),
            },
            max_unavailable: limits["maxUnavailable"].clone(),
            max_surge: limits["maxSurge"].clone(),
        }
    }

    /// Whether its template asks for a pod on a node with these labels.
    pub fn selects(&self, labels: &Value) -> bool {
        let mut required = self.node_selector.as_object().into_iter().flatten();
        required.all(|(key, value)| labels[key] == *value)
    }

    pub fn surge(&self, total: usize) -> usize {
        resolve(&self.max_surge, total).unwrap_or(0)
    }

    /// How many pods `amount` lets be unavailable. As in Kubernetes, a percentage rounds up for a
    /// DaemonSet, and for a CloneSet with no surge. Otherwise it rounds down, but never stops an update.
    pub fn budget(&self, amount: &Value, total: usize) -> usize {
        if self.kind == Kind::DaemonSet || self.kind == Kind::CloneSet && self.surge(total) == 0 {
            return resolve(amount, total).unwrap_or(1);
        }
        let percent = |text: &str| text.strip_suffix('%')?.parse::<usize>().ok();
        let pods = match amount {
            Value::String(text) => percent(text).map(|percent| percent * total / 100),
            count => resolve(count, total),
        };
        pods.unwrap_or(0).max((self.surge(total) == 0).into())
    }

    /// A StatefulSet pod's ordinal, counted from the first.
    pub fn index(&self, pod: &str) -> Option<usize> {
        let ordinal: usize = pod.rsplit('-').next()?.parse().ok()?;
        let index = ordinal.checked_sub(self.first_ordinal);
        index.filter(|_| self.kind == Kind::StatefulSet)
    }
}

/// The image of a pod or a pod template, with its stamp.
pub fn image(pod: &Value) -> String {
    let stamp = text(&pod["metadata"]["annotations"]["tranche.dev/snapshots"]);
    let restart = text(&pod["metadata"]["annotations"]["kubectl.kubernetes.io/restartedAt"]);
    format!(
        "{}{stamp}{restart}",
        text(&pod["spec"]["containers"][0]["image"])
    )
}
