//! One PodDisruptionBudget, and Kubernetes' controller for it.

use tranche_planner::objects::DisruptionBudget;

use tranche_protocol::selector::Selector;

use super::api::{Api, Change};
use super::manifest::{BUDGET, BudgetSpec};

/// The user creates, changes or deletes the budget. A new spec has no status yet.
pub(super) fn apply(api: &mut Api, spec: Option<BudgetSpec>) {
    let Some(spec) = spec else {
        if api.disruption_budget.take().is_some() {
            api.record(Change::BudgetGone);
        }
        return;
    };
    let (key, value) = if spec.is_shared {
        ("tier", "edge")
    } else {
        ("app", "agent")
    };
    let budget = DisruptionBudget {
        name: BUDGET.into(),
        selector: Some(Selector {
            match_labels: [(key.into(), value.into())].into(),
            ..Selector::default()
        }),
        min_available: spec.is_minimum.then_some(spec.amount),
        max_unavailable: (!spec.is_minimum).then_some(spec.amount),
        ..DisruptionBudget::default()
    };
    put(api, spec, budget);
}

/// Works out `disruptionsAllowed`.
pub(super) fn sync(api: &mut Api) {
    let Some((spec, stored)) = api.disruption_budget.clone() else {
        return;
    };
    let desired = api.workload.as_ref().map_or(0, |it| it.desired);
    let needed = spec.needs(api.form.kind, desired);
    let healthy = api
        .all_pods()
        .filter(|pod| pod.ready_since.is_some() && !pod.terminating)
        .count();
    let is_unworkable = !spec.is_workable(api.form.kind);
    let allowed = (!is_unworkable).then_some(healthy.saturating_sub(needed));
    let counted = if allowed > Some(0) {
        desired.saturating_sub(healthy)
    } else {
        0
    };
    if (allowed, counted, is_unworkable) != (stored.allowed, stored.counted, stored.is_unworkable) {
        put(
            api,
            spec,
            DisruptionBudget {
                allowed,
                counted,
                is_unworkable,
                ..stored
            },
        );
    }
}

fn put(api: &mut Api, spec: BudgetSpec, mut budget: DisruptionBudget) {
    budget.version = api.version + 1;
    api.record(Change::Budget(Box::new(budget.clone())));
    api.disruption_budget = Some((spec, budget));
}
