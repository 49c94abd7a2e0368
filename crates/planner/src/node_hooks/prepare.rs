//! The hook `prepareNode`. A node's old pod is replaced only while the node is cordoned and its chosen pods have gone.
//!
//! This file says which nodes a step wants cordoned. `lifecycle/cordons.rs` writes the cordons, and gives them back.

use std::collections::HashSet;

use jiff::Timestamp;
use tranche_api::{Fault, Finding, Reason, Undrained};
use tranche_protocol::text::some_of;

use super::node_hook::NodeHook;
use super::preparation::Preparation;
use crate::checks::answer::CheckResult;
use crate::checks::request::CheckRequest;
use crate::decision::event::Event;
use crate::kind::batch::Batch;
use crate::release::gates::gate::{Awaited, Gate};
use crate::release::progress::Progress;
use crate::release::slot_states::{OldPod, SlotState, State};

const MOST_UNDRAINED: usize = 200;

pub(super) struct Prepare;

/// There is nothing to protect where the agent is already down, and no pod can leave a node that is down. In a release,
/// an old pod that has only just turned unready may recover, so its node is drained all the same.
fn is_needed(progress: &Progress<'_>, (entry, pod): &OldPod<'_>) -> bool {
    let was_failing = progress
        .release()
        .slots
        .get(entry.name())
        .failing_before_release;
    let is_down = pod.ready_since.is_none() && (progress.goes_back() || was_failing);
    !entry.is_gated() && !entry.slot.is_down() && !is_down
}

/// The nodes of `due` that are to be emptied now. `batch` has the pods that the budget allows to go. A node that is
/// cordoned while its agent still runs takes the place of one of them.
fn to_empty<'a>(
    progress: &Progress<'_>,
    nodes: Preparation<'_, '_>,
    batch: &Batch,
    due: &[OldPod<'a>],
) -> Vec<OldPod<'a>> {
    let is_cordoned = |entry: &SlotState<'_>| nodes.cordon(entry).is_some();
    let allowed: HashSet<_> = batch
        .actions
        .iter()
        .filter_map(|it| Some(&it.pod()?.uid))
        .collect();
    let idle = progress
        .states()
        .all
        .iter()
        .filter(|it| is_cordoned(it) && it.serving);
    let mut room = 0..allowed.len().saturating_sub(idle.count());
    let mut fits = |entry: &SlotState<'_>| {
        !nodes.settings.cordons() || !entry.serving || room.next().is_some()
    };
    let rested = due
        .iter()
        .filter(|(entry, _)| nodes.rests_until(entry).is_none());
    rested
        .filter(|(entry, pod)| {
            nodes.is_draining(entry)
                || allowed.contains(&pod.uid) && (is_cordoned(entry) || fits(entry))
        })
        .copied()
        .collect()
}

impl NodeHook for Prepare {
    fn applies(&self, progress: &Progress<'_>) -> bool {
        progress.preparation().is_some()
    }

    fn gate(&self, progress: &Progress<'_>) -> Gate {
        let cordons = progress
            .preparation()
            .is_some_and(|it| it.settings.cordons());
        match cordons && !progress.scope.view.may_cordon() {
            true => Gate::wait(
                Awaited::Intervention,
                Reason::PrepareNodeNotEnabled,
                "prepareNode needs the chart value prepareNode.enabled",
            ),
            false => Gate::Open,
        }
    }

    fn hold_back(
        &self,
        progress: &Progress<'_>,
        mut batch: Batch,
        mut due: Vec<OldPod<'_>>,
    ) -> Batch {
        let Some(nodes) = progress.preparation() else {
            return batch;
        };
        due.retain(|it| is_needed(progress, it));
        let emptying = to_empty(progress, nodes, &batch, &due);

        let mut held: HashSet<_> = due.iter().map(|(_, pod)| &pod.uid).collect();
        for (_, pod) in emptying.iter().filter(|it| nodes.is_empty(it)) {
            held.remove(&pod.uid);
        }
        let had_actions = !batch.actions.is_empty();
        batch
            .actions
            .retain(|action| action.pod().is_none_or(|pod| !held.contains(&pod.uid)));
        batch.awaits_drain = had_actions && batch.actions.is_empty();
        batch.is_blocked = batch.awaits_drain
            && progress.counts().unsettled == 0
            && due
                .iter()
                .all(|(entry, _)| nodes.release.slots.undrained(entry.name()).is_some());

        let names = emptying.iter().map(|(entry, _)| entry.name().to_owned());
        batch.prepared.extend(names.clone());
        batch
            .cordons
            .extend(names.filter(|_| nodes.settings.cordons()));
        batch
    }

