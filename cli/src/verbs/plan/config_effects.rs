//! What applying one ConfigMap or Secret would do.

use std::collections::BTreeSet;

use tranche_api::Rollout;
use tranche_manifest::ConfigObject;
use tranche_planner::objects::{Content, Workload};
use tranche_planner::report::live_config::unnamed;
use tranche_protocol::config_references::references;
use tranche_protocol::config_source::{ConfigKind, ConfigSource};
use tranche_protocol::stamp::Stamp;
use tranche_protocol::text::hash;

use crate::config;
use crate::session::Session;

pub struct Target<'a> {
    pub rollout: &'a Rollout,
    pub live: &'a Workload,
    /// The workload as the files have it, or else the live one.
    pub written: &'a Workload,
    pub changes_template: bool,
    /// Whether a guard stands against the written template.
    pub is_kept_out: bool,
}

#[derive(Default)]
pub struct Effects {
    pub staged: Option<String>,
    pub at_once: Option<String>,
    /// Whether it releases the template that is kept out.
    pub mends: bool,
}

impl Target<'_> {
    pub async fn effects_of(
        &self,
        session: &Session,
        object: &ConfigObject,
    ) -> kube::Result<Effects> {
        let (rollout, live, kind) = (self.rollout, self.live, object.kind);
        let title = format!("the {} {}", kind.name(), object.name);
        let before = config::content(session, kind, &object.name).await?;
        let is_edited = before
            .as_ref()
            .is_none_or(|it| it.digest() != object.digest);
        let is_this = |key: &String| ConfigSource::of(key).object() == (kind, &object.name);
        let snapshot_in = |stamp: &Stamp| {
            stamp
                .iter()
                .find(|(key, _)| is_this(key))
                .map(|(_, it)| it.clone())
        };
        let key = config::staged(rollout, self.written)
            .into_keys()
            .find(is_this)
            .filter(|_| config::is_staged(rollout));
        // New config is released with a template that is kept out, even if staging began with that template.
        let seen = rollout
            .status
            .config
            .as_ref()
            .and_then(|it| it.seen.as_ref());
        let stopped = seen.filter(|_| self.is_kept_out).and_then(snapshot_in);
        let stamped = snapshot_in(&live.stamp);
        let snapshot = match stopped.is_some() || stamped.is_some() {
            true => config::snapshot_name(session, (rollout, live), kind, &object.digest).await?,
            false => None,
        };

        let mut effects = Effects::default();
        let is_read = match kind {
            ConfigKind::ConfigMap => &live.config_maps,
            ConfigKind::Secret => &live.secrets,
        }
        .contains_key(&object.name);
        if stopped.is_some() {
            effects.mends = stopped != snapshot;
            effects.staged = effects
                .mends
                .then(|| format!("{title}, with the pod template that was rolled back"));
        } else if key.is_some() {
            // After a rollback the pods lack the live content, and any new template takes it.
            let is_released = match stamped {
                Some(_) => (self.changes_template || is_edited) && stamped != snapshot,
                None => is_edited && !is_read,
            };
            effects.staged = is_released.then(|| title.clone());
        }
        let Some(before) = before.filter(|_| is_edited) else {
            // No running pod can have read an object that is new, unless the template refers to it.
            effects.at_once = (is_edited && is_read && stamped.is_none())
                .then(|| format!("{title}: {}", self.why_live(object, key.is_some(), true)));
            return Ok(effects);
        };
        effects.at_once = match key.as_deref().map(ConfigSource::of) {
            Some(ConfigSource::Included(name)) if unnamed(rollout, self.written).contains(&name) => {
                Some(format!("{title}, for any pod that starts: no argument or variable names it"))
            }
            Some(ConfigSource::ConfigMap(_)) if stamped.is_some() => self.keys_not_referred_to(object, &before).map(|keys| {
                format!("{title}, if an agent reads it through the API: the template does not refer to {keys}")
            }),
            Some(_) if stamped.is_some() || !is_read => None,
            None if stamped.is_some() && stopped.is_some() => None,
            _ => Some(format!("{title}: {}", self.why_live(object, key.is_some(), is_read))),
        };
        Ok(effects)
    }

    fn why_live(&self, object: &ConfigObject, is_staged: bool, is_read: bool) -> &'static str {
        match object.kind {
            _ if is_staged => "the pods do not read a snapshot of it yet",
            ConfigKind::Secret => "it is not staged; see spec.stageConfig.secrets",
            _ if !is_read => {
                "the running template does not name it, so an agent may read it through the API"
            }
            _ if config::is_staged(self.rollout) => "it is left out of spec.stageConfig",
            _ => "config is not staged for this Rollout",
        }
    }

    /// The edited keys that no volume or variable reads.
    fn keys_not_referred_to(&self, object: &ConfigObject, before: &Content) -> Option<String> {
        let read = references(&self.written.template.outline(), object.kind)
            .remove(&object.name)?
            .keys?;
        let earlier = |key: &String| {
            let value = before.data.get(key).or(before.binary_data.get(key))?;
            Some(hash(value.as_str().unwrap_or_default()))
        };
        let keys = object
            .keys
            .keys()
            .chain(before.data.keys())
            .chain(before.binary_data.keys());
        let edited = keys
            .filter(|key| !read.contains(key) && earlier(key) != object.keys.get(*key).copied());
        let edited = Vec::from_iter(BTreeSet::from_iter(edited.map(String::as_str)));
        (!edited.is_empty()).then(|| edited.join(", "))
    }
}
