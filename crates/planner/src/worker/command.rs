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
use crate::traffic::objects::NetworkWatch;

#[derive(Debug)]
pub enum Command {
    /// End the watches of the pods and the revisions, and list and watch them anew by this selector.
    List(String),
    /// Make these the optional watches. One that is already open goes on.
    Watch(BTreeSet<OptionalWatch>),
    /// Make these the checks and the node hooks that run.
    Ask(Vec<CheckRequest>),
    Announce(Vec<Event>),
    /// Probe the policy now, for there is reason to doubt the last result.
    Probe,
    /// Send these, in any order or together, and give the worker each outcome before the next command.
    Send(Vec<Request>),
}

/// Its preconditions come from the worker's Rollout and workload.
#[derive(Debug)]
pub enum Request {
    AddFinalizer,
    StoreStatus(Box<Status>),
    ReadRollout,
    /// List the names and versions of the pods and the revisions that match this selector.
    ListVersions(String),
    /// Read whether the workload [is as it was planned for](Workload::is_at).
    Confirm,
    /// Read whether this other workload has no hold.
    ConfirmIdle(WorkloadRef),
    Perform(Box<Action>),
}

/// What a request left behind, for the caches.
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
