//! Each write by a user: no template gets past the hold, and none turns protection off.

use tranche_planner::objects::Workload;
use tranche_protocol::names;

use super::rule::{Checked, require};
use crate::model::{Api, Image};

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
    require!(Hold, after.label.is_some(), "a write drops the label");
    Ok(())
}

/// For a manifest that was applied over the `earlier` template. `was_allowed` says whether the stored
/// workload let it take pods off their nodes.
pub(super) fn check_placement(earlier: &str, was_allowed: bool, api: &Api) -> Checked {
    let template = &api.revision;
    let mut losing = api.nodes.values().filter(|node| {
        Image::selects(earlier, node)
            && !Image::selects(template, node)
            && api.pods_on(&node.name).iter().any(|pod| !pod.terminating)
    });
    let losing = losing.next().map(|node| &node.name);
    require!(
        Placement,
        was_allowed || losing.is_none(),
        "{template} takes the pod off {losing:?}"
    );
    Ok(())
}

/// Whether a write may narrow where the pod runs. With no label, no policy sees it.
pub(super) fn may_narrow(api: &Api) -> bool {
    api.workload.as_ref().is_none_or(|it| it.label.is_none())
        || api.object["metadata"]["annotations"][names::ALLOW_NARROWING] == "true"
}
