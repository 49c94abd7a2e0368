//! The config that pods read live, which a rollback therefore does not take back.

use std::collections::BTreeSet;

use tranche_api::{Rollout, Status};
use tranche_protocol::config_references::texts_naming;
use tranche_protocol::config_source::{ConfigKind, ConfigSource};
use tranche_protocol::names::ROOT_CA;
use tranche_protocol::text::some_of;

use crate::objects::Workload;
use crate::view::input::{ConfigView, Fleet, View};

/// The ConfigMaps in `stageConfig.include` that no argument or variable names. An agent reads those live.
pub fn unnamed<'a>(rollout: &'a Rollout, workload: &Workload) -> Vec<&'a str> {
    let included = rollout.spec.stage_config.iter().flat_map(|it| &it.include);
    let is_unnamed = |name: &&String| {
        texts_naming(
            &workload.template.outline(),
            &rollout.metadata.namespace,
            name,
        )
        .is_empty()
    };
    included.filter(is_unnamed).map(String::as_str).collect()
}

/// Each ConfigMap and Secret that the pods read, and not from a snapshot, by its kind and name.
pub struct LiveConfig<'a>(pub Vec<(ConfigKind, &'a str)>);

impl<'a> LiveConfig<'a> {
    pub fn all(rollout: &'a Rollout, workload: &'a Workload) -> Self {
        let stamped = || workload.stamp.keys().map(|key| ConfigSource::of(key));
        let config_maps = workload
            .config_maps
            .keys()
            .map(|it| (ConfigKind::ConfigMap, &**it));
        let secrets = workload
            .secrets
            .keys()
            .map(|it| (ConfigKind::Secret, &**it));
        let referred_to = config_maps.filter(|it| it.1 != ROOT_CA).chain(secrets);
        let mut live: BTreeSet<_> = referred_to
            .filter(|it| stamped().all(|source| source.object() != *it))
            .collect();
        let included = rollout
            .spec
            .stage_config
            .iter()
            .flat_map(|it| &it.include)
            .map(String::as_str);
        let unstamped =
            included.filter(|name| stamped().all(|it| it != ConfigSource::Included(name)));
        live.extend(
            unstamped
                .chain(unnamed(rollout, workload))
                .map(|it| (ConfigKind::ConfigMap, it)),
        );
        Self(live.into_iter().collect())
    }

    /// The same, without the ConfigMaps that are known not to have changed: their last write came before a pod that
    /// was already running when the last change began. The controller watches only what is staged, so all else stays.
    pub(crate) fn of(
        rollout: &'a Rollout,
        fleet: &Fleet<'a>,
        view: &View<'_>,
        status: &Status,
    ) -> Self {
        let mut all = Self::all(rollout, fleet.workload);
        let change = status.history.iter().find(|past| !past.rollback);
        let oldest = fleet.pods().map(|(_, pod)| pod.created).min();
        let witness = oldest.filter(|created| change.is_some_and(|it| *created <= it.started_at));
        if let (ConfigView::Known(known), Some(witness)) = (&view.config, witness) {
            all.0.retain(|(kind, name)| {
                let found = known
                    .live
                    .iter()
                    .find(|it| it.kind == *kind && it.name == *name);
                let written = found.and_then(|it| it.written_at);
                written.is_none_or(|at| at > witness)
            });
        }
        all
    }

    pub fn without_secrets(mut self) -> Self {
        self.0.retain(|(kind, _)| *kind != ConfigKind::Secret);
        self
    }

    /// Names some of each kind, so that many ConfigMaps do not hide a Secret.
    fn names(&self) -> Option<String> {
        let of = |kind| {
            let objects = self.0.iter().filter(|it| it.0 == kind);
            some_of(objects.map(|(kind, name)| format!("the {} {name}", kind.name())))
        };
        let kinds = [ConfigKind::Secret, ConfigKind::ConfigMap]
            .into_iter()
            .filter_map(of);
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
