//! A timed pause proves that the new pods stay up for its whole duration. So the pause begins again if a new pod
//! restarts or loses its readiness.

use serde_json::{Value, json};
use tranche_api::{Span, Stage};
use tranche_protocol::text::{digest, some_of};

use super::progress::Progress;
use super::{flapping, gates, position};
use crate::decision::event::Event;
use crate::objects::{Pod, RESTARTS};

/// One new pod in every 100 may restart without restarting the pause. In a large fleet some pod is always restarting,
/// so no pause would end otherwise.
const PODS_PER_RESTART: usize = 100;
/// The most pods that get a digest of their own in `restarts_digest`. More pods than this share one digest.
const MOST_REPORTS: usize = 200;

/// Sends the step back to `Stage::Replacing` if a new pod has restarted or been unready since the pause began.
/// Restarts are found by a change in what the pods report, because their timestamps come from each node's own clock.
pub(super) fn review<'a>(progress: Progress<'a>, events: &mut Vec<Event>) -> Progress<'a> {
    let release = progress.release();
    let soaks = progress.soak().is_some_and(|soak| soak.seconds > 0)
        && !release.overridden.contains(RESTARTS)
        && !gates::is_approved(&progress);
    // A gate with no timed pause also records the digest, once, because an edit may give it a duration later.
    let is_noted = !soaks && release.restarts_digest.is_some();
    // An edit can add a step after the last gate has opened. The release then stands at that gate again.
    let stands_at_gate = release.stage == Stage::Gate
        || release.stage == Stage::Restoring && !progress.is_last_step();
    if !stands_at_gate || is_noted || progress.is_untested() {
        return progress;
    }
    let pods = restarted(&progress);
    let report = |pod: &&Pod| match flapping::has_lost_readiness(release, pod) {
        true => json!([pod.uid, pod.restarts, pod.ready_since]),
        false => json!([pod.uid, pod.restarts]),
    };
    let reports: Vec<_> = pods.iter().map(report).collect();
    let now = fingerprint(&reports);
    match (
        &release.restarts_digest,
        some_of(pods.iter().map(|pod| &pod.name)),
    ) {
        (Some(stored), _) if *stored == now => progress,
        (Some(stored), Some(names))
            if has_news(stored, &now)
                && pods.len() > progress.counts().reached / PODS_PER_RESTART =>
        {
            let number = release.step;
            let message = format!(
                "The pause of step {number} starts again. Restarted, replaced or unready: {names}."
            );
            events.push(Event::warning("PauseRestarted", message));
            let times = release.pause_restarts.unwrap_or(0).saturating_add(1);
            let progress = progress.with(|release, _| release.pause_restarts = Some(times));
            position::go_to(progress, number, Stage::Replacing)
        }
        _ => progress.with(|release, _| release.restarts_digest = Some(now)),
    }
}

/// A digest of all the reports, then one digest for each: `all:first,second`. With more than `MOST_REPORTS` reports, or
/// with none, it is only `all`.
fn fingerprint(reports: &[Value]) -> String {
    let all = digest(&json!(reports).to_string());
    let each: Vec<_> = reports.iter().map(|it| digest(&it.to_string())).collect();
    match each.len() {
        1..=MOST_REPORTS => format!("{all}:{}", each.join(",")),
        _ => all,
    }
}

/// Whether the fingerprint `now` has a report that `stored` lacks. A pod that has only disappeared, as with its node,
/// does not count. If either fingerprint has no digests of single pods, any difference counts.
fn has_news(stored: &str, now: &str) -> bool {
    match (stored.split_once(':'), now.split_once(':')) {
        (Some((_, before)), Some((_, each))) => each.split(',').any(|it| !before.contains(it)),
        _ => stored.split(':').next() != now.split(':').next(),
    }
}

/// The step's new pods that have restarted, or have been unready or taken another's place during the pause.
fn restarted<'a>(progress: &Progress<'a>) -> Vec<&'a Pod> {
    let release = progress.release();
    let since = release.gate_since.unwrap_or(progress.scope.now);

    // A ReplicaSet's pod that was created during the pause may come from an autoscaler. So for a Deployment, the sign
    // of a replacement is the failed pod that is left behind.
    let is_replacement = |pod: &Pod| progress.kind().chooses_slots() && pod.created > since;
    let left_behind = progress.kind().failed_pods(&progress.current());
    // Allow 5 s, because a pod's creation time is by the API server's clock, which may be ahead of the controller's.
    let was_there = |pod: &Pod| pod.created <= Span::seconds(5).after(since);
    let was_unready = |pod: &Pod| was_there(pod) && flapping::has_lost_readiness(release, pod);
    let mut pods: Vec<_> = progress
        .watched_pods()
        // A pod that is disrupted, or whose node is down, says nothing of the revision.
        .filter(|(entry, pod)| !entry.slot.is_down() && !pod.disrupted)
        .filter(|(_, pod)| pod.restarts > 0 || is_replacement(pod) || was_unready(pod))
        .map(|(_, pod)| pod)
        .chain(left_behind.into_iter().filter(|pod| !pod.unstarted))
        .collect();
    pods.sort_by_key(|pod| &pod.uid);
    pods
}
