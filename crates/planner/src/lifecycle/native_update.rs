//! Reports a rolling update that Kubernetes runs itself. A workload whose template no release has judged is not healthy
//! until every pod has that template.

use tranche_api::{Outcome, Phase, Reason, Status};
use tranche_protocol::text::{LISTED, some_of};

use crate::decision::summary::Summary;
use crate::objects::{Pod, Revision};
use crate::release::slot_states::why_unavailable;
use crate::view::input::Fleet;

/// What the status says of a workload with no hold, if Kubernetes has pods left to replace.
pub(super) fn summary(fleet: &Fleet<'_>, target: &Revision, status: &Status) -> Option<Summary> {
    let is_target = |hash: &str| fleet.history.are_same(hash, &target.hash);
    let mut ended = status.last_release.iter();
    let released =
        ended.any(|last| last.outcome != Outcome::HandedBack && is_target(&last.revision));
    if released || !fleet.workload.updates_by_itself() {
        return None;
    }
    let slots = fleet
        .slots
        .iter()
        .filter(|slot| slot.wanted && !slot.frozen && !slot.is_down());
    let in_sets = fleet
        .history
        .replica_sets
        .iter()
        .flat_map(|set| set.pods.iter().copied());
    let pods: Vec<&Pod> = match fleet.history.replica_sets.is_empty() {
        true => slots.flat_map(|slot| slot.running()).collect(),
        false => in_sets.collect(),
    };
    let (new, old): (Vec<_>, Vec<_>) = pods.into_iter().partition(|pod| is_target(&pod.revision));
    if old.is_empty() {
        return None;
    }

    let unready = new
        .iter()
        .chain(&old)
        .filter(|pod| pod.ready_since.is_none());
    let unready = unready.map(|pod| pod.finding(why_unavailable(pod)));
    let waiting = some_of(unready.clone()).map(|names| format!("; waiting for {names}"));
    let message = format!(
        "Kubernetes is rolling out revision {} with no steps, and has {} pods to go{}.",
        target.hash,
        old.len(),
        waiting.unwrap_or_default()
    );
    // Each new pod counts as progress, and so puts off the progress deadline.
    let newest = new.iter().map(|pod| pod.created).max();
    Some(Summary {
        blockers: unready.take(LISTED).collect(),
        progressed_at: newest.map(|newest| fleet.workload.min_ready.after(newest)),
        ..Summary::new(Phase::Progressing, Reason::NativeUpdate, message)
    })
}
