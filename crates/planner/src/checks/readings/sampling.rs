//! Which pods are read. Their number does not grow with the fleet.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use jiff::Timestamp;
use tranche_api::{Baseline, Span, Step};
use tranche_protocol::text::digest;

use super::comparison::{Comparison, SampledPod};
use super::source::{Bounds, Source};
use crate::kind::current_step::CurrentStep;
use crate::objects::Pod;
use crate::release::progress::Progress;
use crate::release::slot_states::{OldPod, SlotState};

/// The baseline has this many of the slots that each of the first three steps will take.
const PER_STEP: usize = 4;
const STEPS: usize = 3;
/// It also has this many of the slots that will be taken last, and as many stable pods are read at each interval.
const STABLE_PODS: usize = 6;
/// Of the new pods, those that have a baseline are read, and this many of the others.
const WITH_NO_BASELINE: usize = 2;

fn sampled(entry: &SlotState<'_>, pod: &Pod, baseline: Option<&Baseline>) -> SampledPod {
    SampledPod {
        name: pod.name.clone(),
        uid: pod.uid.clone(),
        slot: entry.name().into(),
        began: pod.began(),
        before: baseline.and_then(|it| it.get(entry.name())).copied(),
    }
}

/// Whether this is an available pod of the stable revision. A pod of an abandoned revision is no standard to go by.
fn is_standard(progress: &Progress<'_>, (entry, pod): &OldPod<'_>) -> bool {
    let (scope, history) = (progress.scope, &progress.scope.fleet.history);
    entry.serving
        && scope
            .stable
            .is_none_or(|it| history.are_same(it, &pod.revision))
}

pub(crate) fn has_stable_pods(progress: &Progress<'_>) -> bool {
    progress.states().old().any(|it| is_standard(progress, &it))
}

/// The old pods that the baseline is taken from.
pub(super) fn for_baseline(progress: &Progress<'_>) -> Vec<SampledPod> {
    let due = |spec| {
        let counts = progress.states().count(spec, progress.release());
        let mut due = progress.kind().due(&CurrentStep {
            spec,
            counts,
            ..progress.current()
        });
        due.retain(|it| is_standard(progress, it));
        due
    };
    let (mut passed, mut pods) = (BTreeSet::new(), Vec::new());
    let numbers = (progress.release().step..=progress.steps().len()).take(STEPS);
    for number in numbers {
        let mut due = due(progress.steps().get(number));
        due.retain(|(entry, _)| passed.insert(entry.name()));
        pods.extend(due.into_iter().take(PER_STEP));
    }
    pods.extend(due(&Step::REST).into_iter().rev().take(STABLE_PODS));
    pods.sort_by_key(|(entry, _)| entry.name());
    pods.dedup_by_key(|(entry, _)| entry.name());
    pods.iter()
        .map(|(entry, pod)| sampled(entry, pod, None))
        .collect()
}

pub(crate) fn comparison(
    progress: &Progress<'_>,
    source: Source,
    bounds: Bounds,
    interval: Span,
) -> Comparison {
    let (release, states) = (progress.release(), progress.states());
    let baseline = release.baselines.get(&source.digest());
    let has_baseline =
        |(entry, _): &OldPod<'_>| baseline.is_some_and(|it| it.contains_key(entry.name()));

    let updated = states.all.iter().filter(|entry| entry.is_updated());
    let updated = updated.filter_map(|entry| Some((*entry, states.new_pod(entry.slot)?)));
    let (mut new, mut others): (Vec<_>, Vec<_>) = updated.partition(has_baseline);
    let updated = new.len() + others.len();
    // The latest are of the current step, which may be the first to reach some kind of node. A pod that scaling has added
    // at the gate comes last, so that churn does not keep the sample young. The oldest show a slow leak.
    let settled = release.gate_since.unwrap_or(Timestamp::MAX);
    let rank = |(entry, pod): &OldPod<'_>| {
        (
            !release.slots.has_chosen(entry.name()),
            pod.began() > settled,
        )
    };
    if new.is_empty() {
        others.sort_by_key(|it| (rank(it), it.1.began()));
        new.extend(others.drain(..others.len().min(WITH_NO_BASELINE)));
    }
    others.sort_by_key(|it| (rank(it), Reverse(it.1.began())));
    new.extend(others.into_iter().take(WITH_NO_BASELINE));

    let (mut stable, others): (Vec<_>, Vec<_>) =
        (states.old().filter(|it| is_standard(progress, it))).partition(has_baseline);
    stable.extend(others.into_iter().take(STABLE_PODS));
    stable.truncate(STABLE_PODS);

    let share = progress.step().traffic.map_or(0, |it| it.ceil(100)) as f64 / 100.0;
    let pods = |side: Vec<OldPod<'_>>| {
        side.iter()
            .map(|(entry, pod)| sampled(entry, pod, baseline))
            .collect()
    };
    Comparison {
        series: digest(&format!(
            "{}/{}/{}/{interval}",
            release.id,
            release.attempt,
            source.digest()
        )),
        source,
        bounds,
        interval,
        new: pods(new),
        stable: pods(stable),
        baseline: baseline
            .iter()
            .flat_map(|it| it.values().copied())
            .collect(),
        on_nodes: progress
            .scope
            .rollout
            .spec
            .workload_ref
            .kind
            .has_a_pod_per_node(),
        load: (share * states.total as f64 / updated.max(1) as f64).max(1.0),
        // After the last step no stable pod is left to protect, so the earlier canaries' readings will do.
        awaits_pods_until: if progress.is_last_step() {
            Timestamp::MIN
        } else {
            settled
        },
    }
}
