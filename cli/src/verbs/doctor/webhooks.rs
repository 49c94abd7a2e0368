//! Mutating webhooks that run after the policy, whose edits to a template it cannot see or hold.

use std::collections::BTreeMap;

use anyhow::Result;
use k8s_openapi::api::admissionregistration::v1::{
    MutatingWebhook, MutatingWebhookConfiguration, RuleWithOperations,
};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{LabelSelector, ObjectMeta};
use kube::api::{ListParams, Patch, PatchParams};
use kube::core::{Selector, SelectorExt};
use serde::Deserialize;
use serde_json::{Value, json};
use tranche_api::Kind;
use tranche_client::hold_webhook::policy_of;
use tranche_protocol::names;

use super::finding::{Finding, fault};
use crate::session::{Session, is_status};

type Labels = BTreeMap<String, String>;

/// A webhook, with the name of its configuration.
struct Webhook {
    configuration: String,
    spec: MutatingWebhook,
}

/// Most such webhooks never touch a template, so only one that is seen to is a fault.
pub async fn after_the_policy(session: &Session, scope: Option<&str>) -> Result<Vec<Finding>> {
    let (ours, webhooks) = later_webhooks(session).await?;
    let (mut findings, mut not_seen_editing) = (Vec::new(), BTreeMap::<String, usize>::new());
    for kind in Kind::KNOWN {
        let for_kind: Vec<_> = webhooks.iter().filter(|it| it.updates(kind)).collect();
        if for_kind.is_empty() {
            continue;
        }
        let opted_in = ListParams::default().labels(names::ROLLOUT_LABEL);
        for workload in session.all_of::<Value>(kind, scope, opted_in).await? {
            let meta = ObjectMeta::deserialize(&workload["metadata"])?;
            let (name, namespace) = (
                meta.name.unwrap_or_default(),
                meta.namespace.unwrap_or_default(),
            );
            let labels = meta.labels.unwrap_or_default();
            let namespace_labels = namespace_labels(session, &namespace).await?;
            let called: Vec<_> = for_kind
                .iter()
                .filter(|webhook| webhook.selects(&labels, &namespace_labels))
                .map(|webhook| format!("{} in {}", webhook.spec.name, webhook.configuration))
                .collect();
            if called.is_empty() {
                continue;
            }
            if is_edited_unheld(session, kind, &namespace, &name, &workload).await? {
                findings.push(fault(
                    format!(
                        "any write to {} {name} in {namespace} changes its template with no hold, \
                         through a webhook that runs after the policy: {}",
                        kind.name(),
                        called.join(" or ")
                    ),
                    format!(
                        "have the webhook skip the label {}, or name its configuration to sort before {ours}",
                        names::ROLLOUT_LABEL
                    ),
                ));
            } else {
                for webhook in called {
                    *not_seen_editing.entry(webhook).or_default() += 1;
                }
            }
        }
    }
    findings.extend(not_seen_editing.iter().map(|(webhook, count)| {
        Finding::Note(format!(
            "{webhook} runs after the policy and can edit {count} opted-in workload(s). It was not \
             seen to change a template; the chart value policy.refuseUnheld refuses such a write"
        ))
    }));
    if findings.is_empty() {
        findings.push(Finding::Fine(
            "none can edit an opted-in workload after the policy".into(),
        ));
    }
    Ok(findings)
}

/// The API server calls webhooks in the order of their configurations' names. Returns the name of the policy's too.
async fn later_webhooks(session: &Session) -> Result<(String, Vec<Webhook>)> {
    let configurations: Vec<MutatingWebhookConfiguration> = session
        .collection(
            None,
            "admissionregistration.k8s.io/v1",
            "MutatingWebhookConfiguration",
        )
        .list(ListParams::default())
        .await?;
    let all = configurations
        .iter()
        .filter_map(|it| it.metadata.name.clone());
    let Some(ours) = all.filter(|it| policy_of(it) == Some(names::POLICY)).max() else {
        return Ok(Default::default());
    };
    let mut later = Vec::new();
    for configuration in configurations {
        let name = configuration.metadata.name.unwrap_or_default();
        if name > ours && !policy_of(&name).is_some_and(|it| it.starts_with("tranche-")) {
            let webhooks = configuration.webhooks.into_iter().flatten();
            later.extend(webhooks.map(|spec| Webhook {
                configuration: name.clone(),
                spec,
            }));
        }
    }
    Ok((ours, later))
}

async fn namespace_labels(session: &Session, namespace: &str) -> Result<Labels> {
    let namespaces = session.collection(None, "v1", "Namespace");
    let namespace: Value = namespaces.get(namespace).await?;
    let meta = ObjectMeta::deserialize(&namespace["metadata"])?;
    Ok(meta.labels.unwrap_or_default())
}

/// Tries a write that changes nothing, as a dry run. The policy has no work in it, unless an
/// earlier webhook changes the template, and then the reply is held.
async fn is_edited_unheld(
    session: &Session,
    kind: Kind,
    namespace: &str,
    name: &str,
    stored: &Value,
) -> Result<bool> {
    let version = &stored["metadata"]["resourceVersion"];
    let nothing = Patch::Merge(json!({"metadata": {"resourceVersion": version}}));
    let reply = session
        .collection(Some(namespace), kind.api_version(), kind.name())
        .patch_with::<Value>(name, PatchParams::default().dry_run(), &nothing)
        .await;
    match reply {
        Ok(reply) => Ok(reply["spec"]["template"] != stored["spec"]["template"]
            && reply["metadata"]["annotations"][names::HOLD].is_null()),
        Err(error) if is_refused_as_unheld(&error) => Ok(true),
        Err(error) if is_status(&error, 403) && error.to_string().contains("cannot patch") => {
            Err(error.into())
        }
        // The workload has changed or gone, or some webhook refuses the write or is down.
        Err(kube::Error::Api(_)) => Ok(false),
        Err(error) => Err(error.into()),
    }
}

/// Whether the chart's `policy.refuseUnheld` refused a write.
pub fn is_refused_as_unheld(error: &kube::Error) -> bool {
    matches!(error, kube::Error::Api(status) if status.code == 422 && status.message.contains(names::REFUSE_UNHELD_POLICY))
}

impl Webhook {
    fn updates(&self, kind: Kind) -> bool {
        let resource = format!("{}s", kind.name().to_lowercase());
        let (group, version) = kind.api_version().split_once('/').unwrap_or_default();
        let lists = |list: &Option<Vec<String>>, wanted: &[&str]| {
            let mut items = list.iter().flatten();
            items.any(|item| item == "*" || wanted.contains(&item.as_str()))
        };
        let covers = |rule: &RuleWithOperations| {
            lists(&rule.operations, &["UPDATE"])
                && lists(&rule.api_groups, &[group])
                && lists(&rule.api_versions, &[version])
                && lists(
                    &rule.resources,
                    &[&resource, "*/*", &format!("{resource}/*")],
                )
                && rule.scope.as_deref() != Some("Cluster")
        };
        self.spec.rules.iter().flatten().any(covers)
    }

    /// Match conditions are not evaluated, so this errs towards naming a webhook.
    fn selects(&self, labels: &Labels, namespace_labels: &Labels) -> bool {
        let matches = |selector: &Option<LabelSelector>, labels| {
            Selector::try_from(selector.clone().unwrap_or_default())
                .map_or(true, |selector| selector.matches(labels))
        };
        matches(&self.spec.object_selector, labels)
            && matches(&self.spec.namespace_selector, namespace_labels)
    }
}
