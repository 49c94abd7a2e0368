//! Compares the wanted split with the cluster, to find the writes that are still needed and what to wait for.

use jiff::Timestamp;
use serde_json::{Value, json};
use tranche_api::{Reason, Rollout, Span, TrafficRouting};
use tranche_protocol::{names, route_rules};

use super::manifests::{self, Manifest};
use super::objects::{Network, NetworkKind, NetworkWatch, RoutingObjects};
use super::split::Split;
use super::write::{Change, Write};
use super::{faults, nginx};
use crate::objects::NetworkObject;
use crate::objects::route_status::Reception;

/// How long the added Services outlive their route for a Gateway that has not seen it restored. That Gateway may be gone.
const LONGEST_LAG: Span = Span::seconds(300);

#[derive(Debug, Default)]
pub(crate) struct Assessment {
    pub writes: Vec<Write>,
    /// Why the requests do not yet go as wanted.
    pub obstacle: Option<Obstacle>,
    /// Whether the stable or canary Service may still send requests to the wrong pods. No pod is removed meanwhile.
    pub is_draining: bool,
    /// The routing to store in the status before `writes` are sent. It stays there until the route is restored.
    pub routing: Option<TrafficRouting>,
    /// When the grace period of the Services or the route ends.
    pub wakes: Vec<Timestamp>,
}

#[derive(Debug, Clone, PartialEq)]
pub(crate) enum Obstacle {
    /// A fault that a person must fix, with its reason and message.
    Fault(Reason, String),
    Pending(String),
}

impl Obstacle {
    pub fn detail(&self) -> &str {
        let (Self::Fault(_, detail) | Self::Pending(detail)) = self;
        detail
    }
}

/// The routing to act on. That is the one in the spec, unless the status records one that names other objects.
pub(crate) fn in_force(rollout: &Rollout) -> Option<&TrafficRouting> {
    let asked = rollout.spec.strategy.canary.traffic_routings.first();
    match &rollout.status.traffic {
        Some(stored) => asked
            .filter(|it| it.is_through(&stored.routing))
            .or(Some(&stored.routing)),
        None => asked,
    }
}

/// Works out the writes and waits that bring about `split`. With no `split`, the route is restored to what the user
/// wrote. A route that the spec no longer names is restored too. `network` is `None` unless the chart value
/// `traffic.enabled` is set.
pub(crate) fn assess(
    rollout: &Rollout,
    network: Option<&Network<'_>>,
    split: Option<&Split>,
    now: Timestamp,
) -> Assessment {
    let begun = rollout.status.traffic.is_some();
    let Some(routing) = in_force(rollout).filter(|_| begun || split.is_some()) else {
        return Assessment::default();
    };
    let mut assessment = match network {
        Some(network) => {
            let assessor = Assessor {
                rollout,
                routing,
                network,
                now,
                result: Assessment::default(),
            };
            assessor.run(split.filter(|_| {
                rollout
                    .spec
                    .strategy
                    .canary
                    .traffic_routings
                    .contains(routing)
            }))
        }
        None => Assessment {
            obstacle: Some(Obstacle::Fault(
                Reason::TrafficNotEnabled,
                match &rollout.status.traffic {
                    Some(stored) => format!(
                        "the chart value traffic.enabled is off, so until it is set again, the new pods still get {}",
                        stored.canary
                    ),
                    None => "routing needs the chart value traffic.enabled".into(),
                },
            )),
            is_draining: begun,
            ..Assessment::default()
        },
    };
    let is_restored = split.is_none() && assessment.obstacle.is_none();
    let goes_on = if begun {
        !is_restored
    } else {
        !assessment.writes.is_empty() || assessment.obstacle.is_none()
    };
    assessment.routing = goes_on.then(|| routing.clone());
    // The spec now names another routing, and the old one is restored. Drop the old one from the status,
    // so that the new one can begin.
    let asked = rollout.spec.strategy.canary.traffic_routings.first();
    if split.is_some() && asked != Some(routing) && assessment.obstacle.is_none() {
        assessment.routing = None;
        assessment.obstacle = Some(Obstacle::Pending("changing to another route".into()));
    }
    assessment
}

