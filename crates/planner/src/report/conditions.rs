//! The phase, the message and the conditions.

use jiff::Timestamp;
use tranche_api::{Condition, Phase, Rollout, Status};
use tranche_protocol::names;
use tranche_protocol::text::some_of;

use super::policy_account;
use crate::decision::contribution::{ConfigStaged, StatusSummary};
use crate::release::verdict_override;
use crate::view::input::{View, Webhooks};
use crate::view::predecessors;

pub(crate) fn report(
    rollout: &Rollout,
    view: &View<'_>,
    summary: StatusSummary,
    now: Timestamp,
    status: &mut Status,
) {
    let StatusSummary {
        phase,
        reason,
        mut message,
        blockers,
        ..
    } = summary;
    if let Some(error) = view.last_error {
        message += &format!(" The last attempt failed: {error}");
    }
    let settled = matches!(phase, Phase::Healthy | Phase::Disabled);
    let stalled = phase == Phase::Degraded;
    let of_phase = |holds| (Some(holds), reason, message.clone());
    let conditions = [
        ("Ready", of_phase(settled)),
        ("Reconciling", of_phase(!settled && !stalled)),
        ("Stalled", of_phase(stalled)),
        ("Protected", protection(rollout, view)),
    ];
    for (kind, finding) in conditions {
        set(status, condition(rollout, kind, finding, now));
    }
    status.observed_generation = rollout.metadata.generation;
    status.phase = Some(phase);
    status.message = message;
    status.blockers = blockers;
}

pub(crate) fn report_config(
    rollout: &Rollout,
    staged: ConfigStaged,
    now: Timestamp,
    status: &mut Status,
) {
    let truth = match staged {
        ConfigStaged::Absent => None,
        ConfigStaged::AsStored => return,
        ConfigStaged::Is(holds, reason, message) => Some((Some(holds), reason, message)),
    };
    set_or_remove(rollout, "ConfigStaged", truth, now, status);
}

pub(crate) fn report_guard(
    rollout: &Rollout,
    view: &View<'_>,
    now: Timestamp,
    status: &mut Status,
) {
    let guard = view
        .fleet
        .as_ref()
        .and_then(|fleet| fleet.workload.guard.as_ref());
    let truth = guard.and_then(|guard| {
        let revision = &verdict_override::guarded(guard, status)?.revision;
        if guard.reverted {
let message = format!("Revision {revision} is reverted at its source, and is kept out if it returns.");
return Some((Some(true), "Reverted", message));
}
let (reason, what) = match (guard.reapplied, guard.aborted) {
            (true, _) => ("Reapplied", "was applied again after its rollback, and was kept out"),
            (false, true) => ("Aborted", "was aborted, and is kept out if it is applied again"),
            (false, false) => ("RolledBack", "was rolled back, and is kept out if it is applied again"),
        };
        let message = format!("Revision {revision} {what}. Fix or revert it at its source, or use kubectl tranche recheck on {}.", rollout.metadata.name);
        Some((Some(true), reason, message))
    });
    set_or_remove(rollout, "Guarded", truth, now, status);
}

pub(crate) fn report_webhooks(
    rollout: &Rollout,
    webhooks: &Webhooks,
    now: Timestamp,
    status: &mut Status,
) {
    let truth = rollout.spec.notify.as_ref().filter(|names| !names.is_empty()).map(|names| {
        match some_of(names.iter().filter(|name| !webhooks.installed.contains_key(*name))) {
            Some(unknown) => (Some(false), "UnknownWebhook", format!("There is no webhook {unknown}. Add it to the chart value notifications.webhooks.")),
            None => (Some(true), "WebhooksKnown", format!("Notices go to {}.", names.join(", "))),
        }
    });
    set_or_remove(rollout, "Notifying", truth, now, status);
}

pub(crate) fn report_order(
    rollout: &Rollout,
    view: &View<'_>,
    now: Timestamp,
    status: &mut Status,
) {
    let after = &rollout.spec.after;
    let truth = (!after.is_empty()).then(|| match predecessors::fault(view.predecessors) {
        Some((reason, detail)) => (
            Some(false),
            reason,
            format!("Nothing can be released: {detail}."),
        ),
        None => (
            Some(true),
            "PredecessorsKnown",
            format!("It releases after {}.", after.join(", ")),
        ),
    });
    set_or_remove(rollout, "Ordered", truth, now, status);
}

