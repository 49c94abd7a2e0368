//! Each write by a user: no template gets past the hold, and none turns protection off.

use tranche_rollout::cluster::Workload;

use super::{Checked, Exemption, require};
use crate::model::Api;

pub(super) fn check(before: Option<&Workload>, api: &Api) -> Checked {
    let same = |(before, after): &(&Workload, &Workload)| {
        before.uid == after.uid && before.label.is_some()
    };
    let Some((before, after)) = before.zip(api.workload.as_deref()).filter(same) else {
        return Ok(());
    };
    let must_be_held = before.hold.is_some() || before.template != after.template;
    require!(
        Hold,
        !must_be_held || after.hold.is_some() && !after.rolls_natively,
        "a write leaves the workload unheld"
    );
    require!(
        Hold,
        after.label.is_some() || Exemption::LabelDroppedWithPolicyDown.applies(api.policy_down),
        "a write drops the label"
    );
    Ok(())
}
