//! Saying what is happening, and when to look again.

use jiff::Timestamp;
use tranche_api::{FailedRevision, Phase, Release};
use tranche_protocol::text::{LISTED, some_of};

use super::gates::{self, Awaited};
use super::intent::Intent;
use super::progress::Progress;
use super::rollback::{self, Rollback};
use super::slot_states::{SlotState, State};
use super::{blockers, cure, deadline, grace, refused_pods, status_size, verdict};
use crate::checks::request::CheckRequest;
use crate::checks::review;
use crate::decision::action::Action;
use crate::decision::contribution::{Decision, StatusSummary};
use crate::kind::Batch;
use crate::node_hooks::preflight;
use crate::report::cautions;

pub(super) fn report(
    progress: Progress<'_>,
    intent: &Intent,
    actions: Vec<Action>,
) -> (Release, Decision) {
    let summary = match intent {
        Intent::Restore => summary(&progress, intent).awaiting_restore(progress.scope.view),
        _ => summary(&progress, intent),
    };
    let decision = Decision {
        needs_fresh_view: matches!(intent, Intent::Wait(wait) if wait.awaited == Awaited::FreshView),
        wakes: wakes(&progress, intent),
        queries: match intent {
            Intent::Stop(_) => Vec::new(),
            _ => review::queries(&progress),
        },
        questions: questions(&progress, intent),
        presumed_idle: match intent {
            Intent::Replace(_) => gates::presumed_idle(&progress),
            Intent::Restore if !progress.kind().can_be_staged() => gates::presumed_idle(&progress),
            _ => Vec::new(),
        },
        ..summary.with_actions(actions)
    };
    (to_store(progress), decision)
}

fn questions(progress: &Progress<'_>, intent: &Intent) -> Vec<CheckRequest> {
    let of_preflight = match intent {
        Intent::Stop(_) => return Vec::new(),
        Intent::Replace(batch) => preflight::questions(progress, batch),
        // A budget's status lags for a moment after each pod, and pre-flight is not to start over then.
        Intent::Wait(wait) if wait.awaited == Awaited::ExternalBlocker => {
            let mut batch = Batch::default();
            preflight::hold_back(progress, &mut batch);
            preflight::questions(progress, &batch)
        }
        _ => Vec::new(),
    };
    [review::questions(progress), of_preflight].concat()
}

fn summary(progress: &Progress<'_>, intent: &Intent) -> StatusSummary {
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
            return StatusSummary::new(Phase::Paused, wait.reason, wait.detail.clone());
        }
        Intent::Restore if !staged => {
            return StatusSummary::new(
                moving,
                "Restoring",
                "Handing the workload back to Kubernetes.".into(),
            );
        }
        Intent::Replace(_) => (moving, "ReplacingPods"),
        Intent::Restore => (moving, "Restoring"),
        Intent::Wait(wait) if wait.awaited.is_automatic() => (moving, wait.reason),
        Intent::Wait(wait) | Intent::Pause(wait) if wait.awaited == Awaited::Intervention => {
            (Phase::Degraded, wait.reason)
        }
        Intent::Wait(wait) | Intent::Pause(wait)
            if matches!(
                wait.awaited,
                Awaited::Debounce(_) | Awaited::Predecessor | Awaited::ExternalBlocker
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
            step_count(progress)
        ),
    };
    let skipped = progress.states().all.iter().filter(|entry| {
        matches!(entry.state, State::Skipped) && (entry.slot.wanted || !entry.slot.pods.is_empty())
    });
    if let Some(names) = some_of(skipped.map(SlotState::name)) {
        message += &format!(" Skipped as down, tainted, cordoned or failed: {names}.");
    }
    if !release.rollback && progress.scope.stable == Some(&release.revision) {
        let left = progress.states().old().count();
        message += &format!(
            " This revision was never seen on every pod, so going back to it takes steps, and {left} pods still run another; kubectl tranche promote goes all the way."
        );
    }
    if release.rollback {
        message.extend(
            cautions::config_left_as_it_is(progress.scope.fleet.workload)
                .map(|note| format!(" {note}")),
        );
    }
    if release.rollback && deadline::is_overdue(progress) {
        let message = format!(
            "No progress for {}. {message}",
            progress.canary().progress_deadline()
        );
        return StatusSummary {
            phase: Phase::Degraded,
            reason: "RollbackStalled",
            message,
            blockers,
            stalls_as: None,
        };
    }
    StatusSummary {
        phase,
        reason,
        message,
        blockers,
        stalls_as: match intent {
            Intent::Wait(wait) | Intent::Pause(wait)
                if wait.awaited == Awaited::ExternalBlocker =>
            {
                Some(reason)
            }
            _ => None,
        },
    }
}

