//! Waits out a step's timed pause. An approval ends the pause early.

use tranche_api::Reason;

use super::approval;
use super::gate::{Awaited, Gate};
use crate::release::progress::Progress;

pub(super) fn gate(progress: &Progress<'_>) -> Gate {
    let now = progress.scope.now;
    let since = progress.release().gate_since.unwrap_or(now);
    let again = progress.release().pause_restarts;
    let again = again.map(|times| {
        let times = if times == 1 {
            "once".into()
        } else {
            format!("{times} times")
        };
        format!(". The pause has begun again {times}, as new pods restarted or turned unready")
    });
    match progress.soak().map(|soak| soak.after(since)) {
        Some(until) if now < until && !approval::is_given(progress) => Gate::wait(
            Awaited::Time(until),
            Reason::Soaking,
            format!("pausing until {until:.0}{}", again.unwrap_or_default()),
        ),
        _ => Gate::Open,
    }
}
