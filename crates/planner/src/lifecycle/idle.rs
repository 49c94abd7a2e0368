//! What a Rollout does and reports while its workload has no hold, and so no release.

use tranche_api::{FailedRevision, Outcome, Phase};

use super::{native_update, outage};
use crate::decision::contribution::Contribution;
use crate::decision::event::Event;
use crate::kind::end_loans;
use crate::objects::Revision;
use crate::pass::Pass;
use crate::release::{begin_end, stable, verdict_override};
use crate::report::live_config::LiveConfig;
use crate::view::input::Fleet;

pub(crate) fn contribute(
    pass: &mut Pass<'_>,
    fleet: &Fleet<'_>,
    target: &Revision,
) -> Contribution {
    begin_end::end(pass);
    let (status, hash) = (&mut pass.status, &target.hash);
    stable::review_unheld(fleet, target, status);
    let has_slipped = status
        .update_revision
        .as_ref()
        .is_some_and(|seen| !fleet.history.are_same(seen, hash));
    if has_slipped && pass.rollout.status.phase != Some(Phase::Disabled) {
        let message = format!(
            "Revision {hash} got through without a hold, so it is not released in steps. To find out why, run `kubectl tranche doctor`."
        );
        pass.events.push(Event::warning("UnheldChange", message));
    }
    let mut message = format!("No release is in flight. The template is revision {hash}.");
    let mut last = pass.status.last_release.iter();
    if last.any(|last| last.outcome == Outcome::RolledBack) {
        let verdict = begin_end::cause_of_last_rollback(fleet.workload, &pass.status);
        let live = LiveConfig::of(pass.rollout, fleet, pass.view, &pass.status).without_secrets();
        for note in verdict
            .map(FailedRevision::sentence)
            .into_iter()
            .chain(live.caution())
        {
            message += &format!(" {note}");
        }
    }
    let status = &pass.status;
    let guard = fleet.workload.guard.as_ref().filter(|it| !it.reverted);
    if let Some((owner, verdict)) = (fleet.workload.controller.as_ref())
        .zip(guard.and_then(|it| verdict_override::guarded(it, status)))
    {
        let stopped = &verdict.revision;
        message +=
            &format!(" {owner} last asked for revision {stopped}, which the pods do not run.");
    }
    let summary = outage::summary(fleet, &message)
        .or_else(|| native_update::summary(fleet, target, status))
        .unwrap_or_else(|| outage::partial(fleet, pass.now, message));
    Contribution::new(summary, end_loans(&pass.view.loans))
}
