//! The features that a history uses beside the steps, and what users and fate do to them.

use fastrand::Rng;
use serde_json::json;
use tranche_api::{Kind, PrepareMode, Spec};
use tranche_planner::traffic::objects::NetworkKind;
use tranche_protocol::config_source::ConfigKind;

use super::disturbance::Disturbance;
use super::draw::{self, one_in, one_of};
use super::history::{Features, History};
use crate::check::Checked;
use crate::model::{
    Behaviour, Bystander, Event, Form, Image, Manifest, PREDECESSOR, Watch, Writer, node,
};

#[derive(Debug, Clone, Copy)]
pub(super) enum Edit {
    Config,
    BadConfig,
    /// Puts an earlier value back in the ConfigMap.
    UndoConfig,
    DeleteConfig,
    ToggleQuota,
    /// Evicts a node's pods while the policy is down, so that their replacements read the live config.
    EvictUnseen,
    /// Turns `stageConfig` off, or on again.
    ToggleStaging,
    Route,
    DisruptionBudget,
    PushToPredecessor,
    /// Silences the watches of ConfigMaps, routes and PodDisruptionBudgets.
    Silence,
    /// Has the second writer edit the workload.
    Intrude,
    /// Makes some nodes impossible to drain, or none.
    Stubborn,
    /// A person cordons a node, and so drains it, or uncordons it.
    CordonByHand,
}

impl Edit {
    /// The edits that concern these features.
    pub fn menu(features: Features) -> Vec<Self> {
        use Edit::*;
        let by_feature: [(bool, &[Self]); 6] = [
            (
                features.stages_config,
                &[
                    Config,
                    Config,
                    Config,
                    BadConfig,
                    BadConfig,
                    UndoConfig,
                    UndoConfig,
                    DeleteConfig,
                    ToggleQuota,
                    EvictUnseen,
                    ToggleStaging,
                    Silence,
                ],
            ),
            (
                features.prepare_mode.is_some(),
                &[Stubborn, Stubborn, CordonByHand, CordonByHand],
            ),
            (features.bystander.is_some(), &[Intrude, Intrude, Intrude]),
            (features.route.is_some(), &[Route, Silence]),
            (
                features.has_budget,
                &[DisruptionBudget, DisruptionBudget, Silence],
            ),
            (
                features.has_predecessor,
                &[PushToPredecessor, PushToPredecessor, PushToPredecessor],
            ),
        ];
        let used = by_feature.into_iter().filter(|(is_used, _)| *is_used);
        used.flat_map(|(_, edits)| edits).copied().collect()
    }
}

/// One history in eight has every feature that its kind can have. In the others, each is there one time in four.
/// Helm 3 always has staged config, as that is where it differs from the other writers.
pub(super) fn draw(rng: &mut Rng, kind: Kind) -> Features {
    let has_all = one_in(rng, 8);
    let route = one_of(rng, &[NetworkKind::HttpRoute, NetworkKind::Ingress]);
    let others = [
        Writer::ClientSide,
        Writer::ClientSide,
        Writer::Helm,
        Writer::Helm,
        Writer::ReplacesTheSpec,
        Writer::EditsInPlace,
        Writer::OnItsOwnChange,
    ];
    let writer = match one_in(rng, 3) {
        true => Writer::ServerSide,
        false => one_of(rng, &others),
    };
    let bystander = one_of(rng, &Bystander::ALL);
    let config_kind = one_of(
        rng,
        &[
            ConfigKind::ConfigMap,
            ConfigKind::ConfigMap,
            ConfigKind::Secret,
        ],
    );
    let prepare_mode =
        (kind == Kind::DaemonSet && one_in(rng, if has_all { 2 } else { 4 })).then(|| {
            use PrepareMode::*;
            one_of(rng, &[Drain, Drain, Drain, Cordon, WaitForDrain])
        });
    let mut has = || one_in(rng, 4) || has_all;
    Features {
        stages_config: has() || writer == Writer::Helm,
        config_kind,
        route: (has() && kind != Kind::DaemonSet).then_some(route),
        has_budget: has(),
        prepare_mode,
        has_predecessor: has(),
        writer,
        bystander: has().then_some(bystander),
    }
}

impl History {
    /// Creates the objects that the features need, and asks for the features in the Rollout's spec.
    pub(super) fn install_features(&mut self) -> Checked {
        let (features, spec) = (self.features, &mut self.spec);
        spec.stage_config = features
            .stages_config
            .then(|| draw::stage_config(&mut self.rng, features.config_kind));
        spec.after
            .extend(features.has_predecessor.then(|| PREDECESSOR.into()));
        let canary = &mut spec.strategy.canary;
        canary.respect_disruption_budgets = features.has_budget && !one_in(&mut self.rng, 8);
        canary.prepare_node = features.prepare_mode.map(|mode| {
            draw::typed(json!({"mode": mode, "timeout": one_of(&mut self.rng, &[60, 1800])}))
        });
        if let Some(kind) = features.route {
            canary
                .traffic_routings
                .push(draw::routing(&mut self.rng, kind));
            draw::shares(&mut self.rng, &mut canary.steps);
        }
        let has_job = canary.checks.iter().any(|it| it.job.is_some());
        let has_all = features.stages_config
            && features.has_budget
            && features.has_predecessor
            && (features.route.is_some() || self.form.kind == Kind::DaemonSet);
        for (_, what) in [(has_job, "a Job check"), (has_all, "every feature")]
            .into_iter()
            .filter(|(holds, _)| *holds)
        {
            self.trial.cover(what);
        }
        self.trial.apply(Event::WriteAs(features.writer))?;
        self.trial.cover(match features.writer {
            Writer::ClientSide | Writer::ServerSide => "an applier",
            Writer::Helm => "Helm 3",
            Writer::ReplacesTheSpec => "an operator that replaces the spec",
            Writer::EditsInPlace => "an operator that edits in place",
            Writer::OnItsOwnChange => "an operator that goes by its own hash",
        });
        if features.has_predecessor {
            self.install_predecessor()?;
        }
        self.trial
            .apply(Event::KeepConfigIn(features.config_kind))?;
        let needed = [
            (features.stages_config, Edit::Config),
            (features.route.is_some(), Edit::Route),
            (features.has_budget, Edit::DisruptionBudget),
        ];
        needed
            .into_iter()
            .filter(|(is_used, _)| *is_used)
            .try_for_each(|(_, edit)| self.edit(edit))
    }

