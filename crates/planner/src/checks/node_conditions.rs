//! The `nodeConditions` check: conditions that must not turn `True` on an updated node.

use tranche_protocol::text::{excerpt, some_of};

use super::answer::CheckResult;
use super::sample::UpdatedNode;
use crate::objects::{Node, Store};

#[derive(Debug, Clone, PartialEq)]
pub struct NodeConditions {
    pub conditions: Vec<String>,
    pub nodes: Vec<UpdatedNode>,
}

impl NodeConditions {
    /// Fails if a condition turned `True` after the node got its new pod. A condition that was `True` before then is
    /// not the revision's fault.
    pub fn read(&self, nodes: &Store<Node>) -> CheckResult {
        let (mut turned, mut unknown) = (Vec::new(), Vec::new());
        for UpdatedNode { name, since } in &self.nodes {
            for condition in &self.conditions {
                let state = nodes
                    .get(name)
                    .and_then(|node| node.conditions.get(condition));
                match state.map(str::parse::<i64>) {
                    Some(Ok(second)) if second >= since.as_second() => {
                        turned.push((condition, name))
                    }
                    Some(Ok(_)) => {}
                    _ if state == Some("False") => {}
                    _ => unknown.push((condition, name)),
                }
            }
        }
        let named = |list: Vec<(&String, _)>| {
            some_of(
                list.into_iter()
                    .map(|(condition, node)| format!("{} on node {node}", excerpt(condition))),
            )
        };
        match (named(turned), named(unknown)) {
            (Some(turned), _) => CheckResult::Failed(format!("{turned} turned True")),
            (_, Some(unknown)) => CheckResult::Error(format!("nothing reports {unknown}")),
            (None, None) => CheckResult::Passed,
        }
    }
}
