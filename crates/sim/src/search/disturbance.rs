//! The things that users and fate do in the middle of a release.

use fastrand::Rng;
use tranche_api::{FailedRevision, FreezeSpec, Kind, Release};
use tranche_planner::view::cluster_rules::{ClusterRules, FreezeState};
use tranche_protocol::names;

use super::draw::{self, one_in, one_of};
use super::history::History;
use crate::check::Checked;
use crate::model::{Behaviour, Event, Image, Watch};

#[derive(Debug, Clone, Copy)]
pub(super) enum Disturbance {
    Push,
    PushBad,
    /// Applies a template for one zone, which may have no node.
    PushToAZone,
    /// Allows a write to take the pod off nodes, or no longer does.
    ToggleNarrowing,
    /// Applies an earlier template: the stable one, or any other.
    Undo,
    /// Applies a template that has failed or was aborted.
    PushFailed,
    /// Applies what Git holds, as GitOps does after a revert.
    Reapply,
    /// Sends what Git holds as a whole object.
    Replace,
    EditBudget,
    Scale,
    /// Pauses or resumes a Deployment, or moves a StatefulSet's own partition.
    Restrain,
    /// Deletes the workload, or creates it again.
    ToggleWorkload,
    Approve,
    /// Repeats an approval, a promotion or a retry from earlier.
    ApproveLate,
    Promote,
    Retry,
    Recheck,
    Abort,
    TogglePause,
    ToggleFreeze,
    ToggleDisabled,
    EditSteps,
    ToggleRollout,
    /// Deletes the Rollout and at once creates it again.
    RecreateRollout,
    /// Adds a second Rollout, or deletes it.
    ToggleRival,
    ReleaseByHand,
    Join,
    Leave,
    ToggleNode,
    KillKubelet,
    /// Has a kubelet turn some pods away.
    Fill,
    ToggleCordon,
    ToggleSickness,
    Restart,
    Evict,
    Touch,
    /// Has admission refuse the pods of the stable revision, or take them again.
    ToggleRefusal,
    Silence,
    TogglePolicy,
    TogglePrometheus,
    ToggleRegistry,
    Kill,
}

impl Disturbance {
    /// A random part of all there are, so that some histories have many of a rare kind.
    pub fn menu(rng: &mut Rng, kind: Kind) -> Vec<Self> {
        use Disturbance::*;
        let common = [
            Push,
            PushBad,
            Undo,
            Reapply,
            Retry,
            ApproveLate,
            EditSteps,
            EditBudget,
            Join,
            Leave,
            ToggleNode,
            KillKubelet,
            ToggleRegistry,
            ToggleCordon,
            ToggleSickness,
            Restart,
            Evict,
            Touch,
            Silence,
            Kill,
        ];
        let rare = [
            Promote,
            TogglePause,
            ToggleFreeze,
            TogglePolicy,
            TogglePrometheus,
            ToggleDisabled,
            ToggleRollout,
            RecreateRollout,
            ToggleRival,
            ToggleWorkload,
            Replace,
            ToggleRefusal,
            ReleaseByHand,
        ];
        let mut menu = vec![Approve, Approve];
        menu.extend(common.into_iter().filter(|_| one_in(rng, 3)));
        // Few of these strike while a pod is lent, so a DaemonSet needs more of them.
        let odds = if kind == Kind::DaemonSet { 4 } else { 6 };
        menu.extend(rare.into_iter().filter(|_| one_in(rng, odds)));
        let particular: &[_] = match kind {
            Kind::DaemonSet if one_in(rng, 3) => &[Fill, PushToAZone, PushToAZone, ToggleNarrowing],
            Kind::DaemonSet => &[Fill],
            _ => &[Scale, Scale, Restrain],
        };
        menu.extend(particular.iter().filter(|_| rng.bool()));
        menu
    }
}

impl History {
    pub(super) fn release(&self) -> Option<&Release> {
        let rollout = self.trial.world.api().rollout.as_ref()?;
        rollout.status.release.as_ref()
    }

    /// The verdict on the template that Git holds.
    pub(super) fn verdict(&self) -> Option<&FailedRevision> {
        let rollout = self.trial.world.api().rollout.as_ref()?;
        let mut verdicts = rollout.status.failed_revisions.iter();
        verdicts.rfind(|verdict| Image::split(&verdict.revision).0 == self.manifest.image.name)
    }

