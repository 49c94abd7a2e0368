//! Pods are replaced only inside one of `spec.strategy.windows`, even after an approval or a promotion.
//! A release that goes back to the stable revision ignores the windows.

use jiff::Timestamp;
use tranche_api::{Reason, Rollout, Window};

use super::gate::{Awaited, Gate};
use crate::release::progress::Progress;

pub(super) fn gate(progress: &Progress<'_>) -> Gate {
    match progress.goes_back() {
        true => Gate::Open,
        false => at(progress.scope.rollout, progress.scope.now),
    }
}

/// The gate for a replacement that is no part of going back.
pub(crate) fn at(rollout: &Rollout, now: Timestamp) -> Gate {
    match Window::next(&rollout.spec.strategy.windows, now) {
        Ok(Some(open)) if now < open.start => Gate::wait(
            Awaited::Time(open.start),
            Reason::OutsideWindow,
            format!(
                "outside its windows, until the next opens at {}",
                open.start
            ),
        ),
        Ok(_) => Gate::Open,
        Err(error) => Gate::wait(
            Awaited::Intervention,
            Reason::InvalidWindow,
            error.to_string(),
        ),
    }
}

/// When the current window closes. Outside a window, when the next one closes.
pub(crate) fn closes(rollout: &Rollout, now: Timestamp) -> Option<Timestamp> {
    Some(Window::next(&rollout.spec.strategy.windows, now).ok()??.end)
}
