//! Traffic steps, judged from the objects. Real nodes show them through a real proxy.

mod faults;
mod platforms;
mod steps;

use std::sync::{Arc, LazyLock};

use serde_json::{Value, json};
use tranche_e2e::manifests::{V2, canary_then_all};
use tranche_e2e::traffic::{Judge, Route};
use tranche_e2e::{Cluster, Scenario, Workload};

const VALUES: &[&str] = &[
    "traffic.enabled=true",
    "kinds={Deployment,StatefulSet,CloneSet}",
];

/// A cluster with every kind that can have traffic.
pub(crate) static CLUSTER: LazyLock<Arc<Cluster>> =
    LazyLock::new(|| Arc::new(Cluster::start(VALUES)));

fn five_fifty_all() -> Value {
    json!([{"replicas": 1, "traffic": "5%"}, {"replicas": 2, "traffic": "50%"}, {"replicas": "100%", "traffic": "100%"}])
}

/// Four pods behind a route, and what the Services and routes were before any release.
struct Routed {
    // It reads the namespace as it drops, so it goes first.
    judge: Judge,
    s: Scenario,
    route: Route,
    written: Vec<Value>,
}

impl Routed {
    fn new(namespace: &str, kind: Workload, route: Route) -> Self {
        Self::of(Scenario::on(&CLUSTER, namespace, kind, 4), route)
    }

    fn exclusive(route: Route) -> Self {
        Self::of(
            Scenario::exclusive_of(Workload::Deployment, 4, &VALUES[..1]),
            route,
        )
    }

    fn of(s: Scenario, route: Route) -> Self {
        s.install(&json!({}), canary_then_all());
        s.route_through(route, five_fifty_all(), json!({"gracePeriodSeconds": 1}));
        Self {
            judge: Judge::start(&s, route),
            written: s.network(route),
            route,
            s,
        }
    }

    #[track_caller]
    fn at_first_gate(self) -> Self {
        self.s.set_image(V2);
        self.s.await_gate(1);
        assert_eq!(self.judge.history(V2), [0, 5]);
        self
    }

    #[track_caller]
    fn assert_as_written(&self) {
        assert_eq!(self.s.network(self.route), self.written);
    }

    fn route_path(&self) -> String {
        let (group, resource) = self.route.resource();
        self.s.path(group, &format!("{resource}/agent"))
    }

    fn stored_route(&self) -> Value {
        self.s
            .api()
            .get(&self.route_path())
            .expect("read the route")
    }
}
