//! The condition that Tranche puts in a workload's own status, for the tools that wait on it.
//!
//! Helm 4 and Flux use the library kstatus. It takes a workload for done once its pods match its template, as they do
//! after a rollback, unless the condition `Reconciling` or `Stalled` is true.

use serde_json::{Value, json};

use crate::guard::Guard;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Progress {
    Held,
    /// A change was stopped, and the tool that applied it has yet to send another.
    KeptOut,
    RollingBack,
}

impl Progress {
    const ALL: [Self; 3] = [Self::Held, Self::KeptOut, Self::RollingBack];

    /// A tool that does not apply on the server side may send nothing when it goes back to the stable template, so it
    /// could wait on `KeptOut` for ever. It is told of the failure during the rollback, which ends its wait at once.
    pub fn of(is_held: bool, guard: Option<&Guard>, is_applied_server_side: bool) -> Option<Self> {
        let is_stopped = guard.is_some_and(|it| !it.reverted);
        match (is_held, is_stopped, is_applied_server_side) {
            (_, true, true) => Some(Self::KeptOut),
            (true, true, false) => Some(Self::RollingBack),
            (true, false, _) => Some(Self::Held),
            (false, ..) => None,
        }
    }

    /// The condition's type, reason and message.
    fn words(self) -> [&'static str; 3] {
        match self {
            Self::Held => [
                "Reconciling",
                "TrancheHeld",
                "Tranche is releasing the pod template in steps. For more, run `kubectl tranche list -A`.",
            ],
            Self::KeptOut => [
                "Reconciling",
                "TrancheKeptOut",
                "The pod template that was applied failed or was aborted, and Tranche keeps the stable one. For more, run `kubectl tranche list -A`.",
            ],
            Self::RollingBack => [
                "Stalled",
                "TrancheRollingBack",
                "The pod template that was applied failed or was aborted, and Tranche is rolling it back. For more, run `kubectl tranche list -A`.",
            ],
        }
    }

    /// What one of a workload's conditions says, if it is Tranche's.
    pub fn read(condition: &Value) -> Option<Self> {
        let mut all = Self::ALL.into_iter();
        all.find(|it| condition["reason"] == it.words()[1])
    }

    /// A workload's conditions with `wanted` in place of Tranche's own.
    pub fn put(wanted: Option<Self>, mut conditions: Vec<Value>) -> Vec<Value> {
        conditions.retain(|it| Self::read(it).is_none());
        conditions.extend(wanted.map(Self::words).map(
            |[kind, reason, message]| json!({"type": kind, "status": "True", "reason": reason, "message": message}),
        ));
        conditions
    }
}
