//! A change to a workload that wants no pods stays held, so that it is tested on the first pods that are wanted.

use tranche_api::Reason;

use super::approval;
use super::gate::{Awaited, Gate};
use crate::release::progress::Progress;

pub(super) fn gate(progress: &Progress<'_>) -> Gate {
    if !progress.awaits_pods() || approval::is_given(progress) {
        return Gate::Open;
    }
    let detail = format!(
        "the workload wants no pod, so the change stays held until there is one to try it on. To release it untried, run {}",
        progress.scope.rollout.command("promote")
    );
    Gate::wait(Awaited::Person, Reason::AwaitingPods, detail)
}
