//! Finds and replaces unstaged pods. The pod policy fails open, so a pod that was created while the policy was down
//! reads the live ConfigMaps instead of the snapshots.

use jiff::Timestamp;
use tranche_api::{ConfigStatus, Release, Replacement, Span};

use crate::checks::request::CheckRequest;
use crate::decision::action::Action;
use crate::decision::contribution::Contribution;
use crate::kind::allowance::Allowance;
use crate::kind::current_step::CurrentStep;
use crate::kind::disruption_budgets::TURN_INTERVAL;
use crate::objects::Pod;
use crate::pass::Pass;
use crate::release::progress::{Progress, Scope};
use crate::release::slot_states::OldPod;
use crate::release::state;
use crate::release::steps::Steps;
use crate::view::input::Fleet;
use crate::view::slot::Slot;

const LONGEST_DELAY: u64 = 300;
/// The time that a PodDisruptionBudget's status is given to count a deletion.
const TURN: Span = Span::seconds(10);

/// The unstaged pods of the current template, on nodes that are up.
pub(crate) fn pods<'a>(fleet: &Fleet<'a>) -> Vec<&'a Pod> {
    let is_current = |pod: &Pod| {
        fleet
            .target
            .is_some_and(|target| fleet.history.are_same(&pod.revision, &target.hash))
    };
    let up = fleet
        .slots
        .iter()
        .filter(|slot| !slot.is_down() && slot.wanted);
    let pods = up.flat_map(Slot::running);
    pods.filter(|pod| pod.reads_live_config() && pod.lent_to.is_none() && is_current(pod))
        .collect()
}

/// What the budgets say of replacing an unstaged pod now.
pub(crate) struct Next<'a> {
    /// A pod that they allow to be deleted.
    pub pod: Option<&'a Pod>,
    /// The node that a release is to empty, so that its pod can be replaced.
    cordon: Option<String>,
    /// The drains of the pods' nodes.
    requests: Vec<CheckRequest>,
    /// The PodDisruptionBudgets that cover the workload's pods.
    budgets: Vec<String>,
    /// Whether another Rollout is replacing pods under one of them.
    awaits_its_turn: bool,
}

/// `None` if there is no unstaged pod, or it is too early to ask.
pub(crate) fn next<'a>(
    pass: &Pass<'_>,
    fleet: &Fleet<'_>,
    unstaged: &[&'a Pod],
) -> Option<Next<'a>> {
    let (target, up) = (fleet.target.filter(|_| !unstaged.is_empty())?, || {
        fleet
            .slots
            .iter()
            .filter(|slot| slot.wanted && !slot.is_down())
    });
    // Wait while any slot has no pod. The previous pod's replacement has yet to show whether the pod policy answers.
    if up().any(|slot| slot.running().next().is_none() && slot.gated.is_none()) {
        return None;
    }
    // Work out the budget as for a rollback to the current revision. Unstaged pods do serve, and a rollback counts them
    // as available, whereas a release does not.
    let mut release = state::read(Release {
        revision: target.hash.clone(),
        rollback: true,
        step: 1,
        ..Release::default()
    });
    for (node, undrained) in pass
        .status
        .release
        .iter()
        .flat_map(|it| &it.slots.undrained)
    {
        release.slots.edit(node).undrained = Some(undrained.clone());
    }
    for slot in fleet.slots.iter().filter(|slot| slot.is_down()) {
        release.slots.edit(&slot.name).skipped = true;
    }
    let progress = Progress::new(
        Scope {
            is_first_install: fleet.workload.is_first_install(&pass.status),
            ..Scope::new(pass.rollout, pass.view, fleet, None, pass.now)
        },
        release,
    );
    let mut step = progress.current();
    match &pass.status.release {
        Some(in_flight) => step.spec = Steps::of(pass.rollout, in_flight).get(in_flight.step),
        // Outside a release nobody has asked for this disruption, so PodDisruptionBudgets count whatever the spec says.
        None => step.budgets = Some(pass.view.disruption_budgets),
    }
    step.preparation
        .iter_mut()
        .for_each(|it| it.goes_back = false);
    step.takes_turns = pass.status.release.as_ref().is_none_or(|it| !it.rollback);
    let mut allowance = Allowance::new(&step, fleet.kind.limit(&step));
    let lent = || {
        up().flat_map(Slot::running)
            .filter(|pod| pod.lent_to.is_some())
    };
    let costs = |pod: &Pod| {
        pod.ready_since.is_some()
            && !lent().any(|it| it.node == pod.node && step.states.is_replica_available(it))
    };
    let budgets = step.disruption_budgets();
    let (candidates, requests) = (
        candidates(&step, unstaged),
        step.preparation
            .map(|nodes| nodes.requests(unstaged.iter().filter_map(|pod| in_its_slot(&step, pod)))),
    );
    let chosen = candidates
        .into_iter()
        .find(|(_, pod)| allowance.take(pod, costs(pod)));
    let is_releasing = pass.status.release.iter().any(|it| !it.rollback);
    let cordons = is_releasing && step.preparation.is_some_and(|it| it.settings.cordons());
    Some(Next {
        pod: chosen
            .filter(|(drain, _)| *drain <= Drain::Done)
            .map(|(_, pod)| pod),
        cordon: chosen
            .filter(|(drain, _)| cordons && *drain != Drain::NotNeeded)
            .and_then(|(_, pod)| pod.node.clone()),
        requests: requests.unwrap_or_default(),
        budgets: budgets.names(),
        awaits_its_turn: budgets.are_used_by_another_release(),
    })
}

