//! Pods are replaced only inside one of `spec.strategy.windows`, even after an approval or a promotion.
//! A release that goes back to the stable revision ignores the windows.

use std::ops::Range;

use jiff::Timestamp;
use tranche_api::{Reason, Window, WindowError};

use super::gate::{Awaited, Gate};
use crate::release::progress::Progress;

pub(super) fn gate(progress: &Progress<'_>) -> Gate {
    match next(progress) {
        Ok(Some(open)) if progress.scope.now < open.start => Gate::wait(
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
pub(crate) fn closes(progress: &Progress<'_>) -> Option<Timestamp> {
    Some(next(progress).ok()??.end)
}

fn next(progress: &Progress<'_>) -> Result<Option<Range<Timestamp>>, WindowError> {
    let scope = progress.scope;
    match progress.goes_back() {
        true => Ok(None),
        false => Window::next(&scope.rollout.spec.strategy.windows, scope.now),
    }
}
