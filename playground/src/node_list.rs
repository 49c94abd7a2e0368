//! The output of `kubectl get nodes -o json`.

use std::collections::BTreeMap;

use serde::de::{DeserializeOwned, IgnoredAny};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tranche_planner::objects::Node;
use tranche_protocol::text::excerpt;

use crate::request::{Field, Problem, within};

pub const MOST_NODES: u32 = 5000;
pub const LARGEST_NODE_LIST: usize = tranche_manifest::LARGEST_FILE;

#[derive(Serialize, Deserialize)]
struct List<T> {
    items: Vec<T>,
}

/// The fields of a Node that a rehearsal reads.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Item {
    #[serde(skip_serializing)]
    kind: Option<String>,
    metadata: Metadata,
    spec: Spec,
    status: Status,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Metadata {
    name: String,
    labels: BTreeMap<String, String>,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Spec {
    taints: Vec<BTreeMap<String, Value>>,
    unschedulable: bool,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Status {
    conditions: Vec<Condition>,
}

#[derive(Serialize, Deserialize)]
struct Condition {
    r#type: String,
    status: String,
}

/// In order of name.
pub fn read(list: &[u8]) -> Result<Vec<Node>, Problem> {
    let mut nodes: Vec<Node> = items(&abridge(list)?)?;
    nodes.sort_by(|a, b| a.name.cmp(&b.name));
    nodes.dedup_by(|a, b| a.name == b.name);
    Ok(nodes)
}

/// The same list with only what a rehearsal reads, which is small enough for the page to keep.
pub fn abridge(list: &[u8]) -> Result<String, Problem> {
    let text =
        tranche_manifest::decode(list).map_err(|error| Field::Fleet.problem(error.message))?;
    let count = items::<IgnoredAny>(&text)?.len();
    within(
        "nodes",
        count.try_into().unwrap_or(u32::MAX),
        1..=MOST_NODES,
    )?;
    let mut items = items::<Item>(&text)?;
    for item in &mut items {
        if item.kind.as_ref().is_some_and(|it| it != "Node") || item.metadata.name.is_empty() {
            return Err(Field::Fleet.problem("every item must be a Node with a name"));
        }
        item.status.conditions.retain(|it| it.r#type == "Ready");
    }
    serde_json::to_string(&List { items }).map_err(|error| Field::Fleet.problem(error.to_string()))
}

/// Skips the fields that `T` lacks, so that a list of 100 MiB never becomes a tree.
fn items<T: DeserializeOwned>(list: &str) -> Result<Vec<T>, Problem> {
    let list: List<T> = serde_json::from_str(list).map_err(|error| {
        let cause = excerpt(&error.to_string());
        let message = format!("this is not the output of kubectl get nodes -o json: {cause}");
        Field::Fleet.problem(message).on(Some(error.line() as u64))
    })?;
    Ok(list.items)
}
