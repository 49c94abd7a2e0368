//! Counts evictions of new pods against `maxRestarts`. One eviction may be the node's fault. If the kubelet evicts the
//! replacements too, the revision is using too much of the node's resources.

use tranche_api::{Evictions, Fault, Finding};

use super::faults;
use super::progress::Progress;
use crate::objects::{POD_FAILED, Pod, fault_of};

/// The most slots whose evictions are counted. A revision that is evicted everywhere still fails in those slots.
const MOST_SLOTS: usize = 100;

/// The reason for the eviction, if the pod was evicted after it had started.
fn reason(pod: &Pod) -> Option<String> {
    let failure = fault_of(pod, u32::MAX)?;
    (failure.cause == POD_FAILED && failure.can_heal && !pod.unstarted).then_some(failure.reason)
}

/// Counts each newly evicted new pod. The status keeps the count, because Kubernetes soon deletes an evicted pod.
pub(super) fn count(progress: Progress<'_>) -> Progress<'_> {
    let (release, states) = (progress.release(), progress.states());
    let has_room = release.slots.names(|it| it.evictions.is_some()).count() < MOST_SLOTS;
    let evicted = states.all.iter().filter_map(|entry| {
        let (name, pod) = (entry.name(), states.new_pod(entry.slot)?);
        let is_news = release
            .slots
            .get(name)
            .evictions
            .as_ref()
            .map_or(has_room, |known| known.last != pod.uid);
        (is_news && reason(pod).is_some()).then_some((name, pod))
    });
    let evicted: Vec<_> = evicted.take(MOST_SLOTS).collect();
    if evicted.is_empty() {
        return progress;
    }
    progress.with(|release, _| {
        for (name, pod) in evicted {
            let evictions = &mut release.slots.edit(name).evictions;
            let count = evictions
                .as_ref()
                .map_or(0, |known| known.count)
                .saturating_add(1);
            *evictions = Some(Evictions {
                count,
                last: pod.uid.clone(),
            });
        }
    })
}

/// The faults of the slots whose new pods have been evicted more than `maxRestarts` times.
pub(super) fn faults(progress: &Progress<'_>) -> Vec<Fault> {
    let (release, states) = (progress.release(), progress.states());
    let allowed = faults::max_restarts(progress) as usize;
    let fault = |count: usize, pod: &Pod, finding: &dyn Fn(String) -> Finding| {
        Some(Fault {
            cause: POD_FAILED.into(),
            finding: finding(format!("{count} evictions, {}", reason(pod)?)),
        })
    };
    let reached = || states.all.iter().filter(|entry| entry.is_reached());
    let judged = reached().filter(|entry| !release.slots.get(entry.name()).unready_before_release);
    let in_slots = judged.filter_map(|entry| {
        let count = release.slots.get(entry.name()).evictions.as_ref()?.count as usize;
        let pod = states.new_pod(entry.slot).filter(|_| count > allowed)?;
        fault(count, pod, &|reason| entry.finding(Some(pod), reason))
    });
    // A ReplicaSet has no lasting slots, but it keeps its evicted pods, so those are counted together. With 3 new
    // replicas and `maxRestarts: 2`, the seventh evicted pod is a fault.
    let mut left_behind = progress.kind().failed_pods(&progress.current());
    left_behind.retain(|pod| reason(pod).is_some());
    let count = left_behind.len();
    let too_many = left_behind
        .into_iter()
        .skip(allowed.saturating_mul(reached().count().max(1)));
    let in_no_slot = too_many.filter_map(|pod| fault(count, pod, &|reason| pod.finding(reason)));
    in_slots.chain(in_no_slot).collect()
}
