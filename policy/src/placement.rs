//! Whether a new pod template may run on fewer nodes than the old one.
//!
//! The nodes are not known here, so each field is judged alone, for any nodes that could exist.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde::de::DeserializeOwned;
use tranche_rollout::names::ALLOW_NARROWING;

use crate::workload::Workload;

/// Whether the stored or the written DaemonSet says that its pod may be taken off nodes.
pub fn may_narrow(old: &Workload, new: &Workload) -> bool {
    [old, new]
        .iter()
        .any(|it| it.has(&["metadata", "annotations", ALLOW_NARROWING], "true"))
}

/// The names of the pod spec's fields that exclude a node which they used to admit.
pub fn narrowed(old: &Workload, new: &Workload) -> Vec<&'static str> {
    [
        narrows("nodeName", old, new, name_narrows),
        narrows("nodeSelector", old, new, selector_narrows),
        narrows("affinity", old, new, affinity_narrows),
        narrows("tolerations", old, new, tolerations_narrow),
    ]
    .into_iter()
    .flatten()
    .collect()
}

/// A field that cannot be read gives no verdict: refusing it is the API server's job.
fn narrows<T: DeserializeOwned + Default>(
    field: &'static str,
    old: &Workload,
    new: &Workload,
    rule: fn(T, T) -> bool,
) -> Option<&'static str> {
    let read = |workload: &Workload| {
        workload
            .get(&["spec", "template", "spec", field])
            .ok()
            .map(Option::unwrap_or_default)
    };
    rule(read(old)?, read(new)?).then_some(field)
}

fn name_narrows(old: String, new: String) -> bool {
    !new.is_empty() && new != old
}

fn selector_narrows(old: BTreeMap<String, String>, new: BTreeMap<String, String>) -> bool {
    new.iter().any(|(key, value)| old.get(key) != Some(value))
}

fn affinity_narrows(old: Affinity, new: Affinity) -> bool {
    match (old.node_affinity.required, new.node_affinity.required) {
        (_, None) => false,
        (None, Some(_)) => true,
        (Some(old), Some(new)) => !old
            .terms()
            .all(|old_term| new.terms().any(|new_term| old_term.implies(new_term))),
    }
}

fn tolerations_narrow(old: Vec<Toleration>, new: Vec<Toleration>) -> bool {
    old.iter()
        .filter(|old| old.effect != "PreferNoSchedule")
        .any(|old| !new.iter().any(|new| new.covers(old)))
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Affinity {
    node_affinity: NodeAffinity,
}

#[derive(Default, Deserialize)]
struct NodeAffinity {
    #[serde(rename = "requiredDuringSchedulingIgnoredDuringExecution")]
    required: Option<NodeSelector>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct NodeSelector {
    node_selector_terms: Vec<Term>,
}

impl NodeSelector {
    /// The alternatives that a node can match. An empty term matches none.
    fn terms(&self) -> impl Iterator<Item = &Term> {
        self.node_selector_terms
            .iter()
            .filter(|term| !term.match_expressions.is_empty() || !term.match_fields.is_empty())
    }
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Term {
    match_expressions: Vec<Requirement>,
    match_fields: Vec<Requirement>,
}

impl Term {
    fn implies(&self, other: &Self) -> bool {
        let implies = |ours: &[Requirement], theirs: &[Requirement]| {
            theirs
                .iter()
                .all(|their| ours.iter().any(|our| our.implies(their)))
        };
        implies(&self.match_expressions, &other.match_expressions)
            && implies(&self.match_fields, &other.match_fields)
    }
}

#[derive(Default, PartialEq, Deserialize)]
#[serde(default)]
struct Requirement {
    key: String,
    operator: String,
    values: Vec<String>,
}

impl Requirement {
    fn implies(&self, other: &Self) -> bool {
        let (ours, theirs) = (&self.values, &other.values);
        self.key == other.key
            && match (self.operator.as_str(), other.operator.as_str()) {
                ("In", "In") => ours.iter().all(|value| theirs.contains(value)),
                ("In", "NotIn") => !ours.iter().any(|value| theirs.contains(value)),
                ("NotIn", "NotIn") => theirs.iter().all(|value| ours.contains(value)),
                ("In" | "Gt" | "Lt", "Exists") | ("DoesNotExist", "NotIn") => true,
                _ => self == other,
            }
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Toleration {
    key: String,
    operator: String,
    value: String,
    effect: String,
}

impl Toleration {
    /// Whether this tolerates every taint that `other` does.
    fn covers(&self, other: &Self) -> bool {
        (self.key.is_empty() || self.key == other.key)
            && (self.effect.is_empty() || self.effect == other.effect)
            && (self.operator == "Exists"
                || (other.operator != "Exists" && self.value == other.value))
    }
}
