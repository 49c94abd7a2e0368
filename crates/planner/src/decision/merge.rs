//! Merges the features' contributions into one decision. The rules between features are all here.

use jiff::Timestamp;
use tranche_api::{Phase, Reason, Status, WorkloadRef};

use super::action::Action;
use super::contribution::Contribution;
use super::event::Event;
use super::summary::{Precedence, Summary};
use crate::checks::request::CheckRequest;
use crate::pass::Pass;
use crate::report::saved_logs::{self, LogRequest};

#[derive(Debug, Clone, PartialEq)]
pub struct Plan {
    pub status: Status,
    /// The actions on pods run first, and may run in parallel. The others then run in order. At most one
    /// action writes the workload.
    pub actions: Vec<Action>,
    /// The events to announce once the status is stored.
    pub events: Vec<Event>,
    /// The logs to save once the status is stored, and before any action.
    pub logs: Option<LogRequest>,
    /// When to plan again if nothing changes before then.
    pub wake: Option<Timestamp>,
    /// The checks and node hooks to keep running.
    pub requests: Vec<CheckRequest>,
    /// The actions are safe only if none of these workloads is held.
    pub presumed_idle: Vec<WorkloadRef>,
    /// The PodDisruptionBudgets under which pods are being replaced. `None` keeps those of the last plan.
    pub budgets_in_use: Option<Vec<String>>,
    /// Whether a gate would open, a deadline expire or an object be deleted, if the view were known to be fresh.
    pub needs_fresh_view: bool,
}

pub(crate) struct Decision {
    pub summary: Summary,
    /// All else that the features have contributed.
    pub merged: Contribution,
}

/// Actions keep the order of `contributions`. If several actions write the workload, only the first is kept.
pub(crate) fn merge<const N: usize>(
    pass: &mut Pass<'_>,
    contributions: [Contribution; N],
) -> Decision {
    let (mut merged, mut summaries) = (Contribution::default(), Vec::new());
    for it in contributions {
        summaries.extend(it.summary);
        merged.actions.extend(it.actions);
        merged.blocks.extend(it.blocks);
        merged.notes.extend(it.notes);
        merged.conditions.extend(it.conditions);
        merged.wakes.extend(it.wakes);
        merged.requests.extend(it.requests);
        merged.presumed_idle.extend(it.presumed_idle);
        merged.budgets_in_use.extend(it.budgets_in_use);
        merged.keeps_budgets_in_use |= it.keeps_budgets_in_use;
        merged.needs_fresh_view |= it.needs_fresh_view;
    }

    let Contribution {
        actions, blocks, ..
    } = &mut merged;
    actions.retain(|action| !blocks.iter().any(|block| block.stops(action)));
    // Each write carries the workload's `resourceVersion`, so a second write in the same pass would fail.
    let mut has_written = false;
    actions.retain(|action| {
        !action.writes_the_workload() || !std::mem::replace(&mut has_written, true)
    });

    let mut summary = choose(summaries);
    for note in &merged.notes {
        summary.message += &format!(" {note}");
    }
    let summary = match deadline(pass, &summary) {
        Some(due) if due <= pass.now => stalled(pass, summary),
        due => {
            merged.wakes.extend(due);
            summary
        }
    };
    Decision { summary, merged }
}

/// The summary with the highest precedence. The message of each other `Wait` summary is appended to its
/// own. If a `Wait` summary is chosen over that of a rollback, the phase stays `RollingBack`, unless the wait is a fault.
fn choose(mut summaries: Vec<Summary>) -> Summary {
    summaries.sort_by_key(|it| std::cmp::Reverse(it.precedence));
    let mut summaries = summaries.into_iter();
    let mut chosen = summaries
        .next()
        .unwrap_or_else(|| Summary::new(Phase::Progressing, Reason::Idle, ""));
    for hidden in summaries {
        if hidden.precedence == Precedence::Wait {
            chosen.message += &format!(" {}", hidden.message);
        } else if hidden.phase == Phase::RollingBack
            && chosen.precedence == Precedence::Wait
            && chosen.phase != Phase::Degraded
        {
            chosen.phase = Phase::RollingBack;
        }
    }
    chosen
}

/// Updates `status.waitingSince`, which times a wait that is not part of a step. Returns that wait's deadline.
fn deadline(pass: &mut Pass<'_>, summary: &Summary) -> Option<Timestamp> {
    // Each wait has a clock of its own, so one that follows a long wait is not overdue at once. The
    // reasons that describe the pods of an unheld workload count as one wait.
    let is_same_wait = pass.rollout.status.reason().is_none_or(|before| {
        before.once_stalled() == summary.reason.once_stalled()
            || before.is_about_unheld_pods() && summary.reason.is_about_unheld_pods()
    });
    let since = pass
        .status
        .waiting_since
        .filter(|_| is_same_wait)
        .unwrap_or(pass.now);
    pass.status.waiting_since = summary.has_deadline.then_some(since);
    let since = pass
        .status
        .waiting_since
        .map(|since| summary.progressed_at.unwrap_or(since))?;
    Some(
        pass.rollout
            .spec
            .strategy
            .canary
            .progress_deadline()
            .after(since),
    )
}

/// The summary of a wait that has passed its deadline. It is `Degraded`, but does not fail the revision,
/// and clears by itself when the cause of the wait does.
fn stalled(pass: &Pass<'_>, summary: Summary) -> Summary {
    let allowed = pass.rollout.spec.strategy.canary.progress_deadline();
    Summary {
        phase: Phase::Degraded,
        reason: summary.reason.once_stalled(),
        message: format!("No progress for {allowed}. {}", summary.message),
        ..summary
    }
}

impl Decision {
    pub fn into_plan(self, pass: Pass<'_>) -> Plan {
        let merged = self.merged;
        Plan {
            logs: saved_logs::request(
                &pass,
                merged
                    .actions
                    .iter()
                    .any(|it| matches!(it, Action::Revert(_) | Action::Withdraw(_))),
            ),
            wake: merged
                .wakes
                .into_iter()
                .filter(|wake| *wake > pass.now)
                .min(),
            budgets_in_use: Some(merged.budgets_in_use)
                .filter(|names| !names.is_empty() || !merged.keeps_budgets_in_use),
            status: pass.status,
            events: pass.events,
            actions: merged.actions,
            requests: merged.requests,
            presumed_idle: merged.presumed_idle,
            needs_fresh_view: merged.needs_fresh_view,
        }
    }
}
