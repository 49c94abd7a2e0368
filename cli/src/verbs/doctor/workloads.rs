//! The policy, and the workloads that it holds.

use anyhow::Result;
use futures::{StreamExt, stream};
use kube::api::ListParams;
use serde::Deserialize;
use serde_json::Value;
use tranche_api::{Kind, Meta, Rollout};
use tranche_client::collection::Collection;
use tranche_client::{hold_webhook, probe};
use tranche_planner::objects::Workload;
use tranche_protocol::names;

use super::AT_ONCE;
use super::finding::{Finding, fault};
use super::rollouts::Rollouts;
use super::webhooks::is_refused_as_unheld;
use crate::coverage;
use crate::session::{Session, is_status};
use crate::terminal::explain;

/// Probes each workload as the controller does, so that the answer holds with the controller down.
pub async fn policy(session: &Session, rollouts: &Rollouts) -> Result<Vec<Finding>> {
    let (mut findings, mut unheld, mut answered) = (Vec::new(), Vec::new(), Vec::new());
    let enabled = rollouts.list().await?.iter().filter(|it| !it.spec.disabled);
    let probes = enabled.map(async |rollout| {
        let (namespace, subject) = (&rollout.metadata.namespace, &rollout.spec.workload_ref);
        let workloads =
            session.collection(Some(namespace), &subject.api_version, subject.kind.name());
        let reply = probe::send(&workloads, &subject.name, names::VERSION_PROBE).await;
        (rollout, namespace, subject, reply)
    });
    let mut replies = stream::iter(probes).buffered(AT_ONCE);
    while let Some((rollout, namespace, subject, reply)) = replies.next().await {
        match reply {
            Ok(ref reply) if let Some(version) = reply.answer() => {
                answered.push(Value::from(version))
            }
            Ok(reply) if !reply.is_opted_in() => findings.push(fault(
                format!("{subject} in {namespace} is not opted in, so a change is not held"),
                format!(
                    "kubectl -n {namespace} label {}/{} {}={}",
                    subject.kind.name(),
                    subject.name,
                    names::ROLLOUT_LABEL,
                    rollout.metadata.name
                ),
            )),
            Ok(_) => unheld.push((subject.to_string(), namespace.clone())),
            Err(error) if is_status(&error, 500) => findings.push(fault(
                format!(
                    "a change to {subject} in {namespace} would be refused: {}",
                    explain(&error.into())
                ),
                "bring Kubewarden's policy server back; the verb abort works without it",
            )),
            Err(error) if is_refused_as_unheld(&error) => findings.push(fault(
                format!("policy.refuseUnheld refuses even a probe of {subject} in {namespace}"),
                "stop the webhook that edits its template: see webhooks below",
            )),
            Err(error) if is_status(&error, 404) => {}
            Err(error) if is_status(&error, 403) => findings.push(as_last_probed(rollout)),
            Err(error) => return Err(error.into()),
        }
    }
    if !answered.is_empty() {
        findings.push(Finding::Fine(format!(
            "it answers for {} workload(s)",
            answered.len()
        )));
        findings.extend(version_fault(session, &answered).await?);
    } else if findings
        .iter()
        .any(|finding| matches!(finding, Finding::Unchecked(_)))
        && unheld.is_empty()
    {
        return Ok(findings);
    } else if let Some(cause) = policy_fault(session).await? {
        findings.push(cause);
        return Ok(findings);
    }
    for (subject, namespace) in unheld {
        let why = match hold_webhook::why_excluded(&session.client, &namespace).await {
            Err(error) if is_status(&error, 403) => None,
            why => why?,
        };
        findings.push(fault(
            format!("a change to {subject} in {namespace} is not held"),
            why.unwrap_or("check the chart's kinds and policy.excludedNamespaces; Kubewarden's own namespace is never covered".into()),
        ));
    }
    if findings.is_empty() {
        findings.push(Finding::Fine(
            "tranche-hold is installed; there is no workload to probe it with yet".into(),
        ));
    }
    Ok(findings)
}

/// For a user who may not write the workload, even as a dry run.
fn as_last_probed(
    Rollout {
        metadata,
        spec,
        status,
    }: &Rollout,
) -> Finding {
    let what = format!("{} in {}", spec.workload_ref, metadata.namespace);
    match status.condition("Protected") {
        Some(protected) if protected.status == "False" => fault(
            format!("{what} is not protected: {}", protected.message),
            "for the cause, run this as someone who may patch the workload",
        ),
        _ => Finding::Unchecked(format!(
            "a probe of {what} needs the right to patch it. The controller reports no fault"
        )),
    }
}

