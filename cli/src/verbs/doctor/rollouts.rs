//! Rollouts that have stopped, or that ask for what the installation lacks.

use anyhow::Result;
use jiff::Timestamp;
use kube::api::ListParams;
use tokio::sync::OnceCell;
use tranche_api::{Phase, Reason, Rollout};
use tranche_client::collection::Collection;

use super::finding::{Finding, fault};
use crate::session::{Session, is_status};

/// The Rollouts in scope, which are listed once for all the topics that share this.
pub struct Rollouts {
    collection: Collection,
    listed: OnceCell<Vec<Rollout>>,
}

impl Rollouts {
    pub fn new(session: &Session, scope: Option<&str>) -> Self {
        Self {
            collection: session.rollouts_in(scope),
            listed: OnceCell::new(),
        }
    }

    pub async fn list(&self) -> kube::Result<&Vec<Rollout>> {
        let list = async || match self.collection.list(ListParams::default()).await {
            Err(error) if is_status(&error, 404) => Ok(Vec::new()),
            listed => listed,
        };
        self.listed.get_or_try_init(list).await
    }
}

pub async fn check(rollouts: &Rollouts) -> Result<Vec<Finding>> {
    let rollouts = rollouts.list().await?;
    let mut findings: Vec<_> = rollouts.iter().flat_map(of_status).collect();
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

    let problem = match status.phase {
        Some(Phase::Degraded) => Some("is Degraded"),
        _ if status.reason().is_some_and(Reason::is_about_unheld_pods) => Some("is not healthy"),
        _ => None,
    };
    let look = format!("kubectl tranche status {} -n {}", meta.name, meta.namespace);
    let amiss = |kind, advice| {
        // The PolicyServer's account is reported once, and not for each Rollout.
        let condition = status.condition(kind).filter(|it| {
            it.status == "False" && it.reason.parse() != Ok(Reason::WrongPolicyAccount)
        })?;
        Some(fault(format!("{name}: {}", condition.message), advice))
    };
    [
        problem.map(|problem| fault(format!("{name} {problem}: {}", status.message), look)),
        amiss("Notifying", "or correct its spec.notify"),
        status.overdue_notices(Timestamp::now()).map(|it| {
            fault(
                format!("{name}: {it}"),
                "bring the webhook back, or correct the URL in its Secret",
            )
        }),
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
