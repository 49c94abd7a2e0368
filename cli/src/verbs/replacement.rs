//! Undoing a rename or a re-creation, by giving the new DaemonSet the stable template of the one that it replaced.

use anyhow::{Context, Result, ensure};
use serde_json::Value;
use tranche_api::{Replaced, Rollout};
use tranche_client::writer::Writer;
use tranche_planner::objects::Revision;
use tranche_protocol::stamp::{self, Stamp};

use crate::session::{Family, Session, until_unconflicted};

/// The replaced DaemonSet, if the replacement is the last change that there is to undo.
pub fn to_undo<'a>(
    rollout: &'a Rollout,
    Family {
        workload,
        revisions,
        ..
    }: &Family,
) -> Option<&'a Replaced> {
    // A DaemonSet that is created again adopts the revisions that were kept, which are older than it is.
    let is_a_later_change = |it: &Revision| {
        it.created >= workload.created
            && it.template.as_authored() != workload.template.as_authored()
    };
    let replaced = rollout.status.replaced.as_ref()?;
    (rollout.status.workload_uid == workload.uid && !revisions.iter().any(is_a_later_change))
        .then_some(replaced)
}

pub async fn undo(
    session: &Session,
    rollout: &Rollout,
    family: &Family,
    replaced: &Replaced,
) -> Result<String> {
    let (
        subject,
        Replaced {
            name,
            stable_revision,
        },
    ) = (&rollout.spec.workload_ref, replaced);
    let revision: Revision = (session
        .revisions(subject)
        .get(&format!("{name}-{stable_revision}"))
        .await)
        .with_context(|| {
            format!(
                "the stable revision of the DaemonSet {name} cannot be read. Apply its old manifest"
            )
        })?;
    let current = family.workload.template.to_value()?;
    // Its snapshots were deleted with the old DaemonSet, and its labels have to match the new one's selector.
    let mut template = stamp::put(revision.template.to_value()?, &Stamp::new());
    template["metadata"]["labels"] = current["metadata"]["labels"].clone();
    let containers = |template: &Value| {
        Vec::from_iter(
            template["spec"]["containers"]
                .as_array()
                .into_iter()
                .flatten()
                .map(|it| it["name"].clone()),
        )
    };
    ensure!(
        *name == subject.name
            || containers(&template)
                .iter()
                .any(|it| containers(&current).contains(it)),
        "{subject} has none of the containers of the DaemonSet {name}, so it may be another agent. Apply the manifest of {name} again"
    );
    if stamp::put(current, &Stamp::new()) == template {
        return Ok(format!(
            "{subject} already has the stable template of the DaemonSet that it replaced."
        ));
    }
    let writer = Writer::new(&session.client, rollout);
    until_unconflicted(async || {
        Ok(writer
            .put_template(&template, |live| live.template == family.workload.template)
            .await?)
    })
    .await?;
    until_unconflicted(async || Ok(writer.transfer_fields().await?)).await?;
    Ok(format!(
        "{subject} goes back to the stable template of the DaemonSet {name} that it replaced, with the live ConfigMaps. That is a release in steps, but pods that are down get it without a pause."
    ))
}
