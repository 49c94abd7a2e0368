//! A rollback does not spread a bad ConfigMap that the agent reads live through the API.
//!
//! Each pod that a rollback starts would read it. That is no loss in the place of a pod that has read it already. But a pod
//! of an earlier release that never finished has not, and there may be many of those.

use tranche_api::Reason;
use tranche_protocol::config_source::ConfigSource;

use super::gate::{Awaited, Gate};
use crate::config::compare::snapshot_name;
use crate::release::progress::Progress;
use crate::report::live_config::unnamed;
use crate::view::input::ConfigView;

pub(super) fn gate(progress: &Progress<'_>) -> Gate {
    let (rollout, fleet) = (progress.scope.rollout, progress.scope.fleet);
    let (true, ConfigView::Known(config)) =
        (progress.release().rollback, &progress.scope.view.config)
    else {
        return Gate::Open;
    };
    let would_spread = |name: &&str| {
        let key = ConfigSource::Included(name).key();
        let live = config
            .digest(&key)
            .map(|it| snapshot_name(&rollout.spec.workload_ref, &it));
        let has_other_content = |revision: &str| {
            let stamped = fleet
                .history
                .get(revision)
                .and_then(|it| it.stamp.get(&key));
            stamped.is_some_and(|it| Some(it) != live.as_ref())
        };
        has_other_content(&progress.release().revision)
            && progress
                .states()
                .old()
                .any(|(_, pod)| has_other_content(&pod.revision))
    };
    match unnamed(rollout, fleet.workload)
        .into_iter()
        .find(would_spread)
    {
        Some(name) => Gate::wait(
            Awaited::Intervention,
            Reason::RollbackStalled,
            format!(
                "each pod that starts would read the edited ConfigMap {name} through the API, which some pods have not read. A person must revert it, and the rollback then goes on"
            ),
        ),
        None => Gate::Open,
    }
}
