//! What a pass means to do. It is settled before any action is made.

use tranche_api::FailedRevision;

use super::gates::Wait;
use crate::kind::batch::Batch;

#[derive(Debug)]
pub(super) enum Intent {
    /// Work on the current step.
    Replace(Batch),
    /// Stand at a gate.
    Wait(Wait),
    /// Stand still, even in the middle of a step, as when the release is paused or outside its windows.
    Pause(Wait),
    /// End the hold.
    Restore,
    /// Go no further with a revision that has failed.
    Stop(FailedRevision),
}
