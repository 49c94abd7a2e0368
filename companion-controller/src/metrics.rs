//! Prometheus metrics. A label is a Rollout's or a workload's name, or one of a fixed set of words, never a node,
//! a pod or a revision.

use std::sync::{Arc, LazyLock};

use prometheus_client::encoding::text::encode;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::Registry;
use tokio::sync::watch;
use tranche_api::{Phase, Rollout, Status, Unprotected};

pub static METRICS: LazyLock<Metrics> = LazyLock::new(|| Metrics {
    writes: Family::default(),
    events: Family::default(),
    notices: Family::default(),
    orphans: Family::default(),
    orphaned_stamps: Family::default(),
    planning: Histogram::new(exponential_buckets(0.000_1, 4.0, 8)),
    frozen: Gauge::default(),
    rollouts: watch::Sender::default(),
    unprotected: watch::Sender::default(),
});

type Words<const N: usize> = [(&'static str, &'static str); N];

pub struct Metrics {
    /// By action and result.
    pub writes: Family<Words<2>, Counter>,
    /// By reason.
    pub events: Family<Words<1>, Counter>,
    /// By result.
    pub notices: Family<Words<1>, Counter>,
    /// By kind.
    pub orphans: Family<Words<1>, Gauge>,
    pub orphaned_stamps: Family<Words<1>, Gauge>,
    pub planning: Histogram,
    pub frozen: Gauge,
    pub rollouts: watch::Sender<Vec<Arc<Rollout>>>,
    pub unprotected: watch::Sender<Vec<Unprotected>>,
}

type Reading = fn(&Status) -> usize;

const PER_ROLLOUT: [(&str, &str, Reading); 9] = [
    (
        "rollout_cordoned_nodes",
        "Nodes that prepareNode has cordoned",
        |status| status.cordoned_nodes.unwrap_or(0),
    ),
    (
        "rollout_last_automatic_rollback_timestamp_seconds",
        "When onFailure last began a rollback, or 0",
        |status| {
            let in_flight = status
                .release
                .iter()
                .filter(|it| it.automatic)
                .map(|it| it.started_at);
            let past = status
                .history
                .iter()
                .filter(|it| it.automatic)
                .map(|it| it.started_at);
            in_flight
                .chain(past)
                .next()
                .and_then(|at| at.as_second().try_into().ok())
                .unwrap_or(0)
        },
    ),
    (
        "rollout_replicas",
        "Pods that the workload wants",
        |status| status.replicas,
    ),
    (
        "rollout_ready_replicas",
        "Ready pods of any revision",
        |status| status.ready_replicas,
    ),
    (
        "rollout_failing_replicas",
        "Pods of any revision that crash, cannot start or stay unready",
        |status| status.failing_replicas,
    ),
    (
        "rollout_updated_replicas",
        "Pods on the workload's current revision",
        |status| status.updated_replicas,
    ),
    (
        "rollout_updated_available_replicas",
        "Available pods on the workload's current revision",
        |status| status.updated_available_replicas,
    ),
    (
        "rollout_step",
        "The step of the release in flight, or 0",
        |status| status.release.as_ref().map_or(0, |release| release.step),
    ),
    (
        "rollout_protected",
        "1 if a template change would be held",
        |status| {
            status
                .condition("Protected")
                .is_some_and(|protected| protected.status == "True")
                .into()
        },
    ),
];

impl Metrics {
    /// The OpenMetrics text. Only the leader reports on Rollouts, so each has one series.
    pub fn render(&self, leading: bool) -> Result<String, std::fmt::Error> {
        let mut registry = Registry::with_prefix("tranche");
        let leader = Gauge::<i64>::default();
        leader.set(leading.into());
        registry.register("leader", "1 if this replica leads", leader);
        registry.register(
            "writes",
            "Requests to change an object",
            self.writes.clone(),
        );
        registry.register("events", "Events that were announced", self.events.clone());
        registry.register(
            "notices",
            "Attempts to tell a webhook",
            self.notices.clone(),
        );
        registry.register(
            "plan_duration_seconds",
            "Time to plan one pass",
            self.planning.clone(),
        );
        if leading {
            registry.register(
                "orphaned_holds",
                "Held workloads that no Rollout names",
                self.orphans.clone(),
            );
            registry.register(
                "orphaned_stamps",
                "Workloads that no Rollout names, whose pods read snapshots and so miss config edits",
                self.orphaned_stamps.clone(),
            );
            registry.register(
                "frozen",
                "1 while a freeze stops every release",
                self.frozen.clone(),
            );
            self.describe_rollouts(&mut registry);
            self.describe_gaps(&mut registry);
        }
        let mut text = String::new();
        encode(&mut text, &registry).map(|()| text)
    }

    fn describe_gaps(&self, registry: &mut Registry) {
        let family = Family::<_, Gauge>::default();
        for it in self.unprotected.borrow().iter() {
            let labels = vec![
                ("kind", it.kind.name().to_owned()),
                ("workload_namespace", it.namespace.clone()),
                ("workload", it.name.clone()),
                ("reason", format!("{:?}", it.reason)),
            ];
            family.get_or_create(&labels).set(1);
        }
        registry.register(
            "unprotected_workload",
            "1 for each workload that is not protected, with the reason",
            family,
        );
    }

    fn describe_rollouts(&self, registry: &mut Registry) {
        let rollouts = self.rollouts.borrow();
        // A scrape adds a `namespace` of its own: the controller's.
        let labels = |rollout: &Rollout| {
            vec![
                ("rollout_namespace", rollout.metadata.namespace.clone()),
                ("rollout", rollout.metadata.name.clone()),
            ]
        };
        for (name, help, read) in PER_ROLLOUT {
            let family = Family::<_, Gauge>::default();
            for rollout in rollouts.iter() {
                family
                    .get_or_create(&labels(rollout))
                    .set(read(&rollout.status).try_into().unwrap_or(i64::MAX));
            }
            registry.register(name, help, family);
        }
        let phases = Family::<_, Gauge>::default();
        for rollout in rollouts.iter() {
            for phase in Phase::ALL {
                let labels = [labels(rollout), vec![("phase", format!("{phase:?}"))]].concat();
                phases
                    .get_or_create(&labels)
                    .set((rollout.status.phase == Some(phase)).into());
            }
        }
        registry.register(
            "rollout_phase",
            "1 for the Rollout's phase, and 0 for the others",
            phases,
        );
    }
}
