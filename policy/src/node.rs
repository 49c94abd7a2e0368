//! The parts of a Node that decide whether a DaemonSet wants a pod there.

use serde_json::Value;
use tranche_protocol::placement::{Candidate, Taint};
use tranche_protocol::selector::Labels;

use crate::lookup;

pub struct Node {
    name: String,
    labels: Labels,
    taints: Vec<Taint>,
}

impl Node {
    pub fn new(metadata: &Value, spec: &Value) -> Self {
        let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
        let taint = |it: &Value| Taint {
            key: text(&it["key"]),
            value: text(&it["value"]),
            effect: text(&it["effect"]),
        };
        Self {
            name: text(&metadata["name"]),
            labels: lookup::labels(metadata),
            taints: spec["taints"]
                .as_array()
                .into_iter()
                .flatten()
                .map(taint)
                .collect(),
        }
    }
}

impl<'a> From<&'a Node> for Candidate<'a> {
    fn from(
        Node {
            name,
            labels,
            taints,
        }: &'a Node,
    ) -> Self {
        Self {
            name,
            labels,
            taints,
        }
    }
}
