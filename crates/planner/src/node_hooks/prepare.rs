//! The hook `prepareNode`. A node's old pod is replaced only while the node is cordoned and its chosen pods have gone.
//!
//! This file says which nodes a step wants cordoned. `lifecycle/cordons.rs` writes the cordons, and gives them back.

use jiff::Timestamp;
use tranche_api::{Fault, Finding, PrepareNode, Reason, Span, Undrained};
use tranche_protocol::text::some_of;

use super::drain::Drain;
use super::node_hook::NodeHook;
use crate::checks::answer::CheckResult;
use crate::checks::request::{CheckKind, CheckRequest};
use crate::decision::event::Event;
use crate::kind::batch::Batch;
use crate::objects::Cordon;
use crate::release::gates::gate::{Awaited, Gate};
use crate::release::progress::Progress;
use crate::release::slot_states::{OldPod, SlotState};

/// How often a node's pods are listed, and their eviction is tried.
const INTERVAL: Span = Span::seconds(2);
/// How long a node that was given back stays in service before it is tried again, unless the timeout is shorter.
const REST: Span = Span::seconds(600);
const MOST_UNDRAINED: usize = 200;

pub(super) struct Prepare;

fn settings<'a>(progress: &Progress<'a>) -> Option<&'a PrepareNode> {
    progress.canary().prepare_node.as_ref()
}

pub(crate) fn cordon<'a>(progress: &Progress<'_>, entry: &SlotState<'a>) -> Option<&'a Cordon> {
    entry
        .slot
        .node?
        .cordon_of(&progress.scope.rollout.metadata.uid)
}

/// There is nothing to protect where the agent is already down, and no pod can leave a node that is down. In a release,
/// an old pod that has only just turned unready may recover, so its node is drained all the same.
fn is_needed(progress: &Progress<'_>, (entry, pod): &OldPod<'_>) -> bool {
    let is_down = pod.ready_since.is_none()
        && (progress.goes_back()
            || progress
                .release()
                .slots
                .get(entry.name())
                .failing_before_release);
    !entry.is_gated() && !entry.slot.is_down() && !is_down
}

/// Whether no new pod can come to the node, by the cordon that the mode calls for.
fn is_closed(progress: &Progress<'_>, entry: &SlotState<'_>) -> bool {
    let is_ours = cordon(progress, entry).is_some();
    entry.slot.node.is_some_and(|it| it.unschedulable)
        && settings(progress).is_some_and(|it| is_ours || !it.cordons())
}

/// When a node that was given back may be tried again, if that is still to come.
fn rests_until(progress: &Progress<'_>, entry: &SlotState<'_>) -> Option<Timestamp> {
    let undrained = progress.release().slots.undrained(entry.name())?;
    Some(REST.min(settings(progress)?.timeout()).after(undrained.at))
        .filter(|it| progress.scope.now < *it)
}

/// When the drain of a node that this Rollout has cordoned runs out of time.
fn times_out_at(progress: &Progress<'_>, entry: &SlotState<'_>) -> Option<Timestamp> {
    Some(
        settings(progress)?
            .timeout()
            .after(cordon(progress, entry)?.since),
    )
}

/// Whether the node is cordoned for this release, and within its timeout.
pub(crate) fn is_draining(progress: &Progress<'_>, entry: &SlotState<'_>) -> bool {
    rests_until(progress, entry).is_none()
        && times_out_at(progress, entry).is_some_and(|it| progress.scope.now < it)
}

fn round(progress: &Progress<'_>, (entry, pod): &OldPod<'_>) -> String {
    let since = cordon(progress, entry)
        .map(|it| it.since)
        .unwrap_or_default();
    format!(
        "drain/{}/{since}/{}",
        pod.uid, progress.scope.rollout.metadata.generation
    )
}

fn result<'a>(progress: &Progress<'a>, old: &OldPod<'_>) -> Option<&'a CheckResult> {
    let round = is_closed(progress, &old.0).then(|| round(progress, old))?;
    Some(&progress.scope.view.answer(&round)?.result)
}

impl NodeHook for Prepare {
    fn applies(&self, progress: &Progress<'_>) -> bool {
        settings(progress).is_some()
    }

    fn gate(&self, progress: &Progress<'_>) -> Gate {
        let is_installed = progress
            .scope
            .view
            .installed
            .is_some_and(|it| it.prepare_node);
        match is_installed || settings(progress).is_some_and(|it| !it.cordons()) {
            true => Gate::Open,
            false => Gate::wait(
                Awaited::Intervention,
                Reason::PrepareNodeNotEnabled,
                "prepareNode needs the chart value prepareNode.enabled",
            ),
        }
    }