struct Assessor<'a> {
    rollout: &'a Rollout,
    routing: &'a TrafficRouting,
    network: &'a Network<'a>,
    now: Timestamp,
    result: Assessment,
}

impl<'a> Assessor<'a> {
    fn run(mut self, split: Option<&Split>) -> Assessment {
        let (begun, watches) = (
            self.rollout.status.traffic.is_some(),
            self.routing.watches(),
        );
        let unlisted = watches
            .iter()
            .find(|watch| !self.network.0.contains_key(watch));
        if let Some(watch) = unlisted {
            self.wait(format!("listing the {watch}"));
            // Services sort first in `watches`. So if this watch is of another kind, every Service has been listed.
            if watch.kind == NetworkKind::Service {
                self.result.is_draining = begun;
                return self.result;
            }
        } else if split.is_some() {
            let fault = faults::first(self.rollout, self.routing, self.network);
            self.result.obstacle = fault.map(|(reason, detail)| Obstacle::Fault(reason, detail));
            for route in Vec::from_iter(self.routing.routes().filter(|_| !begun)) {
                if self.result.obstacle.is_none() {
                    self.await_gateways(&route);
                }
            }
        }
        let is_clear = self.result.obstacle.is_none();
        match split {
            _ if self.is_anothers() => self.stand_aside(),
            Some(split) if is_clear => self.divide(split),
            // Despite the obstacle, the Services that already exist must keep selecting the right pods.
            Some(split) if begun => self.point_services(split, false),
            Some(_) => {}
            None => self.restore(is_clear),
        }
        if let Some(write) = self.result.writes.first() {
            self.wait(format!("changing the {}", write.target));
        }
        self.result
    }

    fn wait(&mut self, detail: String) {
        self.result
            .obstacle
            .get_or_insert(Obstacle::Pending(detail));
    }

    fn is_ours(&self, object: &NetworkObject) -> bool {
        faults::is_own(self.rollout, object)
    }

