//! What a pod asks of its node, as the scheduler counts it.

use std::collections::BTreeMap;

use serde_json::Value;

/// The amount of each resource, in thousandths of its unit: `250m` of CPU is 250, and `1Ki` of memory is 1,024,000.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Requests(pub BTreeMap<String, u64>);

impl Requests {
    pub fn of(pod_spec: &Value) -> Self {
        let containers = |list: &str| pod_spec[list].as_array().into_iter().flatten();
        let (mut lasting, mut peak) = (Self::default(), Self::default());
        for init in containers("initContainers") {
            let beside_sidecars = lasting
                .clone()
                .merge(Self::stated(init), u64::saturating_add);
            match init["restartPolicy"] == "Always" {
                true => lasting = beside_sidecars,
                false => peak = peak.merge(beside_sidecars, u64::max),
            }
        }
        let all = containers("containers").fold(lasting, |sum, it| {
            sum.merge(Self::stated(it), u64::saturating_add)
        });
        let mut all = all.merge(peak, u64::max);
        // A pod-level limit counts as the request only for a resource that no container asks for.
        for (resource, limit) in quantities(&pod_spec["resources"]["limits"]) {
            all.0.entry(resource).or_insert(limit);
        }
        all.0.extend(quantities(&pod_spec["resources"]["requests"]));
        all
    }

    pub fn limits_of(container: &Value) -> Self {
        Self(quantities(&container["resources"]["limits"]).collect())
    }

    /// The amounts by which these requests exceed `other`. A resource that `other` covers in full is left out.
    pub fn beyond(self, other: Self) -> Self {
        let mut left = self.merge(other, u64::saturating_sub);
        left.0.retain(|_, amount| *amount > 0);
        left
    }

    /// Formats thousandths as a Kubernetes quantity, such as `250m`, `2` or `64Mi`.
    pub fn quantity(amount: u64) -> String {
        match (amount % (1000 << 20), amount % 1000) {
            (0, _) if amount > 0 => format!("{}Mi", amount / (1000 << 20)),
            (_, 0) => (amount / 1000).to_string(),
            _ => format!("{amount}m"),
        }
    }

    /// One container's requests. A resource that has a limit and no request is requested at its limit.
    fn stated(container: &Value) -> Self {
        Self(
            ["limits", "requests"]
                .iter()
                .flat_map(|field| quantities(&container["resources"][field]))
                .collect(),
        )
    }

    fn merge(mut self, other: Self, combine: fn(u64, u64) -> u64) -> Self {
        for (resource, amount) in other.0 {
            let own = self.0.entry(resource).or_default();
            *own = combine(*own, amount);
        }
        self
    }
}

fn quantities(list: &Value) -> impl Iterator<Item = (String, u64)> {
    let entries = list.as_object().into_iter().flatten();
    entries.filter_map(|(resource, quantity)| {
        Some((resource.clone(), thousandths(quantity.as_str()?)?))
    })
}

/// A quantity in its own unit, such as cores or bytes.
pub(crate) fn units(quantity: &str) -> Option<f64> {
    Some(thousandths(quantity)? as f64 / 1000.0)
}

/// Reads a quantity in any form that the API server stores.
fn thousandths(quantity: &str) -> Option<u64> {
    let number = quantity.trim_end_matches(char::is_alphabetic);
    let suffix = &quantity[number.len()..];
    let power = |suffixes: &[&str]| {
        suffixes
            .iter()
            .position(|it| *it == suffix)
            .map(|it| it as i32)
    };
    let decimal =
        power(&["n", "u", "m", "", "k", "M", "G", "T", "P", "E"]).map(|it| 1000_f64.powi(it - 2));
    let binary =
        power(&["Ki", "Mi", "Gi", "Ti", "Pi", "Ei"]).map(|it| 1000.0 * 1024_f64.powi(it + 1));
    Some((number.parse::<f64>().ok()? * decimal.or(binary)?).round() as u64)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn quantities_are_read_in_every_stored_form() {
        for (quantity, expected) in [
            ("250m", 250),
            ("2", 2000),
            ("1k", 1_000_000),
            ("1Ki", 1_024_000),
            ("3Gi", 3_221_225_472_000),
            ("12e3", 12_000_000),
            ("1500u", 2),
        ] {
            assert_eq!(thousandths(quantity), Some(expected), "{quantity}");
        }
        assert_eq!(["", "Mi", "1X"].map(thousandths), [None; 3]);
    }

    #[test]
    fn a_pod_asks_for_the_most_that_runs_at_any_one_time() {
        let asks = |cpu: &str| json!({"resources": {"requests": {"cpu": cpu}}});
        let sidecar = json!({"restartPolicy": "Always", "resources": {"limits": {"cpu": "1"}}});
        for (spec, cpu) in [
            (
                json!({"containers": [asks("1"), asks("2")], "initContainers": [asks("2")]}),
                3,
            ),
            (
                json!({"containers": [asks("1")], "initContainers": [asks("4"), sidecar]}),
                4,
            ),
            (
                json!({"containers": [asks("1")], "initContainers": [sidecar, asks("4")]}),
                5,
            ),
            (
                json!({"containers": [asks("3")], "initContainers": [sidecar]}),
                4,
            ),
            (
                json!({"containers": [asks("1")], "resources": {"requests": {"cpu": "2"}}}),
                2,
            ),
            (
                json!({"containers": [asks("1")], "resources": {"limits": {"cpu": "2"}}}),
                1,
            ),
        ] {
            assert_eq!(Requests::of(&spec).0["cpu"], cpu * 1000, "{spec}");
        }
    }
}