    /// The batch has the pods that the budget allows to go now. A node that is cordoned, and whose agent still runs, takes
    /// the place of one of them.
    fn hold_back(&self, progress: &Progress<'_>, mut batch: Batch, due: Vec<OldPod<'_>>) -> Batch {
        let cordons = settings(progress).is_some_and(PrepareNode::cordons);
        let is_ours = |entry: &SlotState<'_>| cordon(progress, entry).is_some();
        let idle = progress
            .states()
            .all
            .iter()
            .filter(|it| is_ours(it) && it.serving);
        let (allowed, mut held) = (batch.actions.len(), Vec::new());
        let mut room = allowed.saturating_sub(idle.count());
        for old @ (entry, pod) in due.iter().filter(|it| is_needed(progress, it)) {
            let is_next = batch
                .actions
                .iter()
                .any(|it| it.pod().is_some_and(|it| it.uid == pod.uid));
            let takes = rests_until(progress, entry).is_none()
                && (is_ours(entry) || is_next && (room > 0 || !cordons || !entry.serving));
            room -= usize::from(takes && cordons && !is_ours(entry) && entry.serving);
            if takes {
                batch.prepared.push(entry.name().into());
                batch.cordons.extend(cordons.then(|| entry.name().into()));
            }
            if !takes || result(progress, old) != Some(&CheckResult::Passed) {
                held.push(&pod.uid);
            }
            batch.wake = [batch.wake, times_out_at(progress, entry)]
                .into_iter()
                .flatten()
                .filter(|it| progress.scope.now < *it)
                .min();
        }
        batch
            .actions
            .retain(|action| action.pod().is_none_or(|pod| !held.contains(&&pod.uid)));
        batch.awaits_drain = allowed > 0 && batch.actions.is_empty();
        batch
    }

    fn requests(&self, progress: &Progress<'_>, pods: &[OldPod<'_>]) -> Vec<CheckRequest> {
        let ask = |old: &OldPod<'_>| {
            Some(CheckRequest {
                round: round(progress, old),
                kind: CheckKind::Drain(Drain {
                    node: old.0.name().into(),
                    settings: settings(progress)?.clone(),
                }),
                interval: Some(INTERVAL),
            })
        };
        let closed = pods.iter().filter(|(entry, _)| {
            is_closed(progress, entry) && rests_until(progress, entry).is_none()
        });
        closed.filter_map(ask).collect()
    }

    fn awaited(&self, progress: &Progress<'_>, pods: &[OldPod<'_>]) -> Vec<Finding> {
        let cordons = settings(progress).is_some_and(PrepareNode::cordons);
        let finding = |old: &OldPod<'_>| {
            let reason = match result(progress, old) {
                Some(CheckResult::Pending(why) | CheckResult::Error(why)) => {
                    format!("draining: {why}")
                }
                None if is_closed(progress, &old.0) => "draining".into(),
                None if !cordons => "someone must cordon and drain this node, or another".into(),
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
    if settings(&progress).is_none() {
        return progress;
    }
    let now = progress.scope.now;
    let obstacle = |old: OldPod<'a>| {
        let timeout =
            times_out_at(&progress, &old.0).filter(|_| rests_until(&progress, &old.0).is_none())?;
        let reason = match result(&progress, &old)? {
            CheckResult::NotRun(why) => why,
            CheckResult::Pending(why) | CheckResult::Error(why) if timeout <= now => why,
            _ => return None,
        };
        Some((old.0.name(), reason.clone()))
    };
    let blocked: Vec<_> = progress.states().old().filter_map(obstacle).collect();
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

/// The nodes that still have their old pod because they could not be emptied, each with the pod that was in the way.
pub(crate) fn undrained(progress: &Progress<'_>) -> Option<String> {
    let describe = |(entry, _): OldPod<'_>| {
        let undrained = progress.release().slots.undrained(entry.name())?;
        Some(format!("{} ({})", entry.name(), undrained.reason))
    };
    some_of(
        settings(progress)
            .iter()
            .flat_map(|_| progress.states().old())
            .filter_map(describe),
    )
}

/// When the next node that was given back may be tried again.
pub(crate) fn due(progress: &Progress<'_>) -> Option<Timestamp> {
    settings(progress)?;
    progress
        .states()
        .old()
        .filter_map(|(entry, _)| rests_until(progress, &entry))
        .min()
}

/// Whether a node that has its new pod is still cordoned. A step's pause begins once its nodes are back in service.
pub(crate) fn is_giving_back(progress: &Progress<'_>) -> bool {
    let can = progress
        .scope
        .view
        .installed
        .is_some_and(|it| it.prepare_node)
        && !progress.release().rollback;
    can && progress
        .states()
        .all
        .iter()
        .any(|it| it.is_updated() && cordon(progress, it).is_some())
}
