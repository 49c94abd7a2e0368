//! Which nodes a DaemonSet wants a pod on.
//!
//! A node that is waiting for its pod shows up only as a count in the DaemonSet's status, and that count can be staler
//! than Tranche's view of the pods. So this module works out the nodes itself, by Kubernetes' rules.

use serde::Deserialize;

use crate::selector::{Labels, Operator, Requirement};

/// The fields of a pod spec that say where it may run.
#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Placement {
    node_name: Option<String>,
    node_selector: Labels,
    affinity: Affinity,
    tolerations: Vec<Toleration>,
    host_network: bool,
}

/// The parts of a node that decide whether a pod may run there.
#[derive(Debug, Clone, Copy)]
pub struct Candidate<'a> {
    pub name: &'a str,
    pub labels: &'a Labels,
    pub taints: &'a [Taint],
}

#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct Taint {
    pub key: String,
    pub value: String,
    pub effect: String,
}

/// What a DaemonSet does about one node.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Fit {
    /// The DaemonSet keeps a pod on the node.
    Wanted,
    /// The DaemonSet leaves a running pod on the node but creates no new one, because of a `NoSchedule` taint.
    Lingers,
    /// The DaemonSet removes its pod from the node.
    Unwanted,
}

#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Affinity {
    node_affinity: NodeAffinity,
}

#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(default)]
struct NodeAffinity {
    #[serde(rename = "requiredDuringSchedulingIgnoredDuringExecution")]
    required: Option<Terms>,
}

#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct Terms {
    node_selector_terms: Vec<Term>,
}

#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct Term {
    match_expressions: Vec<Requirement>,
    match_fields: Vec<Requirement>,
}

#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(default)]
pub struct Toleration {
    key: String,
    operator: String,
    value: String,
    effect: String,
}

impl Placement {
    pub fn fit<'a>(&self, node: impl Into<Candidate<'a>>) -> Fit {
        let node = node.into();
        let terms = self.affinity.node_affinity.required.as_ref();
        let selected = self
            .node_name
            .as_ref()
            .is_none_or(|name| *name == node.name)
            && self
                .node_selector
                .iter()
                .all(|(key, value)| node.labels.get(key) == Some(value))
            && terms.is_none_or(|terms| terms.alternatives().any(|term| term.admits(node)));
        let repelled = |effect| {
            node.taints
                .iter()
                .any(|taint| taint.effect == effect && !self.tolerates(taint))
        };
        if !selected || repelled("NoExecute") {
            Fit::Unwanted
        } else if repelled("NoSchedule") {
            Fit::Lingers
        } else {
            Fit::Wanted
        }
    }

    /// Whether the node has a pod. With `some_linger`, nodes that were tainted after their pod came still have it.
    pub fn runs_on<'a>(&self, node: impl Into<Candidate<'a>>, some_linger: bool) -> bool {
        let fit = self.fit(node);
        fit == Fit::Wanted || some_linger && fit == Fit::Lingers
    }

    /// Whether changing to `self` from `before` leaves without its pod a node that [has one](Self::runs_on).
    pub fn takes_the_pod_off<'a>(
        &self,
        node: impl Into<Candidate<'a>>,
        before: &Self,
        some_linger: bool,
    ) -> bool {
        let node = node.into();
        match before.fit(node) {
            // With a taint that is no longer tolerated, the pod is deleted for its update and not replaced.
            Fit::Wanted => self.fit(node) != Fit::Wanted,
            Fit::Lingers => some_linger && self.fit(node) == Fit::Unwanted,
            Fit::Unwanted => false,
        }
    }

    /// The names of the fields by which `new` may exclude a node that `self` admits. Each field is
    /// judged on its own, against any node that could exist and not only the cluster's current nodes.
    pub fn narrowed_by(&self, new: &Self) -> Vec<&'static str> {
        let affinity = match (
            &self.affinity.node_affinity.required,
            &new.affinity.node_affinity.required,
        ) {
            (_, None) => false,
            (None, Some(_)) => true,
            (Some(old), Some(new)) => !old
                .alternatives()
                .all(|old| new.alternatives().any(|new| old.implies(new))),
        };
        let mut required = new.node_selector.iter();
        let mut tolerated = self
            .tolerations
            .iter()
            .filter(|it| it.effect != "PreferNoSchedule");
        let fields = [
            (
                "nodeName",
                new.node_name.is_some() && new.node_name != self.node_name,
            ),
            (
                "nodeSelector",
                required.any(|(key, value)| self.node_selector.get(key) != Some(value)),
            ),
            ("affinity", affinity),
            (
                "tolerations",
                tolerated.any(|old| !new.tolerations.iter().any(|new| new.covers(old))),
            ),
        ];
        fields
            .into_iter()
            .filter_map(|(field, narrows)| narrows.then_some(field))
            .collect()
    }

    /// The node that a pod is bound to by `nodeName`, or else the node that its DaemonSet named in its node affinity.
    pub fn only_node(&self) -> Option<&str> {
        self.node_name
            .as_deref()
            .or_else(|| self.affinity.only_node())
    }

    fn tolerates(&self, taint: &Taint) -> bool {
        // The DaemonSet controller adds these tolerations to every pod.
        let built_in = match (
            taint.key.strip_prefix("node.kubernetes.io/"),
            taint.effect.as_str(),
        ) {
            (Some("not-ready" | "unreachable"), "NoExecute") => true,
            (
                Some("disk-pressure" | "memory-pressure" | "pid-pressure" | "unschedulable"),
                "NoSchedule",
            ) => true,
            (Some("network-unavailable"), "NoSchedule") => self.host_network,
            _ => false,
        };
        built_in || self.tolerations.iter().any(|it| it.tolerates(taint))
    }
}

