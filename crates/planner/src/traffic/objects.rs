//! The Services, routes and EndpointSlices that one entry of `trafficRoutings` involves.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use tranche_api::TrafficRouting;
use tranche_protocol::route_rules::own_names;

use crate::objects::{NetworkObject, Store};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum NetworkKind {
    Service,
    Ingress,
    HttpRoute,
    EndpointSlice,
}

impl NetworkKind {
    /// Its `apiVersion` and its kind.
    pub fn type_meta(self) -> (&'static str, &'static str) {
        match self {
            Self::Service => ("v1", "Service"),
            Self::Ingress => ("networking.k8s.io/v1", "Ingress"),
            Self::HttpRoute => ("gateway.networking.k8s.io/v1", "HTTPRoute"),
            Self::EndpointSlice => ("discovery.k8s.io/v1", "EndpointSlice"),
        }
    }

    pub fn named(self, name: &str) -> NetworkWatch {
        NetworkWatch {
            kind: self,
            name: name.into(),
        }
    }
}

/// What one watch follows: a single object, by name. For `EndpointSlice`, `name` is the user's Service, and the watch
/// follows the slices of that Service and of the release's stable and canary Services.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct NetworkWatch {
    pub kind: NetworkKind,
    pub name: String,
}

impl fmt::Display for NetworkWatch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.kind.type_meta().1, self.name)
    }
}

const SERVICE_LABEL: &str = "kubernetes.io/service-name";

impl NetworkWatch {
    /// The label selector of a watch of EndpointSlices. The other kinds are watched by name.
    pub fn labels(&self) -> Option<String> {
        let (service, own) = (&self.name, own_names(&self.name).join(","));
        (self.kind == NetworkKind::EndpointSlice)
            .then(|| format!("{SERVICE_LABEL} in ({service},{own})"))
    }
}

/// The objects that a routing names, or adds.
pub trait RoutingObjects {
    /// The stable Service and the canary Service, which a release adds.
    fn own_services(&self) -> [NetworkWatch; 2];

    /// The Ingress that a release adds, if the route is an Ingress.
    fn canary_ingress(&self) -> Option<NetworkWatch>;

    /// The user's own routes.
    fn routes(&self) -> impl Iterator<Item = NetworkWatch>;

    /// Everything to watch: the added Services and Ingress, the user's routes and Service, and the EndpointSlices.
    fn watches(&self) -> BTreeSet<NetworkWatch>;
}

impl RoutingObjects for TrafficRouting {
    fn own_services(&self) -> [NetworkWatch; 2] {
        own_names(&self.service).map(|name| NetworkKind::Service.named(&name))
    }

    fn canary_ingress(&self) -> Option<NetworkWatch> {
        let [_, name] = own_names(&self.service);
        self.ingress
            .as_ref()
            .map(|_| NetworkKind::Ingress.named(&name))
    }

    fn routes(&self) -> impl Iterator<Item = NetworkWatch> {
        let ingress = self
            .ingress
            .iter()
            .map(|it| NetworkKind::Ingress.named(&it.name));
        ingress.chain(
            self.gateway
                .iter()
                .map(|it| NetworkKind::HttpRoute.named(&it.http_route_name)),
        )
    }

    fn watches(&self) -> BTreeSet<NetworkWatch> {
        let of_service = [NetworkKind::Service, NetworkKind::EndpointSlice]
            .map(|kind| kind.named(&self.service));
        let own = self.own_services().into_iter().chain(self.canary_ingress());
        own.chain(of_service).chain(self.routes()).collect()
    }
}

/// The objects of each network watch. A watch is absent until its first list has finished.
#[derive(Debug, Default)]
pub struct Network<'a>(pub BTreeMap<&'a NetworkWatch, &'a Store<NetworkObject>>);

impl<'a> Network<'a> {
    pub(crate) fn get(&self, watch: &NetworkWatch) -> Option<&'a NetworkObject> {
        self.0.get(watch)?.iter().find(|object| !object.deleting)
    }

    /// Whether the Service `name` has a ready endpoint. `name` is the user's `service`, or the stable or
    /// canary Service that was added for it.
    pub(super) fn serves(&self, service: &str, name: &str) -> bool {
        let slices = self.0.get(&NetworkKind::EndpointSlice.named(service));
        let mut slices = slices.into_iter().flat_map(|slices| slices.iter());
        slices.any(|it| it.serves && it.labels.get(SERVICE_LABEL).is_some_and(|of| of == name))
    }

    /// The Service from which the stable and canary Services copy their ports and selector. That is the user's Service
    /// or, if it has been deleted, the stable Service.
    pub(crate) fn model(&self, routing: &TrafficRouting) -> Option<&'a NetworkObject> {
        let [stable, _] = routing.own_services();
        self.get(&NetworkKind::Service.named(&routing.service))
            .or_else(|| self.get(&stable))
    }
}