/// Under `prepareNode`, a working agent goes only from a node that is cordoned and empty.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Drain {
    NotNeeded,
    Done,
    Begun,
    Needed,
}

fn in_its_slot<'a>(step: &CurrentStep<'_, 'a>, pod: &'a Pod) -> Option<OldPod<'a>> {
    let mut slots = step.states.all.iter();
    Some((
        *slots.find(|it| Some(it.name()) == pod.node.as_deref())?,
        pod,
    ))
}

/// The pods in the order in which they can go. One whose node has just been given back is left out.
fn candidates<'p>(step: &CurrentStep<'_, '_>, unstaged: &[&'p Pod]) -> Vec<(Drain, &'p Pod)> {
    let drain = |pod: &Pod| match step.preparation.filter(|_| pod.ready_since.is_some()) {
        None => Some(Drain::NotNeeded),
        Some(nodes) => match in_its_slot(step, pod)? {
            (entry, _) if nodes.rests_until(&entry).is_some() => None,
            it if nodes.is_empty(&it) => Some(Drain::Done),
            (entry, _) if nodes.is_closed(&entry) => Some(Drain::Begun),
            _ => Some(Drain::Needed),
        },
    };
    let mut pods = Vec::from_iter(unstaged.iter().filter_map(|pod| Some((drain(pod)?, *pod))));
    pods.sort_by_key(|(drain, _)| *drain);
    pods
}

/// Replaces one unstaged pod if the budgets have room, and wakes when the next may go. The delay between pods is 2 s.
/// It doubles, up to 300 s, each time that a replacement turns out to be unstaged too.
pub(crate) fn replace(
    pass: &Pass<'_>,
    fleet: &Fleet<'_>,
    unstaged: &[&Pod],
    config: &mut ConfigStatus,
) -> Contribution {
    let now = pass.now;
    let Some(next) = next(pass, fleet, unstaged) else {
        return Contribution::default();
    };
    let waking = |at: Option<Timestamp>| Contribution {
        wakes: Vec::from_iter(at),
        requests: next.requests.clone(),
        cordons: Vec::from_iter(next.cordon.clone()),
        ..Contribution::default()
    };
    let Some(pod) = next.pod else {
        // Another pod may give the budget room by becoming available, which no event tells of.
        let turn = next.awaits_its_turn.then(|| TURN_INTERVAL.after(now));
        return waking(fleet.next_available_at(now).into_iter().chain(turn).min());
    };
    let in_vain = config.replacement.as_ref().map_or(0, |last| {
        let again = unstaged.iter().any(|pod| pod.was_created_since(last.at));
        if again {
            last.in_vain.saturating_add(1)
        } else {
            0
        }
    });
    let delay = Span::seconds(
        2_u64
            .saturating_pow(in_vain.saturating_add(1))
            .min(LONGEST_DELAY),
    );
    match config.replacement.as_ref().map(|last| delay.after(last.at)) {
        Some(due) if now < due => waking(Some(due)),
        _ => {
            config.replacement = Some(Replacement { at: now, in_vain });
            Contribution {
                actions: vec![Action::ReplaceUnstaged(pod.clone())],
                budgets_in_use: next.budgets,
                ..waking(Some(delay.after(now)))
            }
        }
    }
}

/// When the last replacement stops keeping other Rollouts from its PodDisruptionBudgets, if it still does.
pub(crate) fn turn_ends(config: &ConfigStatus, now: Timestamp) -> Option<Timestamp> {
    let ends = config.replacement.as_ref().map(|last| TURN.after(last.at));
    ends.filter(|ends| now < *ends)
}
