//! A release stops, even mid-step, while a person has paused it or its config has yet to be staged.
//! A rollback is never paused.

use tranche_api::{Kind, Reason};

use super::gate::{Awaited, Gate};
use crate::release::progress::Progress;

pub(crate) fn gate(progress: &Progress<'_>) -> Gate {
    let rollout = progress.scope.rollout;
    let detail = if progress.release().rollback {
        return Gate::Open;
    } else if rollout.spec.strategy.paused {
        format!(
            "paused by spec.strategy.paused. To go on, run {}",
            rollout.command("resume")
        )
    } else if progress.kind().is_paused() {
        let (workload, namespace) = (
            rollout.spec.workload_ref.argument(),
            &rollout.metadata.namespace,
        );
        match rollout.spec.workload_ref.kind {
            Kind::Deployment => format!(
                "the workload itself is paused. To go on, run `kubectl rollout resume {workload} -n {namespace}`"
            ),
            _ => "the workload itself is paused. To go on, clear its updateStrategy.paused".into(),
        }
    } else if progress.scope.awaits_config {
        "waiting for its config to be staged".into()
    } else {
        return Gate::Open;
    };
    Gate::wait(Awaited::Person, Reason::Paused, detail)
}
