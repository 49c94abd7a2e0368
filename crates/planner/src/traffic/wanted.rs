//! Which pods a release wants the requests to go to.

use std::collections::BTreeMap;

use tranche_api::{Reason, Release, Stage};
use tranche_protocol::amount::Amount;

use super::assess::{self, Obstacle};
use super::objects::RoutingObjects;
use super::split::{Routing, Side, Split};
use crate::kind::Motion;
use crate::objects::Pod;
use crate::release::gates::{self, Awaited, Gate};
use crate::release::progress::Progress;

/// No pod moves, and no gate opens, until the requests go as the release wants. A rollback waits only
/// for them to have left the pods that it takes.
pub(crate) fn gate(progress: &Progress<'_>) -> Gate {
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
    if let Some(service) =
        unselecting_service(progress).filter(|_| split.is_some() && !release.rollback)
    {
        return Gate::wait(
            Awaited::Intervention,
            Reason::ServiceUnusable,
            format!("the Service {service} does not select the new pods"),
        );
    }
    let assessment = assess::assess(
        scope.rollout,
        scope.view.network.as_ref(),
        split.as_ref(),
        scope.now,
    );
    match assessment
        .obstacle
        .filter(|_| assessment.is_draining || !release.rollback)
    {
        Some(Obstacle::Fault(reason, detail)) => Gate::wait(Awaited::Intervention, reason, detail),
        Some(Obstacle::Pending(detail)) => {
            Gate::wait(Awaited::ExternalBlocker, Reason::RoutingTraffic, detail)
        }
        None => Gate::Open,
    }
}

/// Its shares would test nothing.
fn unselecting_service<'a>(progress: &Progress<'a>) -> Option<&'a str> {
    let routing = progress.canary().traffic_routings.first()?;
    let service = progress.scope.view.network.as_ref()?.model(routing)?;
    let new = progress
        .current()
        .pods()
        .into_iter()
        .find(|pod| progress.states().is_new(pod))?;
    (!service.selects(new)).then_some(&routing.service)
}

/// `None` if it leaves the route as the user wrote it. A release that `has_failed` takes its share back.
pub(crate) fn split(progress: &Progress<'_>, has_failed: bool) -> Option<Split> {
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
    let network = progress.scope.view.network.as_ref();
    let service = network.and_then(|network| network.model(routing));
    let serves =
        |pod: &&Pod| states.is_replica_available(pod) && service.is_none_or(|it| it.selects(pod));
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
    let stable_pod = stable_pod(progress, &old);
    let stable = Side::like(stable_pod);
    if has_failed {
        return Some(Split::only(stable));
    }

    let (step, steps) = (progress.step(), progress.steps());
    let previous = (release.step > 1).then(|| steps.get(release.step - 1));
    // Pods that were added and have had every request keep them, while the stable ones go.
    let removes_stable =
        steps.adds_pods(release.step.saturating_sub(1)) && !steps.adds_pods(release.step);
    if removes_stable
        && previous.is_some_and(|it| it.traffic == Some(Amount::Percent(100)))
        && new.len() >= progress.scope.fleet.workload.desired
    {
        return Some(Split::only(Side::like(new.first().copied())));
    }
    let stands_still =
        gates::pause(progress) != Gate::Open || gates::before_replacing(progress) != Gate::Open;
    let leaves_none = |motion| {
        stable_pod.is_none_or(|pod| {
            progress
                .kind()
                .may_take_all(&progress.current(), motion, &pod.revision)
        })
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
        false => previous,
    };
    Some(match in_force.zip(new.first()) {
        Some((step, pod)) => Split::of(step, stable, Side::like(Some(pod))),
        None => Split::only(stable),
    })
}

/// A release that may not move leaves the requests where they are, unless its pods can no longer serve them.
pub(crate) fn while_standing_still(progress: &Progress<'_>, has_failed: bool) -> Routing {
    let states = progress.states();
    let serves = || {
        progress
            .current()
            .pods()
            .into_iter()
            .any(|pod| states.is_new(pod) && states.is_replica_available(pod))
    };
    let is_routed = progress.scope.rollout.status.traffic.is_some();
    let taken_back = (is_routed && (has_failed || !serves()))
        .then(|| split(progress, true))
        .flatten();
    taken_back.map_or(Routing::Unchanged, |split| {
        Routing::Divided(Box::new(split))
    })
}

/// A pod of the stable revision or, if none is left, of the commonest one that has not failed.
fn stable_pod<'a>(progress: &Progress<'_>, old: &[&'a Pod]) -> Option<&'a Pod> {
    let (scope, mut revisions) = (progress.scope, BTreeMap::new());
    for pod in old {
        revisions.entry(&pod.revision).or_insert((0, *pod)).0 += 1;
    }
    let best = revisions.into_iter().max_by_key(|(hash, (pods, _))| {
        let is_stable = scope
            .stable
            .is_some_and(|it| scope.fleet.history.are_same(it, hash));
        (
            is_stable,
            scope.rollout.status.verdict_on(hash).is_none(),
            *pods,
        )
    });
    best.map(|(_, (_, pod))| pod)
}
