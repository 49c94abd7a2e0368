//! A new pod that keeps losing its readiness has failed, although it may never restart.

use std::cmp::Reverse;

use jiff::Timestamp;
use tranche_api::{Fault, Flaps, Span};

use super::progress::Progress;
use super::state::ReleaseState;
use crate::objects::Pod;

pub(super) const CAUSE: &str = "Flapping";
/// How many times in a row a pod may lose its readiness and regain it.
const TOLERATED: u32 = 3;
/// A pod's count starts again after this long with no flap, so that rare flaps do not add up over days at a gate.
const STEADY: Span = Span::seconds(600);
/// The most pods whose flaps are counted. A revision that flaps everywhere still fails in those pods.
const MOST_PODS: usize = 100;

/// Whether the pod has been unready at any time since the release reached its gate. Always false once `retry` has
/// overridden `Flapping`.
pub(super) fn has_lost_readiness(release: &ReleaseState, pod: &Pod) -> bool {
    let at_gate = release
        .gate_since
        .filter(|_| !release.overridden.contains(CAUSE));
    at_gate.is_some_and(|since| pod.ready_since.is_none_or(|ready| ready > since))
}

/// Counts each new pod's flaps. The status keeps the count, because a pod reports only when it last turned ready.
pub(super) fn count(progress: Progress<'_>) -> Progress<'_> {
    let release = progress.release();
    if release.gate_since.is_none() && release.slots.all().all(|it| it.flaps.is_none()) {
        return progress;
    }
    // Once the step's pause has restarted, counts no longer reset after `STEADY`. A pod that keeps restarting the pause
    // has to fail in the end, however slowly it flaps.
    let forgets = release.pause_restarts.is_none();
    let up = progress
        .watched_pods()
        .filter(|(entry, _)| !entry.slot.is_down());
    let mut flaps: Vec<_> = up
        .filter_map(|(entry, pod)| {
            let known = release
                .slots
                .get(entry.name())
                .flaps
                .as_ref()
                .filter(|it| it.pod == pod.uid);
            let flaps = match known {
                Some(known) => follow(known, pod, forgets),
                None => has_lost_readiness(release, pod).then(|| first(pod))?,
            };
            Some((entry.name(), flaps))
        })
        .collect();
    flaps.sort_by_key(|(_, it)| Reverse((it.count, it.ready_since.unwrap_or(Timestamp::MAX))));
    progress.noting(|release| {
        release.slots.edit_all(|_, record| record.flaps = None);
        for (name, flaps) in flaps.into_iter().take(MOST_PODS) {
            release.slots.edit(name).flaps = Some(flaps);
        }
    })
}

/// Drops the count of each pod that has been ready for `STEADY`, as it may have been during a step's pause.
pub(super) fn forget_steady(release: &mut ReleaseState, now: Timestamp) {
    let is_recent = |it: &Flaps| it.ready_since.is_none_or(|since| now < STEADY.after(since));
    release
        .slots
        .edit_all(|_, record| drop(record.flaps.take_if(|it| !is_recent(it))));
}

fn first(pod: &Pod) -> Flaps {
    Flaps {
        count: pod.ready_since.is_some().into(),
        pod: pod.uid.clone(),
        restarts: pod.restarts,
        ready_since: pod.ready_since,
    }
}

fn follow(known: &Flaps, pod: &Pod, forgets: bool) -> Flaps {
    match (known.ready_since, pod.ready_since) {
        (before, now) if now.is_none() || now == before => known.clone(),
        (Some(before), Some(now)) if forgets && STEADY.after(before) < now => first(pod),
        (_, ready_since) => Flaps {
            count: known.count.saturating_add(1),
            ready_since,
            ..known.clone()
        },
    }
}

/// The new pods that have flapped more than `TOLERATED` times. Container restarts are subtracted from the count,
/// because `maxRestarts` limits those.
pub(super) fn faults(progress: &Progress<'_>) -> Vec<Fault> {
    let slots = &progress.release().slots;
    if slots.all().all(|it| it.flaps.is_none()) {
        return Vec::new();
    }
    let faults = progress.watched_pods().filter_map(|(entry, pod)| {
        let flaps = slots.get(entry.name()).flaps.as_ref()?;
        let count = flaps
            .count
            .saturating_sub(pod.restarts.saturating_sub(flaps.restarts));
        (count > TOLERATED).then(|| Fault {
            cause: CAUSE.into(),
            finding: entry.finding(
                Some(pod),
                format!("it has lost its readiness {count} times"),
            ),
        })
    });
    faults.collect()
}
