//! What a Rollout may do to its workload in one pass.

use crate::view::input::Fleet;

#[derive(Clone, Copy)]
pub(crate) enum Mandate<'a> {
    /// The Rollout releases the workload's changes.
    Release(&'a Fleet<'a>),
    /// The workload stays held and no pod moves. A release in flight is still judged.
    Judge(&'a Fleet<'a>),
    /// The workload cannot be released and Kubernetes rolls it natively, as when the hold has been bypassed. The route
    /// is restored, and the workload stays opted in.
    Observe(&'a Fleet<'a>),
    /// The Rollout is not in charge of the workload, and restores any route that it has changed.
    Withdraw,
    /// The Rollout cannot tell where the release stands, because its status is unreadable or has yet to be inherited. It
    /// leaves the route as it is.
    Unsure,
}