    /// `WaitForDrain` looks at every cordoned node that the step could take, as any of them may be the first to empty.
    fn requests(&self, progress: &Progress<'_>, pods: &[OldPod<'_>]) -> Vec<CheckRequest> {
        let Some(nodes) = progress.preparation() else {
            return Vec::new();
        };
        match nodes.settings.cordons() || progress.current().remaining() == 0 {
            true => nodes.requests(pods.iter().copied()),
            false => nodes.requests(
                progress
                    .states()
                    .old()
                    .filter(|(entry, _)| entry.is_selected_by(progress.step())),
            ),
        }
    }

    fn awaited(&self, progress: &Progress<'_>, pods: &[OldPod<'_>]) -> Vec<Finding> {
        let finding = |old: &OldPod<'_>| {
            let nodes = progress.preparation()?;
            let reason = match nodes.result(old) {
                Some(CheckResult::Pending(why) | CheckResult::Error(why)) => {
                    format!("draining: {why}")
                }
                None if nodes.is_closed(&old.0) => "draining".into(),
                None if !nodes.settings.cordons() => {
                    "someone must cordon and drain this node, or another".into()
                }
                _ => return None,
            };
            Some(old.0.finding(None, reason))
        };
        pods.iter().filter_map(finding).collect()
    }

    fn faults(&self, _: &Progress<'_>) -> Vec<Fault> {
        Vec::new()
    }
}

/// Records each node that cannot be emptied in time. The step then ranks it last, and wants it cordoned no longer.
pub(crate) fn give_up<'a>(progress: Progress<'a>, events: &mut Vec<Event>) -> Progress<'a> {
    let now = progress.scope.now;
    let obstacle = |(nodes, old): (Preparation<'_, 'a>, OldPod<'a>)| {
        let timeout = nodes
            .times_out_at(&old.0)
            .filter(|_| nodes.rests_until(&old.0).is_none())?;
        let reason = match nodes.result(&old)? {
            CheckResult::NotRun(why) => why,
            CheckResult::Pending(why) | CheckResult::Error(why) if timeout <= now => why,
            _ => return None,
        };
        Some((old.0.name(), reason.clone()))
    };
    let blocked: Vec<_> = replaceable(&progress).filter_map(obstacle).collect();
    if blocked.is_empty() {
        return progress;
    }
    progress.with(|release, _| {
        for (node, reason) in blocked {
            events.push(Event::warning(
                "DrainBlocked",
                format!("Node {node} could not be drained, and is given back: {reason}."),
            ));
            release.slots.edit(node).undrained = Some(Undrained { at: now, reason });
        }
        let mut times: Vec<_> = release
            .slots
            .all()
            .filter_map(|it| Some(it.undrained.as_ref()?.at))
            .collect();
        times.sort();
        let forgotten = times
            .len()
            .checked_sub(MOST_UNDRAINED + 1)
            .map(|it| times[it]);
        release
            .slots
            .edit_all(|_, record| drop(record.undrained.take_if(|it| Some(it.at) <= forgotten)));
    })
}

/// The pods that a drain may be waiting to replace: the old ones, and new ones that have missed their config.
fn replaceable<'p, 'a>(
    progress: &'p Progress<'a>,
) -> impl Iterator<Item = (Preparation<'p, 'a>, OldPod<'a>)> {
    let pod = |entry: &SlotState<'a>| match entry.state {
        State::Old(pod) => Some((*entry, pod)),
        State::Starting(pod) if pod.reads_live_config() => Some((*entry, pod)),
        _ => None,
    };
    let nodes = progress.preparation().into_iter();
    nodes.flat_map(move |nodes| {
        progress
            .states()
            .all
            .iter()
            .filter_map(pod)
            .map(move |it| (nodes, it))
    })
}