/// Whether the chart's values allow all that the Rollout asks for, and the lookups that protect a DaemonSet.
pub(crate) fn report_support(
    rollout: &Rollout,
    view: &View<'_>,
    now: Timestamp,
    status: &mut Status,
) {
    let (canary, installed) = (&rollout.spec.strategy.canary, view.installed);
    let needs_jobs = canary.preflight || canary.checks.iter().any(|check| check.job.is_some());
    let routes = !canary.traffic_routings.is_empty();
    let endpoints = || {
        canary
            .checks
            .iter()
            .filter_map(|check| Some(&check.http.as_ref()?.endpoint))
    };
    let unknown =
        endpoints().filter(|name| !installed.is_some_and(|it| it.endpoints.contains(name)));
    let queries =
        !rollout.spec.disabled && canary.checks.iter().any(|check| check.prometheus.is_some());
    let wrong_account = installed
        .and_then(|it| it.wrong_policy_account.as_ref())
        .filter(|_| rollout.spec.workload_ref.kind.has_a_pod_per_node());
    let truth = if needs_jobs && !installed.is_some_and(|it| it.jobs) {
        Some((
            Some(false),
            "JobsNotEnabled",
            "Pre-flight and Job checks need the chart value jobs.enabled.".into(),
        ))
    } else if routes && view.network.is_none() {
        Some((
            Some(false),
            "TrafficNotEnabled",
            "trafficRoutings needs the chart value traffic.enabled.".into(),
        ))
    } else if let Some(unknown) = some_of(unknown) {
        Some((
            Some(false),
            "UnknownEndpoint",
            format!("There is no endpoint {unknown}. Add it to the chart value endpoints."),
        ))
    } else if queries && !installed.is_some_and(|it| it.prometheus) {
        let message = "The controller has no Prometheus, so a Prometheus check can never pass. Set the chart value prometheus.url.";
        Some((Some(false), "PrometheusNotSet", message.into()))
    } else if let Some(why) = wrong_account {
        let message = format!("{why} {}", policy_account::REMEDY);
        Some((Some(false), names::WRONG_POLICY_ACCOUNT, message))
    } else {
        (needs_jobs || routes || queries || endpoints().next().is_some()).then(|| {
            (
                Some(true),
                "Installed",
                "The chart's values allow all that it asks for.".into(),
            )
        })
    };
    set_or_remove(rollout, "Supported", truth, now, status);
}

fn set_or_remove(
    rollout: &Rollout,
    kind: &str,
    truth: Option<Truth<'_>>,
    now: Timestamp,
    status: &mut Status,
) {
    match truth {
        Some(truth) => set(status, condition(rollout, kind, truth, now)),
        None => status.conditions.retain(|stored| stored.kind != kind),
    }
}

fn set(status: &mut Status, condition: Condition) {
    match status
        .conditions
        .iter_mut()
        .find(|stored| stored.kind == condition.kind)
    {
        Some(stored) => *stored = condition,
        None => status.conditions.push(condition),
    }
}

/// Whether a condition holds, if that is known, with its reason and its message.
type Truth<'a> = (Option<bool>, &'a str, String);

fn protection<'a>(rollout: &'a Rollout, view: &View<'_>) -> Truth<'a> {
    let unprotected = |reason, message: &str| (Some(false), reason, message.to_owned());
    let stored = rollout.status.condition("Protected");
    match (&view.fleet, view.protection, stored) {
        _ if view.unmanaged => {
            unprotected("KindNotManaged", "Tranche is not installed for this kind.")
        }
        (None, ..) => unprotected("WorkloadMissing", "The workload does not exist."),
        _ if view.rival.is_some() => {
            unprotected("Conflict", "Another Rollout manages the workload.")
        }
        _ if rollout.spec.disabled => unprotected("Disabled", "spec.disabled is set."),
        (Some(fleet), ..) if fleet.workload.label.is_none() => unprotected(
            "LabelMissing",
            &format!(
                "The workload lacks the label {}. If its owner keeps removing it, add it to the owner's own manifest.",
                names::ROLLOUT_LABEL
            ),
        ),
        (_, Some(probe), _) => (Some(probe.protected), probe.reason, probe.message.clone()),
        // A restart is no news: the last proof stands until the next probe.
        (_, None, Some(stored)) if stored.status == "True" => {
            (Some(true), stored.reason.as_str(), stored.message.clone())
        }
        (_, None, _) => (
            None,
            "Probing",
            "The policy has not been probed yet.".into(),
        ),
    }
}

fn condition(
    rollout: &Rollout,
    kind: &str,
    (holds, reason, message): Truth<'_>,
    now: Timestamp,
) -> Condition {
    let status = match holds {
        Some(true) => "True",
        Some(false) => "False",
        None => "Unknown",
    };
    let unchanged = rollout
        .status
        .condition(kind)
        .filter(|stored| stored.status == status);
    Condition {
        kind: kind.into(),
        status: status.into(),
        reason: reason.into(),
        message,
        observed_generation: rollout.metadata.generation,
        last_transition_time: unchanged.map_or_else(
            || now.round(jiff::Unit::Second).unwrap_or(now),
            |stored| stored.last_transition_time,
        ),
    }
}
