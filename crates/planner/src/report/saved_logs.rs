//! Which logs to save when a revision gets a verdict, as its rollback is about to delete the pods.

use serde_json::Value;

use crate::pass::Pass;

const MOST_PODS: usize = 3;
const MOST_CONTAINERS: usize = 3;
/// How many lines of each container's log are saved, and the most bytes that they may take.
pub const MOST_LINES: i64 = 50;
const MOST_BYTES: usize = 16 * 1024;

#[derive(Debug, Clone, PartialEq)]
pub struct LogRequest {
    pub revision: String,
    pub pods: Vec<String>,
}

/// The pods of a verdict that this pass has added, with those that are failing first. A pass that `reverts` asks too,
/// because the pass that stored the verdict ends early if the reply to that write is lost.
pub(crate) fn request(pass: &Pass<'_>, reverts: bool) -> Option<LogRequest> {
    let (fleet, stored) = (
        pass.view.fleet.as_ref()?,
        &pass.rollout.status.failed_revisions,
    );
    // The verdicts that a Rollout inherits are not new, and their pods are long gone.
    let is_own = pass.rollout.status.workload_uid == pass.status.workload_uid
        && pass.rollout.status.replaced == pass.status.replaced;
    let verdict = pass.status.failed_revisions.first().filter(|_| is_own);
    let verdict = verdict.filter(|new| reverts || stored.iter().all(|it| it.id != new.id))?;
    let pods = fleet.pods().map(|(_, pod)| pod);
    let mut pods: Vec<_> = pods
        .filter(|pod| pod.revision == verdict.revision)
        .collect();
    pods.sort_by_key(|pod| (pod.ready_since.is_some(), std::cmp::Reverse(pod.restarts)));
    Some(LogRequest {
        revision: verdict.revision.clone(),
        pods: pods
            .iter()
            .take(MOST_PODS)
            .map(|pod| pod.name.clone())
            .collect(),
    })
}

/// The containers of `pod` whose logs are worth saving, each with whether to read the run before the current one. Those
/// that have crashed come first, and one that never started has no log.
pub fn containers(pod: &Value) -> Vec<(&str, bool)> {
    let lists =
        ["containerStatuses", "initContainerStatuses"].map(|it| pod["status"][it].as_array());
    let mut started = Vec::new();
    for container in lists.into_iter().flatten().flatten() {
        let (state, ended_before) = (
            &container["state"],
            container["lastState"]["terminated"].is_object(),
        );
        let has_ended = state["terminated"].is_object();
        let has_crashed = match has_ended {
            true => state["terminated"]["exitCode"] != 0,
            false => ended_before,
        };
        if let Some(name) = container["name"]
            .as_str()
            .filter(|_| has_ended || ended_before || state["running"].is_object())
        {
            started.push((
                !has_crashed,
                container["ready"] == true,
                name,
                ended_before && !has_ended,
            ));
        }
    }
    started.sort_by_key(|(is_sound, is_ready, ..)| (*is_sound, *is_ready));
    let chosen = started.into_iter().take(MOST_CONTAINERS);
    chosen
        .map(|(.., name, previous)| (name, previous))
        .collect()
}

/// The end of a log, as text that fits a SavedLog.
pub fn tail(log: &[u8]) -> String {
    String::from_utf8_lossy(&log[log.len().saturating_sub(MOST_BYTES)..]).into_owned()
}
