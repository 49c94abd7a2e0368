//! No pod is replaced while the workload that releases first is releasing, or has failed.

use tranche_protocol::names;

use super::knowledge::Knowledge;
use super::record::Record;
use super::rule::{Checked, require};

pub(super) fn check(known: Knowledge<'_>, record: &Record) -> Checked {
    let (pass, rollout) = (known.pass, &known.pass.rollout);
    let is_promoted = rollout.metadata.annotation(names::PROMOTED) == Some(&record.release.id);
    if rollout.spec.after.is_empty() || is_promoted || record.goes_back {
        return Ok(());
    }
    require!(
        Order,
        !pass.predecessor_is_held,
        "a pod is taken while the predecessor is releasing"
    );
    require!(
        Order,
        !pass.predecessor_has_failed,
        "a pod is taken although the predecessor has failed"
    );
    Ok(())
}
