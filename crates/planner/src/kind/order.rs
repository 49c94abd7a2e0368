//! The order in which a step updates slots. It depends only on the planner's view and the stored status, so a
//! restarted controller picks the same slots.

use std::collections::BTreeMap;

use super::current_step::CurrentStep;
use super::limit::Limit;
use crate::objects::Pod;
use crate::release::slot_states::{OldPod, SlotState, State};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Tier {
    /// The slot was chosen, and one of its pods is terminating, has failed and is for Kubernetes to delete, or was made
    /// during the release and is not ready. Its old pod may be long gone, and still shown by a watch that lags.
    Begun,
    /// The pod is unready, and of an abandoned revision or on an added node, or the release is to repair its node or
    /// is draining it.
    Broken,
    /// The pod is unready, and unready pods leave no budget for deleting a healthy one.
    InTheWay,
    /// The release has cordoned the node for `prepareNode` or, under `WaitForDrain`, someone else has emptied it.
    Prepared,
    /// Someone else is emptying the node, and one drain can serve both.
    Draining,
    Abandoned,
    Chosen,
    /// Only the new template fits the node, so the change matters most there, and the agent has never been needed there.
    Added,
    Healthy,
    /// Another workload has a canary on the node. Each release would be blamed for the other's harm.
    Shared,
    /// The node is cordoned and may be about to leave, which makes it a poor canary.
    Cordoned,
    /// Tranche needs the node in order to roll back.
    Critical,
    /// The pod is unready already, so replacing it would show nothing about the new revision.
    Sick,
    /// `prepareNode` could not empty the node.
    Undrained,
    /// The node has failed its pre-flight, so its new pod is likely to use up the budget.
    Tolerated,
}

/// The old pods that the step may replace, best first.
pub(super) fn rank<'a>(step: &CurrentStep<'_, 'a>, limit: Limit) -> Vec<OldPod<'a>> {
    let group = |entry: &SlotState<'a>| -> Vec<_> {
        step.spread_by
            .iter()
            .map(|key| entry.slot.node.and_then(|node| node.labels.get(key)))
            .collect()
    };
    let selected = || {
        step.states
            .all
            .iter()
            .filter(|entry| entry.is_selected_by(step.spec))
    };
    let mut candidates: Vec<_> = selected()
        .filter_map(|entry| match entry.state {
            State::Old(pod) | State::Gated(pod) if !entry.is_stranded() && !entry.slot.frozen => {
                Some((tier(entry, pod, step), 0, entry, pod))
            }
            _ => None,
        })
        .collect();
    // The sorts are stable, so slots that tie keep the order that `WorkloadKind::slots` gave them.
    candidates.sort_by_key(|(tier, _, _, pod)| (*tier, pod.deletion_cost));
    let broken = candidates
        .iter()
        .filter(|(tier, ..)| *tier == Tier::Broken)
        .count();
    let mut sick: Vec<_> = candidates
        .iter_mut()
        .filter(|(tier, _, entry, _)| *tier == Tier::Sick && !entry.serving)
        .collect();
    sick.sort_by_key(|(_, _, entry, _)| !step.release.slots.has_chosen(entry.name()));
    let uses_up_a_disruption_budget = !sick.is_empty()
        && matches!(limit, Limit::Unavailable(_))
        && step.counts.unsettled == 0
        && step.disruption_budgets().are_spent();
    let in_the_way = limit
        .in_the_way(step.states)
        .max(uses_up_a_disruption_budget.into());
    for (tier, ..) in sick.into_iter().take(in_the_way.saturating_sub(broken)) {
        *tier = Tier::InTheWay;
    }
    candidates.sort_by_key(|(tier, ..)| *tier);

    let mut taken = BTreeMap::<_, usize>::new();
    for entry in selected().filter(|entry| entry.is_reached()) {
        *taken.entry(group(entry)).or_default() += 1;
    }
    for (_, round, entry, _) in &mut candidates {
        let count = taken.entry(group(entry)).or_default();
        *round = *count;
        *count += 1;
    }
    // Of the nodes that could not be emptied, the one that has waited longest is tried first.
    let given_back =
        |entry: &SlotState<'_>| step.release.slots.undrained(entry.name()).map(|it| it.at);
    candidates.sort_by_key(|(tier, round, entry, _)| {
        (
            *tier,
            (*tier == Tier::Undrained).then(|| given_back(entry)),
            *round,
        )
    });
    candidates
        .into_iter()
        .map(|(_, _, entry, pod)| (*entry, pod))
        .collect()
}

fn tier(entry: &SlotState<'_>, pod: &Pod, step: &CurrentStep<'_, '_>) -> Tier {
    let chosen = step.release.slots.get(entry.name()).listed;
    let is_unsettled = |pod: &&Pod| {
        pod.terminating
            || pod.finished
            || pod.ready_since.is_none() && pod.was_created_since(step.release.started_at)
    };
    let begun = chosen && entry.slot.pods.iter().any(is_unsettled);
    let is_added = || {
        entry.slot.is_added(
            step.workload,
            step.stable.and_then(|hash| step.history.get(hash)),
        )
    };
    let is_abandoned = step.is_first_install
        || step
            .stable
            .is_some_and(|stable| !step.history.are_same(stable, &pod.revision));
    let (slots, nodes) = (&step.release.slots, step.preparation);
    let is_taken = nodes.is_some_and(|it| it.is_taken(&(*entry, pod)));
    let shares_a_drain = || {
        nodes.is_some_and(|it| {
            it.is_drained_by_another(entry)
                && !(it.settings.cordons() && step.other_releases.have_a_canary_on(entry.name()))
        })
    };
    match (is_abandoned, pod.ready_since.is_some()) {
        _ if entry.is_gated() => match (chosen, entry.slot.is_cordoned()) {
            (true, _) => Tier::Chosen,
            _ if step.critical_nodes.contains(entry.name()) => Tier::Critical,
            (_, true) => Tier::Cordoned,
            _ if step.is_first_install && step.other_releases.have_a_canary_on(entry.name()) => {
                Tier::Shared
            }
            _ => Tier::Added,
        },
        _ if begun && !step.release.slots.has_failed(entry.name()) => Tier::Begun,
        _ if entry.repairable => Tier::Broken,
        (true, false) => Tier::Broken,
        (_, false) if is_taken => Tier::Broken,
        _ if is_taken => Tier::Prepared,
        (_, true) if nodes.is_some() && slots.has_failed(entry.name()) => Tier::Tolerated,
        (_, true) if nodes.is_some() && slots.undrained(entry.name()).is_some() => Tier::Undrained,
        (_, true) if shares_a_drain() => Tier::Draining,
        (true, true) => Tier::Abandoned,
        (false, false) if is_added() => Tier::Broken,
        (false, false) => Tier::Sick,
        (false, true) if step.critical_nodes.contains(entry.name()) && !chosen => Tier::Critical,
        (false, true) if chosen => Tier::Chosen,
        (false, true) if entry.slot.is_cordoned() => Tier::Cordoned,
        (false, true) if is_added() => Tier::Added,
        (false, true) if step.other_releases.have_a_canary_on(entry.name()) => Tier::Shared,
        (false, true) => Tier::Healthy,
    }
}
