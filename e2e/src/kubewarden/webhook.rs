//! The webhook that Kubewarden's controller makes of a ClusterAdmissionPolicy.

use serde_json::{Value, json};

use super::site::{NAMESPACE, Site, id};
use crate::api::{items, text};

/// What Kubewarden puts before a policy's name in that of its configuration: from 1.37.2, and before.
pub const NAMINGS: [&str; 2] = ["kw.cap.", "clusterwide-"];

pub fn configuration(policy: &Value, site: &Site, naming: &str) -> Value {
    let name = format!("{naming}{}", text(&policy["metadata"]["name"]));
    let (id, spec) = (id(policy), &policy["spec"]);
    // Kubewarden leaves its own namespace out, and drops the selector's matchLabels.
    let mut namespaces = vec![
        json!({"key": "kubernetes.io/metadata.name", "operator": "NotIn", "values": [NAMESPACE]}),
    ];
    namespaces.extend_from_slice(items(&spec["namespaceSelector"]["matchExpressions"]));

    let mut webhook = json!({
        "name": format!("{name}.kubewarden.admission"),
        "clientConfig": {
            "url": format!("https://{}/validate/{id}", site.address),
            "caBundle": site.pki.authority,
        },
        "admissionReviewVersions": ["v1"],
        "sideEffects": "None",
        "namespaceSelector": {"matchExpressions": namespaces},
    });
    for field in [
        "rules",
        "objectSelector",
        "matchConditions",
        "matchPolicy",
        "failurePolicy",
        "timeoutSeconds",
    ] {
        if let Some(value) = spec.get(field) {
            webhook[field] = value.clone();
        }
    }
    json!({
        "apiVersion": "admissionregistration.k8s.io/v1",
        "kind": if spec["mutating"] == true { "MutatingWebhookConfiguration" } else { "ValidatingWebhookConfiguration" },
        "metadata": {"name": name},
        "webhooks": [webhook],
    })
}
