//! A pod on a node that is to be emptied, with what `kubectl drain` and the autoscalers go by.

use jiff::Timestamp;
use serde::Deserialize;
use serde::de::IgnoredAny;
use tranche_api::Meta;
use tranche_protocol::names;
use tranche_protocol::placement::{Taint, Toleration};
use tranche_protocol::selector::Labels;

use super::condition::{Condition, condition};
use super::node::CORDON_TAINT;
use super::system_pod::SystemPod;

const SAFE_TO_EVICT: &str = "cluster-autoscaler.kubernetes.io/safe-to-evict";
/// The annotations by which a pod asks not to be evicted, each with the value that says so.
const DO_NOT_DISRUPT: [(&str, &str); 3] = [
    (SAFE_TO_EVICT, "false"),
    ("karpenter.sh/do-not-disrupt", "true"),
    ("karpenter.sh/do-not-evict", "true"),
];

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(from = "Wire")]
pub struct Tenant {
    pub namespace: String,
    pub name: String,
    pub uid: String,
    pub labels: Labels,
    pub created: Timestamp,
    /// Whether no drain moves it or waits for it: a mirror pod, a DaemonSet's pod, one that has finished, or one that the
    /// release itself runs on.
    pub stays: bool,
    pub tolerates_a_cordon: bool,
    pub ready: bool,
    /// If it is terminating, when its grace period ends.
    pub deletion_due: Option<Timestamp>,
    pub has_no_controller: bool,
    /// Whether it has an emptyDir, and is not marked as safe to evict.
    pub has_local_data: bool,
    /// The annotation by which it asks not to be evicted.
    pub protected_by: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Wire {
    metadata: Meta,
    spec: Spec,
    status: Status,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Spec {
    volumes: Vec<Volume>,
    tolerations: Vec<Toleration>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Volume {
    empty_dir: Option<IgnoredAny>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Status {
    phase: String,
    conditions: Vec<Condition>,
}

impl From<Wire> for Tenant {
    fn from(
        Wire {
            metadata,
            spec,
            status,
        }: Wire,
    ) -> Self {
        let controller = metadata.owner_references.iter().find(|it| it.controller);
        // A pod that is lent for a surge is still a DaemonSet's.
        let is_an_agent = controller
            .is_some_and(|it| it.kind == "DaemonSet" || it.api_version == names::API_VERSION);
        let protection = DO_NOT_DISRUPT
            .iter()
            .find(|(key, value)| metadata.annotation(key) == Some(value));
        let cordon = Taint {
            key: CORDON_TAINT.into(),
            value: String::new(),
            effect: "NoSchedule".into(),
        };
        Self {
            created: metadata.creation_timestamp.unwrap_or_default(),
            tolerates_a_cordon: spec.tolerations.iter().any(|it| it.tolerates(&cordon)),
            stays: is_an_agent
                || SystemPod::is_one(&metadata)
                || metadata.annotation("kubernetes.io/config.mirror").is_some()
                || metadata.labels.contains_key(names::JOB_LABEL)
                || ["Succeeded", "Failed"].contains(&&*status.phase),
            ready: condition(&status.conditions, "Ready", "True").is_some(),
            deletion_due: metadata.deletion_timestamp,
            has_no_controller: controller.is_none(),
            has_local_data: spec.volumes.iter().any(|it| it.empty_dir.is_some())
                && metadata.annotation(SAFE_TO_EVICT) != Some("true"),
            protected_by: protection.map(|it| it.0.into()),
            labels: metadata.labels.into_iter().collect(),
            namespace: metadata.namespace,
            name: metadata.name,
            uid: metadata.uid,
        }
    }
}
