//! A pod reads the config of its own revision, and a snapshot lasts for as long as it is needed.

use std::collections::BTreeSet;

use tranche_api::Step;
use tranche_planner::objects::{Pod, Workload};

use super::exemptions::Exemption;
use super::knowledge::{Knowledge, share};
use super::record::Record;
use super::rule::{Checked, require};
use super::windows;
use crate::model::{Api, Image, key_name};

/// For a snapshot that the controller has just deleted.
pub(super) fn check_deletion(api: &Api, name: &str) -> Checked {
    let pods = api.all_pods().filter(|pod| !pod.terminating);
    let mounted = pods.filter_map(|pod| api.config.mounts.get(&pod.uid));
    let stamps = api
        .workload
        .iter()
        .map(|it| &it.stamp)
        .chain(api.revisions.iter().map(|it| &it.stamp));
    let mut named = mounted.chain(stamps.flat_map(|stamp| stamp.values()));
    require!(
        Config,
        named.all(|it| it != name),
        "the snapshot {name} is deleted while it is in use"
    );
    Ok(())
}

/// For the controller's write of a template with new config, in place of the `seen` one.
pub(super) fn check_pair(seen: &Workload, api: &Api, awaits_its_writer: bool) -> Checked {
    let Some(((manifest, ..), live)) = api.applied.as_ref().zip(api.workload.as_ref()) else {
        return Ok(());
    };
    let is_the_same_staging = seen.stamp.keys().eq(live.stamp.keys());
    let is_new_config = live.stamp != seen.stamp
        && (is_the_same_staging || seen.template.as_authored() != live.template.as_authored());
    let was_applied_together = (api.sent_before_silence.iter())
        .any(|(image, value)| Image::split(&api.revision) == (image, value.as_deref()));
    require!(
        Pair,
        seen.guard.is_none()
            || !is_new_config
            || Image::split(&api.revision).0 == manifest.image.name
            || Exemption::NothingSent.applies(was_applied_together)
            || Exemption::NothingToPutBack.applies(awaits_its_writer)
            || Exemption::HalfApplied.applies(api.is_half_applied),
        "{} is released, and the user's manifest has {}",
        api.revision,
        manifest.image.name
    );
    Ok(())
}

/// For a pod that has just been created.
pub(super) fn check_new_pod(api: &Api, pod: &Pod) -> Checked {
    let (own, read) = (Image::split(&pod.revision).1, api.config.read_by(pod));
    require!(
        Config,
        !pod.staged || read.is_none() || read == own,
        "{} of {} reads {read:?}",
        pod.name,
        pod.revision
    );
    let reads_live = api.config.mounts.get(&pod.uid) == Some(&api.names.config_map);
    require!(
        Config,
        api.policy_down || !reads_live || own.is_none(),
        "{} reads the live config although the policy answers",
        pod.name
    );
    Ok(())
}

/// A pod that reads the live config is replaced within the budget of the workload, or of the step in force.
pub(super) fn check_replacement(
    known: Knowledge<'_>,
    record: Option<&Record>,
    api: &Api,
    pod: &Pod,
) -> Checked {
    require!(
        Config,
        api.config.mounts.get(&pod.uid) == Some(&api.names.config_map)
            && Image::split(&pod.revision).1.is_some(),
        "{} is replaced although it reads what it should",
        pod.name
    );
    let pass = known.pass;
    require!(
        Window,
        record.is_none_or(|it| it.goes_back)
            || windows::may_be(true, &pass.rollout, pass.at, known.slack),
        "{} is replaced outside the windows",
        pod.name
    );
    let step = record.map_or(&Step::REST, |record| record.step(known));
    let (costs, out, most) = match known.on_nodes() {
        true => {
            let place = known
                .ledger
                .places
                .get(pod.node.as_deref().unwrap_or_default());
            let (this, others): (Vec<_>, Vec<_>) = place
                .iter()
                .flat_map(|it| &it.pods)
                .partition(|it| it.uid == pod.uid);
            let costs = this.iter().any(|it| known.is_surely_available(it))
                && !others.iter().any(|it| known.may_be_available(it));
            let out = known
                .places(&Step::REST)
                .filter(|(_, place)| known.is_surely_out(place, false));
            let budget = known.pass.workload.budget;
            let most = share(
                step.max_unavailable.unwrap_or(budget.max_unavailable),
                known.wanted(&Step::REST),
            );
            (
                costs,
                out.count(),
                most.max(
                    (budget.max_surge.is_zero()
                        || pass.rollout.spec.strategy.canary.prepare_node.is_some())
                    .into(),
                ),
            )
        }
        false => {
            let costs = known
                .replicas()
                .any(|it| it.uid == pod.uid && known.is_surely_available(it));
            let available = known
                .replicas()
                .filter(|it| known.may_be_available(it))
                .count();
            let desired = known.pass.seen.desired;
            (
                costs && available <= desired,
                desired.saturating_sub(available),
                known.most_unavailable(step),
            )
        }
    };
    require!(
        Budget,
        !costs || out < most,
        "{} is replaced for its config while {out} are unavailable, with a budget of {most}",
        pod.name
    );
    Ok(())
}

/// Once the last release has ended, every pod reads a snapshot of the live config, and no snapshot is left over.
pub(super) fn check_ending(api: &Api) -> Checked {
    let Some(rollout) = api
        .rollout
        .as_ref()
        .filter(|it| it.spec.stage_config.is_some())
    else {
        return Ok(());
    };
    let staged = rollout.status.condition("ConfigStaged");
    require!(
        Ending,
        staged.is_some_and(|it| it.status == "True")
            || Exemption::OwnOnDelete
                .applies(api.all_pods().any(|pod| pod.revision != api.revision)),
        "the config is never staged: {staged:?}"
    );
    let live = api.config.value(&api.names.config_map);
    for pod in api.all_pods().filter(|pod| pod.revision == api.revision) {
        let read = api.config.read_by(pod);
        require!(
            Ending,
            pod.staged && read == live,
            "{} reads {read:?}, and not a snapshot of {live:?}",
            pod.name
        );
    }
    let recorded = api
        .revisions
        .iter()
        .flat_map(|revision| revision.stamp.values());
    let key = key_name(api);
    let named: BTreeSet<_> = recorded
        .chain([&api.names.config_map])
        .chain(&key)
        .collect();
    require!(
        Undo,
        api.config.maps.keys().all(|name| named.contains(name)),
        "there are {:?}, and the revisions name {named:?}",
        api.config.maps.keys()
    );
    Ok(())
}
