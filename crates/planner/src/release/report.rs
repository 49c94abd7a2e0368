//! What the status says of the release in flight.

use tranche_api::{FailedRevision, Phase, Reason};
use tranche_protocol::text::{LISTED, some_of};

use super::gates::Awaited;
use super::intent::Intent;
use super::progress::Progress;
use super::rollback::{self, Rollback};
use super::slot_states::{SlotState, State};
use super::{blockers, deadline, verdict};
use crate::decision::summary::Summary;
use crate::report::live_config::LiveConfig;

pub(super) fn summary(progress: &Progress<'_>, intent: &Intent) -> Summary {
    let release = progress.release();
    let moving = if release.rollback {
        Phase::RollingBack
    } else {
        Phase::Progressing
    };
    let staged = progress.kind().can_be_staged();
    let (phase, reason) = match intent {
        Intent::Stop(verdict) => return failure(progress, verdict),
        Intent::Wait(wait) if !staged => {
            return Summary::new(Phase::Paused, wait.reason, wait.detail.clone());
        }
        Intent::Restore if !staged => {
            return Summary::new(
                moving,
                Reason::Restoring,
                "Handing the workload back to Kubernetes.",
            );
        }
        Intent::Replace(batch) if batch.is_blocked => (Phase::Degraded, Reason::DrainBlocked),
        Intent::Replace(_) => (moving, Reason::ReplacingPods),
        Intent::Restore => (moving, Reason::Restoring),
        Intent::Wait(wait) if wait.awaited.is_automatic() => (moving, wait.reason),
        Intent::Wait(wait) | Intent::Pause(wait) if wait.awaited == Awaited::Intervention => {
            (Phase::Degraded, wait.reason)
        }
        Intent::Wait(wait) | Intent::Pause(wait)
            if matches!(
                wait.awaited,
                Awaited::Debounce(_)
                    | Awaited::Readings
                    | Awaited::OtherRelease
                    | Awaited::ExternalBlocker
            ) =>
        {
            (moving, wait.reason)
        }
        Intent::Wait(wait) | Intent::Pause(wait) => (Phase::Paused, wait.reason),
    };
    let (detail, blockers) = blockers::describe(progress, intent);
    let mut message = match release.rollback {
        true => format!("Rolling back to {}: {detail}.", release.revision),
        false => format!(
            "Step {} of {}: {detail}.",
            release.step,
            progress.step_count()
        ),
    };
    let skipped = progress.states().all.iter().filter(|entry| {
        matches!(entry.state, State::Skipped) && (entry.slot.wanted || !entry.slot.pods.is_empty())
    });
    if let Some(names) = some_of(skipped.map(SlotState::name)) {
        message += &format!(" Skipped as down, tainted, cordoned or failed: {names}.");
    }
    match progress
        .states()
        .all
        .iter()
        .filter(|entry| entry.is_gated())
        .count()
    {
        0 => {}
        1 => {
            message += " 1 node has no pod running yet: its pod is SchedulingGated until a step reaches it."
        }
        gated => {
            message += &format!(
                " {gated} nodes have no pod running yet: their pods are SchedulingGated until a step reaches them."
            )
        }
    }
    if !release.rollback && progress.scope.stable == Some(&release.revision) {
        let left = progress.states().old().count();
        message += &format!(
            " This revision was never seen on every pod, so going back to it takes steps, and {left} pods still run another. To go all the way now, run {}.",
            progress.scope.rollout.command("promote")
        );
    }
    let (scope, is_stalled) = (
        progress.scope,
        release.rollback && deadline::is_overdue(progress),
    );
    if release.rollback {
        let live = LiveConfig::of(
            scope.rollout,
            scope.fleet,
            scope.view,
            &scope.rollout.status,
        );
        let note = if is_stalled {
            live.suspicion()
        } else {
            live.caution()
        };
        message.extend(note.map(|note| format!(" {note}")));
    }
    if is_stalled {
        let message = format!(
            "No progress for {}. {message}",
            progress.canary().progress_deadline()
        );
        return Summary {
            blockers,
            ..Summary::new(Phase::Degraded, Reason::RollbackStalled, message)
        };
    }
    Summary {
        blockers,
        // A step gets no deadline here, because `deadline.rs` times it and fails the revision. A wait for a workload
        // that releases first gets none either, because that release has its own deadlines.
        has_deadline: match intent {
            Intent::Wait(wait) | Intent::Pause(wait) => wait.awaited == Awaited::ExternalBlocker,
            Intent::Restore => true,
            Intent::Replace(_) | Intent::Stop(_) => false,
        },
        ..Summary::new(phase, reason, message)
    }
}

fn failure(progress: &Progress<'_>, verdict: &FailedRevision) -> Summary {
    let (release, rollout) = (progress.release(), progress.scope.rollout);
    let when = match verdict.id == verdict::id(release) {
        true => format!("at step {}", release.step),
        false => "before, so it is not released again".into(),
    };
    let again = format!("To judge it afresh, run {}.", rollout.command("recheck"));
    let [abort, undo] = ["abort", "undo"].map(|verb| rollout.command(verb));
    let next = match rollback::decide(progress, verdict) {
        Rollback::Automatic(_) => "Putting the stable template back.".into(),
        Rollback::Pointless => format!(
            "It is not rolled back, as the stable revision is failing too. Push a fix. To go back all the same, run {abort}. {again}"
        ),
        Rollback::Possible => format!("Push a fix. To go back, run {abort}. {again}"),
        Rollback::Withdraw => format!(
            "This is a first install, so its pods are removed, except from a node that may need its pod to be Ready. Push a fix, which begins at step 1. {again}"
        ),
        Rollback::Unknown if progress.scope.is_first_install => {
            format!("Push a fix. To remove its pods, run {abort}. {again}")
        }
        Rollback::Unknown => format!(
            "No stable template is known. Push a fix. To go to an earlier revision, run {undo}. {again}"
        ),
    };
    let message = format!(
        "Revision {} failed {when}: {}. {next}",
        verdict.revision, verdict.message
    );
    Summary {
        blockers: release
            .slots
            .failures()
            .take(LISTED)
            .map(|fault| fault.finding.clone())
            .collect(),
        ..Summary::new(Phase::Degraded, Reason::ReleaseFailed, message)
    }
}
