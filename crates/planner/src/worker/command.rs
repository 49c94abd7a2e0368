//! What a worker asks to have done, and the answers that it takes.

use std::collections::BTreeSet;
use std::sync::Arc;

use tranche_api::{Rollout, Status, WorkloadRef};

use super::optional_watches::OptionalWatch;
use super::versions::Versions;
use crate::checks::request::CheckRequest;
use crate::decision::action::Action;
use crate::decision::event::Event;
use crate::objects::{ConfigMap, NetworkObject, Pod, Revision, Workload};
use crate::report::saved_logs::LogRequest;
use crate::traffic::objects::NetworkWatch;

#[derive(Debug)]
pub enum Command {
    /// End the watches of the pods and the revisions, and list and watch them anew by this selector.
    List(String),
    /// Keep exactly these optional watches open. A watch that is already open is not restarted.
    Watch(BTreeSet<OptionalWatch>),
    /// Run exactly these checks and node hooks, and stop any others.
    Ask(Vec<CheckRequest>),
    Announce(Vec<Event>),
    /// Save these pods' logs. Wait a moment for them, as the next command may delete the pods.
    SaveLogs(LogRequest),
    /// Probe the policy now, for there is reason to doubt the last result.
    Probe,
    /// Send these, in any order or together, and give the worker each outcome before the next command.
    Send(Vec<Request>),
}

/// A request to the API server. The caller takes its preconditions from the worker's cached Rollout and workload.
#[derive(Debug)]
pub enum Request {
    AddFinalizer,
    StoreStatus(Box<Status>),
    ReadRollout,
    /// List the names and versions of the pods and the revisions that match this selector.
    ListVersions(String),
    /// Read the live workload, and fail unless it [still matches the cached one](Workload::is_at).
    Confirm,
    /// Read another Rollout's workload, and fail if it is held.
    ConfirmIdle(WorkloadRef),
    Perform(Box<Action>),
}

/// The result of a request that succeeded. The worker puts any object in it into its caches.
#[derive(Debug)]
pub enum Reply {
    Confirmed,
    Versions {
        pods: Box<Versions>,
        revisions: Box<Versions>,
    },
    Pod(Box<Pod>),
    Revision(Box<Revision>),
    Workload(Box<Workload>),
    Rollout(Arc<Rollout>),
    Snapshot(ConfigMap),
    Network(NetworkWatch, Box<NetworkObject>),
}
