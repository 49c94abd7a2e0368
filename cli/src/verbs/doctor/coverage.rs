//! The DaemonSets that are not protected, the policies that cannot protect what they select, and a freeze.

use anyhow::Result;
use tranche_api::{ClusterPolicy, Freeze, Gap};

use super::finding::{Finding, fault};
use super::installation;
use super::rollouts::Rollouts;
use crate::coverage;
use crate::session::Session;

pub async fn check(
    session: &Session,
    scope: Option<&str>,
    rollouts: &Rollouts,
) -> Result<Vec<Finding>> {
    let unprotected = coverage::unprotected(session, scope, rollouts.list().await?).await?;
    // The topic `policy` has already probed each workload that has a Rollout.
    let unprotected = unprotected.iter().filter(|it| it.reason != Gap::NotHeld);
    let mut findings = Vec::from_iter(unprotected.map(|it| {
        let what = format!(
            "DaemonSet {} in {} is not protected. {}",
            it.name, it.namespace, it.message
        );
        match it.reason {
            Gap::RolloutRefused => fault(
                what,
                "remove what refuses that Rollout, or write one by hand",
            ),
            _ => Finding::Note(what),
        }
    }));
    for policy in session
        .cluster_wide::<ClusterPolicy>(ClusterPolicy::KIND)
        .await?
    {
        let (name, ready) = (&policy.metadata.name, policy.status.conditions.first());
        findings.push(match ready {
            Some(it) if it.reason == "KindNotManaged" => fault(
                format!("the policy {name}: {}", it.message),
                installation::UPGRADE,
            ),
            Some(it) => Finding::Note(format!(
                "the policy {name} protects {} workload(s). {}",
                policy.status.protected, it.message
            )),
            None => fault(
                format!("no controller has acted on the policy {name}"),
                "set the chart value clusterPolicies.enabled, or mend the controller",
            ),
        });
    }
    let freezes = session.cluster_wide::<Freeze>(Freeze::KIND).await?;
    findings.extend(freezes.iter().map(|it| {
        Finding::Note(format!(
            "the cluster is frozen{}. To lift that, run `kubectl tranche unfreeze`.",
            it.spec.order
        ))
    }));
    Ok(findings)
}