    pub(super) fn disturb(&mut self, disturbance: Disturbance) -> Checked {
        use Disturbance::*;
        let Some(event) = (match disturbance {
            Push | PushBad | PushToAZone | PushFailed | Undo | EditBudget | Scale | Restrain => {
                self.edit_workload(disturbance)
            }
            TogglePause | ToggleDisabled | EditSteps => self.edit_rollout(disturbance),
            Reapply => Some(self.application()),
            Approve | ApproveLate | Promote | Retry | Recheck => self.signal(disturbance),
            Leave | ToggleNode | KillKubelet | Fill | ToggleCordon | ToggleSickness | Restart
            | Evict | Touch => self.strike_node(disturbance),
            Join => {
                self.nodes_made += 1;
                Some(Event::Join(draw::node(
                    &mut self.rng,
                    self.nodes_made,
                    self.large,
                )))
            }
            ToggleWorkload => Some(match self.trial.world.api().workload {
                Some(_) => Event::DeleteWorkload,
                None => self.application(),
            }),
            ToggleRollout => Some(match self.trial.world.api().rollout {
                Some(_) if one_in(&mut self.rng, 4) => Event::PurgeRollout,
                Some(_) => Event::DeleteRollout,
                None => Event::ApplyRollout(Box::new(self.spec.clone())),
            }),
            RecreateRollout => {
                self.trial.apply(Event::PurgeRollout)?;
                Some(Event::ApplyRollout(Box::new(self.spec.clone())))
            }
            ToggleRival => Some(match self.trial.world.api().rollouts.len() {
                2 => Event::DeleteRival,
                _ => Event::AddRival(Box::new(self.spec.clone())),
            }),
            Replace => Some(Event::Replace(self.manifest.clone(), self.form)),
            ToggleRefusal => {
                let api = self.trial.world.api();
                let stable = api
                    .rollout
                    .as_ref()
                    .and_then(|it| it.status.stable_revision.clone());
                let lifted = api
                    .refused
                    .first()
                    .map(|image| Event::Refuse(image.clone(), false));
                lifted.or(stable.map(|image| Event::Refuse(image, true)))
            }
            Silence => {
                use Watch::*;
                Some(Event::Silence(one_of(
                    &mut self.rng,
                    &[Pods, Pods, Pods, Nodes, Workload, Revisions, Rollout],
                )))
            }
            ToggleNarrowing => {
                let annotations = &self.trial.world.api().object["metadata"]["annotations"];
                Some(Event::AllowNarrowing(
                    annotations[names::ALLOW_NARROWING].is_null(),
                ))
            }
            ToggleFreeze => Some(Event::Rules(ClusterRules {
                freeze: match self.trial.world.api().rules.freeze {
                    FreezeState::Off => FreezeState::Frozen(FreezeSpec::default()),
                    _ => FreezeState::Off,
                },
                ..ClusterRules::default()
            })),
            Abort => Some(Event::Abort),
            ReleaseByHand => Some(Event::Release),
            TogglePolicy => Some(Event::PolicyUp(self.trial.world.api().policy_down)),
            TogglePrometheus => Some(Event::PrometheusUp(self.trial.world.api().prometheus_down)),
            ToggleRegistry => Some(Event::RegistryUp(self.trial.world.api().registry_down)),
            Kill => Some(Event::KillController),
        }) else {
            return Ok(());
        };
        self.strike(event)
    }

    pub(super) fn strike(&mut self, event: Event) -> Checked {
        self.note_situation(&event);
        let is_answered = matches!(event, Event::Abort) && self.features.writer.watches();
        self.trial.apply(event)?;
        match is_answered && self.trial.world.api().workload.is_some() {
            true => self.apply_manifest(),
            false => Ok(()),
        }
    }

    /// Counts the events that strike at an awkward time.
    fn note_situation(&mut self, event: &Event) {
        let api = self.trial.world.api();
        let lent_on = |node| api.pods_on(node).iter().any(|pod| pod.lent_to.is_some());
        let lending = api.pods.keys().any(|node| lent_on(node));
        let held = api.workload.as_ref().is_some_and(|it| it.hold.is_some());
        let canary = |node| {
            self.release()
                .is_some_and(|it| it.slots.nodes.contains(node))
        };
        let situation = match event {
            Event::Leave(node) if lent_on(node) => "node leaves while lending",
            Event::Cordon(node, true) if lent_on(node) => "cordon while lending",
            Event::DeleteWorkload if lending => "workload deleted while lending",
            Event::DeleteRollout if lending => "Rollout deleted while lending",
            Event::KillController if lending => "killed while lending",
            Event::NodeReady(node, false) if canary(node) => "canary's node dies",
            Event::PolicyUp(false) if self.release().is_some() => "policy down mid-release",
            Event::Join(_) if self.release().is_some() => "node joins mid-release",
            Event::ApplyRollout(_) if api.rollout.is_none() && held => {
                "Rollout created mid-release"
            }
            Event::DeleteRollout if api.rollouts.len() == 2 && held => {
                "rival takes over mid-release"
            }
            Event::AddRival(_) if held => "rival mid-release",
            Event::Replace(..) if held => "whole object mid-release",
            Event::Replace(..) => "whole object while idle",
            Event::Silence(Watch::Pods) if held => "silent pod watch",
            Event::Refuse(_, true) => "stable pods refused",
            Event::ApplyAs(..) if self.release().is_none() => return,
            Event::ApplyAs(_, form) if form.replicas != api.form.replicas => "scaled mid-release",
            Event::ApplyAs(..) if api.form.paused => "own pause",
            Event::ApplyAs(..) if api.form.partition > 0 => "own partition",
            Event::ApplyAs(..) if api.manifest.rolling_update.is_none() => {
                "own OnDelete or Recreate"
            }
            Event::ApplyAs(..) if api.form.parallel => "parallel pods",
            _ => return,
        };
        self.trial.cover(situation);
    }

