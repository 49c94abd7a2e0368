//! Gates keep a release from going on. Each gate is a file with a `gate` function, which takes the release's
//! progress and answers [`Gate::Open`] or a [`Wait`].

mod after;
mod approval;
mod availability;
mod bypass;
mod checks;
pub(super) mod disruption_budgets;
pub(super) mod freeze;
mod freshness;
pub(crate) mod gate;
mod included_config;
mod loans;
mod pause;
mod pods;
pub(super) mod queue;
mod soak;
mod window;

pub(crate) use after::presumed_idle;
pub(crate) use approval::{is_given as is_approved, is_needed as needs_approval, unstaged};
pub(crate) use checks::unpassed_check;
pub(crate) use gate::{Awaited, Gate, Wait};
pub(crate) use window::{at as window_at, closes as window_closes};

use jiff::Timestamp;

use super::progress::Progress;

/// The gates after a step, in order. The first that is shut gives the reason in the status.
const AFTER_STEP: &[fn(&Progress<'_>) -> Gate] = &[
    pods::gate,
    bypass::gate,
    approval::gate,
    soak::gate,
    availability::gate,
    checks::gate,
    loans::gate,
    freshness::gate,
];

fn first_shut(gates: &[fn(&Progress<'_>) -> Gate], progress: &Progress<'_>) -> Gate {
    let mut gates = gates.iter().map(|gate| gate(progress));
    gates.find(|gate| *gate != Gate::Open).unwrap_or(Gate::Open)
}

pub(crate) fn after_step(progress: &Progress<'_>) -> Gate {
    first_shut(AFTER_STEP, progress)
}

/// The gates that keep a release from any move at all.
pub(crate) fn standstill(progress: &Progress<'_>) -> Gate {
    first_shut(&[pause::gate, freeze::gate], progress)
}

/// The gates that must be open before any pod is replaced, even in the middle of a step.
pub(crate) fn before_replacing(progress: &Progress<'_>) -> Gate {
    // A predecessor that has failed needs a person, which a closed window must not hide.
    first_shut(
        &[
            included_config::gate,
            after::gate,
            window::gate,
            queue::gate,
        ],
        progress,
    )
}

/// When the first shut gate of `before_replacing` opens, if that gate waits only for a time.
pub(crate) fn replacing_resumes(progress: &Progress<'_>) -> Option<Timestamp> {
    match before_replacing(progress) {
        Gate::Wait(wait) => wait.awaited.until(),
        Gate::Open => None,
    }
}
