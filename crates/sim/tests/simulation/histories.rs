use strum::VariantArray;
use tranche_sim::check::Exemption;
use tranche_sim::search::{explore, replay};

/// What the histories of each kind must have gone through for their passing to mean something.
const EVERY_KIND: &[&str] = &[
    "ReleaseCompleted",
    "RolledBack",
    "HandedBack",
    "ReleaseFailed",
    "ReleaseRefused",
    "Retried",
    "Rechecked",
    "abort",
    "kept out",
    "outside the windows",
    "frozen",
    "lift_guard",
    "put_back",
    "note_reverted",
    "set_condition",
    "hand_over",
    "Helm 3",
    "a reloader",
    "a second applier restarts the pods",
    "a second applier annotates the workload",
    "an operator that replaces the spec",
    "an operator that edits in place",
    "an operator that goes by its own hash",
    "loss of the label refused",
    "StepsEdited",
    "UnheldChange",
    "revert",
    "finalize",
    "stale pods",
    "lost reply",
    "lost request",
    "refused request",
    "crash after a request",
    "clock skew",
    "late approval",
    "policy down mid-release",
    "own OnDelete or Recreate",
    "silent pod watch",
    "Rollout created mid-release",
    "rival mid-release",
    "whole object mid-release",
    "whole object while idle",
    "stable pods refused",
    "pull in an outage",
    "PauseRestarted",
    "a pod flaps until it fails",
    "no pod to try it on",
    "the stable revision is down",
    "stamp",
    "delete_snapshot",
    "replace_unstaged",
    "every feature",
    "server-side apply",
    "conflict with a revert",
    "held up by a PodDisruptionBudget",
    "waiting for a predecessor",
    "a predecessor has failed",
    "a ConfigMap is missing",
    "a Job check",
];
const DAEMONSET: &[&str] = &[
    "CanaryLost",
    "cordon",
    "uncordon",
    "DrainBlocked",
    "NodeSkipped",
    "delete_revision",
    "pod turned away",
    "pinned pod",
    "first install",
    "gated pod",
    "ungate",
    "withdraw",
    "keep_revision",
    "replaces a deleted DaemonSet",
    "narrowing refused",
    "lend",
    "hand_back",
    "node joins mid-release",
    "canary's node dies",
    "killed while lending",
    "cordon while lending",
    "node leaves while lending",
    "Rollout deleted while lending",
    "workload deleted while lending",
];
const DEPLOYMENT: &[&str] = &[
    "record",
    "resize",
    "scaled mid-release",
    "service",
    "route",
    "own pause",
    "pending pods",
];
const STATEFULSET: &[&str] = &[
    "partition",
    "delete",
    "scaled mid-release",
    "service",
    "route",
    "own partition",
    "parallel pods",
    "pending pods",
    "set_current_revision",
];

#[test]
fn each_exemption_is_documented() {
    let page = include_str!("../../../../docs/contributing/exemptions.md");
    for exemption in Exemption::VARIANTS {
        assert!(
            page.contains(&format!("`{exemption:?}`")),
            "{exemption:?} is not documented"
        );
    }
}

#[test]
fn ten_thousand_histories_keep_every_rule() {
    let findings = explore(0..10_000, |_| {});
    let failures: Vec<_> = findings.failures.iter().map(ToString::to_string).collect();
    assert!(failures.is_empty(), "{}", failures.join("\n"));
    let coverage = findings.coverage;
    assert!(coverage.contains_key(&("DaemonSet", "cap on writes")));
    for (kind, particular) in [
        ("DaemonSet", DAEMONSET),
        ("Deployment", DEPLOYMENT),
        ("StatefulSet", STATEFULSET),
    ] {
        for what in EVERY_KIND.iter().chain(particular) {
            let histories = coverage.get(&(kind, what)).copied().unwrap_or(0);
            assert!(
                histories >= 20,
                "only {histories} histories of a {kind} had: {what}"
            );
        }
    }
}

#[test]
fn a_seed_replays_line_for_line() {
    for seed in 0..20 {
        assert_eq!(replay(seed), replay(seed));
        assert_ne!(replay(seed), replay(seed + 1));
    }
}
