//! The faults stop, and an operator does no more than the status asks for. The release must end.

use tranche_api::Kind;
use tranche_planner::objects::Shape;
use tranche_protocol::names;

use super::disturbance::Disturbance;
use super::history::History;
use crate::check::{Checked, Exemption};
use crate::model::{Behaviour, Event};

/// More than any history has gates.
const MOST_APPROVALS: usize = 8;

impl History {
    pub(super) fn recover(&mut self) -> Checked {
        self.trial.apply(Event::PolicyUp(true))?;
        self.trial.apply(Event::PrometheusUp(true))?;
        self.trial.apply(Event::RegistryUp(true))?;
        let nodes: Vec<_> = self.trial.world.api().nodes.keys().cloned().collect();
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
        (self.spec.disabled, self.spec.strategy.paused) = (false, false);
        (self.form.paused, self.form.partition) = (false, 0);
        self.apply_spec()?;
        self.apply_or_fix()?;
        self.trial.settle()?;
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
        if self.verdict().is_some() || self.trial.world.api().manifest != self.manifest {
            self.disturb(Disturbance::Push)?;
            self.trial.settle()?;
            self.repair_nodes_again()?;
        }
        self.approve_all()?;
        self.repair_nodes_again()?;
        self.delete_pods_left_behind()?;
        self.trial.check_ending()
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
                .any(|pod| pod.revision != api.manifest.image.name)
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

    fn approve_all(&mut self) -> Checked {
        for _ in 0..MOST_APPROVALS {
            self.trial.settle()?;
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
        let current = api.images.get(&ordinals.current);
        let bad_current = current.is_some_and(|image| image.behaviour != Behaviour::Healthy);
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
                let behaviour = api.images[&pod.revision].behaviour;
                matches!(
                    behaviour,
                    Behaviour::KillsNodeAfter(_) | Behaviour::BreaksNetworkAfter(_)
                ) || selective && (pod.fault_reason.is_some() || !node.ready)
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
