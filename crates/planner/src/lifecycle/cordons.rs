//! Cordons the nodes that a release wants emptied, and gives each back as soon as nothing needs it.
//!
//! The cordons are read from the nodes themselves in every pass. So none is forgotten, whatever has become of the release.

use std::collections::BTreeSet;

use tranche_protocol::text::some_of;

use super::mandate::Mandate;
use crate::decision::action::Action;
use crate::decision::contribution::{Block, Contribution};
use crate::objects::{Cordon, Node, Pod};
use crate::pass::Pass;
use crate::view::input::Fleet;

pub(crate) fn contribute(
    pass: &mut Pass<'_>,
    mandate: Mandate<'_>,
    features: [&Contribution; 2],
) -> Contribution {
    let wanted = BTreeSet::from_iter(features.iter().flat_map(|it| &it.cordons));
    let (view, meta) = (pass.view, &pass.rollout.metadata);
    let cordoned = view.cordons.iter().filter(|(_, it)| !it.in_service);
    pass.status.cordoned_nodes = Some(cordoned.clone().count()).filter(|it| *it > 0);
    let mut own = Contribution::default();
    let names = some_of(cordoned.clone().map(|(node, _)| &node.name));
    if !view.may_cordon() {
        own.notes.extend(names.map(|it| format!("The controller may no longer uncordon {it}. Set the chart value prepareNode.enabled, or run {}.", pass.rollout.command("release"))));
        return own;
    }
    own.notes
        .extend(names.map(|it| format!("Cordoned by this Rollout: {it}.")));
    let fleet = match mandate {
        Mandate::Release(fleet) | Mandate::Judge(fleet) => Some(fleet),
        Mandate::Observe(_) | Mandate::Withdraw | Mandate::Unsure => None,
    };
    let kept = fleet.and_then(|_| kept_canary(pass));
    for (node, cordon) in &view.cordons {
        let (name, is_wanted) = (node.name.clone(), wanted.contains(&node.name));
        let stays =
            !cordon.in_service && fleet.is_some_and(|it| awaits_its_agent(pass, it, node, cordon));
        let with = |in_service| Cordon {
            in_service,
            ..(*cordon).clone()
        };
        own.actions.extend(match (is_wanted, cordon.in_service) {
            // Someone has uncordoned it. To have the node back, they can pause the release.
            (true, false) if !node.unschedulable => Some(Action::Cordon(name, with(false))),
            (true, _) => None,
            _ if stays => None,
            (_, false) if kept == Some(&node.name) => Some(Action::Cordon(name, with(true))),
            (_, true) if kept == Some(&node.name) => None,
            _ => Some(Action::Uncordon(name, with(false))),
        });
    }
    let cordon = Cordon {
        uid: meta.uid.clone(),
        namespace: meta.namespace.clone(),
        rollout: meta.name.clone(),
        since: pass.now,
        in_service: false,
    };
    let new = wanted
        .into_iter()
        .filter(|name| cordoned.clone().all(|(node, _)| node.name != **name));
    own.actions
        .extend(new.map(|name| Action::Cordon(name.clone(), cordon.clone())));
    own.blocks.extend(
        (meta.deletion_timestamp.is_some() && !view.cordons.is_empty()).then_some(Block::Ending),
    );
    own
}

/// One node with a new pod that the autoscalers must leave until the last step. A drained node is empty, and a step that
/// loses its canaries begins again, so a release would otherwise drain one node after another for ever.
fn kept_canary<'a>(pass: &Pass<'a>) -> Option<&'a String> {
    let release = pass
        .status
        .release
        .as_ref()
        .filter(|it| !it.rollback && !it.slots.every_node)?;
    let is_canary = |node: &Node| {
        let mut slots = pass
            .view
            .fleet
            .iter()
            .flat_map(|it| &it.slots)
            .filter(|it| it.name == node.name);
        release.slots.has_chosen(&node.name)
            && slots.any(|slot| slot.running().any(|pod| pod.revision == release.revision))
    };
    let canaries = pass.view.cordons.iter().filter(|(node, _)| is_canary(node));
    let (node, _) = canaries.min_by_key(|(_, cordon)| !cordon.in_service)?;
    (pass.status.standing_verdict().is_none()
        && pass.rollout.spec.strategy.canary.prepare_node.is_some())
    .then_some(&node.name)
}

/// Whether the workload is held, and the node has no agent that other pods could rely on. So a node whose new pod has
/// failed stays cordoned until a pod that works is back.
/// A release is about to replace a pod that has missed its config, so that node stays too, within its timeout.
fn awaits_its_agent(pass: &Pass<'_>, fleet: &Fleet<'_>, node: &Node, cordon: &Cordon) -> bool {
    let release = pass.status.release.as_ref().filter(|it| !it.rollback);
    let mut settings = pass.rollout.spec.strategy.canary.prepare_node.iter();
    let has_time = release.is_some_and(|it| {
        it.slots
            .undrained
            .get(&node.name)
            .is_none_or(|it| it.at < cordon.since)
    }) && settings.any(|it| pass.now < it.timeout().after(cordon.since));
    let works = |pod: &Pod| {
        !(pod.reads_live_config() && has_time)
            && pod
                .available_at(fleet.workload.min_ready)
                .is_some_and(|it| it <= pass.now)
    };
    let is_untouched = |pod: &Pod| {
        pass.status.stable_revision.as_ref() == Some(&pod.revision)
            && release.is_some_and(|it| it.revision != pod.revision)
    };
    let mut slots = fleet.slots.iter();
    fleet.workload.hold.is_some()
        && slots.any(|slot| {
            slot.name == node.name
                && slot.wanted
                && !slot.running().any(|pod| works(pod) || is_untouched(pod))
        })
}
