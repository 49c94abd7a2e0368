//! What a release asks of a node hook.

use tranche_api::{Fault, Finding};

use crate::checks::request::CheckRequest;
use crate::kind::batch::Batch;
use crate::release::gates::gate::Gate;
use crate::release::progress::Progress;
use crate::release::slot_states::OldPod;

pub(super) trait NodeHook {
    /// Whether this release uses the hook. If not, nothing else is asked of it.
    fn applies(&self, progress: &Progress<'_>) -> bool;

    /// Whether the installation lets the hook run.
    fn gate(&self, progress: &Progress<'_>) -> Gate;

    /// Removes from the batch the pods that may not be replaced yet. Adds to `batch.prepared` the slots
    /// on which the hook should run.
    fn hold_back(&self, progress: &Progress<'_>, batch: Batch, due: Vec<OldPod<'_>>) -> Batch;

    /// What the controller is to run for these pods.
    fn requests(&self, progress: &Progress<'_>, pods: &[OldPod<'_>]) -> Vec<CheckRequest>;

    /// The nodes of these pods on which the hook has yet to end.
    fn awaited(&self, progress: &Progress<'_>, pods: &[OldPod<'_>]) -> Vec<Finding>;

    /// What the hook has found wrong with the revision.
    fn faults(&self, progress: &Progress<'_>) -> Vec<Fault>;
}
