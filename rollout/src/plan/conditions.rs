//! The phase, the message and the conditions.

use jiff::Timestamp;

use crate::api::{Condition, Phase, Rollout, Status};
use crate::decision::{ConfigStaged, StatusSummary};
use crate::names;
use crate::snapshot::Snapshot;

pub(super) fn report(
    rollout: &Rollout,
    snapshot: &Snapshot<'_>,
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
    if let Some(error) = snapshot.last_error {
        message += &format!(" The last attempt failed: {error}");
    }
    let settled = matches!(phase, Phase::Healthy | Phase::Disabled);
    let stalled = phase == Phase::Degraded;
    let of_phase = |holds| (Some(holds), reason, message.clone());
    let conditions = [
        ("Ready", of_phase(settled)),
        ("Reconciling", of_phase(!settled && !stalled)),
        ("Stalled", of_phase(stalled)),
        ("Protected", protection(rollout, snapshot)),
    ];
    for (kind, finding) in conditions {
        set(status, condition(rollout, kind, finding, now));
    }
    status.observed_generation = rollout.metadata.generation;
    status.phase = Some(phase);
    status.message = message;
    status.blockers = blockers;
}

pub(super) fn report_config(
    rollout: &Rollout,
    staged: ConfigStaged,
    now: Timestamp,
    status: &mut Status,
) {
    const KIND: &str = "ConfigStaged";
    match staged {
        ConfigStaged::Absent => status.conditions.retain(|stored| stored.kind != KIND),
        ConfigStaged::AsStored => {}
        ConfigStaged::Is(holds, reason, message) => set(
            status,
            condition(rollout, KIND, (Some(holds), reason, message), now),
        ),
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

fn protection<'a>(rollout: &'a Rollout, snapshot: &Snapshot<'_>) -> Truth<'a> {
    let unprotected = |reason, message: &str| (Some(false), reason, message.to_owned());
    let stored = rollout.status.condition("Protected");
    match (&snapshot.fleet, snapshot.protection, stored) {
        _ if snapshot.unmanaged => {
            unprotected("KindNotManaged", "Tranche is not installed for this kind.")
        }
        (None, ..) => unprotected("WorkloadMissing", "The workload does not exist."),
        _ if snapshot.rival.is_some() => {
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
