//! Pods that something other than Tranche replaces during a release.

use tranche_protocol::text::some_of;

use super::progress::Progress;
use super::slot_states::SlotState;

/// A person or a kubelet may well replace fewer.
const FEWEST_NODES: usize = 3;

/// A sentence that names the nodes, and the object that most likely did it.
pub(super) fn note(progress: &Progress<'_>) -> Option<String> {
    let release = progress.release();
    let is_replaced = |entry: &&SlotState<'_>| {
        let slot = entry.slot;
        let is_later =
            |created: jiff::Timestamp| created.as_second() > release.started_at.as_second();
        slot.running().any(|pod| is_later(pod.created))
            && slot
                .node
                .is_some_and(|node| node.created < release.started_at)
            && !release.slots.has_chosen(entry.name())
            && !release.slots.get(entry.name()).failing_before_release
    };
    let replaced: Vec<_> = progress.states().all.iter().filter(is_replaced).collect();
    if release.rollback || replaced.len() < FEWEST_NODES {
        return None;
    }
    let nodes = some_of(replaced.into_iter().map(SlotState::name))?;
    let owner = progress.scope.fleet.workload.controller.as_ref();
    let suspect = owner
        .map(|it| format!(", perhaps the operator of {it},"))
        .unwrap_or_default();
    Some(format!(
        "Something other than Tranche{suspect} has replaced pods outside the steps, on {nodes}."
    ))
}
