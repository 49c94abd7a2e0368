//! Takes a release through every stage that is complete, and stops at the first that is not.

use std::collections::HashSet;

use tranche_api::{Stage, Step};

use super::gates::{self, Gate};
use super::intent::Intent;
use super::progress::Progress;
use super::slot_states::SlotState;
use super::{cure, down_nodes, position, refused_pods, restarts, signals, status_size};
use crate::checks::readings::baseline;
use crate::decision::event::Event;
use crate::kind::Motion;
use crate::kind::batch::Batch;
use crate::node_hooks::{self, prepare};
use crate::objects::Pod;
use crate::traffic::wanted;

/// The suffix of the gate's name for a workload that cannot be staged, such as a `Recreate` Deployment.
pub(super) const WHOLE: &str = "/recreate";

pub(super) fn advance<'a>(
    mut progress: Progress<'a>,
    events: &mut Vec<Event>,
) -> (Progress<'a>, Intent) {
    if let Gate::Wait(pause) = gates::standstill(&progress) {
        return (progress, Intent::Pause(pause));
    }
    if !progress.kind().can_be_staged() {
        return release_whole(progress, events);
    }
    // The workload could not be staged when this gate was stored, and now can. Restart the step, so that an approval of
    // the `/recreate` gate does not open a step's gate.
    if progress
        .release()
        .gate
        .as_ref()
        .is_some_and(|gate| gate.ends_with(WHOLE))
    {
        let number = progress.release().step;
        progress = position::go_to(progress, number, Stage::Replacing);
    }
    progress = prepare::give_up(progress, events);
    loop {
        progress = note_coverage(progress);
        if let Gate::Wait(routing) = wanted::gate(&progress) {
            return (progress, Intent::Pause(routing));
        }
        if gates::before_replacing(&progress) == Gate::Open {
            progress = cure::raise_head_start(refused_pods::review(progress));
            if let Some(retry) = refused_pods::retry(&progress) {
                let batch = Batch {
                    cordons: prepare::draining(&progress),
                    ..Batch::new(&[], vec![retry])
                };
                return take(restart_step(progress), batch);
            }
            if let Some(batch) = cure::batch(&progress) {
                let batch = match cure::trial(&progress) {
                    Some(pod) => match node_hooks::gate(&progress) {
                        Gate::Open => node_hooks::hold_back(&progress, batch, || vec![pod]),
                        Gate::Wait(hook) => return (progress, Intent::Pause(hook)),
                    },
                    None => Batch {
                        cordons: prepare::draining(&progress),
                        ..batch
                    },
                };
                return take(restart_step(progress), batch);
            }
        }
        let (number, done) = (progress.release().step, progress.counts().is_done());
        if progress.release().stage == Stage::Replacing {
            if !done || prepare::is_giving_back(&progress) {
                return replace(progress);
            }
            if let Gate::Wait(empty) = prepare::back_in_service(&progress) {
                return (progress, Intent::Pause(empty));
            }
            progress = complete_step(progress, events);
            continue;
        }
        if has_lost_its_canaries(&progress) {
            // `gate_since` is unset if the step took no pod because the workload had none. No canary was lost then.
            if progress.release().gate_since.is_some() {
                let message = format!("No pod of step {number} is left, so the step starts again.");
                events.push(Event::warning("CanaryLost", message));
            }
            // A step that took no pod has made no progress either, so its progress deadline keeps running.
            let release = progress.release();
            let since = release
                .waiting_since
                .filter(|_| release.gate_since.is_none());
            progress = position::go_to(progress, number, Stage::Replacing).with_clock(since, 0);
            continue;
        }
        progress = restarts::review(progress, events);
        if progress.release().stage == Stage::Replacing {
            continue;
        }
        progress = signals::note_openings(stand_at_gate(progress), events);
        let last = progress.is_last_step();
        let gate = gates::after_step(&progress);
        // Kubernetes replaces any skipped old pods as soon as the hold ends. So while old pods remain, ending the hold
        // waits for the same gates as replacing a pod.
        let ends_hold = last && gate.is_open_on_a_fresh_view();
        if let Gate::Wait(shut) = gates::before_replacing(&progress)
            && (resizes_at_its_gate(&progress) || ends_hold && has_old_pods(&progress))
        {
            return (progress, Intent::Pause(shut));
        }
        match gate {
            Gate::Wait(wait) if !wait.awaited.is_automatic() || !last || done => {
                return (progress, Intent::Wait(wait));
            }
            // Nodes that came back or joined during the last pause still need the new pod.
            _ if last && !done => return replace(progress),
            _ if last => {
                let progress = down_nodes::skip_dead(progress);
                return (
                    progress.with(|release, _| release.stage = Stage::Restoring),
                    Intent::Restore,
                );
            }
            _ => progress = position::enter(progress, number + 1),
        }
        events.extend(position::step_started(&progress));
    }
}

