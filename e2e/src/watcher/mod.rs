//! An independent judge of every scenario: no release may overrun its step or its budget.
//!
//! It records the scenario's nodes, pods, workloads and Rollouts as they change, puts the changes
//! in etcd's order, and replays them. It trusts a Rollout's status only for the name of a gate.
//! `exemptions` lists all that it lets pass.

mod daemon_set;
mod excuses;
mod exemptions;
mod gates;
mod judge;
mod pods;
mod record;
mod replay;
mod replicas;
mod report;
mod sizes;
mod state;
mod steps;
#[cfg(test)]
mod tests;
mod workload;

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex};
use std::time::{SystemTime, UNIX_EPOCH};

use serde_json::Value;

use excuses::{ExcusedRelease, Excuses};
use exemptions::Exemptions;
pub use record::Kind;
use record::{Object, Record};
pub use report::Report;
use workload::Workload;

use crate::api::{items, text};
use crate::follow::{self, Change};

#[derive(Clone, Default)]
pub struct Watcher(Arc<Mutex<History>>);

#[derive(Default)]
struct History {
    records: Vec<Record>,
    /// The kind and last version of each object that exists.
    live: HashMap<String, (Kind, u64)>,
    gone: HashSet<String>,
    excuses: Excuses,
}

impl Watcher {
    pub fn record(&self, kind: Kind, change: &Change) {
        let now = SystemTime::now()
            .duration_since(UNIX_EPOCH)
            .expect("a sane clock");
        let record = Record {
            uid: change.uid.into(),
            version: change.version,
            in_order: change.in_order,
            seen: now.as_secs_f64(),
            object: change.object.map(|object| Object::read(kind, object)),
        };
        let mut history = self.0.lock().unwrap();
        if change.object.is_some() {
            history
                .live
                .insert(change.uid.into(), (kind, change.version));
        } else {
            history.live.remove(change.uid);
            history.gone.insert(change.uid.into());
        }
        history.records.push(record);
    }

    /// Whether everything that led to this list of one kind has been recorded.
    pub fn has_seen(&self, kind: Kind, list: &Value) -> bool {
        let history = self.0.lock().unwrap();
        let listed: HashMap<_, _> = items(&list["items"])
            .iter()
            .map(|object| (follow::uid(object), follow::version(object)))
            .collect();
        let changes_seen = listed.iter().all(|(uid, version)| {
            history.gone.contains(*uid)
                || history
                    .live
                    .get(*uid)
                    .is_some_and(|(_, seen)| seen >= version)
        });
        let removals_seen = history.live.iter().all(|(uid, (of, seen))| {
            *of != kind || listed.contains_key(uid.as_str()) || *seen > follow::version(list)
        });
        changes_seen && removals_seen
    }

    pub fn excuse_deletion(&self, pod: &Value) {
        self.0
            .lock()
            .unwrap()
            .excuses
            .pods
            .insert(follow::uid(pod).into());
    }

    pub fn excuse_release(&self, workload: &Value) {
        let kind = match text(&workload["kind"]) {
            "DaemonSet" => crate::workload::Workload::DaemonSet,
            "Deployment" => crate::workload::Workload::Deployment,
            "CloneSet" => crate::workload::Workload::CloneSet,
            _ => crate::workload::Workload::StatefulSet,
        };
        let excuses = &mut self.0.lock().unwrap().excuses;
        excuses.releases.push(ExcusedRelease {
            uid: follow::uid(workload).into(),
            workload: Workload::read(kind, workload),
            version: follow::version(workload),
        });
    }

    pub fn report(&self) -> Report {
        let history = &mut *self.0.lock().unwrap();
        history.records.sort_by_key(|record| record.version);
        judge::judge(&history.records, &history.excuses, Exemptions::default())
    }
}
