//! Proof that the policy is in force: a dry-run write with a nonce that only the policy answers.

use kube::api::Patch;
use serde::Deserialize;
use tranche_api::Meta;
use tranche_planner::decision::patch;
use tranche_protocol::names;

use crate::collection::{Collection, managed_by};

/// The workload's metadata in the reply to a probe's dry run.
#[derive(Deserialize)]
pub struct Probed {
    metadata: Meta,
}

impl Probed {
    /// The policy's answer, if it gave one: the probe's nonce, or the policy's version for [`names::VERSION_PROBE`].
    pub fn answer(&self) -> Option<&str> {
        self.metadata.annotation(names::PROBE_ANSWER)
    }

    pub fn is_opted_in(&self) -> bool {
        self.metadata.labels.contains_key(names::ROLLOUT_LABEL)
    }
}

pub async fn send(workloads: &Collection, name: &str, nonce: &str) -> kube::Result<Probed> {
    let params = managed_by(names::MANAGER).dry_run();
    workloads
        .patch_with(name, params, &Patch::Merge(patch::probe(nonce)))
        .await
}

/// Whether the policy answers a write to this workload now.
pub async fn is_answered(workloads: &Collection, name: &str) -> kube::Result<bool> {
    let nonce = jiff::Timestamp::now().as_nanosecond().to_string();
    Ok(send(workloads, name, &nonce).await?.answer() == Some(&nonce))
}
