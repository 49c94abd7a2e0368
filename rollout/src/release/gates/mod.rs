//! What keeps a release from going on. Each gate is a file with one function, from the release's
//! progress to [`Gate::Open`] or a [`Wait`].

mod approval;
mod availability;
mod bypass;
mod checks;
mod freshness;
mod gate;
mod loans;
mod pause;
mod soak;
mod window;

pub(super) use approval::{is_given as is_approved, unstaged};
pub(super) use checks::unpassed_check;
pub(super) use gate::{Awaited, Gate, Wait};
pub(super) use pause::gate as pause;
pub(super) use window::{closes as window_closes, gate as window};

use super::progress::Progress;

/// The gates after a step. The first that is shut gives the reason.
const AFTER_STEP: &[fn(&Progress<'_>) -> Gate] = &[
    bypass::gate,
    approval::gate,
    soak::gate,
    availability::gate,
    checks::gate,
    loans::gate,
    freshness::gate,
];

pub(super) fn after_step(progress: &Progress<'_>) -> Gate {
    let mut gates = AFTER_STEP.iter().map(|gate| gate(progress));
    gates.find(|gate| *gate != Gate::Open).unwrap_or(Gate::Open)
}