    fn own(&self, watch: &NetworkWatch) -> Option<&'a NetworkObject> {
        self.network
            .get(watch)
            .filter(|object| self.is_ours(object))
    }

    /// Whoever creates the stable Service routes the user's Service. Any other Rollout has no share in the route.
    fn is_anothers(&self) -> bool {
        let [stable, canary] = self.routing.own_services();
        self.own(&stable).is_none()
            && [stable, canary]
                .iter()
                .any(|it| self.network.get(it).is_some_and(|it| !self.is_ours(it)))
    }

    fn reception(&self, watch: &NetworkWatch) -> Option<Reception> {
        let route = self
            .network
            .get(watch)
            .filter(|_| watch.kind == NetworkKind::HttpRoute)?;
        let [stable, canary] = self.routing.own_services();
        Some(route.reception(&[&stable.name, &canary.name]))
    }

    /// Waits until the Gateways have accepted the route as it is now.
    fn await_gateways(&mut self, watch: &NetworkWatch) {
        match self.reception(watch) {
            None | Some(Reception::Accepted) => {}
            Some(Reception::Unclaimed) => {
                self.wait(format!("no Gateway has reported on the {watch}"))
            }
            Some(Reception::Unseen(name)) => self.wait(format!(
                "the Gateway {name} has yet to see the last change of the {watch}"
            )),
            Some(Reception::Refused(why)) => {
                self.result.obstacle = Some(Obstacle::Fault(
                    Reason::RouteRefused,
                    format!("the {watch} is refused: {why}"),
                ));
            }
        }
    }

    /// Whether a change made at `time` is still within the grace period, so that the proxy may not have followed it. If
    /// so, the assessment waits for the period to end.
    fn is_recent(&mut self, time: Option<&str>) -> bool {
        // Ignore a time more than 60 s ahead. No controller wrote it, and the wait for it might never end.
        let plausible = |time: &Timestamp| *time <= Span::seconds(60).after(self.now);
        let changed = time.and_then(|time| time.parse().ok()).filter(plausible);
        let over = changed
            .map(|changed| self.routing.grace().after(changed))
            .filter(|over| *over > self.now);
        self.result.wakes.extend(over);
        if over.is_some() {
            self.wait(format!(
                "giving the proxy {} to follow",
                self.routing.grace()
            ));
        }
        over.is_some()
    }

    /// Adds the write that makes `target` match `manifest`, and returns whether it has matched for the grace period.
    /// Also returns true if the object is not this Rollout's, or is missing and `creates` is false.
    fn ensure(&mut self, target: NetworkWatch, manifest: Manifest, creates: bool) -> bool {
        let write = match self.network.get(&target) {
            Some(live) if !self.is_ours(live) => return true,
            Some(live) => match manifest.patch_of(live) {
                Some(patch) => Write::patch(target, live, patch),
                None => {
                    return !self
                        .is_recent(live.annotations.get(names::ROUTED_AT).map(String::as_str));
                }
            },
            None if !creates => return true,
            None => Write {
                change: Change::Create(manifest.object(&target, &self.rollout.metadata.name)),
                target,
            },
        };
        self.result.writes.push(write);
        false
    }

    fn point_services(&mut self, split: &Split, mut creates: bool) {
        let mut model = self.network.model(self.routing).cloned();
        if let Some((model, selector)) = model.as_mut().zip(split.selector.clone()) {
            model.spec["selector"] = selector.into();
        }
        let usable = model
            .as_ref()
            .filter(|model| !manifests::selector(model).is_empty());
        for (target, side) in self
            .routing
            .own_services()
            .into_iter()
            .zip([&split.stable, &split.canary])
        {
            let exists = self.own(&target).is_some();
            if let Some(model) = usable.or(self.network.get(&target)) {
                let settled = self.ensure(target, manifests::service(model, side), creates);
                self.result.is_draining |= exists && !settled;
            }
            // The canary Service comes only once the stable one is known to be this Rollout's.
            creates &= exists;
        }
    }

    /// Points the canary Ingress, with no share, at the Service that the user's Ingress is about to lead to, and returns
    /// whether it has for the grace period. ingress-nginx answers 503 for up to a second for a backend that is new to it.
    fn announce(&mut self, route: &NetworkObject, to: &str, creates: bool) -> bool {
        let manifest = nginx::canary_ingress(route, &self.routing.service, to, &Split::default());
        self.routing
            .canary_ingress()
            .is_none_or(|it| self.ensure(it, manifest, creates))
    }

    fn share(&mut self, target: NetworkWatch, route: &NetworkObject, share: &Value) {
        let service = &self.routing.service;
        if route.has_share(&self.rollout.metadata.namespace, service, share) {
            self.is_recent(
                route
                    .shares()
                    .get(service)
                    .and_then(|it| it["since"].as_str()),
            );
            if !share.is_null() {
                self.await_gateways(&target);
            }
        } else {
            let change = Change::Share {
                route: route.clone(),
                service: service.clone(),
                share: share.clone(),
            };
            self.result.writes.push(Write { target, change });
        }
    }

    /// Whether the canary Service is to select other pods, while a route still gives it more than their share.
    fn must_lower_the_share_first(&self, split: &Split) -> bool {
        let ([_, canary], network) = (self.routing.own_services(), self.network);
        let routes = self.routing.routes().chain(self.routing.canary_ingress());
        let mut weights = routes
            .filter_map(|watch| manifests::weight(network.get(&watch)?, &self.routing.service));
        let changes = |live| {
            manifests::service(live, &split.canary)
                .patch_of(live)
                .is_some()
        };
        weights.any(|weight| weight > split.weight) && self.own(&canary).is_some_and(changes)
    }

    fn divide(&mut self, split: &Split) {
        match self.must_lower_the_share_first(split) {
            true => self.point_services(
                &Split {
                    canary: split.stable.clone(),
                    ..split.clone()
                },
                true,
            ),
            false => self.point_services(split, true),
        }
        let (network, service) = (self.network, &self.routing.service);
        let own = self.routing.own_services();
        let is_empty = |it: &&NetworkWatch| {
            network.serves(service, service) && !network.serves(service, &it.name)
        };
        let are_settled = self.result.writes.is_empty() && self.result.obstacle.is_none();
        for watch in self.routing.routes() {
            let Some(route) = network.get(&watch) else {
                continue;
            };
            if !route_rules::lead_to_own(route.rules(), service) {
                if !are_settled {
                    continue;
                }
                if let Some(empty) = own.iter().find(is_empty) {
                    self.wait(format!("waiting for the {empty} to have endpoints"));
                    continue;
                }
            }
            let is_an_ingress = watch.kind == NetworkKind::Ingress;
            let share = match self.routing.canary_ingress().filter(|_| is_an_ingress) {
                Some(_) if !route_rules::lead_to_own(route.rules(), service) => {
                    if !self.announce(route, &own[0].name, true) {
                        continue;
                    }
                    json!({})
                }
                Some(canary) => {
                    self.ensure(
                        canary,
                        nginx::canary_ingress(route, service, &own[1].name, split),
                        true,
                    );
                    json!({})
                }
                None => split.share(),
            };
            self.share(watch, route, &share);
        }
    }

    /// Deletes what this Rollout has added beside another's stable Service.
    fn stand_aside(&mut self) {
        let [_, canary] = self.routing.own_services();
        for target in self.routing.canary_ingress().into_iter().chain([canary]) {
            self.delete(target);
        }
    }

    /// Undoes the routing. The added Services are made to select every pod, and the routes stop leading to them. A
    /// grace period later those Services are deleted.
    fn restore(&mut self, is_listed: bool) {
        let (network, own) = (self.network, self.routing.own_services());
        let (service, mut is_restored) = (&self.routing.service, is_listed);
        for watch in self.routing.routes() {
            let Some(route) = network.get(&watch) else {
                continue;
            };
            let is_renamed = watch.kind == NetworkKind::Ingress
                && route_rules::lead_to_own(route.rules(), service);
            match is_renamed && !self.announce(route, service, false) {
                true => is_restored = false,
                false => self.share(watch, route, &Value::Null),
            }
        }
        if let Some(ingress) = self
            .routing
            .canary_ingress()
            .filter(|_| is_restored && self.result.writes.is_empty())
        {
            self.delete(ingress);
        }
        if !is_restored || !self.result.writes.is_empty() {
            let of_routes = std::mem::take(&mut self.result.writes);
            self.point_services(&Split::default(), false);
            return self.result.writes.extend(of_routes);
        }
        let lags = |it: NetworkWatch| matches!(self.reception(&it), Some(Reception::Unseen(_)));
        let gateway_lags = self.routing.routes().any(lags);
        // The stable Service goes last, as it keeps other Rollouts away.
        for target in own.into_iter().rev() {
            let Some(live) = self.own(&target) else {
                continue;
            };
            let mut manifest = manifests::service(live, &Default::default());
            manifest
                .annotations
                .insert(names::UNROUTED.into(), "true".into());
            let unrouted = live
                .annotations
                .get(names::ROUTED_AT)
                .and_then(|it| it.parse().ok());
            let patience = unrouted
                .map(|at| LONGEST_LAG.after(at))
                .filter(|it| gateway_lags && self.now < *it);
            if !self.ensure(target.clone(), manifest, false) {
                self.result.is_draining = true;
            } else if let Some(until) = patience {
                self.result.wakes.push(until);
                self.wait("a Gateway has yet to see that the route is restored".into());
            } else {
                self.delete(target);
            }
        }
    }

    fn delete(&mut self, target: NetworkWatch) {
        if let Some(live) = self.own(&target) {
            let change = Change::Delete {
                uid: live.uid.clone(),
                version: live.version,
            };
            self.result.writes.push(Write { target, change });
        }
    }
}
