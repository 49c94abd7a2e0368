//! Cures pods that were already down when the release began. Steps protect only pods that work. So once the new
//! revision has cured one of the failing pods, the others get it without waiting for a step.
//!
//! The failing pods are recorded as the release begins, before it touches any pod. A pod that goes down later is not
//! included, because the new revision may be the cause.

use jiff::Timestamp;
use tranche_api::{Span, Status};

use super::progress::{Progress, Scope};
use super::slot_states::{OldPod, SlotState};
use crate::kind::batch::Batch;
use crate::objects::{DEFAULT_MAX_RESTARTS, Node, Pod, fault_of};
use crate::view::input::Fleet;

/// A pod that is still not ready at this age has failed to start. A pod that has been ready for this long works.
const SETTLED: Span = Span::seconds(120);

/// Records which old pods are failing. Also sets `stable_down` if more than half of the stable pods are failing and
/// none has been ready for `SETTLED`.
pub(super) fn note_outage(progress: Progress<'_>) -> Progress<'_> {
    let now = progress.scope.now;
    let (mut stable, mut failing) = (0, 0);
    for (node, pod) in stable_pods(&progress) {
        (stable, failing) = (
            stable + 1,
            failing + usize::from(is_failing(node, pod, now)),
        );
    }
    // With no stable pod left to look at, keep the `stable_down` inherited from the previous release.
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

/// Clears `stable_down` once a stable pod has been ready for `SETTLED`. If a stable pod is ready, returns the time at
/// which that happens, so that the caller can wake then.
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

/// While the stable revision is down, the next time at which a pod reaches the age `SETTLED`. A pod that is not ready
/// by then counts as failing.
pub(super) fn next_pod_settles(progress: &Progress<'_>) -> Option<Timestamp> {
    let slots = progress
        .scope
        .fleet
        .slots
        .iter()
        .filter(|_| progress.release().stable_down);
    let instants = slots
        .flat_map(|slot| slot.running())
        .map(|pod| SETTLED.after(pod.began()));
    instants
        .filter(|instant| *instant > progress.scope.now)
        .min()
}

/// Whether a rollback would gain nothing, because the stable revision is down.
/// The exception is when no stable pod is left, no pod is ready and some pod is failing. The stable revision is then
/// worth trying again, as its outage may have had another cause.
pub(super) fn has_nothing_to_go_back_to(progress: &Progress<'_>) -> bool {
    let serves = || {
        progress
            .scope
            .fleet
            .pods()
            .any(|(node, pod)| node.is_none_or(|it| it.ready) && pod.ready_since.is_some())
    };
    // Having no ready pod is not enough: some pod must be failing. Users free a stuck StatefulSet by scaling it to zero
    // and back, and that must not roll back their fix.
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

/// If the release began with no pods, the time until which the first stable pods are left alone to start.
/// The stable revision must be seen running before a canary replaces one of its pods. Otherwise it stays a guess, and
/// going back to it would take steps.
pub(super) fn first_pods_settle_at(progress: &Progress<'_>) -> Option<Timestamp> {
    let is_guessed = progress.scope.rollout.status.proven_stable().is_none();
    if !progress.release().began_empty
        || !is_guessed
        || progress.release().slots.all().any(|it| it.listed)
    {
        return None;
    }
    let starting = stable_pods(progress).filter(|(_, pod)| pod.ready_since.is_none());
    let until = SETTLED.after(starting.map(|(_, pod)| pod.began()).min()?);
    (progress.scope.now < until).then_some(until)
}

/// The writes that give the new revision to the pods that are down. Only a DaemonSet or a StatefulSet has any.
pub(super) fn batch(progress: &Progress<'_>) -> Option<Batch> {
    let mut down = curable(progress);
    down.extend(trial(progress));
    let batch = (!down.is_empty()).then(|| progress.kind().cure(&progress.current(), &down))?;
    (!batch.actions.is_empty()).then_some(batch)
}

/// Cures a Deployment's failing pods by raising `head_start`, the share of new pods that needs no step. Asking for more
/// new pods is enough, because a ReplicaSet that shrinks deletes its unready pods first.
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

/// The old pods that were down as the release began and still are. Empty until the new revision has cured one pod.
fn curable<'a>(progress: &Progress<'a>) -> Vec<OldPod<'a>> {
    let (release, states) = (progress.release(), progress.states());
    if !release.slots.all().any(|it| it.failing_before_release) {
        return Vec::new();
    }
    // Nothing tells which old pod a ReplicaSet's new pod replaced, so any available new pod counts as a cure.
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

/// One failing old pod outside the step's `nodeSelector` on which to try the new revision, if the step is stuck.
/// Failing pods use up the budget. If the selector leaves them out, the step could otherwise never begin.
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

/// Whether the pod was down as the release began. While the stable revision is down, every stable pod counts: the
/// stored `downBefore` list has a size limit, and may miss a pod that was ready between two crashes.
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
pub(crate) fn is_failing(node: Option<&Node>, pod: &Pod, now: Timestamp) -> bool {
    let had_time = SETTLED.after(pod.began()) <= now;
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

/// When [`is_failing`] would give another answer for this pod with nothing but time passing.
pub(crate) fn settles_at(pod: &Pod) -> Option<Timestamp> {
    match pod.ready_since {
        None => Some(SETTLED.after(pod.began())),
        Some(since) => (pod.restarts > DEFAULT_MAX_RESTARTS).then(|| SETTLED.after(since)),
    }
}

/// The earliest time at which one of these pods has been ready for `SETTLED`, which shows that its revision works.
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
