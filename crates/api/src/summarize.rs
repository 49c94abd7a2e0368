//! Works out a Rollout's [`Overview`], for the controller and the plugin alike.

use jiff::Timestamp;

use crate::overview::Overview;
use crate::reason::Reason;
use crate::spec::Spec;
use crate::status::{Phase, Status};

impl Overview {
    /// Describes `status`. The time of its stored overview is kept if the state is the same, and is otherwise `now`.
    pub fn of(spec: &Spec, status: &Status, now: Timestamp) -> Option<Self> {
        let state = state(status)?;
        let stored = status.overview.as_ref().filter(|it| it.state == state);
        Some(Self {
            since: stored.and_then(|it| it.since).or(Some(now)),
            state,
            notes: notes(spec, status).join("; "),
        })
    }
}

fn is_kept_out(status: &Status) -> bool {
    let guarded = status.reason_of("Guarded");
    guarded.is_some_and(|reason| reason != Reason::Reverted)
}

fn has_unreleased_config(status: &Status) -> bool {
    status.reason_of("ConfigStaged") == Some(Reason::ConfigNotReleased)
}

fn state(status: &Status) -> Option<String> {
    let phase = status.phase?;
    Some(match (phase, status.reason()) {
        (Phase::Healthy, _) if status.failing_replicas > 0 => "PodsFailing".into(),
        (Phase::Healthy, _) if is_kept_out(status) || has_unreleased_config(status) => {
            "RolledBack".into()
        }
        (Phase::Disabled, Some(reason @ Reason::WorkloadMissing)) => format!("{phase:?}:{reason}"),
        (Phase::Healthy | Phase::Disabled, _)
        | (_, None | Some(Reason::ReplacingPods | Reason::Paused)) => format!("{phase:?}"),
        (_, Some(reason)) => format!("{phase:?}:{reason}"),
    })
}

fn notes(spec: &Spec, status: &Status) -> Vec<String> {
    let mut notes = Vec::new();
    match status.failing_replicas {
        0 => {}
        1 => notes.push("1 pod is failing".into()),
        pods => notes.push(format!("{pods} pods are failing")),
    }
    let missing = status
        .replicas
        .saturating_sub(status.ready_replicas + status.failing_replicas);
    if status.phase == Some(Phase::Healthy) && status.ready_replicas > 0 && missing > 0 {
        notes.push(format!("{missing} not ready"));
    }
    if spec.strategy.paused {
        let by = status.pause.as_ref().and_then(|it| it.by.as_ref());
        notes.push(by.map_or("paused".into(), |name| format!("paused by {name}")));
    }
    let release = status.release.as_ref();
    notes.extend(match status.reason() {
        _ if status.awaits_approval() => Some("waits for an approval".into()),
        _ if release.is_some_and(|it| it.withdrawn_at.is_some()) => {
            Some("its pods are removed, and it waits for a fix".into())
        }
        _ if status.phase == Some(Phase::Degraded) && status.standing_verdict().is_some() => {
            Some("waits for a fix or an abort".into())
        }
        Some(Reason::Soaking) => release
            .and_then(|it| it.pause_until)
            .map(|until| format!("goes on at {until:.0}")),
        Some(Reason::Queued) => Some("waits for its turn".into()),
        Some(Reason::Frozen) => release
            .and_then(|it| it.freezes.last())
            .map(ToString::to_string),
        Some(Reason::OutsideWindow) => Some("waits for a window".into()),
        Some(Reason::AwaitingPredecessor | Reason::PredecessorFailed) => {
            Some(format!("waits for {}", spec.after.join(", ")))
        }
        _ => None,
    });
    let is_false = |kind| {
        status
            .condition(kind)
            .is_some_and(|it| it.status == "False")
    };
    let flags = [
        (is_kept_out(status), "the applied template is kept out"),
        (
            has_unreleased_config(status),
            "a ConfigMap's edit has not reached the pods",
        ),
        (is_false("Protected") && !spec.disabled, "not protected"),
        (is_false("Supported"), "a chart value is missing"),
    ];
    notes.extend(
        flags
            .into_iter()
            .filter(|(holds, _)| *holds)
            .map(|(_, note)| note.into()),
    );
    notes
}
