//! A policy's status.

use jiff::Timestamp;
use tranche_api::{ClusterPolicy, ClusterPolicyStatus, Condition, Gap, Unprotected};
use tranche_protocol::text::some_of;

use super::objects::Installation;

const MOST_LISTED: usize = 200;

/// What has become of the workloads that one policy selects.
#[derive(Default)]
pub(super) struct Tally {
    pub overridden: usize,
    /// How many of its Rollouts have yet to be written.
    pub outdated: usize,
    /// Whether a DaemonSet's pods are gated, and it has no Rollout to let them in.
    pub has_stranded_a_first_install: bool,
    protected: usize,
    unprotected: Vec<Unprotected>,
}

impl Tally {
    /// Counts a workload that falls to the policy, with the reason if it is not protected.
    pub fn count(&mut self, unprotected: Option<&Unprotected>) {
        self.protected += usize::from(unprotected.is_none());
        self.unprotected.extend(unprotected.cloned());
    }
}

/// `old_enough` is when the cluster reaches the policy's `minClusterAge`.
pub(super) fn of(
    policy: &ClusterPolicy,
    tally: Tally,
    in_the_cluster: &[Unprotected],
    old_enough: Option<Timestamp>,
    installation: &Installation,
    now: Timestamp,
) -> ClusterPolicyStatus {
    let first_installs = match old_enough {
        None => Err(
            "A new DaemonSet starts everywhere at once, as the policy has no firstInstall.".into(),
        ),
        Some(_) if !installation.gates_pods => {
            Err("firstInstall needs the chart value pinStable.enabled.".into())
        }
        Some(_) if tally.has_stranded_a_first_install => Err(
            "Until its Rollouts can be written, a new DaemonSet starts everywhere at once.".into(),
        ),
        Some(at) if now < at => Err(format!(
            "Until the cluster is old enough, at {at}, a new DaemonSet starts everywhere at once."
        )),
        Some(_) => Ok("A new DaemonSet starts in steps.".to_owned()),
    };
    let is_unmanaged = |kind: &&String| installation.kinds.iter().all(|it| it.name() != *kind);
    let unmanaged = some_of(policy.spec.selection.kinds.iter().filter(is_unmanaged));
    let unintended = || {
        tally
            .unprotected
            .iter()
            .filter(|it| it.reason.is_unintended())
    };
    let stuck = unintended().filter(|it| it.reason != Gap::Pending);
    let (reason, what) = match some_of(stuck.map(|it| format!("{}/{}", it.namespace, it.name))) {
        _ if let Some(kinds) = unmanaged => (
            "KindNotManaged",
            format!("Add {kinds} to the chart value kinds."),
        ),
        Some(names) => (
            "NotProtected",
            format!("It cannot protect {names}. The list unprotected says why."),
        ),
        None if tally.outdated > 0 || unintended().next().is_some() => {
            ("Progressing", "Its Rollouts are being set up.".into())
        }
        None => (
            "Settled",
            "Each workload that it selects is protected or passed over.".into(),
        ),
    };
    let status = if reason == "Settled" { "True" } else { "False" };
    let unchanged = policy
        .status
        .conditions
        .iter()
        .find(|it| it.status == status);
    let (Ok(note) | Err(note)) = &first_installs;
    let ready = Condition {
        kind: "Ready".into(),
        status: status.into(),
        reason: reason.into(),
        message: format!("{what} {note}"),
        observed_generation: policy.metadata.generation,
        last_transition_time: unchanged
            .map_or(now.round(jiff::Unit::Second).unwrap_or(now), |it| {
                it.last_transition_time
            }),
    };
    let daemon_sets = in_the_cluster
        .iter()
        .filter(|it| it.kind.has_a_pod_per_node());
    let mut unprotected: Vec<_> = daemon_sets
        .chain(
            tally
                .unprotected
                .iter()
                .filter(|it| !it.kind.has_a_pod_per_node()),
        )
        .collect();
    // If the list is cut, it keeps the workloads that need a person.
    unprotected.sort_by_key(|it| (it.reason == Gap::Pending, !it.reason.is_unintended()));
    ClusterPolicyStatus {
        observed_generation: policy.metadata.generation,
        protected: tally.protected,
        overridden: tally.overridden,
        unprotected_count: unprotected.len(),
        unprotected: unprotected.into_iter().take(MOST_LISTED).cloned().collect(),
        stages_first_installs: first_installs.is_ok(),
        conditions: vec![ready],
    }
}
