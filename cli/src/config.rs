//! Reading a workload's ConfigMaps and their snapshots.

use std::collections::BTreeMap;

use anyhow::Result;
use tranche_api::{Reason, Rollout};
use tranche_planner::config::compare::{Comparison, staged};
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
    if !is_staged(rollout) {
        return Ok(false);
    }
    let subject = &rollout.spec.workload_ref;
    let workload = session.workload(subject).await?;
    let mut digests = BTreeMap::new();
    for (name, _) in staged(&rollout.spec, &workload) {
        let live = content(session, "ConfigMap", name).await?;
        digests.extend(live.map(|content| (name, content.digest())));
    }
    let live = |name: &str| digests.get(name).map(String::as_str);
    let comparison = Comparison::new(subject, &workload, staged(&rollout.spec, &workload), live);
    let offered = rollout
        .status
        .config
        .as_ref()
        .and_then(|config| config.offered.as_ref());
    Ok(!comparison.edited_since_last_stamp(offered).is_empty())
}
