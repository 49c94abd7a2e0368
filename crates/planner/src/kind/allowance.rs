//! Decides which old pods may be deleted or lent, within the workload's budget, the step's budget and the
//! PodDisruptionBudgets. Every kind must ask here before it starts to replace a ready pod. A Deployment or a CloneSet
//! asks only about the PodDisruptionBudgets.
//!
//! Two bounds hold at once. With `maxUnavailable: 2`:
//!
//! - An available pod is deleted only while fewer than 2 slots are unavailable, whatever the cause.
//! - An unavailable pod is deleted only while fewer than 2 slots wait for a new pod. Deleting it costs no
//!   availability, but its replacement is a risk too.

use super::current_step::CurrentStep;
use super::disruption_budgets::DisruptionBudgets;
use super::limit::Limit;
use crate::decision::action::Action;
use crate::objects::Pod;
use crate::release::slot_states::{OldPod, SlotState, State};
use crate::view::history::SameTemplate;

pub(crate) struct Allowance<'a> {
    limit: Limit,
    /// How many more available pods may be deleted.
    spare: usize,
    /// How many slots wait for a new pod to become available.
    waiting: usize,
    /// How many slots use up `maxSurge`: those with a lent pod or a second pod, and those that went down in a rollback.
    surging: usize,
    disruption_budgets: DisruptionBudgets<'a>,
    /// The revision that is being released.
    target: SameTemplate<'a>,
}

impl<'a> Allowance<'a> {
    pub fn new(step: &CurrentStep<'_, 'a>, limit: Limit) -> Self {
        let (states, release) = (step.states, step.release);
        let count = |test: &dyn Fn(&SlotState<'_>) -> bool| {
            states.active().filter(|entry| test(entry)).count()
        };
        let is_waiting = |entry: &SlotState<'_>| match entry.state {
            // A rollback does not wait for a stable pod that was unready before the rollback began.
            State::Starting(pod) if release.rollback && entry.is_waived => {
                pod.was_created_since(release.started_at)
            }
            State::Vacant | State::Missing | State::Starting(_) => true,
            _ => false,
        };
        // A node that goes down under its new pod fails a release, but nothing fails a rollback. So in a rollback
        // such a node uses up `maxSurge`, and the budget limits how many more can follow.
        let went_down = |entry: &SlotState<'_>| {
            release.rollback
                && is_waiting(entry)
                && entry
                    .slot
                    .node
                    .is_some_and(|node| !node.ready && node.created <= release.started_at)
        };
        let spare = match limit {
            Limit::Surge(_) => 0,
            // A Deployment's surge pods serve but are in no slot, so count pods rather than slots. With 10
            // replicas, `maxUnavailable: 2` and 11 available pods, 11 + 2 - 10 = 3 may be deleted.
            Limit::Unavailable(most) if !step.history.replica_sets.is_empty() => {
                let available = step
                    .pods()
                    .into_iter()
                    .filter(|pod| states.is_replica_available(pod));
                (available.count() + most).saturating_sub(states.total)
            }
            Limit::Unavailable(most) => most.saturating_sub(
                states.unseen + count(&|entry| !entry.serving && !entry.is_gated()),
            ),
        };
        Self {
            limit,
            spare,
            waiting: states.unseen + count(&is_waiting),
            surging: count(&|entry| {
                matches!(entry.state, State::Surging { .. } | State::Crowded(_)) || went_down(entry)
            }),
            disruption_budgets: step.disruption_budgets(),
            target: step.history.same_template(&release.revision),
        }
    }

    /// Whether this pod may be deleted. If it may, it is charged to the budgets.
    /// `costs` says whether deleting it would make an available slot unavailable.
    pub fn take(&mut self, pod: &Pod, costs: bool) -> bool {
        let may_go = (!costs || self.spare > 0) && self.disruption_budgets.take(pod);
        self.spare -= usize::from(may_go && costs);
        may_go
    }

    /// Deletes or lends as many of `candidates` as the budgets allow, in the order given.
    pub fn replace(mut self, candidates: &[OldPod<'_>]) -> Vec<Action> {
        let (most, mut actions) = (self.limit.pods(), Vec::new());
        for (entry, pod) in candidates {
            // A gated pod serves nothing, so no budget holds it back. Once it starts, it uses the budget as any new pod does.
            if entry.is_gated() {
                (self.spare, self.waiting) = (self.spare.saturating_sub(1), self.waiting + 1);
                actions.push(Action::start(pod, self.target.contains(&pod.revision)));
                continue;
            }
            let is_ready = pod.ready_since.is_some() && !entry.repairable;
            let is_deleted = match self.limit {
                Limit::Surge(_) if is_ready && self.surging < most => {
                    self.surging += 1;
                    actions.push(Action::Lend((*pod).clone()));
                    false
                }
                Limit::Surge(_) => !is_ready && self.waiting < most,
                Limit::Unavailable(_) => {
                    (entry.serving || self.waiting < most) && self.take(pod, entry.serving)
                }
            };
            if is_deleted {
                self.waiting += 1;
                actions.push(Action::Delete((*pod).clone()));
            }
        }
        actions
    }

    /// How many ready pods the PodDisruptionBudgets allow to be removed, for a kind whose own controller chooses
    /// the pods. `None` means any number.
    pub fn disruptions(&self) -> Option<usize> {
        self.disruption_budgets.of_any()
    }
}
