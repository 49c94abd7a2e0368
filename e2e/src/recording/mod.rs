//! What a released version of Tranche stored in the middle of a release, for later ones to resume.
//!
//! A recording is a file with one object on each line, in the order in which they are restored.

mod case;
mod drive;
mod record;
mod restore;

use std::sync::Arc;
use std::time::Duration;

pub use case::{Case, State};
pub use record::record;
pub use restore::{Restored, restore};

use crate::{Behaviour, Cluster};

/// How many pods each recorded workload wants.
pub const PODS: usize = 3;
/// The webhook for which the notice of [`State::NoticePending`] waits.
pub const WEBHOOK: &str = "audit";

/// A pod that does not start until it is told to.
const STARTING: Behaviour = Behaviour::Slow(Duration::from_secs(3600));
/// The controller's variable that says where the webhooks' Secrets are.
const WEBHOOK_FOLDER: &str = "TRANCHE_WEBHOOK_FOLDER";

/// A cluster with the chart's defaults, and with each feature that a recording uses.
fn start_cluster() -> Arc<Cluster> {
    Arc::new(Cluster::start(&[
        "traffic.enabled=true",
        &format!("notifications.webhooks[0].name={WEBHOOK}"),
        &format!("notifications.webhooks[0].secret={WEBHOOK}"),
        "notifications.webhooks[0].format=json",
        "notifications.webhooks[0].default=false",
    ]))
}
