//! The nodes that the workload runs on.

use serde_json::Value;
use tranche_planner::objects::{Node, Workload};
use tranche_protocol::names::ZONE_LABEL;
use tranche_protocol::placement::Fit;

use crate::node_list::{self, MOST_NODES};
use crate::request::{Field, Problem, Request, within};

const MOST_ZONES: u32 = 26;

pub enum Source {
    Loaded(Vec<Node>),
    MadeUp { count: usize, zones: usize },
}

pub struct Fleet {
    /// Those on which the workload may have a pod, in order of name. There is at least one.
    pub nodes: Vec<Node>,
    /// The names of the others.
    pub unfit: Vec<String>,
}

impl Source {
    pub fn new(request: &Request, list: Option<&[u8]>) -> Result<Self, Problem> {
        Ok(match list {
            Some(list) => Self::Loaded(
                node_list::read(list)?
                    .into_iter()
                    .map(before_it_went_down)
                    .collect(),
            ),
            None => Self::MadeUp {
                count: within("nodes", request.nodes, 1..=MOST_NODES)? as usize,
                zones: within("zones", request.zones, 1..=MOST_ZONES)? as usize,
            },
        })
    }

    pub fn count_for(&self, workload: &Workload) -> usize {
        match self {
            Self::Loaded(nodes) => nodes.iter().filter(|node| fits(workload, node)).count(),
            Self::MadeUp { count, .. } => *count,
        }
    }

    pub fn fleet(self, workload: &Workload, object: &Value) -> Result<Fleet, Problem> {
        let all = match self {
            Self::Loaded(nodes) => nodes,
            Self::MadeUp { count, zones } => {
                make_up(count, zones, &object["spec"]["template"]["spec"])
            }
        };
        let all = all.into_iter();
        let (nodes, unfit): (Vec<_>, Vec<_>) = all.partition(|node| fits(workload, node));
        if nodes.is_empty() {
            return Err(Field::Fleet.problem(
                "no node fits the workload's nodeSelector, affinity and tolerations; load nodes that do",
            ));
        }
        Ok(Fleet {
            nodes,
            unfit: unfit.into_iter().map(|node| node.name).collect(),
        })
    }
}

/// A node that is down got its pod earlier, when it lacked the taints that Kubernetes gives it for being down.
fn before_it_went_down(mut node: Node) -> Node {
    let of_down_nodes = [
        "node.kubernetes.io/unreachable",
        "node.kubernetes.io/not-ready",
    ];
    node.taints
        .retain(|taint| !of_down_nodes.contains(&taint.key.as_str()));
    node
}

fn fits(workload: &Workload, node: &Node) -> bool {
    workload.placement.fit(node) == Fit::Wanted
}

/// Nodes with the labels that the pod asks for, dealt in turn to the zones `a`, `b` and so on.
fn make_up(count: usize, zones: usize, pod: &Value) -> Vec<Node> {
    let asked = labels_asked_for(pod);
    let zones = ('a'..='z').take(zones).cycle();
    let nodes = (0..count).zip(zones).map(|(index, zone)| {
        let (name, zone) = (format!("node-{index:04}"), zone.to_string());
        let usual = [
            (ZONE_LABEL, zone.as_str()),
            ("kubernetes.io/hostname", &name),
            ("kubernetes.io/os", "linux"),
            ("kubernetes.io/arch", "amd64"),
        ];
        tranche_sim::model::node(&name, &[&asked[..], &usual].concat())
    });
    nodes.collect()
}

/// By its `nodeSelector`, and by the first term of its required affinity.
fn labels_asked_for(pod: &Value) -> Vec<(&str, &str)> {
    let selector = pod["nodeSelector"].as_object().into_iter().flatten();
    let selected = selector.filter_map(|(key, value)| Some((key.as_str(), value.as_str()?)));
    let required =
        &pod["affinity"]["nodeAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"];
    let rules = required["nodeSelectorTerms"][0]["matchExpressions"].as_array();
    let required = rules.into_iter().flatten().filter_map(|rule| {
        let value = match rule["operator"].as_str()? {
            "In" => rule["values"][0].as_str()?,
            "Exists" => "",
            _ => return None,
        };
        Some((rule["key"].as_str()?, value))
    });
    selected.chain(required).collect()
}
