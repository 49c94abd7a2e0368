//! Why a workload is not protected. The controller and the plugin both ask here.

use tranche_api::{Gap, Kind, Reason, Rollout, Unprotected};
use tranche_protocol::names::OPT_OUT_LABEL;
use tranche_protocol::selection;

use super::objects::Candidate;

/// Why no policy protects this workload, however Tranche is installed. `is_drained` says whether a policy that has
/// `prepareNode` selects it.
pub fn of_workload(workload: &Candidate, is_drained: bool) -> Option<Gap> {
    let gaps = [
        (selection::opts_out(&workload.labels), Gap::OptedOut),
        (workload.on_delete && !is_drained, Gap::OnDelete),
        (workload.recreates, Gap::Recreate),
    ];
    gaps.into_iter()
        .find_map(|(applies, gap)| applies.then_some(gap))
}

/// Why the Rollout that manages a workload does not protect it, with that Rollout's own words.
pub fn of_rollout(rollout: &Rollout) -> Option<(Gap, &str)> {
    let (name, status) = (rollout.metadata.name.as_str(), &rollout.status);
    let is_starting = matches!(
        status.reason_of("Protected"),
        Some(Reason::WorkloadMissing | Reason::Conflict)
    );
    match status.condition("Protected") {
        _ if rollout.spec.disabled => Some((Gap::RolloutDisabled, name)),
        Some(it) if it.status == "True" => None,
        Some(it) if it.status == "False" && !is_starting => Some((Gap::NotHeld, &it.message)),
        _ => Some((Gap::Pending, "")),
    }
}

/// The entry for a workload that is not protected. `detail` is what [`of_rollout`] gave, or the API server's refusal.
pub fn describe(kind: Kind, workload: &Candidate, reason: Gap, detail: &str) -> Unprotected {
    let (namespace, name) = workload.place();
    let init = format!(
        "`kubectl tranche init {}/{name} -n {namespace}`",
        kind.name().to_lowercase()
    );
    let message = match reason {
        Gap::NotSelected => {
            format!("It has no Rollout, and no policy selects it. To write one, run {init}.")
        }
        Gap::OptedOut => format!("It has the label {OPT_OUT_LABEL}."),
        Gap::OnDelete if kind.has_a_pod_per_node() => format!(
            "Its owner has chosen OnDelete, and no policy that has prepareNode selects it. For a Rollout that drains each node first, run {init}."
        ),
        Gap::OnDelete => format!(
            "Its owner has chosen OnDelete, and a release would delete its pods. If that is safe, run {init}."
        ),
        Gap::Recreate => "Its strategy is Recreate, which never runs two versions together.".into(),
        Gap::KubewardenNamespace => {
            "It is in Kubewarden's own namespace, where Kubewarden calls no policy.".into()
        }
        Gap::ExcludedNamespace => {
            "Its namespace is in the chart value policy.excludedNamespaces.".into()
        }
        Gap::TrancheItself => {
            "It is Tranche's own controller, which cannot wait for itself.".into()
        }
        Gap::RolloutDisabled => format!("Its Rollout {detail} has spec.disabled set."),
        Gap::RolloutRefused if workload.first_install => format!(
            "Its pods are gated, and its Rollout cannot be written. To start them, run `kubectl tranche release daemonset/{name} -n {namespace}`. The cause: {detail}"
        ),
        Gap::RolloutRefused => format!("Its Rollout cannot be written: {detail}"),
        Gap::NotHeld => format!("A change to it would not be held. {detail}"),
        Gap::Pending => "Its Rollout is being set up.".into(),
    };
    Unprotected {
        kind,
        namespace: namespace.into(),
        name: name.into(),
        reason,
        message,
    }
}
