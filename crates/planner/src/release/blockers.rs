//! What a release is waiting for, when that is the cluster.

use tranche_api::Finding;
use tranche_protocol::text::{LISTED, some_of};

use super::gates;
use super::intent::Intent;
use super::progress::Progress;
use crate::node_hooks::{self, prepare};

/// Whether the release is waiting for the cluster, so that the progress deadline runs. That includes waiting at a gate
/// while a canary is unavailable.
pub(super) fn awaits_cluster(progress: &Progress<'_>, intent: &Intent) -> bool {
    match intent {
        Intent::Replace(batch) => !batch.awaits_drain || progress.counts().unsettled > 0,
        Intent::Wait(wait) if wait.awaited.is_automatic() => true,
        Intent::Wait(_) => progress.kind().can_be_staged() && progress.counts().unsettled > 0,
        Intent::Pause(_) | Intent::Restore | Intent::Stop(_) => false,
    }
}

/// What the release is doing in a few words, and the nodes or pods that it waits for.
pub(super) fn describe(progress: &Progress<'_>, intent: &Intent) -> (String, Vec<Finding>) {
    let (states, counts) = (progress.states(), progress.counts());
    let [_, new] = progress.release().pod_words();
    let mut detail = match intent {
        Intent::Replace(_) => {
            let scope = progress
                .step()
                .node_selector
                .as_ref()
                .map(|it| format!(" on the nodes that match {it}"));
            format!(
                "{} of {} {new} pods are available{}",
                counts.updated,
                counts.goal,
                scope.unwrap_or_default()
            )
        }
        Intent::Wait(wait) => match gates::unpassed_check(progress.release()) {
            Some(check) if check != wait.detail && !wait.awaited.is_automatic() => {
                format!("{}; {check}", wait.detail)
            }
            _ => wait.detail.clone(),
        },
        Intent::Pause(wait) => wait.detail.clone(),
        Intent::Restore if progress.release().rollback => {
            "every pod runs the stable revision; restoring the workload's own strategy".into()
        }
        Intent::Restore => "every pod is updated; restoring the workload's own strategy".into(),
        Intent::Stop(verdict) => verdict.message.clone(),
    };
    if !awaits_cluster(progress, intent) && !matches!(intent, Intent::Replace(_)) {
        return (detail, Vec::new());
    }
    let mut findings = findings(progress);
    if let Intent::Replace(batch) = intent {
        findings.extend(node_hooks::awaited(progress, batch));
        detail
            .extend(prepare::undrained(progress).map(|nodes| format!("; could not drain {nodes}")));
        detail.extend(
            gates::disruption_budgets::obstacle(progress).map(|budget| format!("; {budget}")),
        );
    }
    if let Some(names) = some_of(findings.iter()) {
        detail += &format!("; waiting for {names}");
    }
    if states.unseen > 0 {
        detail += &format!(
            "; Kubernetes counts {} more nodes than match the template",
            states.unseen
        );
    }
    findings.truncate(LISTED);
    (detail, findings)
}

/// What each slot is waiting for. Reached slots that still lack an available new pod come first.
fn findings(progress: &Progress<'_>) -> Vec<Finding> {
    let slots = progress.states().all.iter();
    let refusal = progress.scope.view.refusal;
    let mut obstacles: Vec<_> = slots
        .filter_map(|entry| Some((entry, entry.obstacle(progress.release(), refusal)?)))
        .collect();
    if obstacles.is_empty() {
        return progress.kind().other_blockers(&progress.current());
    }
    obstacles.sort_by_key(|(entry, _)| (entry.is_updated(), !entry.is_reached()));
    obstacles.into_iter().map(|(_, finding)| finding).collect()
}