/// The nodes that still have their old pod because they could not be emptied, each with the pod that was in the way.
pub(crate) fn undrained(progress: &Progress<'_>) -> Option<String> {
    some_of(replaceable(progress).filter_map(|(nodes, (entry, _))| {
        let undrained = nodes.release.slots.undrained(entry.name())?;
        Some(format!("{} ({})", entry.name(), undrained.reason))
    }))
}

/// Shut while every node that the step could take has just been given back.
pub(crate) fn rest(progress: &Progress<'_>, batch: &Batch) -> Gate {
    match undrained(progress)
        .zip(due(progress))
        .filter(|_| batch.is_blocked && batch.cordons.is_empty())
    {
        Some((nodes, again)) => Gate::wait(
            Awaited::Intervention,
            Reason::DrainBlocked,
            format!("these nodes could not be drained, and the next try is at {again:.0}: {nodes}"),
        ),
        None => Gate::Open,
    }
}

/// Shut while someone else's drain keeps every new pod's node empty. A pause would then show nothing of the revision.
pub(crate) fn back_in_service(progress: &Progress<'_>) -> Gate {
    let has_a_gate = !progress.is_last_step() || progress.soak().is_some();
    let Some(nodes) = progress.preparation().filter(|_| has_a_gate) else {
        return Gate::Open;
    };
    let canaries = progress
        .states()
        .all
        .iter()
        .filter(|it| it.is_updated() && it.is_canary(nodes.release));
    match some_of(canaries.clone().map(SlotState::name))
        .filter(|_| canaries.clone().all(|it| nodes.is_drained_by_another(it)))
    {
        Some(names) => Gate::wait(
            Awaited::OtherRelease,
            Reason::AwaitingUncordon,
            format!("its pause begins once {names} is uncordoned"),
        ),
        None => Gate::Open,
    }
}

/// The nodes on which the new pod has failed and is down. As many as the budget allows are cordoned again, unless the
/// release is paused.
pub(crate) fn failed(progress: &Progress<'_>) -> Vec<String> {
    let cordons = progress
        .preparation()
        .is_some_and(|it| it.settings.cordons())
        && !progress.scope.rollout.spec.strategy.paused;
    let is_down = |it: &&SlotState<'_>| {
        cordons && it.is_new() && !it.serving && progress.release().slots.has_failed(it.name())
    };
    let down = progress
        .states()
        .all
        .iter()
        .filter(is_down)
        .map(|it| it.name().into());
    down.take(progress.kind().at_once(&progress.current()))
        .collect()
}

/// The nodes whose drain is under way. A pass that has other work for a moment keeps them cordoned.
pub(crate) fn draining(progress: &Progress<'_>) -> Vec<String> {
    let draining = replaceable(progress).filter(|(nodes, (entry, _))| nodes.is_draining(entry));
    draining
        .map(|(_, (entry, _))| entry.name().into())
        .collect()
}

/// When the next drain runs out of time.
pub(crate) fn next_timeout(progress: &Progress<'_>) -> Option<Timestamp> {
    let timeouts =
        replaceable(progress).filter_map(|(nodes, (entry, _))| nodes.times_out_at(&entry));
    timeouts.filter(|it| progress.scope.now < *it).min()
}

/// When the next node that was given back may be tried again.
pub(crate) fn due(progress: &Progress<'_>) -> Option<Timestamp> {
    replaceable(progress)
        .filter_map(|(nodes, (entry, _))| nodes.rests_until(&entry))
        .min()
}

/// Whether a node that has its new pod is still cordoned. A step's pause begins once its nodes are back in service.
pub(crate) fn is_giving_back(progress: &Progress<'_>) -> bool {
    let mut updated = progress.states().all.iter().filter(|it| it.is_updated());
    !progress.release().rollback
        && progress.scope.view.may_cordon()
        && progress
            .preparation()
            .is_some_and(|nodes| updated.any(|it| nodes.cordon(it).is_some()))
}
