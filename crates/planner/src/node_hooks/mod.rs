//! What runs on a node before its pod is replaced. A new hook is a file here that implements
//! [`NodeHook`], and a line in `HOOKS`.

pub mod drain;
mod node_hook;
pub(crate) mod preflight;
pub mod preflight_job;
pub(crate) mod preparation;
pub(crate) mod prepare;

use tranche_api::{Fault, Finding};

use self::node_hook::NodeHook;
use crate::checks::request::CheckRequest;
use crate::kind::batch::Batch;
use crate::release::gates::gate::Gate;
use crate::release::progress::Progress;
use crate::release::slot_states::OldPod;

/// The hooks, in order. Each is given the batch without the pods that earlier hooks have held back.
const HOOKS: &[&dyn NodeHook] = &[&preflight::Preflight, &prepare::Prepare];

fn in_force(progress: &Progress<'_>) -> impl Iterator<Item = &'static dyn NodeHook> {
    HOOKS.iter().copied().filter(|hook| hook.applies(progress))
}

/// A gate that stays shut while a hook needs a chart value that is not set.
pub(crate) fn gate(progress: &Progress<'_>) -> Gate {
    let mut gates = in_force(progress).map(|hook| hook.gate(progress));
    gates.find(|gate| *gate != Gate::Open).unwrap_or(Gate::Open)
}

/// The batch without the pods that a hook holds back. `due` gives the old pods that the step has yet to replace.
pub(crate) fn hold_back<'a>(
    progress: &Progress<'a>,
    batch: Batch,
    due: impl Fn() -> Vec<OldPod<'a>>,
) -> Batch {
    in_force(progress).fold(batch, |batch, hook| hook.hold_back(progress, batch, due()))
}

pub(crate) fn requests(progress: &Progress<'_>, batch: &Batch) -> Vec<CheckRequest> {
    in_force(progress)
        .flat_map(|hook| hook.requests(progress, &prepared(progress, batch)))
        .collect()
}

pub(crate) fn awaited(progress: &Progress<'_>, batch: &Batch) -> Vec<Finding> {
    in_force(progress)
        .flat_map(|hook| hook.awaited(progress, &prepared(progress, batch)))
        .collect()
}

pub(crate) fn faults(progress: &Progress<'_>) -> Vec<Fault> {
    in_force(progress)
        .flat_map(|hook| hook.faults(progress))
        .collect()
}

/// The old pods on whose nodes the hooks are to run.
fn prepared<'a>(progress: &Progress<'a>, batch: &Batch) -> Vec<OldPod<'a>> {
    let is_listed =
        |(entry, _): &OldPod<'_>| batch.prepared.iter().any(|name| name == entry.name());
    progress.states().old().filter(is_listed).collect()
}