fn failure(progress: &Progress<'_>, verdict: &FailedRevision) -> StatusSummary {
    let (release, name) = (progress.release(), &progress.scope.rollout.metadata.name);
    let when = match verdict.id == verdict::id(release) {
        true => format!("at step {}", release.step),
        false => "before, so it is not released again".into(),
    };
    let again = "recheck judges it afresh, and retry goes on without what failed it";
    let next = match rollback::decide(progress, verdict) {
        Rollback::Automatic(_) => "Putting the stable template back.".into(),
        Rollback::Pointless => {
            format!(
                "It is not rolled back, as the stable revision is failing too. Push a fix, or use kubectl tranche on {name}: abort goes back all the same, {again}."
            )
        }
        Rollback::Possible => {
            format!("Push a fix, or use kubectl tranche on {name}: abort goes back, {again}.")
        }
        Rollback::Unknown => {
            format!(
                "No stable template is known. Push a fix, or use kubectl tranche on {name}: undo goes back, {again}."
            )
        }
    };
    let failures = release.failures.iter().take(LISTED);
    StatusSummary {
        phase: Phase::Degraded,
        reason: "ReleaseFailed",
        message: format!(
            "Revision {} failed {when}: {}. {next}",
            verdict.revision, verdict.message
        ),
        blockers: failures.map(|fault| fault.finding.clone()).collect(),
        stalls_as: None,
    }
}

fn wakes(progress: &Progress<'_>, intent: &Intent) -> Vec<Timestamp> {
    let fleet = progress.scope.fleet;
    let wait_ends = match intent {
        Intent::Replace(batch) => batch.wake,
        Intent::Wait(wait) | Intent::Pause(wait) => wait.awaited.until(),
        _ => None,
    };
    let needs_a_window = matches!(intent, Intent::Replace(_) | Intent::Restore);
    // During a surge, some of a ReplicaSet's pods are in no slot.
    let in_sets = fleet
        .history
        .replica_sets
        .iter()
        .flat_map(|set| set.pods.iter().copied());
    let pods = fleet
        .slots
        .iter()
        .flat_map(|slot| slot.running())
        .chain(in_sets);
    let instants = pods.filter_map(|pod| pod.available_at(fleet.workload.min_ready));
    let next_available = instants
        .filter(|instant| *instant > progress.scope.now)
        .min();
    [
        wait_ends,
        gates::window_closes(progress).filter(|_| needs_a_window),
        deadline::due(progress),
        grace::due(progress),
        review::due(progress),
        gates::replacing_resumes(progress),
        cure::next_pod_settles(progress),
        refused_pods::due(progress),
        next_available,
    ]
    .into_iter()
    .flatten()
    .collect()
}

fn step_count(progress: &Progress<'_>) -> usize {
    progress.steps().len().max(progress.release().step)
}

/// The release with the fields that are only for show.
fn to_store(progress: Progress<'_>) -> Release {
    let (steps, pause_until) = (step_count(&progress), progress.pause_until());
    let (mut release, states) = progress.into_parts();
    for entry in states.all.iter().filter(|entry| entry.is_updated()) {
        release.excused.remove(entry.name());
    }
    if !release.every_node {
        let stray = |entry: &&SlotState<'_>| entry.is_new() && !release.has_chosen(entry.name());
        release.updated_outside_steps = states.all.iter().filter(stray).count();
    }
    status_size::trim(&mut release);
    release.steps = steps;
    release.pause_until = pause_until;
    release
}
