//! A timed pause proves that the new pods stay up for so long, so a restart or a loss of readiness
//! begins it again.

use serde_json::{Value, json};
use tranche_api::{Span, Stage};
use tranche_protocol::text::{digest, some_of};

use super::progress::Progress;
use super::{flapping, gates, position};
use crate::decision::event::Event;
use crate::objects::{Pod, RESTARTS};

/// In a large fleet some pod is always restarting, and no pause would end. So one in this many may.
const PODS_PER_RESTART: usize = 100;
/// The status tells apart the reports of this many pods.
const MOST_REPORTS: usize = 200;

/// Sends the step back to waiting for its pods, if one has restarted or been unready since the pause
/// began. It looks for a change in what the pods report, as their times are by each node's own clock.
pub(super) fn review<'a>(progress: Progress<'a>, events: &mut Vec<Event>) -> Progress<'a> {
    let release = progress.release();
    let soaks = progress.step().soak().is_some_and(|soak| soak.seconds > 0)
        && !release.overridden.contains(RESTARTS)
        && !gates::is_approved(&progress);
    // Any gate notes the counts as it shuts, since an edit may give it a duration later.
    let is_noted = !soaks && release.restarts_digest.is_some();
    // An edit can add a step after a gate that had opened as the last.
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

/// A digest of all the reports and, unless they are many, one of each: `all:first,second`.
fn fingerprint(reports: &[Value]) -> String {
    let all = digest(&json!(reports).to_string());
    let each: Vec<_> = reports.iter().map(|it| digest(&it.to_string())).collect();
    match each.len() {
        1..=MOST_REPORTS => format!("{all}:{}", each.join(",")),
        _ => all,
    }
}

/// Whether some pod reports what it did not before. A pod that has only gone, with its node, is no news.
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

    // A ReplicaSet's new pod may be an autoscaler's. There it is the one left behind that tells.
    let is_replacement = |pod: &Pod| progress.kind().chooses_slots() && pod.created > since;
    let left_behind = progress.kind().failed_pods(&progress.current());
    // The time of a pod's creation is by the API server's clock, which may be ahead of ours.
    let was_there = |pod: &Pod| pod.created <= Span::seconds(5).after(since);
    let was_unready = |pod: &Pod| was_there(pod) && flapping::has_lost_readiness(release, pod);
    let mut pods: Vec<_> = progress
        .watched_pods()
        // A pod that goes with its node says nothing of the revision.
        .filter(|(entry, pod)| !entry.slot.is_down() && !pod.disrupted)
        .filter(|(_, pod)| pod.restarts > 0 || is_replacement(pod) || was_unready(pod))
        .map(|(_, pod)| pod)
        .chain(left_behind.into_iter().filter(|pod| !pod.unstarted))
        .collect();
    pods.sort_by_key(|pod| &pod.uid);
    pods
}
