//! No agent is replaced beneath the pods that need it, and no node stays cordoned for nothing.

use tranche_api::Step;
use tranche_planner::decision::action::Action;
use tranche_planner::objects::Pod;

use super::exemptions::Exemption;
use super::knowledge::{Knowledge, is_up, share};
use super::rest::is_available;
use super::rule::{Checked, require};
use crate::model::{Api, Second, timestamp};

/// How old the last look at a node's pods can be when its agent is deleted, by the pass that follows it.
const LOOKED_AT: Second = 3;

pub(super) fn check(known: Knowledge<'_>, api: &Api, action: &Action) -> Checked {
    let spec = &known.pass.rollout.spec;
    let prepares = spec.strategy.canary.prepare_node.as_ref();
    match action {
        Action::Cordon(node, cordon) if !cordon.in_service => {
            require!(
                Drain,
                prepares.is_some_and(|it| it.cordons()),
                "{node} is cordoned unasked"
            );
            Ok(())
        }
        _ if prepares.is_none() => Ok(()),
        Action::Cordon(node, _) | Action::Uncordon(node, _) => check_agent(known, api, node),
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

/// A held workload's node goes back into service only with an agent.
fn check_agent(known: Knowledge<'_>, api: &Api, node: &str) -> Checked {
    let rollout = &known.pass.rollout;
    let is_in_charge = !rollout.spec.disabled
        && rollout.metadata.deletion_timestamp.is_none()
        && [&known.pass.seen, &known.pass.workload]
            .iter()
            .all(|it| it.hold.is_some())
        && known.pass.seen_target == api.revision;
    let lacks_one = known.places(&Step::REST).any(|(name, place)| {
        let may_serve = |life| {
            known.may_be_available(life)
                || Some(&life.revision) == rollout.status.stable_revision.as_ref()
        };
        name == node
            && place
                .node
                .surely(|it| is_up(it) && it.cordon_of(&rollout.metadata.uid).is_some())
            && !known.pods(place).any(may_serve)
    });
    require!(
        Drain,
        !is_in_charge || !lacks_one,
        "{node} is uncordoned with no agent"
    );
    Ok(())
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
pub(super) fn check_rest(api: &Api, slack: Second) -> Checked {
    let is_held = api.workload.iter().any(|it| it.hold.is_some());
    let stable = (api.rollout.as_ref()).and_then(|it| it.status.stable_revision.as_ref());
    let mut draining = 0;
    for (node, cordon) in api
        .nodes
        .values()
        .flat_map(|node| node.cordons.iter().map(move |it| (node, it)))
    {
        let mut pods = api.pods_on(&node.name).iter();
        let agent = pods.find(|it| is_available(api, it, slack) && !it.reads_live_config());
        // An unreleased pod that has taken its node down has failed, however ready it looks.
        let agent = agent.filter(|it| node.ready || Some(&it.revision) == stable);
        let is_justified = api.rollout.iter().any(|rollout| {
            let (strategy, release) = (&rollout.spec.strategy, &rollout.status.release);
            let mut settings = strategy.canary.prepare_node.iter();
            let is_in_time =
                settings.any(|it| timestamp(api.now - slack) <= it.timeout().after(cordon.since));
            let is_draining = agent.is_some_and(|it| it.revision != api.revision)
                && is_in_time
                && (!strategy.paused || release.iter().any(|it| it.rollback));
            draining += usize::from(is_draining && !cordon.in_service);
            rollout.metadata.uid == cordon.uid
                && (cordon.in_service || agent.is_none() || is_draining)
        });
        require!(
            Undo,
            is_held && is_justified,
            "{} stays cordoned",
            node.name
        );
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
    let left = api.nodes.values().find(|it| !it.cordons.is_empty());
    require!(Undo, left.is_none(), "{left:?} does not end as it began");
    Ok(())
}