/// A policy server that cannot pull a new module goes on with the old one, and the policy stays active.
async fn version_fault(session: &Session, answers: &[Value]) -> Result<Option<Finding>> {
    let policy = match policies(session).get::<Value>(names::POLICY).await {
        Err(error) if is_status(&error, 404) || is_status(&error, 403) => return Ok(None),
        policy => policy?,
    };
    let Some(wanted) = policy["metadata"]["labels"]["app.kubernetes.io/version"].as_str() else {
        return Ok(None);
    };
    let other = answers
        .iter()
        .filter_map(Value::as_str)
        .find(|answer| *answer != wanted);
    Ok(other.map(|answer| {
        // A module that does not know the question gives it back.
        let running = if answer == names::VERSION_PROBE { "an earlier module" } else { answer };
        fault(
            format!("the chart is at {wanted}, but {running} answers"),
            format!("set policy.module to the module of {wanted}, and check that the policy server can pull it"),
        )
    }))
}

fn policies(session: &Session) -> Collection {
    session.collection(None, "policies.kubewarden.io/v1", "ClusterAdmissionPolicy")
}

/// With no answer to a probe, the policy's own object is all there is to go by.
async fn policy_fault(session: &Session) -> Result<Option<Finding>> {
    Ok(Some(
        match policies(session).get::<Value>(names::POLICY).await {
            Err(error) if is_status(&error, 404) => fault(
                "the ClusterAdmissionPolicy tranche-hold is missing",
                "install Kubewarden, then the chart",
            ),
            Err(error) => return Err(error.into()),
            Ok(policy) if policy["spec"]["mode"] == "monitor" => fault(
                "tranche-hold is in monitor mode",
                r#"kubectl patch clusteradmissionpolicy tranche-hold --type merge -p '{"spec":{"mode":"protect"}}'"#,
            ),
            Ok(policy)
                if policy["status"]["policyStatus"]
                    .as_str()
                    .is_some_and(|status| status != "active") =>
            {
                fault(
                    "tranche-hold is not active",
                    "the policy server restarts after an install; if this lasts, check that it can pull policy.module",
                )
            }
            Ok(_) => return Ok(None),
        },
    ))
}

pub async fn holds(
    session: &Session,
    scope: Option<&str>,
    rollouts: &Rollouts,
) -> Result<Vec<Finding>> {
    let named = coverage::named_by(rollouts.list().await?);
    let mut findings = Vec::new();
    for kind in Kind::KNOWN {
        // Not by label: with the policy gone, a held workload can lose it.
        for object in session
            .all_of::<Value>(kind, scope, ListParams::default())
            .await?
        {
            let (Meta { namespace, .. }, workload) = (
                Meta::deserialize(&object["metadata"])?,
                Workload::deserialize(&object)?,
            );
            if named.contains(&(kind, &*namespace, &*workload.name)) {
                continue;
            }
            let (what, kubectl, target) = (
                format!("{} {} in {namespace}", kind.name(), workload.name),
                format!("kubectl -n {namespace}"),
                format!("{}/{}", kind.name().to_lowercase(), workload.name),
            );
            let adopt =
                format!("kubectl tranche init {target} -n {namespace} | kubectl apply -f -");
            if workload.hold.is_some() {
                findings.push(fault(
format!("{what} is held, and no Rollout names it"),
format!("to release it in steps: {adopt}\n{:11}or all at once: kubectl tranche release {target} -n {namespace}", ""),
));
            } else if !workload.stamp.is_empty() {
                findings.push(fault(
                    format!(
                        "{what} reads snapshots and has no Rollout, so config edits have no effect"
                    ),
                    adopt,
                ));
            } else if workload.label.is_some() {
                findings.push(fault(
                    format!(
                        "{what} is opted in with no Rollout, so its next change would stay held"
                    ),
                    format!(
                        "{adopt}\n{:11}or: {kubectl} label {target} {}-",
                        "",
                        names::ROLLOUT_LABEL
                    ),
                ));
            }
        }
    }
    if findings.is_empty() {
        findings.push(Finding::Fine("none is stranded".into()));
    }
    Ok(findings)
}
