//! Reading a workload's ConfigMaps and Secrets, and their snapshots.

use std::collections::BTreeMap;

use anyhow::Result;
use tranche_api::{Reason, Rollout};
use tranche_client::config::ConfigReader;
use tranche_planner::config::compare::{self, Comparison, live_stamp};
use tranche_planner::objects::{Content, Workload};
use tranche_protocol::config_source::{ConfigKind, ConfigSource, is_secret};

use crate::session::{Session, is_status};

fn reader(session: &Session) -> ConfigReader {
    ConfigReader::new(&session.client, &session.namespace)
}

/// The content of a ConfigMap or a Secret, if it exists.
pub async fn content(
    session: &Session,
    kind: ConfigKind,
    name: &str,
) -> kube::Result<Option<Content>> {
    reader(session).content(kind, name).await
}

/// The name that a snapshot of this content has, given the content's plain digest.
pub async fn snapshot_name(
    session: &Session,
    (rollout, workload): (&Rollout, &Workload),
    kind: ConfigKind,
    digest: &str,
) -> kube::Result<Option<String>> {
    let subject = &rollout.spec.workload_ref;
    let naming = reader(session)
        .naming(subject, workload, kind, digest)
        .await?;
    Ok(naming.map(|it| compare::snapshot_name(subject, &it)))
}

/// Whether the Rollout asks for staged config, the installation has it, and it is not put off until
/// the next release.
pub fn is_staged(rollout: &Rollout) -> bool {
    let is_off = matches!(
        rollout.status.reason_of("ConfigStaged"),
        Some(Reason::NotInstalled | Reason::AwaitingRelease)
    );
    rollout.spec.stage_config.is_some() && !is_off
}

/// What the Rollout stages of `workload`, without the Secrets that the installation does not allow.
pub fn staged(rollout: &Rollout, workload: &Workload) -> BTreeMap<String, bool> {
    let mut staged = compare::staged(&rollout.spec, workload);
    let is_refused = |kind| rollout.status.reason_of(kind) == Some(Reason::SecretsNotAllowed);
    staged.retain(|key, _| {
        !is_secret(key) || !is_refused("Supported") && !is_refused("ConfigStaged")
    });
    staged
}

/// Whether the live config was rolled back, and the pods do without it.
pub fn is_unreleased(rollout: &Rollout) -> bool {
    rollout.status.reason_of("ConfigStaged") == Some(Reason::ConfigNotReleased)
}

/// Whether a ConfigMap or a Secret has an edit that the status does not know of. A Secret that the user may not read
/// is taken to have none.
pub async fn has_edit_since_last_stamp(session: &Session, rollout: &Rollout) -> Result<bool> {
    let (subject, config) = (&rollout.spec.workload_ref, rollout.status.config.as_ref());
    let (seen, offered) = (
        config.and_then(|it| it.seen.as_ref()),
        config.and_then(|it| it.offered.as_ref()),
    );
    if seen.is_none() && !is_staged(rollout) {
        return Ok(false);
    }
    let workload = session.workload(subject).await?;
    let (staged, spec) = (
        staged(rollout, &workload),
        rollout.spec.stage_config.as_ref(),
    );
    let keys = seen.map_or_else(
        || Vec::from_iter(staged.keys()),
        |it| Vec::from_iter(it.keys()),
    );
    let (mut digests, mut unreadable) = (BTreeMap::new(), Vec::new());
    for key in keys
        .into_iter()
        .filter(|key| spec.is_some_and(|it| it.allows(ConfigSource::of(key))))
    {
        match reader(session).live_digest(subject, &workload, key).await {
            Err(error) if is_secret(key) && is_status(&error, 403) => unreadable.push(key.clone()),
            digest => digests.extend(digest?.map(|it| (key.clone(), it))),
        }
    }
    let live = |key: &str| digests.get(key).cloned();
    if let Some(seen) = seen {
        return Ok(live_stamp(subject, seen, live) != *seen);
    }
    let comparison = Comparison::new(subject, &workload, staged, live);
    let edited = comparison.edited_since_last_stamp(offered);
    Ok(edited.into_iter().any(|key| !unreadable.contains(key)))
}
