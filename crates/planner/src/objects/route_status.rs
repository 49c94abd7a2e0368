//! What the Gateways say of an HTTPRoute.

use serde::Deserialize;
use serde_json::Value;
use tranche_protocol::text::excerpt;

/// One Gateway controller's word on one of the route's `parentRefs`.
#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Parent {
    parent_ref: Value,
    controller_name: String,
    conditions: Vec<Condition>,
}

#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct Condition {
    #[serde(rename = "type")]
    kind: String,
    status: String,
    reason: String,
    message: String,
    observed_generation: Option<i64>,
}

/// Later is worse.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Reception {
    Accepted,
    /// No Gateway has reported on the route at all.
    Unclaimed,
    /// This Gateway has yet to see the route's generation.
    Unseen(String),
    Refused(String),
}

impl Parent {
    fn reception(&self, generation: i64, is_our_fault: &impl Fn(&str) -> bool) -> Reception {
        let name = excerpt(self.parent_ref["name"].as_str().unwrap_or_default());
        let current = self
            .conditions
            .iter()
            .filter(|it| it.observed_generation.is_none_or(|it| it >= generation));
        let refusal = current.clone().find(|it| match (&*it.kind, &*it.status) {
            ("Accepted", "False") | ("PartiallyInvalid", "True") => true,
            ("ResolvedRefs", "False") => is_our_fault(&it.message),
            _ => false,
        });
        match refusal {
            Some(it) => Reception::Refused(format!(
                "the Gateway {name} says {}",
                excerpt(&format!(
                    "{}={} ({}): {}",
                    it.kind, it.status, it.reason, it.message
                ))
            )),
            None if current
                .clone()
                .any(|it| it.kind == "Accepted" && it.status == "True") =>
            {
                Reception::Accepted
            }
            None => Reception::Unseen(name),
        }
    }

    /// The greatest weight that its controller takes. Past it, AWS's controller stops updating the whole Gateway.
    pub(crate) fn greatest_weight(&self) -> Option<u64> {
        let (domain, _) = self.controller_name.split_once('/')?;
        domain.ends_with(".k8s.aws").then_some(999)
    }
}

/// The worst word on any of `parent_refs`. A controller may refuse a parent that is not its own, as Traefik does, so for
/// each parent the best word counts. `is_our_fault` says whether a message about a backend concerns the release.
pub(super) fn reception(
    parents: &[Parent],
    parent_refs: &Value,
    generation: i64,
    is_our_fault: impl Fn(&str) -> bool,
) -> Reception {
    // A controller may fill in the namespace, or name the listener that it has chosen.
    let is_of = |written: &Value, parent: &Parent| {
        let agrees = |field: &str| {
            written[field].is_null()
                || parent.parent_ref[field].is_null()
                || written[field] == parent.parent_ref[field]
        };
        ["name", "namespace", "sectionName", "port"]
            .into_iter()
            .all(agrees)
    };
    let best = |written: &Value| {
        let own = parents.iter().filter(|it| is_of(written, it));
        own.map(|it| it.reception(generation, &is_our_fault)).min()
    };
    let all = parent_refs
        .as_array()
        .into_iter()
        .flatten()
        .filter_map(best);
    all.max().unwrap_or(Reception::Unclaimed)
}
