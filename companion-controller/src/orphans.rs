//! Workloads that are held, or stamped, with no Rollout to release them. They get an event that says how to go on.

use std::collections::HashSet;

use kube::Client;
use serde::Deserialize;
use tranche_api::{Kind, Meta, Rollout};
use tranche_planner::decision::event::Event;
use tranche_planner::objects::{Object, Store};
use tranche_protocol::hold::Hold;
use tranche_protocol::names;

use crate::events;
use crate::metrics::METRICS;

/// A workload with the opt-in label.
#[derive(Debug, Clone, Deserialize)]
#[serde(from = "Wire")]
pub struct Labelled {
    key: String,
    held: bool,
    /// Whether it has been held since it was created. A policy is then about to write its Rollout, or says why it cannot.
    first_install: bool,
    stamped: bool,
    rollout: String,
    meta: Meta,
}

#[derive(Deserialize)]
struct Wire {
    metadata: Meta,
    #[serde(default)]
    spec: Spec,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Spec {
    template: Template,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Template {
    metadata: Meta,
}

impl From<Wire> for Labelled {
    fn from(Wire { mut metadata, spec }: Wire) -> Self {
        let hold = std::mem::take(&mut metadata.annotations).remove(names::HOLD);
        Self {
            key: format!("{}/{}", metadata.namespace, metadata.name),
            held: hold.is_some(),
            first_install: hold.is_some_and(|it| Hold::parse(&it).is_ok_and(|it| it.first_install)),
            stamped: spec
                .template
                .metadata
                .annotations
                .contains_key(names::SNAPSHOTS),
            rollout: std::mem::take(&mut metadata.labels)
                .remove(names::ROLLOUT_LABEL)
                .unwrap_or_default(),
            meta: metadata,
        }
    }
}

/// The kind and the `NAMESPACE/NAME` of each held workload.
pub type Held = HashSet<(Kind, String)>;

pub fn held(kind: Kind, workloads: &Store<Labelled>) -> impl Iterator<Item = (Kind, String)> {
    workloads
        .iter()
        .filter(|it| it.held)
        .map(move |it| (kind, it.key.clone()))
}

impl Object for Labelled {
    fn name(&self) -> &str {
        &self.key
    }

    fn version(&self) -> u64 {
        self.meta.resource_version
    }

    fn repeats(&self, known: &Self) -> bool {
        (&self.meta.uid, self.meta.generation, self.held)
            == (&known.meta.uid, known.meta.generation, known.held)
    }
}

/// The UID and generation of each orphan that has had its event.
#[derive(Default)]
pub struct Reported(HashSet<(String, i64)>);

impl Reported {
    pub fn report<'a>(
        &mut self,
        client: &Client,
        kind: Kind,
        workloads: &Store<Labelled>,
        rollouts: impl Iterator<Item = &'a Rollout>,
    ) {
        let managed: HashSet<_> = rollouts
            .filter(|rollout| rollout.spec.workload_ref.kind == kind)
            .map(|rollout| (&rollout.metadata.namespace, &rollout.spec.workload_ref.name))
            .collect();
        let (api_version, kind) = (kind.api_version(), kind.name());
        let reported = std::mem::take(&mut self.0);
        let is_orphan = |it: &&Labelled| {
            (it.held || it.stamped) && !managed.contains(&(&it.meta.namespace, &it.meta.name))
        };
        let orphans: Vec<_> = workloads.iter().filter(is_orphan).collect();
        for orphan @ Labelled { meta, .. } in &orphans {
            let key = (meta.uid.clone(), meta.generation);
            if !reported.contains(&key) && !orphan.first_install {
                events::publish(
                    client,
                    &events::reference(api_version, kind, meta),
                    orphan.events(kind),
                );
            }
            self.0.insert(key);
        }
        let held = orphans.iter().filter(|orphan| orphan.held).count();
        let stamped = orphans.iter().filter(|orphan| orphan.stamped).count();
        for (metric, count) in [
            (&METRICS.orphans, held),
            (&METRICS.orphaned_stamps, stamped),
        ] {
            metric
                .get_or_create(&[("kind", kind)])
                .set(count.try_into().unwrap_or(i64::MAX));
        }
    }
}

impl Labelled {
    fn events(&self, kind: &str) -> Vec<Event> {
        let Self { meta, rollout, .. } = self;
        let marker = tranche_protocol::hold::marker(&meta.uid, meta.generation);
        let held = format!(
            "A template change is held, but no Rollout names this workload. Create the Rollout {rollout} to release it in steps. To let Kubernetes roll it instead, run `kubectl annotate {kind} {} -n {} {}={marker}`.",
            meta.name,
            meta.namespace,
            names::RELEASE_MARKER,
        );
        let stamped = format!(
            "The pods read snapshots of their ConfigMaps, and no Rollout names this workload, so config edits have no effect. Create the Rollout {rollout}. With spec.disabled, it removes the stamp at the next edit."
        );
        let held = self
            .held
            .then(|| Event::warning("HeldWithoutRollout", held));
        let stamped = self
            .stamped
            .then(|| Event::warning("StampedWithoutRollout", stamped));
        held.into_iter().chain(stamped).collect()
    }
}
