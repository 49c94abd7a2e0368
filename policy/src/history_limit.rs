//! Keeps Kubernetes from pruning the stable revision during a hold.
//!
//! A rollback and a pinned pod take their template from the stable ControllerRevision or
//! ReplicaSet. With a low `revisionHistoryLimit`, Kubernetes deletes that along with its last pod.

use serde_json::{Map, Value};
use tranche_protocol::hold::HoldError;
use tranche_protocol::names::{HELD_HISTORY_LIMIT, SAFE_HISTORY_LIMIT};

use crate::decision::Refusal;
use crate::workload::Workload;

const KEY: &str = "revisionHistoryLimit";
const PATH: &[&str] = &["spec", KEY];

/// The user's `revisionHistoryLimit`, if it is low enough for a hold to override.
///
/// An absent limit defaults to a safe one. A negative one is left to the API server, which
/// refuses it or, for a StatefulSet, keeps every revision.
#[derive(Clone, Copy)]
pub struct SavedHistoryLimit(Option<u64>);

impl SavedHistoryLimit {
    pub const NOT_OVERRIDDEN: Self = Self(None);

    pub fn read(workload: &Workload) -> Result<Self, Refusal> {
        Ok(Self(workload.get(PATH)?.as_ref().and_then(too_low)))
    }

    /// Reads a hold's `saved`. Without the key, the limit was not overridden.
    pub fn parse(saved: &Map<String, Value>) -> Result<Self, HoldError> {
        let limit = saved.get(KEY);
        let limit = limit.map(|limit| too_low(limit).ok_or(HoldError::Malformed));
        limit.transpose().map(Self)
    }

    pub fn add_to(self, saved: &mut Map<String, Value>) {
        if let Some(limit) = self.0 {
            saved.insert(KEY.into(), limit.into());
        }
    }

    /// Takes in the limit of a write, unless that only sends the held one back.
    ///
    /// Any other stored limit was written without the policy, and is newer than the saved one.
    pub fn update(&mut self, old: &Workload, new: &Workload) -> Result<(), Refusal> {
        if !(old.has(PATH, HELD_HISTORY_LIMIT) && new.has(PATH, HELD_HISTORY_LIMIT)) {
            *self = Self::read(new)?;
        }
        Ok(())
    }

    pub fn raise(self, workload: &mut Workload) -> Result<(), Refusal> {
        match self.0 {
            Some(_) => workload.set(PATH, Some(HELD_HISTORY_LIMIT.into())),
            None => Ok(()),
        }
    }

    /// Any limit but the held one is an edit, as to an exported manifest, and stays.
    pub fn restore(self, workload: &mut Workload) -> Result<(), Refusal> {
        match self.0 {
            Some(limit) if workload.has(PATH, HELD_HISTORY_LIMIT) => {
                workload.set(PATH, Some(limit.into()))
            }
            _ => Ok(()),
        }
    }
}

fn too_low(limit: &Value) -> Option<u64> {
    limit.as_u64().filter(|limit| *limit < SAFE_HISTORY_LIMIT)
}
