//! A release that finds pods already down. Steps protect pods that work, so these get the revision as
//! soon as it has cured one of them.
//!
//! What was down is noted as the release begins, before it has touched a pod. A pod that goes down
//! later may be the revision's victim, and must not draw the revision to its node.

use jiff::Timestamp;
use tranche_api::{Span, Status};

use super::progress::{Progress, Scope};
use super::slot_states::{OldPod, SlotState};
use crate::kind::batch::Batch;
use crate::objects::{DEFAULT_MAX_RESTARTS, Node, Pod, fault_of};
use crate::view::input::Fleet;

/// A pod that is not ready at this age has failed to start. One that has been ready for as long works.
const SETTLED: Span = Span::seconds(120);

/// Notes which old pods are failing, and whether that is so of the stable revision as a whole.
pub(super) fn note_outage(progress: Progress<'_>) -> Progress<'_> {
    let now = progress.scope.now;
    let (mut stable, mut failing) = (0, 0);
    for (node, pod) in stable_pods(&progress) {
        (stable, failing) = (
            stable + 1,
            failing + usize::from(is_failing(node, pod, now)),
        );
    }
    // With no stable pod left to look at, what the last release found still stands.
    let stable_down = match stable {
        0 => progress.release().stable_down,
        _ => {
            2 * failing > stable
                && works_since(stable_pods(&progress)).is_none_or(|since| now < since)
        }
    };
    let goes_back = progress.goes_back();
    progress.with(|release, states| {
        release.stable_down = stable_down && !goes_back;
        let down = states
            .old()
            .filter(|(entry, pod)| is_failing(entry.slot.node, pod, now));
        down.for_each(|(entry, _)| release.slots.edit(entry.name()).failing_before_release = true);
    })
}

/// Takes the stable revision for a working one again, once one of its pods has stayed ready. If one is
/// ready but not for long enough, says when it will be.
pub(crate) fn review_outage(
    fleet: &Fleet<'_>,
    now: Timestamp,
    status: &mut Status,
) -> Option<Timestamp> {
    let release = status.release.as_mut().filter(|it| it.stable_down)?;
    let recovers_at = works_since(pods_of(fleet, status.stable_revision.as_deref()))?;
    release.stable_down = now < recovers_at;
    Some(recovers_at)
}

/// While the stable revision is down, when the next pod that has not started counts as failing.
pub(super) fn next_pod_settles(progress: &Progress<'_>) -> Option<Timestamp> {
    let slots = progress
        .scope
        .fleet
        .slots
        .iter()
        .filter(|_| progress.release().stable_down);
    let instants = slots
        .flat_map(|slot| slot.running())
        .map(|pod| SETTLED.after(pod.created));
    instants
        .filter(|instant| *instant > progress.scope.now)
        .min()
}

/// Whether going back would gain nothing. If no stable pod is left to tell and the other pods
/// fail, the stable revision is worth trying again, as its outage may have had another cause.
pub(super) fn has_nothing_to_go_back_to(progress: &Progress<'_>) -> bool {
    let serves = || {
        progress
            .scope
            .fleet
            .pods()
            .any(|(node, pod)| node.is_none_or(|it| it.ready) && pod.ready_since.is_some())
    };
    // Scaling to zero and back is the way out for a StatefulSet that is stuck, and must not undo the fix.
    let fails = || {
        let mut slots = progress.scope.fleet.slots.iter();
        slots.any(|slot| {
            slot.running()
                .any(|pod| is_failing(slot.node, pod, progress.scope.now))
        })
    };
    progress.release().stable_down
        && (stable_pods(progress).next().is_some() || serves() || !fails())
}

/// Until when to leave the first pods of a fleet that was empty alone. The stable revision has to be
/// seen running before a canary replaces one of them, or going back to it would take steps.
pub(super) fn first_pods_settle_at(progress: &Progress<'_>) -> Option<Timestamp> {
    let is_guessed = progress.scope.rollout.status.proven_stable().is_none();
    if !progress.release().began_empty
        || !is_guessed
        || progress.release().slots.all().any(|it| it.listed)
    {
        return None;
    }
    let starting = stable_pods(progress).filter(|(_, pod)| pod.ready_since.is_none());
    let until = SETTLED.after(starting.map(|(_, pod)| pod.created).min()?);
    (progress.scope.now < until).then_some(until)
}

/// The writes that give the revision to the pods that are down, for a kind that names its pods.
pub(super) fn batch(progress: &Progress<'_>) -> Option<Batch> {
    let mut down = curable(progress);
    down.extend(trial(progress));
    let batch = (!down.is_empty()).then(|| progress.kind().cure(&progress.current(), &down))?;
    (!batch.actions.is_empty()).then_some(batch)
}

/// A ReplicaSet sheds its unready pods first, so for a Deployment it is enough to ask for more new ones.
///
/// Of 10 replicas with 3 down, 7 old pods work, and so 3 new pods need no step.
pub(super) fn raise_head_start(progress: Progress<'_>) -> Progress<'_> {
    if progress.kind().chooses_slots() {
        return progress;
    }
    let down = curable(&progress).len();
    if down == 0 {
        return progress;
    }
    let (release, total) = (progress.release(), progress.scope.fleet.workload.desired);
    let pods = progress.current().pods().into_iter();
    let (new, mut staying): (Vec<_>, Vec<_>) = pods.partition(|pod| progress.states().is_new(pod));
    staying.retain(|pod| pod.ready_since.is_some() || !was_down(&progress, &pod.name, pod));
    // A replica that does not exist yet has not been down.
    let new = total.saturating_sub(staying.len()).min(new.len() + down);
    match new > release.head_start_of(total) {
        true => progress.with(|release, _| release.head_start = Some([new, total])),
        false => progress,
    }
}

/// The old pods that were down and still are, provided that the revision has cured another.
fn curable<'a>(progress: &Progress<'a>) -> Vec<OldPod<'a>> {
    let (release, states) = (progress.release(), progress.states());
    if !release.slots.all().any(|it| it.failing_before_release) {
        return Vec::new();
    }
    // A ReplicaSet's new pod has no place of its own by which to tell which pod it replaced.
    let has_cured = states.all.iter().any(|entry| {
        entry.is_updated()
            && (release.slots.get(entry.name()).failing_before_release
                || !progress.kind().chooses_slots())
    });
    let is_curable = |old: &OldPod<'_>| {
        has_cured && was_down(progress, old.0.name(), old.1) && is_still_down(progress, old)
    };
    states.old().filter(is_curable).collect()
}

