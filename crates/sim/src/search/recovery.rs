//! The faults stop, and an operator does no more than the status asks for. The release must end.

use tranche_api::{Kind, PrepareMode};
use tranche_planner::objects::{Pod, Shape};
use tranche_planner::view::cluster_rules::ClusterRules;
use tranche_protocol::names;

use super::disturbance::Disturbance;
use super::features::Edit;
use super::history::History;
use crate::check::{Checked, Exemption};
use crate::model::{Behaviour, Event, Image};

/// More than any history has gates.
const MOST_APPROVALS: usize = 8;

impl History {
    pub(super) fn recover(&mut self) -> Checked {
        self.trial.apply(Event::PolicyUp(true))?;
        self.trial.apply(Event::Rules(ClusterRules::default()))?;
        self.trial.apply(Event::PrometheusUp(true))?;
        self.trial.apply(Event::RegistryUp(true))?;
        self.trial.apply(Event::ConfigQuotaFull(false))?;
        let nodes: Vec<_> = self.trial.world.api().nodes.keys().cloned().collect();
        self.trial.apply(Event::Stubborn(Default::default()))?;
        for node in nodes {
            self.trial.apply(Event::Full(node, 0))?;
        }
        for image in self.trial.world.api().refused.clone() {
            self.trial.apply(Event::Refuse(image, false))?;
        }
        if self.trial.world.api().nodes.is_empty() {
            self.disturb(Disturbance::Join)?;
        }
        self.trial.settle()?;
        if self.trial.has_an_abandoned_route() {
            self.trial.apply(Event::FreeRoute)?;
        }
        (self.spec.disabled, self.spec.strategy.paused) = (false, false);
        (self.form.paused, self.form.partition) = (false, 0);
        self.apply_spec()?;
        self.apply_or_fix()?;
        self.trial.settle()?;
        self.mend_features()?;
        if self.manifest.image.behaviour != Behaviour::Healthy {
            self.disturb(Disturbance::Push)?;
        }
        // Nodes that are still down or sick must not block a release without being named.
        self.approve_all()?;

        // What was wrong with a node may have failed the release, and brought a bad stable revision back.
        self.apply_or_fix()?;
        self.trial.settle()?;

        self.repair_nodes()?;
        self.trial.settle()?;
        self.unstick_ordinals()?;
        if self.verdict().is_some()
            || self.trial.world.api().manifest != self.manifest
            || self.config_awaits_a_release()
        {
            self.disturb(Disturbance::Push)?;
            self.trial.settle()?;
            self.repair_nodes_again()?;
        }
        self.approve_all()?;
        self.repair_nodes_again()?;
        self.delete_unstaged_pods()?;
        self.delete_pods_left_behind()?;
        self.trial.check_ending()
    }

    /// Mends a ConfigMap that is bad or missing, a predecessor that has failed, and a PodDisruptionBudget that can
    /// allow nothing.
    fn mend_features(&mut self) -> Checked {
        let api = self.trial.world.api();
        let value = api.config.value(&api.names.config_map);
        if api.config.is_used && value.is_none_or(|it| api.config.effects.contains_key(it)) {
            self.edit(Edit::Config)?;
        }
        self.trial.apply(Event::ReloadConfig)?;
        let predecessor = &self.trial.world.api().predecessor;
        let mut verdicts = predecessor
            .rollout
            .iter()
            .flat_map(|it| &it.status.failed_revisions);
        if verdicts.any(|it| it.revision == predecessor.asked) {
            self.push_to_predecessor(Behaviour::Healthy)?;
        }
        let api = self.trial.world.api();
        let desired = api.workload.as_ref().map_or(0, |it| it.desired);
        match &api.disruption_budget {
            Some((budget, _)) if budget.needs(self.form.kind, desired) >= desired => {
                self.trial.apply(Event::Budget(None))
            }
            _ => Ok(()),
        }
    }

    /// Whether the template lacks the stamp that it should have. After a rollback, or under `NextRelease`, that takes
    /// a release.
    fn config_awaits_a_release(&self) -> bool {
        let api = self.trial.world.api();
        let live = api.config.value(&api.names.config_map);
        Image::split(&api.revision).1 != live.filter(|_| self.spec.stage_config.is_some())
    }

    /// The status asks for this where the budget lets no available pod go.
    fn delete_unstaged_pods(&mut self) -> Checked {
        for _ in 0..MOST_APPROVALS {
            let api = self.trial.world.api();
            let fails = |pod: &&Pod| pod.fault_reason.is_some() && pod.revision != api.revision;
            let failing = api.all_pods().filter(fails).count();
            let has_no_room = api.workload.iter().any(|it| {
                let least = usize::from(it.budget.max_surge.is_zero());
                it.budget.max_unavailable.floor(it.desired).max(least) <= failing
            });
            let unstaged = api.all_pods().filter(|pod| pod.reads_live_config());
            let nodes: Vec<_> = unstaged.filter_map(|pod| pod.node.clone()).collect();

            if !Exemption::PodPolicyFailsOpen.applies(has_no_room && !nodes.is_empty()) {
                break;
            }
            nodes
                .into_iter()
                .try_for_each(|node| self.trial.apply(Event::Evict(node)))?;
            self.approve_all()?;
        }
        Ok(())
    }

    /// A template that is kept out gets a warning, which asks for a fix.
    fn apply_or_fix(&mut self) -> Checked {
        self.apply_manifest()?;
        match self.trial.world.api().manifest.image == self.manifest.image {
            true => Ok(()),
            false => self.disturb(Disturbance::Push),
        }
    }

