//! The phase, the message and the conditions.

use tranche_api::{Condition, Overview, Phase, Reason, Rollout, Status};
use tranche_protocol::names;
use tranche_protocol::text::some_of;

use super::policy_account;
use crate::decision::contribution::ConditionState;
use crate::decision::merge::Decision;
use crate::pass::Pass;
use crate::release::verdict_override;
use crate::view::input::View;
use crate::view::predecessors;

pub(crate) fn report(pass: &mut Pass<'_>, decision: &Decision) {
    let (rollout, view, summary) = (pass.rollout, pass.view, &decision.summary);
    let is_damaged = rollout.status.unreadable.is_some();
    if is_damaged {
        // Only its summary is written.
        pass.status = rollout.status.clone();
    }
    let mut message = summary.message.clone();
    if let Some(error) = view.last_error {
        message += &format!(" The last attempt failed: {error}");
    }
    let is_settled = matches!(summary.phase, Phase::Healthy | Phase::Disabled);
    let is_stalled = summary.phase == Phase::Degraded;
    for (kind, holds) in [
        ("Ready", is_settled),
        ("Reconciling", !is_settled && !is_stalled),
        ("Stalled", is_stalled),
    ] {
        set(
            pass,
            kind,
            Some(&ConditionState::new(holds, summary.reason, &message)),
        );
    }
    set(pass, "Protected", Some(&protected(rollout, view)));
    for update in &decision.merged.conditions {
        set(pass, update.kind, update.state.as_ref());
    }
    if !is_damaged {
        let others = [
            ("Guarded", guarded(rollout, view, &pass.status)),
            ("Ordered", ordered(rollout, view)),
            ("Supported", supported(rollout, view)),
            ("Notifying", notifying(rollout, view)),
        ];
        others
            .iter()
            .for_each(|(kind, state)| set(pass, kind, state.as_ref()));
    }
    let status = &mut pass.status;
    (status.observed_generation, status.phase) = (rollout.metadata.generation, Some(summary.phase));
    (status.message, status.blockers) = (message, summary.blockers.clone());
    status.overview = Overview::of(
        &rollout.spec,
        status,
        pass.now.round(jiff::Unit::Second).unwrap_or(pass.now),
    );
}

/// Sets or removes one condition. It keeps its time unless its status changes.
fn set(pass: &mut Pass<'_>, kind: &str, state: Option<&ConditionState>) {
    let conditions = &mut pass.status.conditions;
    let Some(state) = state else {
        return conditions.retain(|stored| stored.kind != kind);
    };
    let status = match state.holds {
        Some(true) => "True",
        Some(false) => "False",
        None => "Unknown",
    };
    let unchanged = pass
        .rollout
        .status
        .condition(kind)
        .filter(|stored| stored.status == status);
    let now = || pass.now.round(jiff::Unit::Second).unwrap_or(pass.now);
    let condition = Condition {
        kind: kind.into(),
        status: status.into(),
        reason: state.reason.to_string(),
        message: state.message.clone(),
        observed_generation: pass.rollout.metadata.generation,
        last_transition_time: unchanged.map_or_else(now, |stored| stored.last_transition_time),
    };
    match conditions.iter_mut().find(|stored| stored.kind == kind) {
        Some(stored) => *stored = condition,
        None => conditions.push(condition),
    }
}

fn protected(rollout: &Rollout, view: &View<'_>) -> ConditionState {
    let unprotected = |reason, message: &str| ConditionState::new(false, reason, message);
    match (
        &view.fleet,
        view.protection,
        rollout.status.condition("Protected"),
    ) {
        _ if view.unmanaged => unprotected(
            Reason::KindNotManaged,
            "Tranche is not installed for this kind.",
        ),
        (None, ..) => unprotected(Reason::WorkloadMissing, "The workload does not exist."),
        _ if view.rival.is_some() => {
            unprotected(Reason::Conflict, "Another Rollout manages the workload.")
        }
        _ if rollout.spec.disabled => unprotected(Reason::Disabled, "spec.disabled is set."),
        (Some(fleet), ..) if fleet.workload.label.is_none() => {
            let label = names::ROLLOUT_LABEL;
            let message = format!(
                "The workload lacks the label {label}. If its owner keeps removing it, add it to the owner's own manifest."
            );
            unprotected(Reason::LabelMissing, &message)
        }
        (_, Some(probe), _) => ConditionState::new(probe.protected, probe.reason, &probe.message),
        // After a restart of the controller, the last proof stands until the next probe.
        (_, None, Some(stored)) if stored.status == "True" => {
            ConditionState::new(true, Reason::PolicyAnswered, &stored.message)
        }
        (_, None, _) => ConditionState {
            holds: None,
            reason: Reason::Probing,
            message: "The controller has not yet checked that the policy holds a change.".into(),
        },
    }
}

