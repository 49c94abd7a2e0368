//! Checking a Rollout that comes from a file.

use jiff::Timestamp;
use serde_json::Value;

use super::error::{Fault, typed};
use crate::amount::Amount;
use crate::api::{Kind, Rollout, Spec, Step, WRITE_REPLICAS, WRITE_WORKLOAD_REF, Window};

/// Reads a Rollout, and refuses what the API server would: a file has not been through it.
pub fn read(object: &Value) -> Result<Rollout, Fault> {
    let mut steps = object["spec"]["strategy"]["canary"]["steps"]
        .as_array()
        .into_iter()
        .flatten();
    if object["spec"].get("objectRef").is_some() {
        return Err(Fault::Rule(WRITE_WORKLOAD_REF.into()));
    } else if steps.any(|step| step.get("weight").is_some()) {
        return Err(Fault::Rule(WRITE_REPLICAS.into()));
    }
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
    } else if let Some(fault) = kind_fault(&rollout.spec).or_else(|| traffic_fault(&rollout.spec)) {
        fault
    } else {
        return Ok(rollout);
    };
    Err(Fault::Rule(fault.into()))
}

fn kind_fault(spec: &Spec) -> Option<&'static str> {
    let (canary, kind) = (&spec.strategy.canary, spec.workload_ref.kind);
    Some(if spec.workload_ref.api_version != kind.api_version() {
        "write workloadRef.apiVersion as apps/v1, or as apps.kruise.io/v1alpha1 for a CloneSet"
    } else if canary.enable_extra_workload_for_canary && kind != Kind::Deployment {
        "remove enableExtraWorkloadForCanary: only a Deployment can have extra pods"
    } else if !canary.traffic_routings.is_empty() && kind == Kind::DaemonSet {
        "remove trafficRoutings: Tranche routes no traffic to a DaemonSet"
    } else if spec.stage_config.is_some() && kind == Kind::CloneSet {
        "remove stageConfig: a CloneSet may update a pod in place, and leave it its old config"
    } else {
        return None;
    })
}

fn traffic_fault(spec: &Spec) -> Option<&'static str> {
    let (steps, routings) = (
        &spec.strategy.canary.steps,
        &spec.strategy.canary.traffic_routings,
    );
    let ingress = routings.first().and_then(|it| it.ingress.as_ref());
    let suits_an_ingress = |step: &Step| {
        let headers = || step.matches().iter().flat_map(|it| &it.headers);
        let cookies = headers().filter(|it| it.is_cookie()).count();
        headers().count() == step.matches().len()
            && cookies <= 1
            && step.matches().len() - cookies <= 1
    };
    Some(if routings.len() > 1 {
        "give one entry in trafficRoutings; it may have both ingress and gateway"
    } else if routings
        .iter()
        .any(|it| it.ingress.is_none() && it.gateway.is_none())
    {
        "give trafficRoutings an ingress, a gateway or both"
    } else if ingress
        .and_then(|it| it.class_type.as_deref())
        .is_some_and(|it| !["", "nginx"].contains(&it))
    {
        "write classType as nginx: Tranche has no Lua providers"
    } else if steps
        .iter()
        .filter_map(|it| it.traffic)
        .any(|it| !matches!(it, Amount::Percent(..=100)))
    {
        "write traffic as a percentage from 0% to 100%"
    } else if routings.is_empty() && steps.iter().any(Step::routes_traffic) {
        "add trafficRoutings, or remove each step's traffic and matches"
    } else if steps
        .iter()
        .flat_map(Step::matches)
        .any(|it| it.headers.is_empty())
    {
        "give each of a step's matches a header"
    } else if ingress.is_some() && !steps.iter().all(suits_an_ingress) {
        "an Ingress takes one header and one canary-by-cookie: give each in a match of its own"
    } else {
        return None;
    })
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
