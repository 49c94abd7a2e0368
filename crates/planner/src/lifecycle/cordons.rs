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
    pass.status.cordoned_nodes = Some(view.cordons.len()).filter(|it| *it > 0);
    let mut own = Contribution::default();
    let names = some_of(view.cordons.iter().map(|(node, _)| &node.name));
    if !view.may_cordon() {
        own.notes.extend(names.map(|it| format!("The controller may no longer uncordon {it}. Set the chart value prepareNode.enabled, or run {}.", pass.rollout.command("release"))));
        return own;
    }
    own.notes
        .extend(names.map(|it| format!("Cordoned by this Rollout: {it}.")));
    let is_needed = |node: &Node, cordon: &Cordon| match mandate {
        Mandate::Release(fleet) | Mandate::Judge(fleet) => {
            wanted.contains(&node.name) || awaits_its_agent(pass, fleet, node, cordon)
        }
        Mandate::Observe(_) | Mandate::Withdraw | Mandate::Unsure => false,
    };
    for (node, cordon) in &view.cordons {
        let (name, cordon) = (node.name.clone(), (*cordon).clone());
        match (is_needed(node, &cordon), node.unschedulable) {
            (false, _) => own.actions.push(Action::Uncordon(name, cordon)),
            // Someone has uncordoned it. To have the node back, they can pause the release.
            (true, false) if wanted.contains(&name) => {
                own.actions.push(Action::Cordon(name, cordon))
            }
            (true, _) => {}
        }
    }
    let cordon = Cordon {
        uid: meta.uid.clone(),
        namespace: meta.namespace.clone(),
        rollout: meta.name.clone(),
        since: pass.now,
    };
    let is_new = |name: &&String| view.cordons.iter().all(|(node, _)| node.name != **name);
    own.actions.extend(
        wanted
            .into_iter()
            .filter(is_new)
            .map(|name| Action::Cordon(name.clone(), cordon.clone())),
    );
    own.blocks.extend(
        (meta.deletion_timestamp.is_some() && !view.cordons.is_empty()).then_some(Block::Ending),
    );
    own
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
