//! Rollouts that have stopped, or that ask for what the installation lacks.

use anyhow::Result;
use kube::api::ListParams;
use tranche_rollout::api::{Phase, Rollout};
use tranche_rollout::names;

use super::finding::{Finding, fault};
use super::installation::{deployments, variable};
use crate::session::{Session, is_status};
use crate::terminal::explain;

pub async fn list(session: &Session, scope: Option<&str>) -> Result<Vec<Rollout>> {
    match session
        .collection(scope, names::API_VERSION, "Rollout")
        .list(ListParams::default())
        .await
    {
        Err(error) if is_status(&error, 404) => Ok(Vec::new()),
        listed => Ok(listed?),
    }
}

pub async fn check(session: &Session, scope: Option<&str>) -> Result<Vec<Finding>> {
    let rollouts = list(session, scope).await?;
    let mut findings: Vec<_> = rollouts.iter().flat_map(of_status).collect();
    let checked = rollouts.iter().filter(|it| {
        !it.spec.disabled
            && it
                .spec
                .strategy
                .canary
                .checks
                .iter()
                .any(|check| check.prometheus.is_some())
    });
    let checked: Vec<_> = checked.map(name).collect();
    if !checked.is_empty() {
        match deployments(session).await {
            Ok(found)
                if found
                    .iter()
                    .any(|it| variable(it, "TRANCHE_PROMETHEUS_URL").is_none()) =>
            {
                findings.push(fault(
                    format!(
                        "the controller has no Prometheus, so no check can pass in {}",
                        checked.join(", ")
                    ),
                    "set the chart value prometheus.url",
                ))
            }
            Ok(_) => {}
            Err(error) => findings.push(Finding::Unchecked(format!(
                "whether checks have a Prometheus: {}",
                explain(&error.into())
            ))),
        }
    }
    if findings.is_empty() {
        findings.push(Finding::Fine("none needs attention".into()));
    }
    Ok(findings)
}

fn name(Rollout { metadata, .. }: &Rollout) -> String {
    format!("{}/{}", metadata.namespace, metadata.name)
}

fn of_status(rollout: &Rollout) -> Vec<Finding> {
    let (name, meta, status) = (name(rollout), &rollout.metadata, &rollout.status);
    let reason = status.reason().unwrap_or_default();
    let trouble = match status.phase {
        Some(Phase::Degraded) => Some("is Degraded"),
        _ if names::OUTAGES.contains(&reason) || reason == names::NATIVE_UPDATE => {
            Some("is not healthy")
        }
        _ => None,
    };
    let look = format!("kubectl tranche status {} -n {}", meta.name, meta.namespace);
    let amiss = |kind, advice| {
        let condition = status.condition(kind).filter(|it| it.status == "False")?;
        Some(fault(format!("{name}: {}", condition.message), advice))
    };
    [
        trouble.map(|trouble| fault(format!("{name} {trouble}: {}", status.message), look)),
        amiss("Notifying", "or correct its spec.notify"),
        amiss("Ordered", "correct spec.after"),
        amiss("Supported", "or take that out of the Rollout"),
        status
            .condition("Guarded")
            .map(|it| Finding::Note(format!("{name}: {}", it.message))),
    ]
    .into_iter()
    .flatten()
    .collect()
}
