//! A release with pre-flight against Kubernetes' own update, on real nodes that pull each image slowly.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use serde_json::json;
use tokio::sync::watch;

use super::report::{Figure, median};
use crate::api::{condition, node_of};
use crate::follow::{Change, follow};
use crate::manifests::V1;
use crate::real::{Sandbox, SlowRegistry};
use crate::scenario::Scenario;
use crate::wait;

const NODES: usize = 4;
const PULL: Duration = Duration::from_secs(10);

pub fn measure(sandbox: &Sandbox, rounds: usize) -> Vec<Figure> {
    let s = Scenario::real(sandbox, NODES, &[]);
    let mut registry = SlowRegistry::start(sandbox, PULL);
    s.apply(&s.agent(V1, &json!({})));
    s.await_rolled_out();
    let (mut native, mut staged) = (Side::default(), Side::default());
    for round in 0..rounds {
        for with_tranche in [round % 2 == 1, round % 2 == 0] {
            let image = registry.push_agent(s.cluster().plane());
            if with_tranche {
                s.protect(json!([{"replicas": 1, "pause": {"duration": 0}}, {"replicas": "100%"}]));
                s.judge_by(json!({"preflight": true}));
                s.await_healthy();
                staged.release(&s, image);
                s.await_healthy();
                s.await_no_jobs();
                s.delete_rollout();
            } else {
                native.release(&s, image);
            }
        }
    }
    vec![
        Figure::ratio(
            "Real nodes, a pull of 10 s: the whole release",
            &staged.seconds,
            &native.seconds,
            "s",
            0.45,
        ),
        Figure::ratio(
            "↳ a node's time with no ready agent",
            &staged.outage,
            &native.outage,
            "s",
            0.09,
        ),
    ]
}

#[derive(Default)]
struct Side {
    seconds: Vec<f64>,
    /// Of the median node.
    outage: Vec<f64>,
}

/// For each node, when its old agent was deleted and when its new one turned ready.
#[derive(Default)]
struct Moments {
    deleted: HashMap<String, Instant>,
    ready: HashMap<String, Instant>,
}

impl Moments {
    fn note(&mut self, change: &Change, image: &str) {
        let Some((pod, node)) = change.object.and_then(|pod| Some((pod, node_of(pod)?))) else {
            return;
        };
        let moments = if pod["metadata"]["deletionTimestamp"].is_string() {
            &mut self.deleted
        } else if pod["spec"]["containers"][0]["image"] == image
            && condition(pod, "Ready")["status"] == "True"
        {
            &mut self.ready
        } else {
            return;
        };
        moments.entry(node.into()).or_insert_with(Instant::now);
    }
}

impl Side {
    fn release(&mut self, s: &Scenario, image: String) {
        let (noting, moments) = watch::channel(Moments::default());
        let (agents, new) = (
            s.path(
                "/api/v1",
                "pods?labelSelector=app.kubernetes.io/name%3Dagent&",
            ),
            image.clone(),
        );
        let _following = follow(s.api(), agents, move |change| {
            noting.send_modify(|it| it.note(change, &new))
        });
        let start = Instant::now();
        s.set_image(&image);
        wait::until("every node's new agent", || {
            moments.borrow().ready.len() == NODES
        });
        s.await_rolled_out();
        let Moments { deleted, ready } = &*moments.borrow();
        let outages = ready
            .iter()
            .map(|(node, at)| (*at - deleted[node]).as_secs_f64());
        self.outage.push(median(&Vec::from_iter(outages)));
        self.seconds
            .push((*ready.values().max().expect("a node") - start).as_secs_f64());
    }
}
