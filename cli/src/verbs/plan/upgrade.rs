//! What applying the files would do: what starts a release, and what takes effect at once.

use anyhow::Result;
use kube::api::{Patch, PatchParams};
use serde::Serialize;
use serde_json::{Value, json};
use tranche_rollout::api::Rollout;
use tranche_rollout::cluster::Workload;
use tranche_rollout::config::{snapshot_name, staged};
use tranche_rollout::manifest::ConfigObject;
use tranche_rollout::stamp::Stamp;

use crate::config;
use crate::session::{Session, is_status};
use crate::terminal::{explain, field};

const RESTARTED_AT: &str = "kubectl.kubernetes.io/restartedAt";

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Upgrade {
    starts_release: bool,
    staged: Vec<String>,
    at_once: Vec<String>,
    /// What could not be compared, and why.
    unknown: Vec<String>,
}

impl Upgrade {
    /// `written` is the workload in the files, if they have it.
    pub async fn compare(
        session: &Session,
        rollout: &Rollout,
        live: &Workload,
        written: Option<&Workload>,
        objects: &[ConfigObject],
    ) -> Result<Self> {
        let mut upgrade = Self::default();
        if let Some(written) = written {
            match changes_template(session, rollout, live, written).await? {
                Ok(changed) => upgrade
                    .staged
                    .extend(changed.then(|| "the pod template".into())),
                Err(error) => upgrade
                    .unknown
                    .push(format!("the pod template: {}", explain(&error.into()))),
            }
        }
        let changes_template = !upgrade.staged.is_empty();
        let workload = written.unwrap_or(live);
        let is_staged = |name: &str| {
            config::is_staged(rollout)
                && staged(&rollout.spec, workload).any(|(staged, _)| staged == name)
        };
        let here = |object: &&ConfigObject| {
            object
                .namespace
                .as_ref()
                .is_none_or(|it| *it == session.namespace)
        };
        for ConfigObject {
            kind, name, digest, ..
        } in objects.iter().filter(here)
        {
            let before = match config::content(session, kind, name).await {
                Err(error) if is_status(&error, 403) => {
                    upgrade
                        .unknown
                        .push(format!("the {kind} {name}: you may not read it"));
                    continue;
                }
                before => before?.map(|content| content.digest()),
            };
            let read_now = live.config_maps.contains_key(name);
            let stamped = live
                .stamp
                .get(name)
                .filter(|_| *kind == "ConfigMap" && is_staged(name));
            if let Some(snapshot) = stamped {
                // After a rollback the pods lack the live content, and any new template takes it.
                let is_offered = changes_template || before.as_ref() != Some(digest);
                if is_offered && *snapshot != snapshot_name(&rollout.spec.workload_ref, digest) {
                    upgrade.staged.push(format!("the ConfigMap {name}"));
                }
                continue;
            }
            let why = match (*kind, before) {
                (_, Some(before)) if before == *digest => continue,
                ("ConfigMap", _) if is_staged(name) && !read_now => {
                    upgrade.staged.push(format!("the ConfigMap {name}"));
                    continue;
                }
                ("ConfigMap", _) if read_now && is_staged(name) => {
                    "the pods do not read a snapshot of it yet"
                }
                ("ConfigMap", _) if read_now && config::is_staged(rollout) => {
                    "it is left out of spec.stageConfig"
                }
                ("ConfigMap", _) if read_now => "config is not staged for this Rollout",
                // No running pod can have read it.
                (_, None) => continue,
                ("ConfigMap", _) => {
                    "the running template does not name it, so an agent may read it through the API"
                }
                _ => "Secrets are not staged",
            };
            upgrade.at_once.push(format!("the {kind} {name}: {why}"));
        }
        upgrade.starts_release = !upgrade.staged.is_empty();
        Ok(upgrade)
    }

    pub fn lines(&self) -> Vec<String> {
        let verdict = match (self.starts_release, self.unknown.is_empty()) {
            (true, _) => "starts a release",
            (false, true) => "starts no release",
            (false, false) => "starts no release, as far as can be told",
        };
        let lists = [
            ("Staged", &self.staged),
            ("At once", &self.at_once),
            ("Unknown", &self.unknown),
        ];
        let items = lists
            .into_iter()
            .flat_map(|(title, items)| items.iter().map(move |item| field(title, item)));
        [field("Upgrade", verdict)]
            .into_iter()
            .chain(items)
            .collect()
    }
}

/// By a dry run, as only the API server knows every default.
async fn changes_template(
    session: &Session,
    rollout: &Rollout,
    live: &Workload,
    written: &Workload,
) -> Result<kube::Result<bool>> {
    let mut template = written.template.to_value()?;
    // An apply leaves the note of a `kubectl rollout restart` in place.
    if let Some(time) = live.template.to_value()?["metadata"]["annotations"].get(RESTARTED_AT)
        && let Some(metadata) = template.get_mut("metadata").and_then(Value::as_object_mut)
        && let Value::Object(annotations) = metadata.entry("annotations").or_insert(json!({}))
    {
        annotations.entry(RESTARTED_AT).or_insert(time.clone());
    }
    let patch = json!([{"op": "replace", "path": "/spec/template", "value": template}]);
    let (workloads, patch) = (
        session.workloads(&rollout.spec.workload_ref),
        Patch::Json(serde_json::from_value(patch)?),
    );
    let after = workloads
        .patch_with::<Workload>(&live.name, PatchParams::default().dry_run(), &patch)
        .await;
    let unstamped = |workload: &Workload| workload.template.stamped(&Stamp::new());
    Ok(after.map(|after| unstamped(&after) != unstamped(live)))
}
