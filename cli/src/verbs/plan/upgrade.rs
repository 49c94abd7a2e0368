//! What applying the files would do: what starts a release, and what takes effect at once.

use anyhow::Result;
use serde::Serialize;
use tranche_api::Rollout;
use tranche_manifest::ConfigObject;
use tranche_planner::objects::Workload;
use tranche_protocol::names;
use tranche_protocol::template::Template;

use super::config_effects::Target;
use crate::files;
use crate::session::{Session, is_status};
use crate::terminal::{explain, field};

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
        let target = Target {
            rollout,
            live,
            written: written.unwrap_or(live),
            changes_template: !upgrade.staged.is_empty(),
            is_kept_out: upgrade.kept_out,
        };
        let here = |object: &&ConfigObject| {
            object
                .namespace
                .as_ref()
                .is_none_or(|it| *it == session.namespace)
        };
        for object in objects.iter().filter(here) {
            match target.effects_of(session, object).await {
                Err(error) if is_status(&error, 403) => {
                    let (kind, name) = (object.kind.name(), &object.name);
                    upgrade
                        .unknown
                        .push(format!("the {kind} {name}: you may not read it"));
                }
                effects => {
                    let effects = effects?;
                    upgrade.staged.extend(effects.staged);
                    upgrade.at_once.extend(effects.at_once);
                    upgrade.kept_out &= !effects.mends;
                }
            }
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