fn guarded(rollout: &Rollout, view: &View<'_>, status: &Status) -> Option<ConditionState> {
    let guard = view.fleet.as_ref()?.workload.guard.as_ref()?;
    let revision = &verdict_override::guarded(guard, status)?.revision;
    if guard.reverted {
        let message = format!(
            "The stable template has been applied again. Revision {revision} is still kept out if it returns."
        );
        return Some(ConditionState::new(true, Reason::Reverted, message));
    }
    let (reason, what) = match (guard.reapplied, guard.aborted) {
        (true, _) => (
            Reason::Reapplied,
            "was applied again after its rollback, and was kept out",
        ),
        (false, true) => (
            Reason::Aborted,
            "was aborted, and is kept out if it is applied again",
        ),
        (false, false) => (
            Reason::RolledBack,
            "was rolled back, and is kept out if it is applied again",
        ),
    };
    let message = format!(
        "Revision {revision} {what}. Fix or revert it where you deploy from. To try it again as it is, run {}.",
        rollout.command("recheck")
    );
    Some(ConditionState::new(true, reason, message))
}

fn ordered(rollout: &Rollout, view: &View<'_>) -> Option<ConditionState> {
    let after = &rollout.spec.after;
    (!after.is_empty()).then(|| match predecessors::fault(view.predecessors) {
        Some((reason, detail)) => {
            ConditionState::new(false, reason, format!("Nothing can be released: {detail}."))
        }
        None => ConditionState::new(
            true,
            Reason::PredecessorsKnown,
            format!("It releases after {}.", after.join(", ")),
        ),
    })
}

fn notifying(rollout: &Rollout, view: &View<'_>) -> Option<ConditionState> {
    let names = rollout
        .spec
        .notify
        .as_ref()
        .filter(|names| !names.is_empty())?;
    let is_unknown = |name: &&String| {
        !view
            .webhooks
            .is_some_and(|it| it.installed.contains_key(*name))
    };
    Some(match some_of(names.iter().filter(is_unknown)) {
        Some(unknown) => {
            let message = format!(
                "There is no webhook {unknown}. Add it to the chart value notifications.webhooks."
            );
            ConditionState::new(false, Reason::UnknownWebhook, message)
        }
        None => ConditionState::new(
            true,
            Reason::WebhooksKnown,
            format!("Notices go to {}.", names.join(", ")),
        ),
    })
}

/// Whether the chart's values allow all that the Rollout asks for, and the lookups that protect a DaemonSet.
fn supported(rollout: &Rollout, view: &View<'_>) -> Option<ConditionState> {
    let (canary, installed) = (&rollout.spec.strategy.canary, view.installed);
    let needs_jobs = canary.preflight || canary.checks.iter().any(|check| check.job.is_some());
    let reads_logs = canary.checks.iter().any(|check| check.logs.is_some());
    let stages_secrets = rollout.spec.stages_secrets();
    let cordons = canary.prepare_node.as_ref().is_some_and(|it| it.cordons());
    let routes = !canary.traffic_routings.is_empty();
    let queries =
        !rollout.spec.disabled && canary.checks.iter().any(|check| check.prometheus.is_some());
    let endpoints = || {
        canary
            .checks
            .iter()
            .filter_map(|check| Some(&check.http.as_ref()?.endpoint))
    };
    let unknown =
        endpoints().filter(|name| !installed.is_some_and(|it| it.endpoints.contains(name)));
    let wrong_account = installed
        .and_then(|it| it.wrong_policy_account.as_ref())
        .filter(|_| rollout.spec.workload_ref.kind.has_a_pod_per_node());
    let (reason, message) = if needs_jobs && !installed.is_some_and(|it| it.jobs) {
        (
            Reason::JobsNotEnabled,
            "Pre-flight and Job checks need the chart value jobs.enabled.".into(),
        )
    } else if reads_logs && !installed.is_some_and(|it| it.log_checks) {
        (
            Reason::LogChecksNotEnabled,
            "A logs check needs the chart value logChecks.enabled.".into(),
        )
    } else if stages_secrets && !installed.is_some_and(|it| it.secrets) {
        let namespace = &rollout.metadata.namespace;
        (
            Reason::SecretsNotAllowed,
            format!(
                "To stage a Secret, add {namespace} to the chart value stageConfig.secretNamespaces."
            ),
        )
    } else if cordons && !view.may_cordon() {
        (
            Reason::PrepareNodeNotEnabled,
            "prepareNode needs the chart value prepareNode.enabled.".into(),
        )
    } else if routes && view.network.is_none() {
        (
            Reason::TrafficNotEnabled,
            "trafficRoutings needs the chart value traffic.enabled.".into(),
        )
    } else if let Some(unknown) = some_of(unknown) {
        (
            Reason::UnknownEndpoint,
            format!("There is no endpoint {unknown}. Add it to the chart value endpoints."),
        )
    } else if queries && !installed.is_some_and(|it| it.prometheus) {
        let message = "The controller has no Prometheus, so a Prometheus check can never pass. Set the chart value prometheus.url.";
        (Reason::PrometheusNotSet, message.into())
    } else if let Some(why) = wrong_account {
        (
            Reason::WrongPolicyAccount,
            format!("{why} {}", policy_account::REMEDY),
        )
    } else {
        let asks = needs_jobs
            || reads_logs
            || stages_secrets
            || cordons
            || routes
            || queries
            || endpoints().next().is_some();
        return asks.then(|| {
            ConditionState::new(
                true,
                Reason::Installed,
                "The chart's values allow all that it asks for.",
            )
        });
    };
    Some(ConditionState::new(false, reason, message))
}
