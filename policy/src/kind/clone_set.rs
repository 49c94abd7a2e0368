//! A CloneSet is held by its partition, the number of pods that stay old. A marker sets it as the
//! release goes on.

use serde_json::Value;
use tranche_protocol::amount::Amount;

use super::definition::{HeldWrite, Kind, Override};
use super::rolling_update::limit;

const PARTITION: &[&str] = &["spec", "updateStrategy", "partition"];

pub const KIND: Kind = Kind {
    overrides: &[Override {
        path: PARTITION,
        held,
    }],
    // Any partition may be a release's.
    looks_held: |_| true,
    check: |saved, _| limit(PARTITION, saved.get(PARTITION), u32::MAX).map(drop),
    is_defaulted_later: true,
    warning: |_, _| None,
};

fn held(write: &HeldWrite) -> Option<Value> {
    let asked = write.partition.map(|partition| match partition {
        Amount::Count(count) => count.into(),
        percent => percent.to_string().into(),
    });
    let stored = || write.ongoing?.get(PARTITION).ok()?;
    asked.or_else(stored).or_else(|| Some("100%".into()))
}
