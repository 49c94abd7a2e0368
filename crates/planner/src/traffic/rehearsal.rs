//! A dry run of every step's routing. A route that cannot take some step's split stops the release before its first pod.

use serde_json::json;
use tranche_api::{Rollout, TrafficRouting};
use tranche_protocol::text::digest;

use super::objects::{Network, NetworkKind, RoutingObjects};
use super::split::{Side, Split};
use super::write::{Change, Write};
use super::{faults, manifests, nginx};

#[derive(Debug, Clone, PartialEq)]
pub struct Rehearsal {
    /// It changes with what the user has written, and not with the release's own writes.
    pub(crate) round: String,
    /// Each write, with the first step that needs it.
    pub writes: Vec<(usize, Write)>,
}

impl Rehearsal {
    /// `None` while an object is missing or unusable, which the assessment reports.
    pub(crate) fn of(
        rollout: &Rollout,
        routing: &TrafficRouting,
        network: &Network<'_>,
    ) -> Option<Self> {
        if faults::first(rollout, routing, network).is_some() {
            return None;
        }
        let (service, own) = (&routing.service, routing.own_services());
        let create = |target, manifest: manifests::Manifest| Write {
            change: Change::Create(manifest.object(&target, &rollout.metadata.name)),
            target,
        };
        let copy = manifests::service(network.model(routing)?, &Side::default());
        let mut writes = vec![(1, create(own[0].clone(), copy))];
        for (step, number) in rollout.spec.strategy.canary.steps.iter().zip(1..) {
            let split = Split::at(step);
            for target in routing.routes() {
                let route = network.get(&target)?;
                let canary = routing
                    .canary_ingress()
                    .filter(|_| target.kind == NetworkKind::Ingress);
                let share = canary.as_ref().map_or_else(|| split.share(), |_| json!({}));
                let change = Change::Share {
                    route: route.clone(),
                    service: service.clone(),
                    share,
                };
                let ingress = canary.map(|it| {
                    create(
                        it,
                        nginx::canary_ingress(route, service, &own[1].name, &split),
                    )
                });
                for write in [Write { target, change }].into_iter().chain(ingress) {
                    if writes.iter().all(|(_, earlier)| *earlier != write) {
                        writes.push((number, write));
                    }
                }
            }
        }
        let essence = Vec::from_iter(writes.iter().map(|(_, write)| write.essence()));
        let round = format!("rehearsal/{}", digest(&json!(essence).to_string()));
        // A quota would count an object twice that already exists.
        writes.retain(|(_, it)| {
            !matches!(it.change, Change::Create(_)) || network.get(&it.target).is_none()
        });
        Some(Self { round, writes })
    }
}
