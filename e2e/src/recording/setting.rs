//! The cluster in which a release is recorded, and later resumed.

use std::sync::Arc;
use std::time::Duration;

use crate::cluster::Cluster;
use crate::kubelet::Behaviour;

/// How many pods each recorded workload wants.
pub const PODS: usize = 3;

/// The webhook for which the notice of [`State::NoticePending`] waits.
pub const WEBHOOK: &str = "audit";

/// A pod that does not start until it is told to.
pub(super) const STARTING: Behaviour = Behaviour::Slow(Duration::from_secs(3600));

/// The controller's variable that says where the webhooks' Secrets are.
pub(super) const WEBHOOK_FOLDER: &str = "TRANCHE_WEBHOOK_FOLDER";

/// A cluster with the chart's defaults, and with each feature that a recording uses.
pub(super) fn start_cluster() -> Arc<Cluster> {
    Arc::new(Cluster::start(&[
        "traffic.enabled=true",
        &format!("notifications.webhooks[0].name={WEBHOOK}"),
        &format!("notifications.webhooks[0].secret={WEBHOOK}"),
        "notifications.webhooks[0].format=json",
        "notifications.webhooks[0].default=false",
    ]))
}
