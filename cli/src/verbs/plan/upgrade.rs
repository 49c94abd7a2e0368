//! What applying the files would do: what starts a release, and what takes effect at once.

use anyhow::Result;
use serde::Serialize;
use tranche_api::Rollout;
use tranche_manifest::ConfigObject;
use tranche_planner::config::compare::{snapshot_name, staged};
use tranche_planner::objects::Workload;
use tranche_protocol::names;
use tranche_protocol::template::Template;

use crate::session::{Session, is_status};
use crate::terminal::{explain, field};
use crate::{config, files};

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Upgrade {
    starts_release: bool,
    /// Whether a guard stands against the pod template.
    kept_out: bool,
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
            match files::with_defaults(session, &rollout.spec.workload_ref, &written.template).await
            {
                Ok(template)
                    if live
                        .guard
                        .iter()
                        .any(|guard| guard.keeps_out(&template, &live.template, false))
                        && is_changed(&live.template, &template) =>
                {
                    upgrade.kept_out = true
                }
                Ok(template) if is_changed(&live.template, &template) => {
                    upgrade.staged.push("the pod template".into())
                }
                Ok(_) => {}
                Err(error) => upgrade
                    .unknown
                    .push(format!("the pod template: {}", explain(&error))),
            }
        }
        let changes_template = !upgrade.staged.is_empty();
        // New config is released with a template that is kept out, even if staging began with that template.
        let seen = rollout
            .status
            .config
            .as_ref()
            .and_then(|it| it.seen.as_ref());
        let stopped = seen.filter(|_| upgrade.kept_out);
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
            if let Some(snapshot) = stopped
                .and_then(|it| it.get(name))
                .filter(|_| *kind == "ConfigMap")
            {
                if *snapshot != snapshot_name(&rollout.spec.workload_ref, digest) {
                    upgrade.staged.push(format!(
                        "the ConfigMap {name}, with the pod template that was rolled back"
                    ));
                    upgrade.kept_out = false;
                }
                if live.stamp.contains_key(name) {
                    continue;
                }
            }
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
            .chain(self.kept_out.then(|| {
                field(
                    "Kept out",
                    "the pod template: it was rolled back, so the stored one stays",
                )
            }))
            .chain(items)
            .collect()
    }
}

/// An apply leaves the stamp in place, and the note of a restart unless it has its own.
fn is_changed(live: &Template, written: &Template) -> bool {
    let restart = |template: &Template| {
        template.to_value().ok()?["metadata"]["annotations"]
            .get(names::RESTARTED_AT)
            .cloned()
    };
    live.as_authored() != written.as_authored()
        || restart(written).is_some_and(|time| Some(time) != restart(live))
}
