//! If Kubernetes has updated every pod regardless of the steps, the release stops until a person approves or aborts it.

use tranche_api::Reason;

use super::approval;
use super::gate::{Awaited, Gate};
use crate::release::progress::Progress;

pub(super) fn gate(progress: &Progress<'_>) -> Gate {
    // `began_empty`: a StatefulSet that had no pod when the change came can start only new pods. That is no
    // bypass, and its pods are still judged step by step.
    if progress.is_last_step()
        || progress.release().began_empty
        || progress.leaves_nothing_to_protect()
        || approval::is_given(progress)
        || !progress.kind().has_moved_on(&progress.current())
    {
        return Gate::Open;
    }
    let detail = format!(
        "Kubernetes has given this revision to every pod, beyond the steps, as it does when no old pod is left. To go back, run {}. To accept it, run {}",
        progress.scope.rollout.command("abort"),
        progress.scope.rollout.command("approve")
    );
    Gate::wait(Awaited::Intervention, Reason::StepsBypassed, detail)
}