    /// The status says so if no pod is available. Under the user's own `OnDelete`, nothing else would
    /// replace one that a release has skipped.
    fn delete_pods_left_behind(&mut self) -> Checked {
        let api = self.trial.world.api();
        let status = api.rollout.iter().map(|rollout| &rollout.status);
        let blockers = status
            .filter(|status| status.release.is_none())
            .flat_map(|status| &status.blockers);
        let is_old = |node: &String| {
            api.pods_on(node)
                .iter()
                .any(|pod| pod.revision != api.revision)
        };
        let nodes: Vec<_> = blockers
            .filter_map(|blocker| blocker.node.clone())
            .filter(is_old)
            .collect();
        let on_delete = api.manifest.rolling_update.is_none() && api.form.kind != Kind::Deployment;
        if Exemption::OwnOnDelete.applies(on_delete && !nodes.is_empty()) {
            nodes
                .into_iter()
                .try_for_each(|node| self.trial.apply(Event::Evict(node)))?;
            self.trial.settle()?;
        }
        Ok(())
    }

    /// Under `WaitForDrain`, drains every node and gives it back, for as long as that moves the release on.
    fn drain_by_hand(&mut self) -> Checked {
        for _ in 0..MOST_APPROVALS {
            let awaits = self.features.prepare_mode == Some(PrepareMode::WaitForDrain)
                && self.release().is_some_and(|it| it.gate.is_none());
            if !awaits {
                break;
            }
            for cordoned in [true, false] {
                for node in Vec::from_iter(self.trial.world.api().nodes.keys().cloned()) {
                    self.trial.apply(Event::Cordon(node, cordoned))?;
                }
                self.trial.settle()?;
            }
        }
        Ok(())
    }

    pub(super) fn approve_all(&mut self) -> Checked {
        for _ in 0..MOST_APPROVALS {
            self.trial.settle()?;
            self.drain_by_hand()?;
            let gate = self.release().and_then(|release| release.gate.as_ref());
            let rollout = self.trial.world.api().rollout.as_ref();
            let approved = rollout.and_then(|it| it.metadata.annotation(names::APPROVED));
            if gate.is_none_or(|gate| approved == Some(gate)) {
                break;
            }
            self.disturb(Disturbance::Approve)?;
        }
        Ok(())
    }

    /// Below its partition, a StatefulSet brings a bad current revision back for ever, and with no hold
    /// nothing replaces a pod that is stuck. The way out of both is through zero replicas.
    fn unstick_ordinals(&mut self) -> Checked {
        let api = self.trial.world.api();
        let Some(workload) = &api.workload else {
            return Ok(());
        };
        let Shape::StatefulSet(ordinals) = &workload.shape else {
            return Ok(());
        };
        let bad_current = api.behaviour_of(&ordinals.current) != Behaviour::Healthy;
        let stuck = api.all_pods().any(|pod| {
            let surplus = api.form.index(&pod.name) >= Some(workload.desired);
            pod.fault_reason.is_some()
                && (surplus
                    || bad_current
                    || workload.hold.is_none()
                    || pod.revision == ordinals.current)
        });
        if Exemption::StuckOrdinals.applies(stuck) {
            let replicas = std::mem::take(&mut self.form.replicas);
            self.apply_or_fix()?;
            self.trial.settle()?;
            // Two unready pods stop an ordered StatefulSet from scaling down.
            let nodes: Vec<_> = self.trial.world.api().pods.keys().cloned().collect();
            for node in nodes {
                self.trial.apply(Event::Evict(node))?;
            }
            self.trial.settle()?;
            self.form.replicas = replicas;
            self.apply_manifest()?;
            self.trial.settle()?;
        }
        Ok(())
    }

    /// Until a fix is released, a mended node gets the stable pod, which may be what kills it.
    fn repair_nodes_again(&mut self) -> Checked {
        if self
            .trial
            .world
            .api()
            .nodes
            .values()
            .any(|node| !node.ready)
        {
            self.repair_nodes()?;
            self.trial.settle()?;
        }
        Ok(())
    }

    /// A pod that would take its node down again is deleted first. So is a failing pod if a step has
    /// a selector: it may use up the budget where that step must not replace it.
    fn repair_nodes(&mut self) -> Checked {
        let api = self.trial.world.api();
        let steps = &self.spec.strategy.canary.steps;
        let selective = steps.iter().any(|step| step.node_selector.is_some());
        let mut repairs = Vec::new();
        for (name, node) in &api.nodes {
            let troubled = api
                .pods_on(name)
                .iter()
                .any(|pod| pod.fault_reason.is_some());
            // A node with no pod has had no chance to show its fault.
            if troubled
                || api.pods_on(name).is_empty()
                || !node.ready
                || self.form.kind != Kind::DaemonSet
            {
                repairs.push(Event::Sick(name.clone(), false));
            }
            let hopeless = api.pods_on(name).iter().any(|pod| {
                // A pod that reads the live config may not behave as its revision does.
                let own = api.behaviour(pod).map(|(behaviour, _)| behaviour);
                own.into_iter()
                    .chain([api.behaviour_of(&pod.revision)])
                    .any(|it| {
                        matches!(
                            it,
                            Behaviour::KillsNodeAfter(_) | Behaviour::BreaksNetworkAfter(_)
                        )
                    })
                    || selective && (pod.fault_reason.is_some() || !node.ready)
            });
            if hopeless {
                repairs.push(Event::Evict(name.clone()));
            }
            if !node.ready {
                repairs.push(Event::NodeReady(name.clone(), true));
            }
        }
        repairs
            .into_iter()
            .try_for_each(|repair| self.trial.apply(repair))
    }
}
