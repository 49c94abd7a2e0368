//! With `activation: NextRelease`, the first stamp waits for a change that replaces the pods anyway.

use tranche_api::{Activation, ConfigStatus, Spec, Status};
use tranche_protocol::stamp::Stamp;

use crate::view::input::Fleet;

/// Whether staging waits for the next release, so that the template should have no stamp for now.
pub(super) fn is_deferred(
    spec: &Spec,
    fleet: &Fleet<'_>,
    status: &Status,
    config: &ConfigStatus,
) -> bool {
    let default = config.predates_support.then_some(Activation::NextRelease);
    if spec
        .stage_config
        .as_ref()
        .and_then(|it| it.activation.or(default))
        != Some(Activation::NextRelease)
    {
        return false;
    }
    let workload = fleet.workload;
    let template_of = |hash: &String| Some(&fleet.history.get(hash)?.template);
    let stable = status.stable_revision.as_ref().and_then(template_of);
    if workload.stamp.is_empty() {
        // A stamp would send a release that has already begun back to its first step.
        let in_flight = status
            .release
            .as_ref()
            .and_then(|it| template_of(&it.revision));
        // A DaemonSet that has replaced another is held only to be judged. Its pods are all running already.
        let is_running = status.replaced.is_some() && workload.generation == 1;
        return workload.hold.is_none()
            || is_running
            || [stable, in_flight].contains(&Some(&workload.template));
    }
    // When a user reverts the first stamped release, the policy keeps the stamp on the old template. Take the stamp
    // off, or the old template would be a new revision and would replace every pod.
    workload.hold.is_some()
        && stable.is_some_and(|it| workload.template.stamped(&Stamp::new()).as_ref() == Some(it))
}