impl Affinity {
    /// The node that a DaemonSet has tied its pod to.
    pub fn only_node(&self) -> Option<&str> {
        let term = self
            .node_affinity
            .required
            .as_ref()?
            .node_selector_terms
            .first()?;
        term.match_fields
            .first()?
            .values
            .first()
            .map(String::as_str)
    }
}

impl Toleration {
    pub fn tolerates(&self, taint: &Taint) -> bool {
        (self.effect.is_empty() || self.effect == taint.effect)
            && (self.key.is_empty() || self.key == taint.key)
            && self.admits(&taint.value)
    }

    /// `Gt` and `Lt` compare the taint's value with this one's, and match nothing unless both are numbers.
    fn admits(&self, value: &str) -> bool {
        let numbers = value
            .parse::<i64>()
            .ok()
            .zip(self.value.parse::<i64>().ok());
        match self.operator.as_str() {
            "Exists" => true,
            "Gt" => numbers.is_some_and(|(of_taint, own)| of_taint > own),
            "Lt" => numbers.is_some_and(|(of_taint, own)| of_taint < own),
            _ => self.value == value,
        }
    }

    /// Whether this tolerates every taint that `other` does.
    fn covers(&self, other: &Self) -> bool {
        (self.key.is_empty() || self.key == other.key)
            && (self.effect.is_empty() || self.effect == other.effect)
            && match other.operator.as_str() {
                _ if self.operator == "Exists" => true,
                "Exists" => false,
                "Gt" | "Lt" => {
                    self.operator == other.operator
                        && (self.value == other.value || self.admits(&other.value))
                }
                _ => self.admits(&other.value),
            }
    }
}

impl Terms {
    /// The non-empty terms, of which a node must match one. An empty term matches no node.
    fn alternatives(&self) -> impl Iterator<Item = &Term> {
        let terms = self.node_selector_terms.iter();
        terms.filter(|term| !term.match_expressions.is_empty() || !term.match_fields.is_empty())
    }
}

/// Whether every node that meets `ours` meets `theirs`.
fn implies(ours: &Requirement, theirs: &Requirement) -> bool {
    use Operator::*;
    let listed = |value: &String| theirs.values.contains(value);
    ours.key == theirs.key
        && match (ours.operator, theirs.operator) {
            (In, In) => ours.values.iter().all(listed),
            (In, NotIn) => !ours.values.iter().any(listed),
            (NotIn, NotIn) => theirs
                .values
                .iter()
                .all(|value| ours.values.contains(value)),
            (In | Gt | Lt, Exists) | (DoesNotExist, NotIn) => true,
            _ => ours == theirs,
        }
}

impl Term {
    fn implies(&self, other: &Self) -> bool {
        let all_follow = |ours: &[Requirement], theirs: &[Requirement]| {
            theirs
                .iter()
                .all(|their| ours.iter().any(|our| implies(our, their)))
        };
        all_follow(&self.match_expressions, &other.match_expressions)
            && all_follow(&self.match_fields, &other.match_fields)
    }

    fn admits(&self, node: Candidate<'_>) -> bool {
        self.match_expressions
            .iter()
            .all(|rule| rule.admits(node.labels.get(&rule.key)))
            && self
                .match_fields
                .iter()
                .all(|rule| rule.admits(Some(node.name)))
    }
}
