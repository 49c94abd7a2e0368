//! While the cluster has a ReleaseFreeze, no release moves, unless it goes back to the stable revision or the freeze
//! lets it through.

use tranche_api::{FreezeRecord, Order, Reason};
use tranche_protocol::text::excerpt;

use super::gate::{Awaited, Gate};
use crate::decision::event::Event;
use crate::release::progress::Progress;
use crate::view::cluster_rules::FreezeState;

const REMEMBERED: usize = 5;

pub(super) fn gate(progress: &Progress<'_>) -> Gate {
    if !progress.goes_back() && progress.scope.view.freeze == &FreezeState::Unknown {
        let detail = "the controller cannot read ReleaseFreezes, so it cannot tell whether the cluster is frozen. Run `kubectl tranche doctor`";
        return Gate::wait(Awaited::ExternalBlocker, Reason::FreezeUnknown, detail);
    }
    let Some((false, order)) = order(progress) else {
        return Gate::Open;
    };
    let detail = format!(
        "every release is frozen{order}. To lift the freeze, run `kubectl tranche unfreeze`. To let only this release through, run {}",
        progress.scope.rollout.command("unfreeze --reason=urgent")
    );
    Gate::wait(Awaited::Person, Reason::Frozen, detail)
}

/// Records who has frozen this release or let it through, and why.
pub(crate) fn note<'a>(progress: Progress<'a>, events: &mut Vec<Event>) -> Progress<'a> {
    let Some((let_through, order)) = order(&progress) else {
        return progress;
    };
    let order = Order {
        reason: order.reason.clone(),
        by: order.by.as_deref().map(excerpt),
    };
    if (progress.release().freezes.last())
        .is_some_and(|last| last.let_through == let_through && last.order == order)
    {
        return progress;
    }
    let record = FreezeRecord {
        let_through,
        order,
        at: progress.scope.now,
    };
    let message = format!(
        "The release of revision {} is {record}.",
        progress.release().revision
    );
    events.push(Event::normal(
        if let_through { "LetThrough" } else { "Frozen" },
        message,
    ));
    progress.noting(|release| {
        release.freezes.push(record);
        release
            .freezes
            .drain(..release.freezes.len().saturating_sub(REMEMBERED));
    })
}

/// Whether a person has let this release through the freeze.
pub(super) fn is_let_through(progress: &Progress<'_>) -> bool {
    matches!(order(progress), Some((true, _)))
}

/// If a freeze applies, whether it lets this release through, and who ordered that or else the freeze.
fn order<'a>(progress: &Progress<'a>) -> Option<(bool, &'a Order)> {
    let FreezeState::Frozen(freeze) = progress.scope.view.freeze else {
        return None;
    };
    let exception = freeze
        .let_through
        .iter()
        .find(|it| it.release == progress.release().id);
    (!progress.goes_back())
        .then(|| exception.map_or((false, &freeze.order), |it| (true, &it.order)))
}
