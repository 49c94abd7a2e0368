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
const NAME_LABEL: &str = "kubernetes.io/metadata.name";
/// The label by which AKS's admissions enforcer keeps webhooks out of its own namespaces.
const OF_AKS: &str = "kubernetes.azure.com/managedby";

/// The ClusterAdmissionPolicy that the configuration of this name is for.
pub fn policy_of(configuration: &str) -> Option<&str> {
    PREFIXES
        .iter()
        .find_map(|it| configuration.strip_prefix(it))
}

/// The live configuration.
#[derive(Debug, PartialEq)]
pub struct Configuration {
    pub name: String,
    /// Its `resourceVersion`, which tells an edit that was undone from no edit.
    pub version: Value,
    pub webhooks: Value,
}

impl Configuration {
    fn selector(&self) -> Selector {
        Selector::deserialize(&self.webhooks[0]["namespaceSelector"]).unwrap_or_default()
    }

    /// Whether it selects namespaces by their names alone, which cannot change.
    pub fn goes_by_name(&self) -> bool {
        let selector = self.selector();
        selector.match_labels.is_empty()
            && selector
                .match_expressions
                .iter()
                .all(|it| it.key == NAME_LABEL)
    }
}

pub async fn read(client: &Client) -> Result<Option<Configuration>> {
    let configurations = Collection::new(
        client,
        None,
        "admissionregistration.k8s.io/v1",
        "MutatingWebhookConfiguration",
    );
    for name in PREFIXES.map(|it| format!("{it}{POLICY}")) {
        if let Some(mut found) = find::<Value>(&configurations, &name).await? {
            return Ok(Some(Configuration {
                name,
                version: found["metadata"]["resourceVersion"].take(),
                webhooks: found["webhooks"].take(),
            }));
        }
    }
    Ok(None)
}

/// Why the API server does not call the policy for this namespace, if the live webhook's selector says so.
pub async fn why_excluded(client: &Client, namespace: &str) -> Result<Option<String>> {
    let Some(configuration) = read(client).await? else {
        return Ok(None);
    };
    let object: Value = Collection::new(client, None, "v1", "Namespace")
        .get(namespace)
        .await?;
    let labels = Labels::from_iter(
        Meta::deserialize(&object["metadata"])
            .unwrap_or_default()
            .labels,
    );
    let mut selector = configuration.selector();
    selector
        .match_labels
        .retain(|key, value| labels.get(key) != Some(value));
    selector
        .match_expressions
        .retain(|it| !it.admits(labels.get(&it.key)));
    let (name, terms) = (configuration.name, selector.to_string());
    let cause = match terms.as_str() {
        "" => return Ok(None),
        _ if terms.contains(OF_AKS) => {
            "AKS adds that term, and Kubewarden removes the annotation that would stop it. Move the workload to another namespace, or delete its Rollout"
        }
        _ if terms.contains(NAME_LABEL) => {
            "Kubewarden leaves out its own namespace, and those in the chart value policy.excludedNamespaces. Move the workload, or change that value"
        }
        _ => {
            "Tranche's chart has no such term, so something else edits that selector. Stop it, or change the namespace's labels"
        }
    };
    Ok(Some(format!(
        "The webhook configuration {name} leaves out the namespace {namespace}, by `{terms}`. {cause}."
    )))
}