/// Returns the current step to `Stage::Replacing`, if it has gone past that stage.
fn restart_step(progress: Progress<'_>) -> Progress<'_> {
    match (progress.release().stage, progress.release().step) {
        (Stage::Replacing, _) => progress,
        (_, number) => position::go_to(progress, number, Stage::Replacing),
    }
}

fn replace(progress: Progress<'_>) -> (Progress<'_>, Intent) {
    if let Gate::Wait(shut) = gates::before_replacing(&progress) {
        return (progress, Intent::Pause(shut));
    }
    if let Gate::Wait(lacking) = node_hooks::gate(&progress) {
        return (progress, Intent::Pause(lacking));
    }
    if let Gate::Wait(reading) = baseline::gate(&progress) {
        return (progress, Intent::Pause(reading));
    }
    if let wake @ Some(_) = cure::first_pods_settle_at(&progress) {
        return (
            progress,
            Intent::Replace(Batch {
                wake,
                ..Batch::default()
            }),
        );
    }
    let batch = progress.kind().next_batch(&progress.current());
    if let Gate::Wait(spent) = gates::disruption_budgets::gate(&progress, &batch) {
        return (progress, Intent::Wait(spent));
    }
    let progress = drop_passed_over(progress, &batch);
    let batch = node_hooks::hold_back(&progress, batch, || {
        progress.kind().due(&progress.current())
    });
    if let Gate::Wait(resting) = prepare::rest(&progress, &batch) {
        return (progress, Intent::Pause(resting));
    }
    take(progress, batch)
}

/// Unlists each chosen node that still has its old pod, if the step now takes another node in its place. The policy
/// then pins the unlisted node to the stable revision again.
fn drop_passed_over<'a>(progress: Progress<'a>, batch: &Batch) -> Progress<'a> {
    if status_size::covers(&progress.release().slots, batch) {
        return progress;
    }
    let due: HashSet<_> = batch.chosen.iter().map(String::as_str).collect();
    progress.with(|release, states| {
        let is_untouched = |entry: &&SlotState<'_>| {
            // A terminating old pod may be one that this step deleted, so its node stays listed.
            let is_leaving = |pod: &&Pod| pod.terminating && !states.is_new(pod);
            entry.slot.node.is_some()
                && !entry.is_reached()
                && entry.slot.running().next().is_some()
                && states.new_pod(entry.slot).is_none()
                && !entry.slot.pods.iter().any(is_leaving)
        };
        for name in states.all.iter().filter(is_untouched).map(SlotState::name) {
            if release.slots.get(name).listed && !due.contains(name) {
                release.slots.edit(name).listed = false;
            }
        }
    })
}

/// Lists the batch's slots as chosen, so that they are stored before any is touched.
fn take(mut progress: Progress<'_>, mut batch: Batch) -> (Progress<'_>, Intent) {
    if !status_size::covers(&progress.release().slots, &batch) {
        progress = progress.with(|release, states| {
            status_size::choose_batch(&mut release.slots, states, &mut batch)
        });
    }
    (
        down_nodes::note_repairs(progress, &batch.actions),
        Intent::Replace(batch),
    )
}

