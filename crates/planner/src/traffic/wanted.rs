//! Which pods a release wants the requests to go to.

use std::collections::BTreeMap;

use serde_json::{Map, Value};
use tranche_api::{Reason, Release, Stage};
use tranche_protocol::amount::Amount;

use super::assess::{self, Obstacle};
use super::objects::RoutingObjects;
use super::split::{Routing, Side, Split};
use super::{manifests, misfit, questions};
use crate::kind::Motion;
use crate::objects::Pod;
use crate::release::gates::{self, Awaited, Gate};
use crate::release::progress::Progress;

/// Keeps pods from moving, and gates from opening, until requests are routed as the release wants. A rollback waits
/// only until requests have left the pods that it will replace.
pub(crate) fn gate(progress: &Progress<'_>) -> Gate {
    let (scope, release) = (progress.scope, progress.release());
    let is_restoring =
        |stored: &Release| stored.id == release.id && stored.stage == Stage::Restoring;
    if release.stage != Stage::Replacing && scope.rollout.status.release.iter().any(is_restoring) {
        return Gate::Open;
    }
    let split = split(progress, false);
    // Restoring the route would send every request to a Service with no pod.
    if let Some(misfit) = misfit::detail(progress)
        .filter(|_| split.is_some() && progress.goes_back() && progress.counts().is_done())
    {
        let detail =
            format!("{misfit}, so the route is not restored. Put its earlier selector back");
        return Gate::wait(Awaited::Intervention, Reason::ServiceUnusable, detail);
    }
    // A step may shift requests without replacing a pod. That shift also waits for the window and for predecessors.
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
    if let shut @ Gate::Wait(_) = questions::gate(progress) {
        return shut;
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

/// The Service's name, if its selector misses the new pods. The canary would then get no requests.
fn unselecting_service<'a>(progress: &Progress<'a>) -> Option<&'a str> {
    let routing = progress.canary().traffic_routings.first()?;
    let service = progress.scope.view.network.as_ref()?.model(routing)?;
    let new = progress
        .current()
        .pods()
        .into_iter()
        .find(|pod| progress.states().is_new(pod))?;
    (!manifests::selects(&manifests::selector(service), new)).then_some(&routing.service)
}

/// The split that the release wants now, or `None` to leave the route as the user wrote it. With `has_failed`, every
/// request goes back to the stable pods.
pub(crate) fn split(progress: &Progress<'_>, has_failed: bool) -> Option<Split> {
    let selector = misfit::selector(progress);
    let has_nothing_to_take_back = has_failed || progress.release().rollback;
    let leaves_it_alone = match has_nothing_to_take_back {
        true => selector.is_none(),
        false => questions::gate(progress) != Gate::Open,
    };
    if progress.scope.rollout.status.traffic.is_none() && leaves_it_alone
        || !progress.kind().can_be_staged()
    {
        return None;
    }
    let split = sides(progress, has_failed, selector.as_ref())?;
    Some(Split { selector, ..split })
}

/// `selector` stands in for that of the user's Service.
fn sides(
    progress: &Progress<'_>,
    has_failed: bool,
    selector: Option<&Map<String, Value>>,
) -> Option<Split> {
    let (rollout, release, states) = (
        progress.scope.rollout,
        progress.release(),
        progress.states(),
    );
    let routing = rollout.spec.strategy.canary.traffic_routings.first()?;
    let network = progress.scope.view.network.as_ref();
    let service = network.and_then(|network| network.model(routing));
    let selector = selector
        .cloned()
        .or(service.map(manifests::selector))
        .unwrap_or_default();
    let serves =
        |pod: &&Pod| states.is_replica_available(pod) && manifests::selects(&selector, pod);
    let (new, old): (Vec<_>, Vec<_>) = progress
        .current()
        .pods()
        .into_iter()
        .filter(serves)
        .partition(|pod| states.is_new(pod));
    let stable_service = network.and_then(|network| network.get(&routing.own_services()[0]));
    let is_pinned = stable_service.is_some_and(|it| it.is_pinned());
    if release.rollback {
        // In a rollback, `new` holds the stable revision's pods. Send them every request only if the stable Service is
        // already pinned, or one of them is older than the rollback. Otherwise no stable pod was left, and the first to
        // come back could not bear every request.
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
    // If the previous step added a full set of new pods and gave them 100% of the requests, they keep
    // 100% while the stable pods are removed.
    let removes_stable =
        steps.adds_pods(release.step.saturating_sub(1)) && !steps.adds_pods(release.step);
    if removes_stable
        && previous.is_some_and(|it| it.traffic == Some(Amount::Percent(100)))
        && new.len() >= progress.scope.fleet.workload.desired
    {
        return Some(Split::only(Side::like(new.first().copied())));
    }
    let stands_still = gates::standstill(progress) != Gate::Open
        || gates::before_replacing(progress) != Gate::Open;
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

/// The routing for a release that may not move, which leaves the requests where they are. If the release has failed, or
/// either share has no available pod, the requests go back to the stable pods.
pub(crate) fn while_standing_still(progress: &Progress<'_>, has_failed: bool) -> Routing {
    let states = progress.states();
    let serves = |is_of_share: &dyn Fn(&Pod) -> bool| {
        let mut pods = progress.current().pods().into_iter();
        pods.any(|pod| is_of_share(pod) && states.is_replica_available(pod))
    };
    let stored = progress.scope.rollout.status.traffic.as_ref();
    let network = progress.scope.view.network.as_ref();
    let stable_service = network
        .zip(stored)
        .and_then(|(network, it)| network.get(&it.routing.own_services()[0]));
    let has_an_empty_share = || {
        !serves(&|pod| states.is_new(pod))
            || stable_service.is_some_and(|it| !serves(&|pod| it.admits_revision_of(pod)))
    };
    let taken_back = (stored.is_some() && (has_failed || has_an_empty_share()))
        .then(|| split(progress, true))
        .flatten();
    taken_back.map_or(Routing::Unchanged, |split| {
        Routing::Divided(Box::new(split))
    })
}

/// A pod of the stable revision. If none is left, a pod of the old revision with the most pods,
/// preferring revisions that have not failed.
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
