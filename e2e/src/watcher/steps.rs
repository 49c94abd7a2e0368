//! A Rollout's steps, read as the documentation describes them.

use jiff::SignedDuration;
use serde_json::{Value, json};

use crate::api::{items, text};

pub struct Step {
    replicas: Value,
    node_selector: Value,
    pub max_unavailable: Value,
    /// The soak in seconds. Without one, the gate needs an approval.
    pub pause: Option<f64>,
    /// Whether its pods come on top of the old ones.
    pub adds_pods: bool,
}

/// A Rollout's duration, in seconds.
pub fn span(written: &Value) -> Option<f64> {
    let Value::String(text) = written else {
        return written.as_f64();
    };
    let with_units = || {
        text.parse()
            .ok()
            .map(|duration: SignedDuration| duration.as_secs_f64())
    };
    text.parse().ok().or_else(with_units)
}

impl Step {
    /// The steps as written, and one more that covers whatever they leave.
    pub fn read_all(canary: &Value) -> Vec<Self> {
        let adds_pods = canary["enableExtraWorkloadForCanary"] == true;
        let read = |step| Self {
            adds_pods,
            ..Self::read(step)
        };
        let mut steps: Vec<_> = items(&canary["steps"]).iter().map(read).collect();
        if let Some(last) = steps
            .last_mut()
            .filter(|last| adds_pods && last.replicas == "100%")
        {
            last.pause = last.pause.or(Some(0.0));
        }
        steps.push(Self::read(&json!({"replicas": "100%"})));
        steps
    }

    pub fn takes_the_same_as(&self, other: &Self) -> bool {
        self.replicas == other.replicas && self.node_selector == other.node_selector
    }

    /// How many of `total` pods are new once it is done.
    pub fn goal(&self, total: usize) -> usize {
        resolve(&self.replicas, total).unwrap_or(0)
    }

    pub fn takes_all(&self, total: usize) -> bool {
        self.node_selector.is_null() && !self.adds_pods && self.goal(total) >= total
    }

    pub fn covers(&self, node_labels: &Value) -> bool {
        let mut labels = self.node_selector["matchLabels"]
            .as_object()
            .into_iter()
            .flatten();
        labels.all(|(key, value)| node_labels[key] == *value)
            && items(&self.node_selector["matchExpressions"])
                .iter()
                .all(|expression| {
                    let label = &node_labels[text(&expression["key"])];
                    match text(&expression["operator"]) {
                        "In" => items(&expression["values"]).contains(label),
                        "NotIn" => !items(&expression["values"]).contains(label),
                        "Exists" => !label.is_null(),
                        _ => label.is_null(),
                    }
                })
    }

    fn read(step: &Value) -> Self {
        Self {
            replicas: step["replicas"].clone(),
            node_selector: step["nodeSelector"].clone(),
            max_unavailable: step["maxUnavailable"].clone(),
            pause: span(&step["pause"]["duration"]),
            adds_pods: false,
        }
    }
}

/// A count, or a percentage of `total` rounded up.
pub fn resolve(amount: &Value, total: usize) -> Option<usize> {
    match amount {
        Value::String(text) => {
            Some((text.strip_suffix('%')?.parse::<usize>().ok()? * total).div_ceil(100))
        }
        count => count.as_u64().map(|count| count as usize),
    }
}
