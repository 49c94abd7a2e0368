//! Which pods a release wants the requests to go to.

use super::gates::{self, Awaited, Gate};
use super::progress::Progress;
use crate::api::{Release, Stage};
use crate::cluster::Pod;
use crate::kind::Motion;
use crate::slot::Slot;
use crate::traffic::{Obstacle, Side, Split, assess};

/// No pod moves, and no gate opens, until the requests go as the release wants. A rollback waits only
/// for them to have left the pods that it takes.
pub(super) fn gate(progress: &Progress<'_>) -> Gate {
    let (scope, release) = (progress.scope, progress.release());
    let is_restoring =
        |stored: &Release| stored.id == release.id && stored.stage == Stage::Restoring;
    if release.stage != Stage::Replacing && scope.rollout.status.release.iter().any(is_restoring) {
        return Gate::Open;
    }
    let split = split(progress, false);
    // A step may move requests and no pod, and that waits for a window too.
    if split.is_some()
        && release.stage == Stage::Replacing
        && let shut @ Gate::Wait(_) = gates::before_replacing(progress)
    {
        return shut;
    }
    let assessment = assess(
        scope.rollout,
        scope.snapshot.network.as_ref(),
        split.as_ref(),
        scope.now,
    );
    match assessment
        .obstacle
        .filter(|_| assessment.is_draining || !release.rollback)
    {
        Some(Obstacle::Fault(reason, detail)) => Gate::wait(Awaited::Intervention, reason, detail),
        Some(Obstacle::Pending(detail)) => Gate::wait(Awaited::Obstacle, "RoutingTraffic", detail),
        None => Gate::Open,
    }
}

/// `None` if it leaves the route as the user wrote it. A release that `has_failed` takes its share back.
pub(super) fn split(progress: &Progress<'_>, has_failed: bool) -> Option<Split> {
    let (rollout, release, states) = (
        progress.scope.rollout,
        progress.release(),
        progress.states(),
    );
    let routing = rollout.spec.strategy.canary.traffic_routings.first()?;
    let has_nothing_to_take_back =
        rollout.status.traffic.is_none() && (has_failed || release.rollback);
    if has_nothing_to_take_back || !progress.kind().can_be_staged() {
        return None;
    }
    let network = progress.scope.snapshot.network.as_ref();
    let service = network.and_then(|network| network.model(routing));
    let serves = |pod: &&Pod| {
        states.is_available(&Slot::replica(&pod.name, None), pod)
            && service.is_none_or(|it| it.selects(pod))
    };
    let (new, old): (Vec<_>, Vec<_>) = progress
        .current()
        .pods()
        .into_iter()
        .filter(serves)
        .partition(|pod| states.is_new(pod));
    let stable_service = network.and_then(|network| network.get(&routing.own_services()[0]));
    let is_pinned = stable_service.is_some_and(|it| it.is_pinned());
    if release.rollback {
        // If no stable pod was left, the first that comes back could not bear every request.
        let takes_all = |pod: &&Pod| is_pinned || pod.created < release.started_at;
        return Some(Split::only(Side::like(new.into_iter().find(takes_all))));
    }
    let stable = Side::like(stable_pod(progress, &old));
    if has_failed {
        return Some(Split::only(stable));
    }

    let step = progress.step();
    let stands_still =
        gates::pause(progress) != Gate::Open || gates::before_replacing(progress) != Gate::Open;
    let leaves_none = |motion| {
        progress
            .kind()
            .leaves_no_old_pod(&progress.current(), motion)
    };
    let is_open_to_all = !step.routes_traffic() || leaves_none(Motion::Advancing);
    let waits_to_open = stands_still && is_pinned && release.stage == Stage::Replacing;
    let stable = match is_open_to_all && !waits_to_open || leaves_none(Motion::Paused) {
        true => Side::default(),
        false => stable,
    };
    let is_reached =
        release.stage != Stage::Replacing || progress.counts().is_done() && !stands_still;
    let in_force = match is_reached || !step.routes_traffic() && !waits_to_open {
        true => Some(step),
        false => (release.step > 1).then(|| progress.steps().get(release.step - 1)),
    };
    Some(match in_force.zip(new.first()) {
        Some((step, pod)) => Split::of(step, stable, Side::like(Some(pod))),
        None => Split::only(stable),
    })
}

/// A pod of the stable revision or, if none is left, of the latest other one.
fn stable_pod<'a>(progress: &Progress<'_>, old: &[&'a Pod]) -> Option<&'a Pod> {
    let history = &progress.scope.fleet.history;
    old.iter().copied().max_by_key(|pod| {
        let is_stable = progress
            .scope
            .stable
            .is_some_and(|it| history.are_same(it, &pod.revision));
        (is_stable, history.get(&pod.revision).map(|it| it.number))
    })
}
