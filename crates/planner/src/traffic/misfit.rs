//! A Service whose selector has been changed to fit the new pods alone, as when one upgrade changes both.

use serde_json::{Map, Value, json};

use tranche_protocol::template::Template;

use super::manifests;
use super::objects::RoutingObjects;
use crate::objects::Pod;
use crate::release::progress::Progress;

/// The selector without the labels that the stable revision lacks, if it has any. A label that something sets on running
/// pods, such as a database's `role`, is in no template and stays.
pub(super) fn selector(progress: &Progress<'_>) -> Option<Map<String, Value>> {
    let (scope, routing) = (progress.scope, progress.canary().traffic_routings.first()?);
    let (network, history) = (scope.view.network.as_ref()?, &scope.fleet.history);
    let (written, stable) = (
        manifests::selector(network.model(routing)?),
        history.get(scope.stable?)?,
    );
    let copy = network
        .get(&routing.own_services()[0])
        .map(manifests::selector);
    let pods = progress.current().pods();
    let is_stable = |pod: &Pod| history.are_same(&pod.revision, &stable.hash);
    let fits = |(key, value): &(&String, &Value)| {
        let has_it = |pod: &Pod| pod.labels.get(key) == value.as_str();
        let is_in = |template: &Template| template.outline()["metadata"]["labels"][*key] == **value;
        let is_new = || {
            is_in(&scope.fleet.workload.template)
                || pods.iter().any(|pod| {
                    has_it(pod)
                        && history
                            .get(&pod.revision)
                            .is_some_and(|it| is_in(&it.template))
                })
                || copy.iter().any(|it| it.get(*key) != Some(value))
        };
        pods.iter().any(|pod| is_stable(pod) && has_it(pod)) || is_in(&stable.template) || !is_new()
    };
    let mut kept = Map::from_iter(
        written
            .iter()
            .filter(fits)
            .map(|(key, value)| (key.clone(), value.clone())),
    );
    (kept != written).then(|| {
        let own = scope.fleet.workload.selector.match_labels.iter();
        kept.extend(own.map(|(key, value)| (key.clone(), json!(value))));
        kept
    })
}

/// What is wrong, if the selector misses the stable pods.
pub(super) fn detail(progress: &Progress<'_>) -> Option<String> {
    let service = &progress.canary().traffic_routings.first()?.service;
    selector(progress).map(|_| format!("the Service {service} no longer selects the stable pods"))
}
