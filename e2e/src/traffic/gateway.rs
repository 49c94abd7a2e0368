//! A stand-in for the Gateways' controllers, which only reports on each HTTPRoute.

use http::Method;
use serde_json::{Value, json};

use crate::api::{Api, MERGE, items, text};
use crate::follow::follow;
use crate::runtime::Task;

/// The parent that follows AWS's load balancer controller. It stops at a weight over 999, and then writes no status.
pub const AWS: &str = "aws";
/// A route's annotation, which says what its Gateway does with a rule that has several backends: `refuses` or `ignores`.
pub const WITH_A_SPLIT: &str = "example.com/with-a-split";

const GROUP: &str = "/apis/gateway.networking.k8s.io/v1";

fn report(route: &Value, parent: &Value) -> Option<Value> {
    let backends = items(&route["spec"]["rules"])
        .iter()
        .map(|rule| items(&rule["backendRefs"]));
    let is_split = backends.clone().any(|it| it.len() > 1);
    let manner = if is_split {
        text(&route["metadata"]["annotations"][WITH_A_SPLIT])
    } else {
        ""
    };
    let is_aws = parent["name"] == AWS;
    let is_too_heavy = is_aws
        && backends
            .flatten()
            .any(|it| it["weight"].as_u64() > Some(999));
    let (status, reason) = if manner == "refuses" {
        ("False", "UnsupportedValue")
    } else {
        ("True", "Accepted")
    };
    let accepted = json!({
        "type": "Accepted", "status": status, "reason": reason, "message": "",
        "observedGeneration": route["metadata"]["generation"], "lastTransitionTime": route["metadata"]["creationTimestamp"],
    });
    let controller = if is_aws {
        "gateway.k8s.aws/alb"
    } else {
        "example.com/gateway"
    };
    (!is_too_heavy && manner != "ignores").then(
        || json!({"parentRef": parent, "controllerName": controller, "conditions": [accepted]}),
    )
}

pub(crate) fn start(api: &Api) -> Task {
    let writer = api.clone();
    follow(api, format!("{GROUP}/httproutes?"), move |change| {
        let Some(route) = change.object else { return };
        let parents: Option<Value> = items(&route["spec"]["parentRefs"])
            .iter()
            .map(|it| report(route, it))
            .collect();
        let Some(parents) = parents.filter(|it| *it != route["status"]["parents"]) else {
            return;
        };
        let (api, metadata) = (writer.clone(), &route["metadata"]);
        let path = format!(
            "{GROUP}/namespaces/{}/httproutes/{}/status",
            text(&metadata["namespace"]),
            text(&metadata["name"])
        );
        // If the route has changed meanwhile, this fails, and that change is reported on next.
        let patch = json!({"metadata": {"resourceVersion": metadata["resourceVersion"]}, "status": {"parents": parents}});
        tokio::spawn(async move { api.send(Method::PATCH, &path, MERGE, &patch).await });
    })
}
