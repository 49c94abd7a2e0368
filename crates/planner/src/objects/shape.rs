//! The settings that each kind of workload spells differently: its size, its budget, and who replaces its pods.

use serde::Deserialize;
use serde_json::Value;
use tranche_api::{Kind, hash_of};
use tranche_protocol::amount::Amount;

/// The settings specific to a workload's kind. A Deployment's are the user's own, not those that a hold has set.
#[derive(Debug, Clone, Default, PartialEq)]
pub enum Shape {
    #[default]
    DaemonSet,
    Deployment {
        paused: bool,
        recreate: bool,
    },
    StatefulSet(Ordinals),
    CloneSet(Partitioned),
}

/// A CloneSet's update settings. Its partition is a number or percentage of pods: 3 of 10 keeps 3 pods old.
#[derive(Debug, Clone, PartialEq)]
pub struct Partitioned {
    /// The partition in the live spec. `floor` is the partition that the user set.
    pub partition: Amount,
    pub floor: Amount,
    pub paused: bool,
    pub on_delete: bool,
    /// The hash of the revision that OpenKruise gives to a pod that stays old. `update` is the hash for a new pod.
    pub current: String,
    pub update: String,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Ordinals {
    /// The first pod's ordinal. A partition counts from it: with `start` 5, partition 2 keeps pods 5 and 6 old.
    pub start: usize,
    /// The partition in force, or `None` under `OnDelete`.
    pub partition: Option<usize>,
    /// The user's own partition.
    pub floor: usize,
    /// The revision that Kubernetes gives to a pod below the partition.
    pub current: String,
    /// Whether Kubernetes creates a pod only once all those below it are available.
    pub ordered: bool,
    /// Whether its strategy is `Recreate`, which Kubernetes has from 1.37.
    pub recreates: bool,
}

/// The `maxUnavailable` and `maxSurge` of the workload's own update strategy.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Budget {
    pub max_unavailable: Amount,
    pub max_surge: Amount,
}

impl Default for Budget {
    /// One pod at a time.
    fn default() -> Self {
        Self {
            max_unavailable: Amount::Count(1),
            max_surge: Amount::Count(0),
        }
    }
}

impl Budget {
    /// Reads a `rollingUpdate`, with `self` for whatever it leaves out.
    fn with(self, rolling_update: &Value) -> Self {
        let amount = |field| Amount::deserialize(&rolling_update[field]).ok();
        Self {
            max_unavailable: amount("maxUnavailable").unwrap_or(self.max_unavailable),
            max_surge: amount("maxSurge").unwrap_or(self.max_surge),
        }
    }
}

impl Shape {
    /// The partition in force, if it is a StatefulSet that has one.
    pub fn partition(&self) -> Option<usize> {
        match self {
            Self::StatefulSet(ordinals) => ordinals.partition,
            Self::DaemonSet | Self::Deployment { .. } | Self::CloneSet(_) => None,
        }
    }
}

pub(super) struct Reading {
    pub shape: Shape,
    pub budget: Budget,
    pub desired: usize,
    pub rolls_natively: bool,
}

fn count(value: &Value) -> Option<usize> {
    usize::deserialize(value).ok()
}

/// Reads a workload. `saved` has the user's own settings: the fields that the hold saved, or the spec if not held.
pub(super) fn read(object: &Value, saved: &Value) -> Reading {
    let (spec, status) = (&object["spec"], &object["status"]);
    let update = &spec["updateStrategy"];
    let replicas = count(&spec["replicas"]).unwrap_or(1);
    match kind(object) {
        Kind::DaemonSet => Reading {
            shape: Shape::DaemonSet,
            budget: match saved["updateStrategy"]["type"].as_str() {
                Some("OnDelete") => Budget::default(),
                _ => Budget::default().with(&update["rollingUpdate"]),
            },
            desired: count(&status["desiredNumberScheduled"]).unwrap_or(0),
            rolls_natively: update["type"] != "OnDelete",
        },
        Kind::Deployment => Reading {
            shape: Shape::Deployment {
                paused: saved["paused"] == true,
                recreate: saved["strategy"]["type"] == "Recreate",
            },
            budget: Budget {
                max_unavailable: Amount::Percent(25),
                max_surge: Amount::Percent(25),
            }
            .with(&saved["strategy"]["rollingUpdate"]),
            desired: replicas,
            rolls_natively: spec["paused"] != true || spec["strategy"]["type"] != "Recreate",
        },
        Kind::StatefulSet => Reading {
            shape: Shape::StatefulSet(Ordinals {
                start: count(&spec["ordinals"]["start"]).unwrap_or(0),
                partition: (update["type"] != "OnDelete")
                    .then(|| count(&update["rollingUpdate"]["partition"]).unwrap_or(0)),
                floor: count(&saved["updateStrategy"]["rollingUpdate"]["partition"]).unwrap_or(0),
                current: hash_of(status["currentRevision"].as_str().unwrap_or_default()),
                ordered: spec["podManagementPolicy"] != "Parallel",
                recreates: update["type"] == "Recreate",
            }),
            budget: Budget::default().with(&update["rollingUpdate"]),
            desired: replicas,
            // The spec cannot show whether the policy or someone else set the partition.
            rolls_natively: false,
        },
        Kind::CloneSet => {
            let partition =
                |of: &Value| Amount::deserialize(&of["partition"]).unwrap_or(Amount::Count(0));
            let revision = |field: &str| hash_of(status[field].as_str().unwrap_or_default());
            Reading {
                shape: Shape::CloneSet(Partitioned {
                    partition: partition(update),
                    floor: partition(&saved["updateStrategy"]),
                    paused: update["paused"] == true,
                    on_delete: update["type"] == "OnDelete",
                    current: revision("currentRevision"),
                    update: revision("updateRevision"),
                }),
                budget: Budget {
                    max_unavailable: Amount::Percent(20),
                    ..Budget::default()
                }
                .with(update),
                desired: replicas,
                rolls_natively: false,
            }
        }
    }
}

/// The API server omits `kind` from the items of a list of a built-in kind. Such an item is recognised by a
/// field that is always defaulted: a Deployment's `strategy`, or a StatefulSet's `podManagementPolicy`.
fn kind(object: &Value) -> Kind {
    Kind::deserialize(&object["kind"]).unwrap_or_else(|_| {
        let has = |field| object["spec"].get(field).is_some();
        match (has("strategy"), has("podManagementPolicy")) {
            (true, _) => Kind::Deployment,
            (_, true) => Kind::StatefulSet,
            _ => Kind::DaemonSet,
        }
    })
}
