//! The config that pods read live, which a rollback therefore does not take back.

use tranche_api::Status;
use tranche_protocol::names::ROOT_CA;
use tranche_protocol::text::some_of;

use crate::objects::Workload;
use crate::view::input::{ConfigView, Fleet, View};

/// Each ConfigMap that is not staged and each Secret that a template refers to, by its kind and name.
pub struct LiveConfig<'a>(pub Vec<(&'static str, &'a str)>);

impl<'a> LiveConfig<'a> {
    pub fn all(workload: &'a Workload) -> Self {
        let names = workload.config_maps.keys();
        let live = names.filter(|name| !workload.stamp.contains_key(*name) && *name != ROOT_CA);
        let secrets = workload.secrets.iter().map(|name| ("Secret", &**name));
        Self(
            live.map(|name| ("ConfigMap", &**name))
                .chain(secrets)
                .collect(),
        )
    }

    /// The same, without the ConfigMaps that are known not to have changed: their last write came before a pod that
    /// was already running when the last change began. The controller may read no Secret, so every Secret stays.
    pub(crate) fn of(fleet: &Fleet<'a>, view: &View<'_>, status: &Status) -> Self {
        let mut all = Self::all(fleet.workload);
        let change = status.history.iter().find(|past| !past.rollback);
        let oldest = fleet.pods().map(|(_, pod)| pod.created).min();
        let witness = oldest.filter(|created| change.is_some_and(|it| *created <= it.started_at));
        if let (ConfigView::Known(known), Some(witness)) = (&view.config, witness) {
            all.0.retain(|(kind, name)| {
                let written = known.live.get(name).and_then(|it| it.written_at);
                *kind == "Secret" || written.is_none_or(|at| at > witness)
            });
        }
        all
    }

    pub fn without_secrets(mut self) -> Self {
        self.0.retain(|(kind, _)| *kind != "Secret");
        self
    }

    /// Names some of each kind, so that many ConfigMaps do not hide a Secret.
    fn names(&self) -> Option<String> {
        let of = |kind| {
            let objects = self.0.iter().filter(|it| it.0 == kind);
            some_of(objects.map(|(kind, name)| format!("the {kind} {name}")))
        };
        let kinds = ["Secret", "ConfigMap"].into_iter().filter_map(of);
        kinds.reduce(|secrets, config_maps| format!("{secrets}, and {config_maps}"))
    }

    /// What to say of any rollback.
    pub fn caution(&self) -> Option<String> {
        let names = self.names()?;
        Some(format!(
            "A rollback does not take back a change to {names}."
        ))
    }

    /// What to say of a rollback whose stable pods do not work either.
    pub(crate) fn suspicion(&self) -> Option<String> {
        let names = self.names()?;
        Some(format!(
            "The pods also read {names}, which a rollback does not restore. If that has changed, revert it."
        ))
    }
}
