//! Checking a Rollout that comes from a file.

use jiff::Timestamp;
use serde_json::Value;

use super::error::{Fault, typed};
use crate::amount::Amount;
use crate::api::{Kind, Rollout, Window};

/// Reads a Rollout, and refuses what the API server would: a file has not been through it.
pub fn read(object: &Value) -> Result<Rollout, Fault> {
    let rollout: Rollout = typed(object)?;
    let known = serde_json::to_value(&rollout.spec).unwrap_or_default();
    if let Some(field) = unknown_field(&object["spec"], &known) {
        return Err(Fault::Rule(format!(
            "spec{field} is not a field of a Tranche Rollout"
        )));
    }
    Window::next(&rollout.spec.strategy.windows, Timestamp::UNIX_EPOCH)
        .map_err(|error| Fault::Rule(error.to_string()))?;
    let canary = &rollout.spec.strategy.canary;
    let out_of_range =
        |amount: Amount| amount.is_zero() || matches!(amount, Amount::Percent(101..));
    let by_node = !canary.spread_by.is_empty()
        || canary.steps.iter().any(|step| step.node_selector.is_some());
    let fault = if !(1..=50).contains(&canary.steps.len()) {
        "give between 1 and 50 steps"
    } else if canary
        .steps
        .iter()
        .any(|step| out_of_range(step.replicas) || step.max_unavailable.is_some_and(out_of_range))
    {
        "write a step's replicas and maxUnavailable as a count from 1, or a percentage from 1% to 100%"
    } else if by_node && rollout.spec.workload_ref.kind != Kind::DaemonSet {
        "remove nodeSelector and spreadBy: only a DaemonSet's pods belong to nodes"
    } else if canary.preflight && rollout.spec.workload_ref.kind != Kind::DaemonSet {
        "remove preflight: only a DaemonSet's pods belong to nodes"
    } else if canary.checks.iter().any(|check| check.kinds() != 1) {
        "give each check exactly one of prometheus, otherPods, nodeConditions, job and http"
    } else {
        return Ok(rollout);
    };
    Err(Fault::Rule(fault.into()))
}

/// The path of a field that was written and not read, unless it asks for nothing.
fn unknown_field(written: &Value, read: &Value) -> Option<String> {
    let idle = |value: &Value| {
        *value == false
            || value.as_array().is_some_and(Vec::is_empty)
            || value.as_object().is_some_and(|fields| fields.is_empty())
    };
    match written {
        Value::Object(fields) => fields
            .iter()
            .find_map(|(name, field)| match read.get(name) {
                Some(read) => unknown_field(field, read).map(|rest| format!(".{name}{rest}")),
                None => (!idle(field)).then(|| format!(".{name}")),
            }),
        Value::Array(items) => items.iter().enumerate().find_map(|(index, item)| {
            unknown_field(item, &read[index]).map(|rest| format!("[{index}]{rest}"))
        }),
        _ => None,
    }
}
