//! Workloads that are held with no Rollout to release them. They get an event that says how to go on.

use std::collections::HashSet;

use kube::Client;
use serde::Deserialize;
use tranche_rollout::api::{Kind, Rollout};
use tranche_rollout::cluster::{Meta, Object, Store};
use tranche_rollout::names;
use tranche_rollout::plan::Event;

use crate::events;
use crate::metrics::METRICS;

/// A workload with the opt-in label.
#[derive(Debug, Clone, Deserialize)]
#[serde(from = "Wire")]
pub struct Labelled {
    key: String,
    held: bool,
    rollout: String,
    meta: Meta,
}

#[derive(Deserialize)]
struct Wire {
    metadata: Meta,
}

impl From<Wire> for Labelled {
    fn from(Wire { mut metadata }: Wire) -> Self {
        Self {
            key: format!("{}/{}", metadata.namespace, metadata.name),
            held: std::mem::take(&mut metadata.annotations).contains_key(names::HOLD),
            rollout: std::mem::take(&mut metadata.labels)
                .remove(names::ROLLOUT_LABEL)
                .unwrap_or_default(),
            meta: metadata,
        }
    }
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
        let kind = kind.name();
        let reported = std::mem::take(&mut self.0);
        for Labelled { meta, rollout, .. } in workloads.iter().filter(|workload| workload.held) {
            let key = (meta.uid.clone(), meta.generation);
            if managed.contains(&(&meta.namespace, &meta.name)) {
                continue;
            }
            if !reported.contains(&key) {
                let marker = tranche_rollout::hold::marker(&meta.uid, meta.generation);
                let message = format!(
                    "A template change is held, but no Rollout names this workload. Create the Rollout {rollout} to release it in steps. To let Kubernetes roll it instead: kubectl annotate {kind} {} -n {} {}={marker}",
                    meta.name,
                    meta.namespace,
                    names::RELEASE_MARKER,
                );
                let event = Event::warning("HeldWithoutRollout", message);
                events::publish(
                    client,
                    &events::reference("apps/v1", kind, meta),
                    vec![event],
                );
            }
            self.0.insert(key);
        }
        METRICS
            .orphans
            .get_or_create(&[("kind", kind)])
            .set(self.0.len().try_into().unwrap_or(i64::MAX));
    }
}
