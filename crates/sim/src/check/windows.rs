//! No pod is taken outside the Rollout's windows, and no release waits inside one.

use tranche_api::Rollout;

use crate::model::{Second, timestamp};

/// Whether the windows are `open`, or shut, by some clock that is at most `slack` off. The search draws
/// only daily ones in UTC, so the time of day as text tells.
pub(super) fn may_be(open: bool, rollout: &Rollout, at: Second, slack: Second) -> bool {
    let windows = &rollout.spec.strategy.windows;
    let is_open = |second: Second| {
        let time = timestamp(second).strftime("%H:%M").to_string();
        windows.iter().any(|it| match it.start < it.end {
            true => it.start <= time && time < it.end,
            false => it.start <= time || time < it.end,
        })
    };
    [at - slack, at + slack]
        .into_iter()
        .any(|second| (windows.is_empty() || is_open(second)) == open)
}
