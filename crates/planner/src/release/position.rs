//! Moving a release to another step or stage.

use tranche_api::{Stage, Step};

use super::progress::Progress;
use super::slot_states::SlotStates;
use super::state::ReleaseState;
use super::{flapping, status_size};
use crate::checks::review;
use crate::decision::event::Event;

pub(super) fn go_to(progress: Progress<'_>, number: usize, stage: Stage) -> Progress<'_> {
    let (scope, digest) = (progress.scope, progress.steps().digest(number));
    // An edit of the steps can lead back to a gate that was passed. The gate's name includes the Rollout's generation,
    // so that the earlier approval does not open it again.
    let edition = scope.rollout.metadata.generation;
    review::review(progress.with(|release, _| {
        let at_gate = stage == Stage::Gate;
        release.gate = at_gate.then(|| format!("{}/step-{number}-{digest}.{edition}", release.id));
        release.gate_since = at_gate.then_some(scope.now);
        (release.step, release.steps_digest, release.stage) = (number, digest, stage);
        (release.waiting_since, release.progress) = (None, 0);
        release.restarts_digest = None;
    }))
}

/// Begins a step. Records which nodes are down and which stable pods are unready, so that the step is not blamed.
pub(super) fn enter(progress: Progress<'_>, number: usize) -> Progress<'_> {
    let scope = progress.scope;
    let is_stable = |hash: &str| {
        scope
            .stable
            .is_some_and(|stable| scope.fleet.history.are_same(stable, hash))
    };
    let stable = scope.stable.and_then(|hash| scope.fleet.history.get(hash));
    let step = progress.steps().get(number);
    let progress = progress.with(|release, states| {
        release.pause_restarts = None;
        flapping::forget_steady(release, scope.now);
        release.repairing |= !release.rollback && scope.fleet.needs_repair();
        for entry in &states.all {
            let slot = entry.slot;
            let untouched = release.step == 0
                || slot
                    .running()
                    .any(|pod| !states.is_new(pod) && pod.lent_to.is_none());
            let unreached = !release.slots.has_chosen(&slot.name)
                && slot.running().all(|pod| pod.ready_since.is_none());
            if release.repairing
                && slot.is_repairable()
                && entry.is_selected_by(step)
                && untouched
                && states.new_pod(slot).is_none()
            {
                release.slots.edit(&slot.name).skipped = false;
            } else if slot.is_down() && (untouched || unreached) {
                release.slots.edit(&slot.name).skipped = true;
            } else if slot
                .running()
                .any(|pod| is_stable(&pod.revision) && (release.rollback || !states.is_new(pod)))
            {
                let is_unready = slot.running().all(|pod| pod.ready_since.is_none())
                    && !slot.is_added(scope.fleet.workload, stable);
                if is_unready != release.slots.get(&slot.name).unready_before_release {
                    release.slots.edit(&slot.name).unready_before_release = is_unready;
                }
            }
        }
        release.checks.clear();
    });
    go_to(progress, number, Stage::Replacing)
}

/// The event for a step that has just begun. A rollback has none.
pub(super) fn step_started(progress: &Progress<'_>) -> Option<Event> {
    let release = progress.release();
    let (number, of) = (release.step, progress.steps().len());
    let (goal, total) = (
        progress.counts().goal,
        progress.scope.fleet.workload.desired,
    );
    let places = match progress
        .scope
        .rollout
        .spec
        .workload_ref
        .kind
        .has_a_pod_per_node()
    {
        true => "nodes",
        false => "pods",
    };
    let message = format!("Step {number} of {of}: updating {goal} of {total} {places}.");
    (!release.rollback).then(|| Event::normal("StepStarted", message))
}

/// Makes canaries of up to `most` new pods that no step chose.
pub(super) fn adopt_new_pods(
    release: &mut ReleaseState,
    states: &SlotStates<'_>,
    step: &Step,
    most: usize,
) {
    let slots = states.all.iter().filter(|entry| entry.is_selected_by(step));
    let new = slots.filter(|entry| entry.is_waived || entry.is_updated());
    status_size::choose(&mut release.slots, new.take(most).map(|entry| entry.name()));
}
