//! What a Rollout may do to its workload in one pass.

use crate::view::input::Fleet;

#[derive(Clone, Copy)]
pub(crate) enum Mandate<'a> {
    /// It releases the workload's changes.
    Release(&'a Fleet<'a>),
    /// The workload stays held and no pod moves. A release in flight is still judged.
    Judge(&'a Fleet<'a>),
    /// The hold has been bypassed. The route is restored, and the workload stays opted in.
    Observe(&'a Fleet<'a>),
    /// It is not in charge, and restores any route that it has changed.
    Withdraw,
    /// It cannot tell where the release stands, and leaves the route as it is.
    Freeze,
}
