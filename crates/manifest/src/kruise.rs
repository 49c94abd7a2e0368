//! From an OpenKruise Rollout to ours.

use serde_json::{Map, Value, json};
use tranche_api::Kind;
use tranche_protocol::names;

pub const API_VERSIONS: [&str; 2] = ["rollouts.kruise.io/v1alpha1", "rollouts.kruise.io/v1beta1"];
const PREFIX: &str = "rollouts.kruise.io/";

#[derive(Debug, Default, PartialEq)]
pub struct Conversion {
    /// `None` if it would release in another way than was asked for.
    pub rollout: Option<Value>,
    /// What has no equal, and so keeps it from being converted.
    pub obstacles: Vec<String>,
    /// What has no equal, and was left out.
    pub dropped: Vec<String>,
}

pub fn convert(kruise: &Value) -> Conversion {
    let (mut conversion, mut spec) = (Conversion::default(), kruise["spec"].clone());
    let metadata = conversion.metadata(&kruise["metadata"]);
    if kruise["apiVersion"] == API_VERSIONS[0] {
        conversion.upgrade(&mut spec, &kruise["metadata"]["annotations"]);
    }
    conversion.review(&mut spec);
    let mut rollout = json!({"apiVersion": names::API_VERSION, "kind": "Rollout", "metadata": metadata, "spec": spec});
    if conversion.obstacles.is_empty() {
        match super::rollout::read(&mut rollout) {
            Ok(_) => conversion.rollout = Some(rollout),
            Err(fault) => conversion.obstacles.push(fault.to_string()),
        }
    }
    conversion
}

/// Removes a field, and gives it if it asked for something.
fn take(parent: &mut Value, field: &str) -> Option<Value> {
    let value = parent.as_object_mut()?.remove(field)?;
    let idle = [json!(false), json!(""), json!([]), json!({})];
    (!idle.contains(&value)).then_some(value)
}

fn set(parent: &mut Value, field: &str, value: Value) {
    if let Value::Object(fields) = parent {
        fields.entry(field).or_insert(value);
    }
}

fn each<'v>(parent: &'v mut Value, list: &str) -> impl Iterator<Item = &'v mut Value> + use<'v> {
    parent
        .get_mut(list)
        .and_then(Value::as_array_mut)
        .into_iter()
        .flatten()
}

impl Conversion {
    /// What its author wrote, without what a cluster adds.
    fn metadata(&mut self, written: &Value) -> Value {
        let mut metadata = Map::new();
        for field in ["name", "namespace", "labels", "annotations"] {
            let mut value = written[field].clone();
            if let Value::Object(entries) = &mut value {
                entries.retain(|key, _| !key.starts_with(PREFIX) && key != names::LAST_APPLIED);
            }
            if !value.is_null() && value != json!({}) {
                metadata.insert(field.into(), value);
            }
        }
        for (key, value) in written["annotations"].as_object().into_iter().flatten() {
            match key.strip_prefix(PREFIX) {
                Some("rollback-in-batch") if value == "true" => self.dropped.push(format!(
                    "{key}: a rollback has no steps, and keeps to the budget"
                )),
                Some("trafficrouting") => self.obstacles.push(format!(
                    "{key}: there is no TrafficRouting object; use trafficRoutings"
                )),
                _ => {}
            }
        }
        metadata.into()
    }

    /// From v1alpha1 to v1beta1, as OpenKruise reads it.
    fn upgrade(&mut self, spec: &mut Value, annotations: &Value) {
        if let Some(mut target) = take(spec, "objectRef") {
            set(
                spec,
                "workloadRef",
                take(&mut target, "workloadRef").unwrap_or_default(),
            );
        }
        if take(spec, "rolloutID").is_some() {
            self.dropped
                .push("rolloutID: a release is named for its workload's generation".into());
        }
        let style = annotations[format!("{PREFIX}rolling-style")]
            .as_str()
            .unwrap_or_default();
        let Some(canary) = spec.pointer_mut("/strategy/canary") else {
            return;
        };
        set(
            canary,
            "enableExtraWorkloadForCanary",
            json!(!style.eq_ignore_ascii_case("partition")),
        );
        for step in each(canary, "steps") {
            if let Some(weight) = take(step, "weight") {
                set(step, "replicas", json!(format!("{weight}%")));
                set(step, "traffic", json!(format!("{weight}%")));
            }
        }
    }

    fn refuse(&mut self, parent: &mut Value, field: &str, why: &str) {
        let obstacle = format!("{field}: {why}");
        if take(parent, field).is_some() && !self.obstacles.contains(&obstacle) {
            self.obstacles.push(obstacle);
        }
    }

    fn review(&mut self, spec: &mut Value) {
        let (api_version, kind) = (
            spec["workloadRef"]["apiVersion"].clone(),
            spec["workloadRef"]["kind"].clone(),
        );
        let is_named = |known: &Kind| api_version == known.api_version() && kind == known.name();
        if let Some((api_version, kind)) = api_version
            .as_str()
            .zip(kind.as_str())
            .filter(|_| !Kind::KNOWN.iter().any(is_named))
        {
            self.obstacles.push(format!(
                "workloadRef: Tranche does not release a {kind} of {api_version}"
            ));
        }
        let Some(strategy) = spec.get_mut("strategy") else {
            return;
        };
        self.refuse(
            strategy,
            "blueGreen",
            "the nearest is a canary with enableExtraWorkloadForCanary and replicas: 100%",
        );
        let Some(canary) = strategy.get_mut("canary") else {
            return;
        };
        // OpenKruise ignores it for any other kind, as it does traffic with no route.
        if let Some(extra) =
            take(canary, "enableExtraWorkloadForCanary").filter(|_| kind == "Deployment")
        {
            set(canary, "enableExtraWorkloadForCanary", extra);
        }
        if take(canary, "patchPodTemplateMetadata").is_some() {
            self.dropped.push(
                "patchPodTemplateMetadata: the new pods have the workload's own template".into(),
            );
        }
        self.refuse(
            canary,
            "trafficRoutingRef",
            "there is no TrafficRouting object; use trafficRoutings",
        );
        self.refuse(
            canary,
            "disableGenerateCanaryService",
            "traffic always goes through Services that the release adds",
        );
        let is_routed = each(canary, "trafficRoutings").next().is_some();
        for routing in each(canary, "trafficRoutings") {
            // OpenKruise reads 0 as its default.
            if let Some(grace) = take(routing, "gracePeriodSeconds").filter(|it| *it != 0) {
                set(routing, "gracePeriodSeconds", grace);
            }
            self.refuse(
                routing,
                "customNetworkRefs",
                "Tranche has no mesh or Lua providers",
            );
        }
        for step in each(canary, "steps") {
            if !is_routed {
                for field in ["traffic", "matches", "requestHeaderModifier"] {
                    take(step, field);
                }
            }
            self.refuse(
                step,
                "requestHeaderModifier",
                "Tranche does not change requests",
            );
            for request in each(step, "matches") {
                for field in ["path", "queryParams"] {
                    self.refuse(request, field, "a step's matches take headers only");
                }
            }
        }
    }
}
