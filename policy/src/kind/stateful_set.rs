//! A StatefulSet is held by its partition, which a marker lowers as the release goes on, and raises
//! again if it fails. One that is `OnDelete` holds itself, and may have no partition.

use serde_json::Value;
use tranche_protocol::amount::Amount;
use tranche_protocol::names::HIGHEST_PARTITION;

use super::definition::{HeldWrite, Kind, Override};
use crate::decision::Refusal;
use crate::saved_strategy::SavedStrategy;
use crate::workload::Workload;

const TYPE: &[&str] = &["spec", "updateStrategy", "type"];
const PARTITION: &[&str] = &["spec", "updateStrategy", "rollingUpdate", "partition"];

pub const KIND: Kind = Kind {
    overrides: &[Override {
        path: PARTITION,
        held,
    }],
    // Any partition may be a release's.
    looks_held: |_| true,
    check,
    is_defaulted_later: false,
    warning: |_, _| None,
};

fn held(write: &HeldWrite) -> Option<Value> {
    if write.new.has(TYPE, "OnDelete") {
        return None;
    }
    let stored = write
        .ongoing
        .and_then(|old| old.get(PARTITION).ok()?)
        .unwrap_or(HIGHEST_PARTITION);
    let asked = match write.partition {
        Some(Amount::Count(count)) => count,
        _ => stored,
    };
    let floor = write
        .saved
        .and_then(|saved| saved.get(PARTITION)?.as_u64())
        .unwrap_or(0);
    Some(u64::from(asked.min(HIGHEST_PARTITION)).max(floor).into())
}

fn check(saved: &mut SavedStrategy, workload: &Workload) -> Result<(), Refusal> {
    if workload.has(TYPE, "Recreate") {
        return Err(Refusal::Strategy("a StatefulSet whose updateStrategy is Recreate cannot be released in steps. Use RollingUpdate, or delete its Rollout".into()));
    }
    if workload.has(TYPE, "OnDelete") {
        saved.clear_fields();
    }
    match saved.get(PARTITION).map(Value::as_u64) {
        Some(partition)
            if partition.is_none_or(|partition| partition > HIGHEST_PARTITION.into()) =>
        {
            Err(Refusal::Strategy(
                "spec.updateStrategy.rollingUpdate.partition must be a count from 0".into(),
            ))
        }
        _ => Ok(()),
    }
}