fn is_still_down(progress: &Progress<'_>, (entry, pod): &OldPod<'_>) -> bool {
    (entry.repairable || pod.ready_since.is_none() && !entry.slot.is_down())
        && !entry.slot.frozen
        && !progress.release().slots.has_failed(entry.name())
}

/// Pods that are down use up the budget. If a step's selector passes over them, the step can never begin.
/// The revision is then tried on this one of them.
pub(super) fn trial<'a>(progress: &Progress<'a>) -> Option<OldPod<'a>> {
    let (states, counts) = (progress.states(), progress.counts());
    progress.step().node_selector.as_ref()?;
    let was_failing = |entry: &SlotState<'_>| {
        progress
            .release()
            .slots
            .get(entry.name())
            .failing_before_release
    };
    let is_passed_over = |old: &OldPod<'_>| {
        was_failing(&old.0)
            && is_still_down(progress, old)
            && !old.0.is_selected_by(progress.step())
    };
    let pod = states.old().find(is_passed_over)?;
    let is_stuck = counts.reached < counts.goal
        && counts.unsettled == 0
        && !states
            .all
            .iter()
            .any(|entry| entry.is_reached() && was_failing(entry))
        && progress
            .kind()
            .next_batch(&progress.current())
            .actions
            .is_empty();
    is_stuck.then_some(pod)
}

/// The list has a limit in size, and may lack a pod that was ready between two crashes.
fn was_down(progress: &Progress<'_>, slot: &str, pod: &Pod) -> bool {
    let release = progress.release();
    release.slots.get(slot).failing_before_release
        || release.stable_down && is_stable(progress, pod)
}

fn is_stable(progress: &Progress<'_>, pod: &Pod) -> bool {
    let Scope { fleet, stable, .. } = progress.scope;
    stable.is_some_and(|stable| fleet.history.are_same(stable, &pod.revision))
        && !progress.states().is_new(pod)
}

/// Whether the pod or its node is down, and not merely starting or leaving.
fn is_failing(node: Option<&Node>, pod: &Pod, now: Timestamp) -> bool {
    let had_time = SETTLED.after(pod.created) <= now;
    match (node.filter(|node| !node.ready), pod.ready_since) {
        (Some(node), _) => {
            !node.is_leaving() && !pod.unreported && (node.complaint.is_none() || had_time)
        }
        (None, None) => {
            had_time || pod.restarts > 0 || fault_of(pod, u32::MAX).is_some_and(|it| !it.can_heal)
        }
        // A pod in a crash loop may be ready between its crashes.
        (None, Some(since)) => pod.restarts > DEFAULT_MAX_RESTARTS && now < SETTLED.after(since),
    }
}

/// The instant from which a stable pod has been ready for long enough to show that the revision works.
fn works_since<'a>(pods: impl Iterator<Item = (Option<&'a Node>, &'a Pod)>) -> Option<Timestamp> {
    let up = pods.filter(|(node, _)| node.is_none_or(|node| node.ready));
    up.filter_map(|(_, pod)| Some(SETTLED.after(pod.ready_since?)))
        .min()
}

fn stable_pods<'a>(progress: &Progress<'a>) -> impl Iterator<Item = (Option<&'a Node>, &'a Pod)> {
    pods_of(progress.scope.fleet, progress.scope.stable)
        .filter(|(_, pod)| !progress.states().is_new(pod))
}

/// The pods of a revision, each with its node if it is a DaemonSet's.
fn pods_of<'a>(
    fleet: &'a Fleet<'a>,
    revision: Option<&str>,
) -> impl Iterator<Item = (Option<&'a Node>, &'a Pod)> {
    fleet.pods().filter(move |(_, pod)| {
        revision.is_some_and(|it| fleet.history.are_same(it, &pod.revision))
    })
}
