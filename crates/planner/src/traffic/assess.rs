//! Compares the wanted split with the cluster, to find the writes that are still needed and what to wait for.

use jiff::Timestamp;
use serde_json::{Value, json};
use tranche_api::{Reason, Rollout, Span, TrafficRouting};
use tranche_protocol::{names, route_rules};

use super::manifests::{self, Manifest};
use super::objects::{Network, NetworkKind, NetworkWatch, RoutingObjects};
use super::split::Split;
use super::write::{Change, Write};
use crate::objects::NetworkObject;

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

impl Assessor<'_> {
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
            self.result.obstacle = self.fault();
        }
        let is_clear = self.result.obstacle.is_none();
        match split {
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
        object.labels.get(names::TRAFFIC) == Some(&self.rollout.metadata.name)
    }

    fn own(&self, watch: &NetworkWatch) -> Option<&NetworkObject> {
        self.network
            .get(watch)
            .filter(|object| self.is_ours(object))
    }

    /// An object that is not this Rollout's, but has the name of a Service or Ingress that the release would add.
    fn namesake(&self) -> Option<NetworkWatch> {
        let mut own = self
            .routing
            .own_services()
            .into_iter()
            .chain(self.routing.canary_ingress());
        own.find(|watch| self.network.get(watch).is_some_and(|it| !self.is_ours(it)))
    }

    fn fault(&self) -> Option<Obstacle> {
        let (service, fault) = (&self.routing.service, |reason, detail| {
            Some(Obstacle::Fault(reason, detail))
        });
        match self.network.model(self.routing) {
            None => {
                return fault(
                    Reason::ServiceMissing,
                    format!("there is no Service {service}"),
                );
            }
            Some(model) if manifests::selector(model).is_empty() => {
                return fault(
                    Reason::ServiceUnusable,
                    format!("the Service {service} has no selector"),
                );
            }
            Some(_) => {}
        }
        if let Some(taken) = self.namesake() {
            return fault(
                Reason::NameTaken,
                format!("the {taken} is not this Rollout's, and two cannot route one Service"),
            );
        }
        self.routing.routes().find_map(|watch| {
            let Some(route) = self.network.get(&watch) else {
                return fault(Reason::RouteMissing, format!("there is no {watch}"));
            };
            let (mut trial, shares) = (
                route.rules().to_vec(),
                [(service.clone(), json!({}))].into_iter().collect(),
            );
            route_rules::rewrite(
                &mut trial,
                &self.rollout.metadata.namespace,
                &shares,
                &shares,
            );
            match route_rules::lead_to_own(&trial, service) {
                true => None,
                false => fault(
                    Reason::RouteUnusable,
                    format!("no rule of the {watch} leads to the Service {service}"),
                ),
            }
        })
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
            // The object gets no owner reference, or the garbage collector could delete it while a route leads to it.
            None => {
                let ((api_version, kind), labels) = (
                    target.kind.type_meta(),
                    json!({names::TRAFFIC: self.rollout.metadata.name}),
                );
                let metadata = json!({"name": target.name, "labels": labels, "annotations": manifest.annotations});
                let object = json!({"apiVersion": api_version, "kind": kind, "metadata": metadata, "spec": manifest.spec});
                Write {
                    target,
                    change: Change::Create(object),
                }
            }
        };
        self.result.writes.push(write);
        false
    }

    fn point_services(&mut self, split: &Split, creates: bool) {
        for (target, side) in self
            .routing
            .own_services()
            .into_iter()
            .zip([&split.stable, &split.canary])
        {
            let (exists, model) = (
                self.own(&target).is_some(),
                self.network.model(self.routing),
            );
            let usable = model.filter(|model| !manifests::selector(model).is_empty());
            if let Some(model) = usable.or(self.network.get(&target)) {
                let settled = self.ensure(target, manifests::service(model, side), creates);
                self.result.is_draining |= exists && !settled;
            }
        }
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
            true => self.point_services(&Split::only(split.stable.clone()), true),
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
            let share = match self
                .routing
                .canary_ingress()
                .filter(|_| watch.kind == NetworkKind::Ingress)
            {
                Some(canary) => {
                    self.ensure(
                        canary,
                        manifests::canary_ingress(route, service, split),
                        true,
                    );
                    json!({})
                }
                None => json!({"weight": split.weight, "matches": split.matches}),
            };
            self.share(watch, route, &share);
        }
    }

    /// Undoes the routing. The added Services are made to select every pod, and the routes stop leading to them. A
    /// grace period later those Services are deleted.
    fn restore(&mut self, is_listed: bool) {
        let (network, own) = (self.network, self.routing.own_services());
        // If the stable or canary Service is not this Rollout's, the share in the route is another Rollout's. Leave it.
        if own
            .iter()
            .any(|it| network.get(it).is_some_and(|it| !self.is_ours(it)))
        {
            return;
        }
        for watch in self.routing.routes() {
            if let Some(route) = network.get(&watch) {
                self.share(watch, route, &Value::Null);
            }
        }
        if let Some(ingress) = self.routing.canary_ingress() {
            self.delete(ingress);
        }
        if !is_listed || !self.result.writes.is_empty() {
            let of_routes = std::mem::take(&mut self.result.writes);
            self.point_services(&Split::default(), false);
            return self.result.writes.extend(of_routes);
        }
        for target in own {
            let Some(live) = network.get(&target) else {
                continue;
            };
            let mut manifest = manifests::service(live, &Default::default());
            manifest
                .annotations
                .insert(names::UNROUTED.into(), "true".into());
            match self.ensure(target.clone(), manifest, false) {
                true => self.delete(target),
                false => self.result.is_draining = true,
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