/// A workload that cannot be staged has one gate. Once it opens, the hold ends and Kubernetes replaces the pods.
fn release_whole<'a>(progress: Progress<'a>, events: &mut Vec<Event>) -> (Progress<'a>, Intent) {
    let progress = progress.with(|release, _| {
        release.gate = Some(format!("{}{WHOLE}", release.id));
        release.stage = if release.rollback {
            Stage::Restoring
        } else {
            Stage::Gate
        };
    });
    let progress = signals::note_openings(progress, events);
    match (
        gates::unstaged(&progress),
        gates::before_replacing(&progress),
    ) {
        (Gate::Wait(wait), _) => (progress, Intent::Wait(wait)),
        (_, Gate::Wait(shut)) => (progress, Intent::Pause(shut)),
        _ => (progress, Intent::Restore),
    }
}

/// Updates `every_node`, which says whether the step takes every slot.
/// A count such as `replicas: 5` stops covering the fleet when the fleet grows to 6. The slots reached by then are
/// listed as chosen, so that the gate still waits for them.
fn note_coverage(progress: Progress<'_>) -> Progress<'_> {
    let step = progress.step();
    // A count that covers today's nodes of a DaemonSet does not cover a node that joins later. That node is pinned to
    // the stable revision.
    let on_nodes = progress
        .scope
        .rollout
        .spec
        .workload_ref
        .kind
        .has_a_pod_per_node();
    let every_node = !progress.kind().chooses_slots()
        || progress.is_last_step() && !on_nodes
        || step.replicas == Step::REST.replicas && step.node_selector.is_none();
    if every_node == progress.release().slots.every_node {
        return progress;
    }
    progress.with(|release, states| {
        let reached = states
            .all
            .iter()
            .filter(|entry| !every_node && entry.is_reached());
        status_size::choose(&mut release.slots, reached.map(SlotState::name));
        release.slots.every_node = every_node;
    })
}

fn complete_step<'a>(mut progress: Progress<'a>, events: &mut Vec<Event>) -> Progress<'a> {
    let (step, counts, number) = (progress.step(), progress.counts(), progress.release().step);
    if counts.canaries == 0 {
        progress = progress
            .with(|release, states| position::adopt_new_pods(release, states, step, counts.goal));
    }
    if !progress.release().rollback {
        let (of, updated) = (progress.steps().len(), counts.updated);
        let message =
            format!("Step {number} of {of} is complete, with {updated} new pods available.");
        events.push(Event::normal("StepCompleted", message));
    }
    position::go_to(progress, number, Stage::Gate)
}

/// Whether scaling has left a Deployment with fewer new pods than its step asks for. The new ReplicaSet then grows
/// while the release waits at the gate.
fn resizes_at_its_gate(progress: &Progress<'_>) -> bool {
    let writes = |motion| progress.kind().maintain(&progress.current(), motion, &[]);
    !progress.kind().chooses_slots() && writes(Motion::Advancing) != writes(Motion::Paused)
}

fn has_old_pods(progress: &Progress<'_>) -> bool {
    let states = progress.states();
    let slots = states.all.iter().filter(|entry| !entry.slot.frozen);
    slots
        .flat_map(|entry| entry.slot.running())
        .any(|pod| !states.is_new(pod))
}

fn has_lost_its_canaries(progress: &Progress<'_>) -> bool {
    // A chosen node with no pod still counts as a canary, because its pod is on the way back. For a ReplicaSet, only
    // new pods that exist count.
    let none = match progress.kind().chooses_slots() {
        true => progress.counts().canaries == 0,
        false => !progress.states().all.iter().any(SlotState::is_new),
    };
    progress.counts().goal > 0 && (none || progress.release().gate_since.is_none())
}

/// Sets or clears `gate_since`, so that time at the gate counts only while there is a new pod to watch.
/// A release in `Stage::Restoring` goes back to `Stage::Gate`, so that each pass checks its last gate again.
fn stand_at_gate(progress: Progress<'_>) -> Progress<'_> {
    let (release, untested) = (progress.release(), progress.is_untested());
    let (number, timed) = (release.step, release.gate_since.is_some());
    if !timed && !untested {
        position::go_to(progress, number, Stage::Gate)
    } else if timed && untested || release.stage != Stage::Gate {
        progress.with(|release, _| {
            release.gate_since.take_if(|_| untested);
            release.stage = Stage::Gate;
        })
    } else {
        progress
    }
}
