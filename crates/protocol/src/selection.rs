//! Which workloads a ClusterRolloutPolicy selects, and what their Rollouts are called. The policy module needs both as a
//! DaemonSet is created, before the controller has seen it.

#[cfg(feature = "crd")]
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::names::OPT_OUT_LABEL;
use crate::selector::{Labels, Selector};
use crate::text::digest;

/// A Rollout's name becomes a label's value.
const LONGEST_NAME: usize = 63;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "crd", derive(JsonSchema))]
#[serde(rename_all = "camelCase", default)]
pub struct Selection {
    /// The kinds of workload to protect. The default is DaemonSet.
    #[cfg_attr(feature = "crd", schemars(length(min = 1, max = 4)))]
    pub kinds: Vec<String>,
    /// The labels that a workload's namespace must have. The default selects every namespace.
    pub namespace_selector: Selector,
    /// The labels that a workload must have. The default selects every workload.
    pub selector: Selector,
}

impl Default for Selection {
    fn default() -> Self {
        Self {
            kinds: vec!["DaemonSet".into()],
            namespace_selector: Selector::default(),
            selector: Selector::default(),
        }
    }
}

impl Selection {
    pub fn selects(&self, kind: &str, namespace: &Labels, workload: &Labels) -> bool {
        self.kinds.iter().any(|it| it == kind)
            && self.namespace_selector.matches(namespace)
            && self.selector.matches(workload)
    }
}

pub fn opts_out(workload: &Labels) -> bool {
    workload.get(OPT_OUT_LABEL) == Some("true")
}

/// The name of the Rollout that a policy keeps for a workload, such as `agent.daemonset`. It is not the workload's own
/// name, because a chart that brings a Rollout of that name could then not be installed.
pub fn rollout_name(kind: &str, workload: &str) -> String {
    let suffix = format!(".{}", kind.to_ascii_lowercase());
    if workload.len() + suffix.len() <= LONGEST_NAME {
        return format!("{workload}{suffix}");
    }
    let suffix = format!("-{}{suffix}", digest(workload));
    let stem: String = workload.chars().take(LONGEST_NAME - suffix.len()).collect();
    format!("{}{suffix}", stem.trim_end_matches(['-', '.']))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_rollouts_name_fits_a_label_and_tells_workloads_apart() {
        assert_eq!(rollout_name("DaemonSet", "agent"), "agent.daemonset");
        let long = |end| format!("{}.{}{end}", "a".repeat(41), "b".repeat(100));
        let [one, other] = ["x", "y"].map(|end| rollout_name("DaemonSet", &long(end)));
        assert!(
            one != other && one.len() <= LONGEST_NAME && !one.contains(".-"),
            "{one}"
        );
    }
}
