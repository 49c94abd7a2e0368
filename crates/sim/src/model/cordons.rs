//! Who has cordoned each node.

use tranche_planner::decision::request_error::RequestError;
use tranche_planner::objects::{Cordon, Node};
use tranche_planner::worker::Reply;

use super::api::Api;

fn edit(api: &mut Api, name: &str, edit: impl FnOnce(&mut Node)) {
    api.edit_node(name, |node| {
        edit(node);
        node.cordoned = node.unschedulable && node.cordons.iter().all(|it| it.in_service);
    });
}

/// A server-side apply. The node stays unschedulable while any other manager has set that.
pub(super) fn apply(
    api: &mut Api,
    name: &str,
    cordon: &Cordon,
    cordons: bool,
) -> Result<Reply, RequestError> {
    api.nodes.get(name).ok_or(RequestError::Stale)?;
    let by_hand = api.tenants.cordoned_by_hand.contains(name);
    edit(api, name, |node| {
        let others = node.cordons.iter().filter(|it| it.uid != cordon.uid);
        node.cordons = others.chain(cordons.then_some(cordon)).cloned().collect();
        node.unschedulable = cordons && !cordon.in_service
            || node.unschedulable && (by_hand || node.cordons.iter().any(|it| !it.in_service));
    });
    Ok(Reply::Confirmed)
}

/// `kubectl cordon` and `kubectl uncordon`, which write nothing to a node that is already so.
pub(super) fn by_hand(api: &mut Api, name: &str, cordons: bool) {
    if api
        .nodes
        .get(name)
        .is_none_or(|it| it.unschedulable == cordons)
    {
        return;
    }
    edit(api, name, |node| node.unschedulable = cordons);
    if cordons {
        api.tenants.cordoned_by_hand.insert(name.into());
    } else {
        api.tenants.cordoned_by_hand.remove(name);
        api.tenants
            .uncordoned_by_another
            .insert(name.into(), (api.now, api.version));
    }
}

/// The controller's sweep for the cordons of Rollouts that are gone.
pub(super) fn sweep(api: &mut Api) {
    let cordons = api
        .nodes
        .values()
        .flat_map(|node| node.cordons.iter().map(move |it| (node, it)));
    let strays = cordons.filter(|(_, cordon)| {
        api.rollouts
            .values()
            .all(|it| it.metadata.uid != cordon.uid)
    });
    for (node, cordon) in
        Vec::from_iter(strays.map(|(node, cordon)| (node.name.clone(), cordon.clone())))
    {
        _ = apply(api, &node, &cordon, false);
        api.tenants
            .uncordoned_by_another
            .insert(node, (api.now, api.version));
    }
}
