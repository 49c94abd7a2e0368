//! Ending a hold by hand. It needs the policy, but not the controller.

use anyhow::{Context, Result, ensure};
use tranche_rollout::cluster::Workload;
use tranche_rollout::patch;
use tranche_rollout::plan::{Action, end_loans};
use tranche_rollout::snapshot::Loan;
use tranche_watch::writer::Writer;

use crate::session::{Session, until_unconflicted};
use crate::terminal::say;

pub async fn run(session: &Session, name: &str) -> Result<()> {
    let rollout = session.rollout(name).await?;
    let (subject, writer) = (
        &rollout.spec.workload_ref,
        Writer::new(&session.client, &rollout),
    );
    let first = session.family(subject).await?.workload;
    if first.hold.is_none() {
        return say(&format!("{subject} is not held."));
    }
    until_unconflicted(async || {
        let pods = session.family(subject).await?.pods;
        let lent = pods
            .iter()
            .filter(|pod| pod.lent_to.is_some() && !pod.terminating);
        for action in end_loans(&Loan::all(lent.collect(), &pods)) {
            match action {
                Action::Delete(pod) => writer.delete_pod(&pod).await?,
                Action::HandBack(pod) => writer.patch_pod(&pod, patch::hand_back(&pod)).await?,
                _ => continue,
            };
        }
        Ok(())
    })
    .await?;
    until_unconflicted(async || {
        let workload: Workload = writer.workloads.get(&subject.name).await?;
        ensure!(
            workload.template == first.template,
            "the template has just changed; look again before releasing it"
        );
        Ok(writer.restore(&workload).await?)
    })
    .await
    .with_context(|| format!("{subject} is still held"))?;
    say(&format!(
        "{subject} has its own strategy back, and Kubernetes rolls it from here."
    ))
}