    fn edit_workload(&mut self, disturbance: Disturbance) -> Option<Event> {
        let (api, rng, kind) = (self.trial.world.api(), &mut self.rng, self.form.kind);
        match disturbance {
            Disturbance::EditBudget => {
                self.manifest.rolling_update = draw::rolling_update(rng, kind)
            }
            Disturbance::Scale => self.form.replicas = draw::replicas(rng),
            Disturbance::Restrain if kind == Kind::Deployment => {
                self.form.paused ^= true;
                // Only a pause from before the hold can be seen.
                if self.form.paused && rng.bool() {
                    return self.edit_workload(Disturbance::Push);
                }
            }
            Disturbance::Restrain => self.form.partition = one_of(rng, &[0, 1, 3]),
            Disturbance::PushFailed => {
                let verdict = api.rollout.as_ref()?.status.failed_revisions.last()?;
                self.manifest.image = api.image_of(&verdict.revision)?.clone();
            }
            Disturbance::Undo => {
                let stable = api.rollout.as_ref()?.status.stable_revision.as_ref();
                let any = one_of(rng, &api.images.keys().collect::<Vec<_>>());
                let name = stable.filter(|_| !one_in(rng, 3)).unwrap_or(any);
                self.manifest.image = api.image_of(name)?.clone();
            }
            _ => {
                let behaviour = match disturbance {
                    Disturbance::PushBad => draw::bad_behaviour(rng, kind),
                    _ => Behaviour::Healthy,
                };
                let zone = match disturbance {
                    Disturbance::PushToAZone => one_of(rng, &["@a", "@b", "@mistyped"]),
                    _ => "",
                };
                self.images_made += 1;
                self.manifest.image =
                    Image::new(&format!("v{}{zone}", self.images_made), behaviour);
            }
        }
        Some(self.application())
    }

    fn edit_rollout(&mut self, disturbance: Disturbance) -> Option<Event> {
        let spec = &mut self.spec;
        match disturbance {
            Disturbance::TogglePause => spec.strategy.paused ^= true,
            Disturbance::ToggleDisabled => spec.disabled ^= true,
            _ => {
                let steps = &mut spec.strategy.canary.steps;
                *steps = draw::steps(&mut self.rng, self.form.kind);
                if self.features.route.is_some() {
                    draw::shares(&mut self.rng, steps);
                }
            }
        }
        Some(Event::ApplyRollout(Box::new(spec.clone())))
    }

    fn signal(&mut self, disturbance: Disturbance) -> Option<Event> {
        let (key, name) = match disturbance {
            Disturbance::Approve => (names::APPROVED, self.release()?.gate.clone()?),
            Disturbance::Promote => (names::PROMOTED, self.release()?.id.clone()),
            Disturbance::Retry => (names::RETRIED, self.verdict()?.id.clone()),
            Disturbance::Recheck => (names::RECHECKED, self.verdict()?.id.clone()),
            _ if self.approvals.is_empty() => return None,
            _ => {
                self.trial.cover("late approval");
                one_of(&mut self.rng, &self.approvals)
            }
        };
        self.approvals.push((key, name.clone()));
        Some(Event::Annotate(key, name))
    }

    /// Half of the time, the victim is a node in the middle of its update.
    fn strike_node(&mut self, disturbance: Disturbance) -> Option<Event> {
        let api = self.trial.world.api();
        let mut nodes: Vec<_> = api.nodes.values().collect();
        let busy = |name| !matches!(api.pods_on(name), [pod] if pod.ready_since.is_some());
        if self.rng.bool() && nodes.iter().any(|node| busy(&node.name)) {
            nodes.retain(|node| busy(&node.name));
        }
        let node = (!nodes.is_empty()).then(|| one_of(&mut self.rng, &nodes))?;
        let name = node.name.clone();
        Some(match disturbance {
            Disturbance::Touch => Event::Touch(name),
            Disturbance::Leave => Event::Leave(name),
            Disturbance::ToggleNode => Event::NodeReady(name, !node.ready),
            Disturbance::KillKubelet => Event::KillKubelet(name),
            Disturbance::Fill => Event::Full(name, one_of(&mut self.rng, &[1, 2, 15])),
            Disturbance::ToggleCordon => Event::Cordon(name, !node.cordoned),
            Disturbance::ToggleSickness => Event::Sick(name, !one_in(&mut self.rng, 3)),
            Disturbance::Restart => Event::Restart(name),
            _ => Event::Evict(name),
        })
    }
}
