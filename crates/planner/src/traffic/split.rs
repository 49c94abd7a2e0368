//! How a release wants its requests divided.

use serde_json::{Map, Value, json};
use tranche_api::{RequestMatch, Step};
use tranche_protocol::names::{REVISION_LABEL, TEMPLATE_HASH_LABEL};

use crate::objects::Pod;

#[derive(Debug, Clone, Default, PartialEq)]
pub(crate) enum Routing {
    /// Put the route back as the user wrote it.
    #[default]
    Restored,
    /// Leave the route as it is, since this pass cannot tell what it should be.
    Unchanged,
    Divided(Box<Split>),
}

/// The pods that a Service selects: those of one revision, by that revision's label and its value.
/// `None` selects the pods of every revision.
#[derive(Debug, Clone, Default, PartialEq)]
pub(crate) struct Side(pub Option<(&'static str, String)>);

impl Side {
    pub const LABELS: [&str; 2] = [REVISION_LABEL, TEMPLATE_HASH_LABEL];

    pub fn like(pod: Option<&Pod>) -> Self {
        let label = |key: &'static str| Some((key, pod?.labels.get(key)?.into()));
        Self(Self::LABELS.into_iter().find_map(label))
    }
}

#[derive(Debug, Clone, Default, PartialEq)]
pub(crate) struct Split {
    pub stable: Side,
    pub canary: Side,
    /// The percentage of requests that the canary gets.
    pub weight: usize,
    pub matches: Vec<RequestMatch>,
    /// What the added Services select by, if the selector of the user's Service misses the stable pods.
    pub selector: Option<Map<String, Value>>,
}

impl Split {
    /// Every request goes to this side.
    pub fn only(side: Side) -> Self {
        Self {
            stable: side.clone(),
            canary: side,
            ..Self::default()
        }
    }

    pub fn of(step: &Step, stable: Side, canary: Side) -> Self {
        match step.traffic.map_or(0, |share| share.ceil(100)) {
            0 if step.matches().is_empty() => Self::only(stable),
            weight => Self {
                stable,
                canary,
                weight,
                matches: step.matches().to_vec(),
                selector: None,
            },
        }
    }

    /// What a step asks of the route, whichever pods the Services select.
    pub fn at(step: &Step) -> Self {
        Self::of(step, Side::default(), Side::default())
    }

    /// Its entry in an HTTPRoute's annotation.
    pub fn share(&self) -> Value {
        json!({"weight": self.weight, "matches": self.matches})
    }

    /// The new pods' share of the requests, in words, such as "matching requests, then 5%".
    pub fn describe(&self) -> String {
        let rest = self
            .stable
            .0
            .is_none()
            .then(|| "a share by pod count".into());
        let matching = (!self.matches.is_empty()).then(|| "matching requests".into());
        let weight = (self.weight > 0).then(|| format!("{}%", self.weight));
        let parts: Vec<String> = [matching, weight, rest].into_iter().flatten().collect();
        if parts.is_empty() {
            "0%".into()
        } else {
            parts.join(", then ")
        }
    }
}
