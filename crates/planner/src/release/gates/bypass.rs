//! A release that Kubernetes has taken past its steps does not go on as if they had been kept.

use tranche_api::Reason;

use super::approval;
use super::gate::{Awaited, Gate};
use crate::release::progress::Progress;

pub(super) fn gate(progress: &Progress<'_>) -> Gate {
    // A StatefulSet that had no pod when the change came has only new ones to start. They are judged
    // step by step all the same.
    if progress.is_last_step()
        || progress.release().began_empty
        || progress.leaves_nothing_to_protect()
        || approval::is_given(progress)
        || !progress.kind().has_moved_on(&progress.current())
    {
        return Gate::Open;
    }
    let detail = format!(
        "Kubernetes has given this revision to every pod, beyond the steps, as it does when no old pod is left; use kubectl tranche abort or approve on {}",
        progress.scope.rollout.metadata.name
    );
    Gate::wait(Awaited::Intervention, Reason::StepsBypassed, detail)
}
