use serde_json::{Value, json};
use tranche_api::{Kind, Release, Span};
use tranche_planner::objects::Budget;
use tranche_protocol::amount::Amount::{self, Count};
use tranche_protocol::names;
use tranche_sim::model::{Api, Behaviour, Event, Image, Manifest};

pub const ONE_SURGES: Budget = Budget {
    max_unavailable: Count(0),
    max_surge: Count(1),
};

pub fn unavailable(max_unavailable: Amount) -> Budget {
    Budget {
        max_unavailable,
        max_surge: Count(0),
    }
}

pub fn push(image: &str, budget: Budget) -> Event {
    Event::Apply(manifest(image, budget))
}

pub fn manifest(image: &str, budget: Budget) -> Manifest {
    Manifest {
        image: Image::new(image, Behaviour::Healthy),
        rolling_update: Some(budget),
        min_ready: Span::default(),
        history_limit: 10,
    }
}

pub fn rollout(canary: Value) -> Event {
    rollout_of(Kind::DaemonSet, canary)
}

pub fn rollout_of(kind: Kind, canary: Value) -> Event {
    let spec = json!({
        "workloadRef": {"apiVersion": "apps/v1", "kind": kind, "name": "agent"},
        "strategy": {"canary": canary},
    });
    Event::ApplyRollout(serde_json::from_value(spec).unwrap())
}

pub fn release(api: &Api) -> &Release {
    let status = &api.rollout.as_ref().unwrap().status;
    status.release.as_ref().expect(&status.message)
}

pub fn approval(api: &Api) -> Event {
    Event::Annotate(names::APPROVED, release(api).gate.clone().unwrap())
}

pub fn pods_of(api: &Api, image: &str) -> usize {
    api.all_pods().filter(|pod| pod.revision == image).count()
}
