//! The Rollout, and the workload that it names.

use serde_json::Value;
use tranche_api::{Kind, Rollout};
use tranche_manifest::{Manifests, line_of};
use tranche_planner::objects::Workload;

use crate::request::{Field, Problem};

pub struct Subject {
    pub rollout: Rollout,
    pub workload: Workload,
    /// The workload as it was written.
    pub object: Value,
}

impl Subject {
    /// `text` is what the Rollout was read from.
    pub fn new(mut rollout: Rollout, text: &str, chart: &Manifests) -> Result<Self, Problem> {
        let Some((workload, object)) = chart.workload_of(&rollout).cloned() else {
            let named = &rollout.spec.workload_ref;
            let (path, message) = match chart.namespace_fault(&rollout) {
                Some(fault) => (["metadata", "namespace"], fault),
                None => (
                    ["spec", "workloadRef"],
                    format!("the chart has no {named}; pick one of its workloads"),
                ),
            };
            let message = format!("{}: {message}", path.join("."));
            return Err(Field::Rollout.problem(message).on(line_of(text, &path)));
        };
        // As the API server does when it is created.
        rollout.status = Default::default();
        Ok(Self {
            rollout,
            workload,
            object,
        })
    }

    pub fn kind(&self) -> Kind {
        self.rollout.spec.workload_ref.kind
    }
}
