//! A timed pause proves that the new pods stay up for so long, so a restart begins it again.

use super::gates;
use super::position;
use super::progress::Progress;
use crate::api::Stage;
use crate::cluster::Pod;
use crate::decision::Event;
use crate::pod_failure::RESTARTS;
use crate::slot_states::SlotState;
use crate::text::{digest, some_of};

/// In a large fleet some pod is always restarting, and no pause would end. So one in this many may.
const PODS_PER_RESTART: usize = 100;

/// Sends the step back to waiting for its pods, if one has restarted since the pause began.
/// It compares counts and not times, which would be by each node's own clock.
pub(super) fn review<'a>(progress: Progress<'a>, events: &mut Vec<Event>) -> Progress<'a> {
    let release = progress.release();
    let soaks = progress.step().soak().is_some_and(|soak| soak.seconds > 0)
        && !release.overridden.contains(RESTARTS)
        && !gates::is_approved(&progress);
    // Any gate notes the counts as it shuts, since an edit may give it a duration later.
    let is_noted = !soaks && release.restarts_digest.is_some();
    if release.stage != Stage::Gate || is_noted || progress.is_untested() {
        return progress;
    }
    let pods = restarted(&progress);
    let counts: Vec<_> = pods.iter().map(|pod| (&pod.uid, pod.restarts)).collect();
    let now = digest(&serde_json::json!(counts).to_string());
    match (
        &release.restarts_digest,
        some_of(pods.iter().map(|pod| &pod.name)),
    ) {
        (Some(stored), _) if *stored == now => progress,
        (Some(_), Some(names)) if pods.len() > progress.counts().reached / PODS_PER_RESTART => {
            let number = release.step;
            let message =
                format!("The pause of step {number} starts again. Restarted or replaced: {names}.");
            events.push(Event::warning("PauseRestarted", message));
            let times = release.pause_restarts.unwrap_or(0).saturating_add(1);
            let progress = progress.with(|release, _| release.pause_restarts = Some(times));
            position::go_to(progress, number, Stage::Replacing)
        }
        _ => progress.with(|release, _| release.restarts_digest = Some(now)),
    }
}

/// The step's new pods that have restarted, or have taken another's place during the pause.
fn restarted<'a>(progress: &Progress<'a>) -> Vec<&'a Pod> {
    let (release, states) = (progress.release(), progress.states());
    let since = release.gate_since.unwrap_or(progress.scope.now);
    let is_watched = |entry: &&SlotState<'_>| {
        let name = entry.name();
        let joined = entry
            .slot
            .node
            .is_some_and(|node| node.created > release.started_at);
        entry.is_reached()
            && (release.nodes.contains(name) || release.has_chosen(name) && !joined)
            && !release.excused.contains(name)
            && !release.forgiven.contains(name)
            && !release.has_failed(name)
    };
    // A ReplicaSet's new pod may be an autoscaler's. There it is the one left behind that tells.
    let is_replacement = |pod: &Pod| progress.kind().chooses_slots() && pod.created > since;
    let left_behind = progress.kind().failed_pods(&progress.current());
    let watched = states.all.iter().filter(is_watched);
    let mut pods: Vec<_> = watched
        .filter_map(|entry| states.new_pod(entry.slot))
        .filter(|pod| pod.restarts > 0 || is_replacement(pod))
        .chain(left_behind.into_iter().filter(|pod| !pod.unstarted))
        .collect();
    pods.sort_by_key(|pod| &pod.uid);
    pods
}
