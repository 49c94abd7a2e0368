//! No agent is replaced beneath the pods that need it, and no node stays cordoned for nothing.

use tranche_api::Step;
use tranche_planner::decision::action::Action;
use tranche_planner::objects::Pod;

use super::exemptions::Exemption;
use super::knowledge::{Knowledge, is_up, share};
use super::rule::{Checked, require};
use crate::model::{Api, Second};

/// How old the last look at a node's pods can be when its agent is deleted, by the pass that follows it.
const LOOKED_AT: Second = 3;

pub(super) fn check(known: Knowledge<'_>, api: &Api, action: &Action) -> Checked {
    let spec = &known.pass.rollout.spec;
    let prepares = spec.strategy.canary.prepare_node.as_ref();
    match action {
        Action::Cordon(node, _) => {
            require!(
                Drain,
                prepares.is_some_and(|it| it.cordons()),
                "{node} is cordoned unasked"
            );
            Ok(())
        }
        _ if prepares.is_none() => Ok(()),
        Action::Delete(pod) | Action::Lend(pod) | Action::ReplaceUnstaged(pod)
            if pod.lent_to.is_none() =>
        {
            check_empty(known, api, pod)
        }
        // Kubernetes then replaces the pods that are left.
        Action::Restore if !spec.disabled && api.manifest.rolling_update.is_some() => {
            let mut old = api
                .all_pods()
                .filter(|it| it.revision != known.pass.target && it.lent_to.is_none());
            old.try_for_each(|pod| check_empty(known, api, pod))
        }
        _ => Ok(()),
    }
}

fn check_empty(known: Knowledge<'_>, api: &Api, pod: &Pod) -> Checked {
    let node = pod.node.as_deref().unwrap_or_default();
    let works = known.ledger.places.get(node).is_some_and(|place| {
        let mut lives = place.pods.iter().filter(|it| it.uid == pod.uid);
        place.node.surely(is_up)
            && lives.any(|life| life.timeline.surely(|it| it.ready_at.is_some()))
    });
    let was_just_uncordoned =
        (api.tenants.uncordoned_by_another.get(node)).is_some_and(|(at, version)| {
            known.pass.at - at <= LOOKED_AT || *version > known.pass.nodes
        });
    require!(
        Drain,
        !works
            || !api.tenants.has_a_pod_on(node, api.now)
            || Exemption::ChangeNotYetSeen.applies(was_just_uncordoned),
        "{} goes while {node} has other pods",
        pod.uid
    );
    Ok(())
}

/// When nothing is happening, a Rollout keeps a node only while it is draining it or the node has no agent.
pub(super) fn check_rest(api: &Api, is_available: impl Fn(&Pod) -> bool) -> Checked {
    let is_held = api.workload.iter().any(|it| it.hold.is_some());
    let mut draining = 0;
    for node in api.nodes.values().filter(|it| !it.cordons.is_empty()) {
        let mut pods = api.pods_on(&node.name).iter();
        let agent = pods.find(|it| is_available(it) && !it.reads_live_config());
        let is_ruler = |uid: &String| api.rollout.iter().any(|it| it.metadata.uid == *uid);
        require!(
            Undo,
            is_held
                && node.cordons.iter().all(|it| is_ruler(&it.uid))
                && agent.is_none_or(|it| it.revision != api.revision),
            "{} stays cordoned",
            node.name
        );
        draining += usize::from(agent.is_some());
    }
    let steps = api
        .rollout
        .iter()
        .flat_map(|it| &it.spec.strategy.canary.steps);
    let limits = steps
        .filter_map(|it: &Step| it.max_unavailable)
        .chain(api.manifest.rolling_update.map(|it| it.max_unavailable));
    let limit = limits
        .map(|it| share(it, api.nodes.len()))
        .fold(1, usize::max);
    require!(
        Budget,
        draining <= limit,
        "{draining} nodes are being drained, with a budget of {limit}"
    );
    Ok(())
}

pub(super) fn check_ending(api: &Api) -> Checked {
    for node in api.nodes.values() {
        require!(
            Undo,
            node.cordons.is_empty()
                && node.unschedulable == api.tenants.cordoned_by_hand.contains(&node.name),
            "{} does not end as its owner left it",
            node.name
        );
    }
    Ok(())
}