    /// A DaemonSet on two nodes, whose releases need nobody.
    fn install_predecessor(&mut self) -> Checked {
        for name in ["a", "b"] {
            self.trial
                .apply(Event::ToPredecessor(Event::Join(node(name, &[])).into()))?;
        }
        self.push_to_predecessor(Behaviour::Healthy)?;
        let spec: Spec = draw::typed(json!({
            "workloadRef": {"apiVersion": "apps/v1", "kind": "DaemonSet", "name": PREDECESSOR},
            "strategy": {"canary": {"steps": [{"replicas": 1, "pause": {"duration": 30}}]}},
        }));
        self.trial.apply(Event::ToPredecessor(
            Event::ApplyRollout(spec.into()).into(),
        ))
    }

    pub(super) fn push_to_predecessor(&mut self, behaviour: Behaviour) -> Checked {
        self.edits_made += 1;
        let manifest = Manifest {
            image: Image::new(&format!("p{}", self.edits_made), behaviour),
            rolling_update: Some(Default::default()),
            history_limit: 10,
            ..Manifest::default()
        };
        self.trial.apply(Event::ToPredecessor(
            Event::ApplyAs(manifest, Form::default()).into(),
        ))
    }

    pub(super) fn edit(&mut self, edit: Edit) -> Checked {
        // Two runs of Helm are at least a second apart.
        if self.features.writer == Writer::Helm {
            self.trial.wait(1)?;
        }
        self.edits_made += 1;
        let (api, rng, name) = (
            self.trial.world.api(),
            &mut self.rng,
            format!("c{}", self.edits_made),
        );
        let event = match edit {
            Edit::Config | Edit::BadConfig => {
                if matches!(edit, Edit::BadConfig) {
                    let effect = one_of(
                        rng,
                        &[
                            Behaviour::CrashLoops,
                            Behaviour::Errs,
                            Behaviour::FailsAfter(40),
                        ],
                    );
                    self.trial
                        .apply(Event::ConfigEffect(name.clone(), effect))?;
                }
                self.config_values.push(name.clone());
                Event::EditConfig(name)
            }
            Edit::UndoConfig => Event::EditConfig(one_of(rng, &self.config_values)),
            Edit::DeleteConfig => Event::DeleteConfig,
            Edit::ToggleQuota => Event::ConfigQuotaFull(!api.config.full),
            Edit::EvictUnseen => {
                self.trial.apply(Event::PolicyUp(false))?;
                self.disturb(Disturbance::Evict)?;
                self.pass_time()?;
                Event::PolicyUp(true)
            }
            Edit::ToggleStaging => {
                self.spec.stage_config = self
                    .spec
                    .stage_config
                    .is_none()
                    .then(|| draw::stage_config(rng, self.features.config_kind));
                return self.apply_spec();
            }
            Edit::Route => match self.features.route {
                Some(kind) => Event::ApplyRoute(kind, format!("/{name}")),
                None => return Ok(()),
            },
            Edit::DisruptionBudget => {
                Event::Budget((!one_in(rng, 8)).then(|| draw::disruption_budget(rng)))
            }
            Edit::PushToPredecessor => {
                let behaviour = one_of(
                    rng,
                    &[
                        Behaviour::Healthy,
                        Behaviour::Healthy,
                        Behaviour::CrashLoops,
                    ],
                );
                return self.push_to_predecessor(behaviour);
            }
            Edit::Intrude => match self.features.bystander {
                Some(bystander) => Event::Intrude(bystander),
                None => return Ok(()),
            },
            Edit::Stubborn => {
                Event::Stubborn(api.nodes.keys().filter(|_| rng.bool()).cloned().collect())
            }
            Edit::CordonByHand if api.nodes.is_empty() => return Ok(()),
            Edit::CordonByHand => {
                let node = one_of(rng, &Vec::from_iter(api.nodes.values()));
                Event::Cordon(node.name.clone(), !node.unschedulable)
            }
            Edit::Silence => Event::Silence(Watch::Optional),
        };
        let edits_config =
            matches!(event, Event::EditConfig(_)) && self.trial.world.api().workload.is_some();
        let is_answered = matches!(event, Event::Intrude(_))
            && self.features.writer.watches()
            && self.trial.world.api().workload.is_some();
        self.trial.apply(event)?;
        match is_answered || edits_config && self.features.writer.writes_both() {
            true => self.apply_manifest(),
            false => Ok(()),
        }
    }
}
