//! The last step does not finish, and so the hold does not end, while a DaemonSet's pod is still lent for a surge.

use super::gate::Gate;
use crate::release::progress::Progress;

pub(super) fn gate(progress: &Progress<'_>) -> Gate {
    let mut pods = progress
        .states()
        .active()
        .flat_map(|entry| &entry.slot.pods);
    let mut lent =
        || !progress.scope.view.loans.is_empty() || pods.any(|pod| pod.lent_to.is_some());
    match progress.is_last_step() && lent() {
        true => Gate::wait_for_cluster(
            "waiting for the last old pods to be deleted, now that new ones run beside them",
        ),
        false => Gate::Open,
    }
}
