//! A DaemonSet is held as `OnDelete`. Its `rollingUpdate` stays in place, where the user can edit
//! it, but where the API server no longer validates it.

use serde_json::Value;
use tranche_protocol::amount::Amount;

use super::definition::{Kind, Override};
use super::rolling_update;
use crate::decision::Refusal;
use crate::saved_strategy::SavedStrategy;
use crate::workload::Workload;

const TYPE: &[&str] = &["spec", "updateStrategy", "type"];

pub const KIND: Kind = Kind {
    overrides: &[Override {
        path: TYPE,
        held: |_| Some("OnDelete".into()),
    }],
    looks_held: |workload| workload.has(TYPE, "OnDelete"),
    check,
    is_defaulted_later: false,
    warning,
};

fn check(saved: &mut SavedStrategy, workload: &Workload) -> Result<(), Refusal> {
    match saved.get(TYPE).map(Value::as_str) {
        Some(Some("OnDelete")) => Ok(()),
        Some(Some("RollingUpdate")) | None => check_rolling_update(workload),
        Some(_) => Err(invalid("type must be RollingUpdate or OnDelete")),
    }
}

fn check_rolling_update(workload: &Workload) -> Result<(), Refusal> {
    let unavailable = limit(workload, "maxUnavailable")?.unwrap_or(Amount::Count(1));
    let surge = limit(workload, "maxSurge")?.unwrap_or(Amount::Count(0));
    match (unavailable.is_zero(), surge.is_zero()) {
        (true, true) => Err(invalid(
            "rollingUpdate.maxUnavailable cannot be 0 when maxSurge is 0",
        )),
        (false, false) => Err(invalid(
            "rollingUpdate.maxUnavailable must be 0 when maxSurge is not 0",
        )),
        _ => Ok(()),
    }
}

fn limit(workload: &Workload, name: &str) -> Result<Option<Amount>, Refusal> {
    let path = ["spec", "updateStrategy", "rollingUpdate", name];
    rolling_update::limit(&path, workload.get(&path)?.as_ref(), 100)
}

fn invalid(fault: &str) -> Refusal {
    Refusal::Strategy(format!("spec.updateStrategy.{fault}"))
}

/// Kubernetes removes a DaemonSet's pods from nodes that no longer fit, whatever the strategy. Unless
/// the user has allowed that, a write that would do it is refused.
fn warning(old: &Workload, new: &Workload) -> Option<String> {
    if !old.allows_narrowing() && !new.allows_narrowing() {
        return None;
    }
    let fields = old.placement()?.narrowed_by(&new.placement()?);
    (!fields.is_empty()).then(|| {
        format!(
            "the change to {} narrows where the pod may run. A hold cannot stage this: pods on \
             nodes that no longer fit can be removed at once",
            fields.join(", ")
        )
    })
}
