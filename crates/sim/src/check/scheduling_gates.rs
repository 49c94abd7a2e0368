//! Pods with no stable revision: a gate goes only for a step or for a node that needs the pod, and stays only for a release.

use tranche_api::{OnFailure, Status};
use tranche_planner::objects::Pod;
use tranche_protocol::names;

use super::exemptions::Exemption;
use super::knowledge::Knowledge;
use super::record::Record;
use super::rule::{Checked, require};
use super::running;
use crate::model::{Api, Second, timestamp};

/// Whether the workload is held as a first install that has yet to finish, and is not known to replace another.
pub(super) fn is_first_install(api: &Api, status: &Status) -> bool {
    let Some(workload) = &api.workload else {
        return false;
    };
    matches!(&workload.hold, Some(Ok(hold)) if hold.first_install)
        && status.workload_uid == workload.uid
        && status.stable_revision.is_none()
        && status.replaced.is_none()
}

/// The rule `Reach` counts the pods that this lets in.
pub(super) fn check_ungate(
    known: Knowledge<'_>,
    record: Option<&Record>,
    api: &Api,
    pod: &Pod,
) -> Checked {
    let (rollout, place) = (
        &known.pass.rollout,
        pod.node.as_ref().and_then(|it| known.ledger.places.get(it)),
    );
    let needs_no_step = known.pass.seen.hold.is_none()
        || rollout.spec.disabled
        || rollout.metadata.deletion_timestamp.is_some()
        || api.rollout.iter().any(|it| it.status.replaced.is_some())
        || place.is_some_and(|it| it.node.may(|node| node.complaint.is_some()));
    match record {
        _ if needs_no_step => Ok(()),
        Some(record) => running::check(known, record),
        None => {
            require!(Step, false, "{} is let in with no release stored", pod.name);
            Ok(())
        }
    }
}

pub(super) fn check_withdrawal(
    known: Knowledge<'_>,
    record: Option<&Record>,
    api: &Api,
    pod: &Pod,
) -> Checked {
    let is_condemned = record.is_some_and(|it| {
        it.condemned && it.stable.is_none() && it.release.revision == pod.revision
    });
    let mut statuses = api
        .rollout
        .iter()
        .map(|it| &it.status)
        .chain([&known.pass.rollout.status]);
    require!(
        Verdict,
        matches!(&known.pass.seen.hold, Some(Ok(hold)) if hold.first_install)
            && (is_condemned
                || statuses.any(
                    |it| it.stable_revision.is_none() && it.verdict_on(&pod.revision).is_some()
                )),
        "{} is removed, and is no pod of a failed first install",
        pod.name
    );
    Ok(())
}

/// With no Rollout, it takes the controller of the policies or the plugin to remove the gates, and neither is modelled.
pub(super) fn check_rest(api: &Api, slack: Second) -> Checked {
    let Some((workload, rollout)) = api.workload.as_ref().zip(api.rollout.as_ref()) else {
        return Ok(());
    };
    let (status, has_failed) = (
        &rollout.status,
        rollout.status.verdict_on(&api.revision).is_some(),
    );
    let is_chosen = |node: &String| status.release.iter().any(|it| it.slots.has_chosen(node));
    // The node waits for some pod, or has turned Ready since it got this one.
    let may_be_needed = |pod: &Pod| {
        let node = pod.node.as_ref().and_then(|it| api.nodes.get(it));
        node.is_some_and(|node| {
            node.complaint.is_some() && !is_chosen(&node.name)
                || pod.ready_since.is_some() && node.ready_since >= Some(pod.began())
        })
    };
    let own = api
        .gated
        .iter()
        .filter(|(_, pod)| pod.owner.as_ref() == Some(&workload.uid));
    // A pod that is to be deleted is left for a few seconds, in case it has only just come back.
    for (name, pod) in own.filter(|(_, pod)| pod.created <= timestamp(api.now - 5 - slack)) {
        // A pod that does not tolerate the node's taint could not start there with no gate either.
        let is_needed = api
            .nodes
            .get(name)
            .is_some_and(|it| it.complaint.is_some() && it.taints.is_empty())
            && !(has_failed && is_chosen(name));
        require!(
            Undo,
            workload.hold.is_some() && !rollout.spec.disabled && !is_needed,
            "{} stays gated on {name}",
            pod.name
        );
    }
    let withdraws = status.release.iter().any(|release| {
        rollout.spec.strategy.canary.on_failure != Some(OnFailure::Pause)
            || rollout.metadata.annotation(names::ABORTED) == Some(&release.id)
    });
    // Such a pod is left to run for a while, so that there is no loop of deletes.
    let came_back = |pod: &Pod| {
        status
            .release
            .iter()
            .filter_map(|it| it.withdrawn_at)
            .any(|at| at.as_second() <= pod.created.as_second())
    };
    let left = api.all_pods().find(|pod| {
        !may_be_needed(pod)
            && pod.revision == api.revision
            && !pod.terminating
            && pod.owner.as_ref() == Some(&workload.uid)
    });
    require!(
        Verdict,
        !(is_first_install(api, status)
            && has_failed
            && withdraws
            && !rollout.spec.disabled
            && !api.policy_down)
            || left.is_none_or(|pod| Exemption::PodPolicyFailsOpen.applies(came_back(pod))),
        "{left:?} of a failed first install still runs"
    );
    Ok(())
}
