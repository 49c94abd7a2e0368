//! The webhook configuration that Kubewarden makes of the policy that holds a change.

use kube::{Client, Result};
use serde::Deserialize;
use serde_json::Value;
use tranche_api::Meta;
use tranche_protocol::names::POLICY;
use tranche_protocol::selector::{Labels, Selector};

use crate::collection::Collection;
use crate::policy_account::find;

/// Kubewarden names a configuration by one of these and the policy's name: the first from 1.37.2, and the second before.
const PREFIXES: [&str; 2] = ["kw.cap.", "clusterwide-"];
/// The label by which AKS's admissions enforcer keeps webhooks out of its own namespaces.
const OF_AKS: &str = "kubernetes.azure.com/managedby";

/// The ClusterAdmissionPolicy that the configuration of this name is for.
pub fn policy_of(configuration: &str) -> Option<&str> {
    PREFIXES
        .iter()
        .find_map(|it| configuration.strip_prefix(it))
}

/// Why the API server does not call the policy for this namespace, if the live webhook's selector says so.
pub async fn why_excluded(client: &Client, namespace: &str) -> Result<Option<String>> {
    let configurations = Collection::new(
        client,
        None,
        "admissionregistration.k8s.io/v1",
        "MutatingWebhookConfiguration",
    );
    for name in PREFIXES.map(|it| format!("{it}{POLICY}")) {
        let Some(configuration) = find::<Value>(&configurations, &name).await? else {
            continue;
        };
        let selector = Selector::deserialize(&configuration["webhooks"][0]["namespaceSelector"])
            .unwrap_or_default();
        let object: Value = Collection::new(client, None, "v1", "Namespace")
            .get(namespace)
            .await?;
        let labels = Labels::from_iter(
            Meta::deserialize(&object["metadata"])
                .unwrap_or_default()
                .labels,
        );
        let excluding = selector
            .match_expressions
            .into_iter()
            .filter(|it| !it.admits(labels.get(&it.key)));
        let terms = Selector {
            match_expressions: excluding.collect(),
            ..Selector::default()
        }
        .to_string();
        let cause = match terms.as_str() {
            "" => return Ok(None),
            _ if terms.contains(OF_AKS) => {
                "AKS adds that term, and Kubewarden removes the annotation that would stop it. Move the workload to another namespace, or delete its Rollout"
            }
            _ if terms.contains("kubernetes.io/metadata.name") => {
                "Kubewarden leaves out its own namespace, and those in the chart value policy.excludedNamespaces. Move the workload, or change that value"
            }
            _ => {
                "Tranche's chart has no such term, so something else edits that selector. Stop it, or change the namespace's labels"
            }
        };
        return Ok(Some(format!(
            "The webhook configuration {name} leaves out the namespace {namespace}, by `{terms}`. {cause}."
        )));
    }
    Ok(None)
}
