//! Reading a workload's ConfigMaps and their snapshots.

use std::collections::BTreeMap;

use anyhow::Result;
use tranche_api::{Reason, Rollout};
use tranche_planner::config::compare::{Comparison, live_stamp, staged};
use tranche_planner::objects::Content;

use crate::session::{Session, is_status};

/// The content of a ConfigMap or a Secret, if it exists.
pub async fn content(session: &Session, kind: &str, name: &str) -> kube::Result<Option<Content>> {
    match session.local("v1", kind).get(name).await {
        Err(error) if is_status(&error, 404) => Ok(None),
        content => content.map(Some),
    }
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

/// Whether the live config was rolled back, and the pods do without it.
pub fn is_unreleased(rollout: &Rollout) -> bool {
    rollout.status.reason_of("ConfigStaged") == Some(Reason::ConfigNotReleased)
}

/// Whether a ConfigMap has an edit that the status does not know of.
pub async fn has_edit_since_last_stamp(session: &Session, rollout: &Rollout) -> Result<bool> {
    let subject = &rollout.spec.workload_ref;
    if let Some(seen) = rollout
        .status
        .config
        .as_ref()
        .and_then(|it| it.seen.as_ref())
    {
        let spec = rollout.spec.stage_config.as_ref();
        let names = seen
            .keys()
            .filter(|name| spec.is_some_and(|it| !it.except.contains(name)));
        let digests = digests(session, names.map(String::as_str)).await?;
        return Ok(
            live_stamp(subject, seen, |name| digests.get(name).map(String::as_str)) != *seen,
        );
    }
    if !is_staged(rollout) {
        return Ok(false);
    }
    let workload = session.workload(subject).await?;
    let digests = digests(
        session,
        staged(&rollout.spec, &workload).map(|(name, _)| name),
    )
    .await?;
    let live = |name: &str| digests.get(name).map(String::as_str);
    let comparison = Comparison::new(subject, &workload, staged(&rollout.spec, &workload), live);
    let offered = rollout
        .status
        .config
        .as_ref()
        .and_then(|config| config.offered.as_ref());
    Ok(!comparison.edited_since_last_stamp(offered).is_empty())
}

/// The digest of each of these ConfigMaps that exists.
async fn digests<'n>(
    session: &Session,
    names: impl Iterator<Item = &'n str>,
) -> Result<BTreeMap<&'n str, String>> {
    let mut digests = BTreeMap::new();
    for name in names {
        let live = content(session, "ConfigMap", name).await?;
        digests.extend(live.map(|content| (name, content.digest())));
    }
    Ok(digests)
}
