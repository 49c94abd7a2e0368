//! Puts recordings into a cluster, with nothing changed but their times.

use std::fs;
use std::path::Path;
use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use serde_json::Value;

use super::case::{Case, State};
use super::setting::{PODS, STARTING, WEBHOOK, WEBHOOK_FOLDER, start_cluster};
use crate::api::{condition, text};
use crate::kubelet::Behaviour;
use crate::scenario::Scenario;
use crate::webhooks::Webhooks;
use crate::workload::Workload;

/// How long before it is restored a recording seems to have been made.
const DOWNTIME: SignedDuration = SignedDuration::from_secs(30);

/// A scenario that begins where a recording ends. Pods that were not ready stay so until
/// [`Self::let_pods_start`].
pub struct Restored {
    pub case: Case,
    pub scenario: Scenario,
    /// They take every notice.
    pub webhooks: Arc<Webhooks>,
    objects: Vec<Value>,
}

/// Restores every recording in `folder` into one new cluster, which runs the built product.
pub fn restore(folder: &Path) -> Vec<Restored> {
    let (cluster, webhooks) = (start_cluster(), Arc::new(Webhooks::start()));
    webhooks.answer(WEBHOOK, 200);
    // An earlier format has no recording of a later feature.
    let cases = Case::all().filter(|case| folder.join(case.file()).exists());
    let all = Vec::from_iter(cases.map(|case| Restored {
        case,
        webhooks: webhooks.clone(),
        scenario: Scenario::on(&cluster, &case.name(), case.kind, PODS),
        objects: read(&folder.join(case.file()), case.kind),
    }));
    for restored in &all {
        restored.set_unready_pods(match restored.case.state {
            State::Failed => Behaviour::CrashLoop,
            _ => STARTING,
        });
    }
    cluster.restore(
        all.iter().flat_map(|restored| &restored.objects),
        &[(WEBHOOK_FOLDER, &webhooks.folder())],
    );
    all
}

impl Restored {
    /// The recorded objects of one kind. The workload and the Rollout have their latest version last.
    pub fn recorded(&self, kind: &str) -> Vec<&Value> {
        let objects = self.objects.iter();
        objects.filter(|object| object["kind"] == kind).collect()
    }

    pub fn let_pods_start(&self) {
        self.set_unready_pods(Behaviour::Healthy);
    }

    fn set_unready_pods(&self, behaviour: Behaviour) {
        for pod in self.recorded("Pod") {
            if condition(pod, "Ready")["status"] != "True" {
                let name = text(&pod["metadata"]["name"]);
                self.scenario.kubelets.pod(name, behaviour);
            }
        }
    }
}

/// Moves every time by the same amount, or each progress deadline would have passed long ago.
fn read(file: &Path, kind: Workload) -> Vec<Value> {
    let lines = fs::read_to_string(file).expect("read a recording");
    let parse = |line| serde_json::from_str(line).expect("an object on each line");
    let mut objects: Vec<Value> = lines.lines().map(parse).collect();
    // The workload's first version is from before the release, and so from before these pods. The
    // watcher would not take a template for stable beside pods of another.
    let first = objects
        .iter()
        .position(|object| object["kind"] == kind.kind());
    objects[..=first.expect("a workload")].rotate_right(1);
    let times: Vec<_> = objects.iter_mut().flat_map(times).collect();
    let latest = times.iter().map(|(time, _)| *time).max();
    let age = (Timestamp::now() - DOWNTIME).duration_since(latest.expect("a time"));
    for (time, field) in times {
        let moved = time + SignedDuration::from_secs(age.as_secs());
        *field = moved.to_string().into();
    }
    objects
}

/// Every field that holds a time.
fn times(value: &mut Value) -> Vec<(Timestamp, &mut Value)> {
    match value {
        Value::Array(items) => items.iter_mut().flat_map(times).collect(),
        Value::Object(fields) => fields.values_mut().flat_map(times).collect(),
        _ => Vec::from_iter(text(value).parse().ok().map(|time| (time, value))),
    }
}
