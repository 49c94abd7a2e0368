//! What users and fate do to the cluster.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::json;
use tranche_api::{Meta, Rollout, Spec};
use tranche_planner::decision::patch;
use tranche_planner::objects::{Node, Pod, Workload};
use tranche_planner::traffic::objects::NetworkKind;
use tranche_planner::view::cluster_rules::ClusterRules;
use tranche_protocol::{names, selection};

use tranche_protocol::config_source::ConfigKind;

use super::agenda::Task;
use super::api::{Api, Change};
use super::clock::{Second, timestamp};
use super::conditions::{Conditions, Delay, Steady, Watch};
use super::manifest::{Behaviour, BudgetSpec, Form, Manifest, Names, PREDECESSOR};
use super::other_pods::OtherPods;
use super::worker::Driver;
use super::world::{Moment, World};
use super::writer::{Bystander, Writer};
use super::{config, cordons, disruption, requests, routes, workload};

/// How long the controller takes to give up a connection that has gone silent.
const SILENCE: Second = 45;
/// How long a Node looks Ready after its kubelet has died.
const NODE_MONITOR_GRACE: Second = 50;

/// An event that names something absent, or that the policy refuses, changes nothing.
#[derive(Debug, Clone)]
pub enum Event {
    /// Creates the workload, or changes it.
    Apply(Manifest),
    /// The same, with a form other than the last one. A workload that exists must keep its kind.
    ApplyAs(Manifest, Form),
    /// The same, sent whole, as `kubectl replace` does.
    Replace(Manifest, Form),
    /// Sets the replicas, as an autoscaler does.
    Scale(usize),
    DeleteWorkload,
    /// Ends the hold with the marker, by hand.
    Release,
    /// Puts the stable template back with a guard, as the plugin does.
    Abort,
    /// Creates the Rollout, or changes its spec.
    ApplyRollout(Box<Spec>),
    /// Creates another Rollout for the same workload.
    AddRival(Box<Spec>),
    /// Deletes the Rollout that does not rule.
    DeleteRival,
    /// Sets an annotation on the Rollout, as the plugin's verbs do.
    Annotate(&'static str, String),
    DeleteRollout,
    /// Deletes the Rollout and strips its finalizer.
    PurgeRollout,
    Join(Node),
    Leave(String),
    NodeReady(String, bool),
    /// The kubelet dies, which Kubernetes is slow to notice.
    KillKubelet(String),
    /// The kubelet turns a DaemonSet's next so many pods away.
    Full(String, u32),
    /// Tranche's own leader runs on this node.
    Critical(String),
    Cordon(String, bool),
    /// The nodes that no drain can empty.
    Stubborn(BTreeSet<String>),
    /// Whether every pod on this node crash-loops.
    Sick(String, bool),
    /// The containers on this node restart once.
    Restart(String),
    /// Every lent pod turns unready, until its node is next looked at.
    BreakLentPods,
    /// Deletes the pods on this node.
    Evict(String),
    /// Writes to a field that Tranche does not read, on the workload and on the pods on this node.
    Touch(String),
    /// Whether admission refuses the pods of this image.
    Refuse(String, bool),
    /// The connection of this watch goes silent.
    Silence(Watch),
    Pinning(bool),
    /// Whether a policy stages the first install of a DaemonSet that is created from now on.
    StageFirstInstalls(bool),
    /// Creates the Rollout that the policy of this name keeps.
    KeepRollout(String, Box<Spec>),
    /// The freeze and the limits on concurrent releases, which the controller hears of at once.
    Rules(ClusterRules),
    /// Another world of the cluster has left a queue, or lost its workload.
    ReleasesChanged,
    /// Sets or removes the annotation that lets a write take the pod off nodes.
    AllowNarrowing(bool),
    /// Whether the pods tolerate every taint. It is set before any node goes down.
    Tolerant(bool),
    CompletesOnDelete(bool),
    PolicyUp(bool),
    PrometheusUp(bool),
    RegistryUp(bool),
    /// Writes the one value of the ConfigMap. A workload that is applied after the first of these mounts it.
    EditConfig(String),
    DeleteConfig,
    /// Makes it a Secret or a ConfigMap. This comes before the first edit.
    KeepConfigIn(ConfigKind),
    /// How the user's tool writes from now on.
    WriteAs(Writer),
    /// A second writer edits the workload.
    Intrude(Bystander),
    /// Applies a Service, and a route of this kind for this path.
    ApplyRoute(NetworkKind, String),
    /// Undoes a release's routing by hand.
    FreeRoute,
    /// Applies the PodDisruptionBudget, or deletes it.
    Budget(Option<BudgetSpec>),
    /// Something happens to the workload that releases first.
    ToPredecessor(Box<Event>),
    /// What this value will do to each pod that reads it.
    ConfigEffect(String, Behaviour),
    /// Every pod reads what it has mounted again.
    ReloadConfig,
    ConfigQuotaFull(bool),
    KillController,
    /// Puts other workloads' pods on the nodes.
    Populate(Box<OtherPods>),
}

impl<C: Conditions> World<C> {
    pub fn apply(&mut self, event: Event) -> Moment {
        let api = &mut self.api;
        let now = timestamp(api.now);
        match event {
            Event::Apply(manifest) => _ = workload::apply(api, manifest, api.form, false),
            Event::ApplyAs(manifest, form) => _ = workload::apply(api, manifest, form, false),
            Event::Replace(manifest, form) => _ = workload::apply(api, manifest, form, true),
            Event::Scale(replicas) => {
                let patch = json!({"spec": {"replicas": replicas}});
                if api.workload.is_some() && workload::patch(api, &patch, "autoscaler").is_ok() {
                    api.form.replicas = replicas;
                }
            }
            Event::DeleteWorkload => api.remove_workload(),
            Event::Release => {
                if let Some(held) = api.workload.clone() {
                    _ = workload::patch(api, &patch::release(&held), "kubectl-annotate");
                }
            }
            Event::Abort => _ = abort(api),
            Event::ApplyRollout(spec) => match &api.rollout {
                Some(rollout) if rollout.spec == *spec => {}
                Some(_) => api.edit_rollout(|rollout| {
                    rollout.spec = *spec;
                    rollout.metadata.generation += 1;
                }),
                None => create_rollout(api, *spec),
            },
            Event::AddRival(spec) => create_rollout(api, *spec),
            Event::DeleteRival => {
                let ruling = |it: &Rollout| {
                    api.rollout
                        .as_ref()
                        .is_some_and(|ruler| ruler.metadata.uid == it.metadata.uid)
                };
                if let Some(mut rival) = api
                    .rollouts
                    .values()
                    .find(|it| !ruling(it))
                    .map(|it| Rollout::clone(it))
                {
                    rival.metadata.deletion_timestamp = Some(now);
                    api.put_rollout(rival);
                }
            }
            Event::Annotate(key, value) => api.edit_rollout(|rollout| {
                rollout.metadata.annotations.insert(key.into(), value);
            }),
            Event::DeleteRollout => {
                api.edit_rollout(|rollout| rollout.metadata.deletion_timestamp = Some(now));
            }
            Event::PurgeRollout => api.edit_rollout(|rollout| {
                rollout.metadata.deletion_timestamp = Some(now);
                rollout.metadata.finalizers.clear();
            }),
            Event::Join(node) => api.put_node(Node {
                created: now,
                ..node
            }),
            Event::Leave(name) => api.remove_node(&name),
            Event::NodeReady(name, ready) => {
                api.edit_node(&name, |node| (node.ready, node.complaint) = (ready, None));
                self.kubelets.dead.remove(&name);
                self.tend_all(&name);
            }
            Event::KillKubelet(name) => {
                let noticed = api.now + NODE_MONITOR_GRACE;
                self.agenda.add(noticed, Task::MarkUnknown(name.clone()));
                self.kubelets.dead.insert(name);
            }
            Event::Full(name, pods) => _ = self.kubelets.full.insert(name, pods),
            Event::EditConfig(value) => {
                api.config.is_used = true;
                api.config.edits.insert(api.version + 1, value.clone());
                config::put(api, &api.names.config_map.clone(), value, None);
            }
            Event::KeepConfigIn(kind) => api.config.kind = kind,
            Event::DeleteConfig => config::remove(api, &api.names.config_map.clone()),
            Event::WriteAs(writer) => api.writer = writer,
            Event::Intrude(bystander) => {
                if api.workload.is_some() {
                    _ = workload::write_as(api, bystander);
                }
            }
            Event::ApplyRoute(kind, path) => _ = routes::apply(api, kind, &path),
            Event::FreeRoute => routes::free(api),
            Event::Budget(spec) => disruption::apply(api, spec),
            Event::ToPredecessor(event) => self.apply_to_predecessor(*event),
            Event::ConfigEffect(value, effect) => _ = api.config.effects.insert(value, effect),
            Event::ReloadConfig => {
                let pods = api.pods.values().flatten();
                let changed = pods.filter(|pod| api.config.read(pod, api.now));
                for task in changed.map(Task::tend).collect::<Vec<_>>() {
                    self.schedule(Delay::PodStart, task);
                }
            }
            Event::ConfigQuotaFull(full) => api.config.full = full,
            Event::Critical(name) => api.critical_nodes = [name].into(),
            Event::RegistryUp(up) => {
                api.registry_down = !up;
                let waiting = api
                    .all_pods()
                    .filter(|pod| pod.unstarted && !pod.unreported);
                for task in waiting.map(Task::tend).collect::<Vec<_>>() {
                    self.schedule(Delay::PodStart, task);
                }
            }
            Event::Cordon(name, cordoned) => {
                cordons::by_hand(api, &name, cordoned);
                self.controller.ask_again();
            }
            Event::Stubborn(nodes) => {
                api.tenants.set_stubborn(nodes, api.now);
                self.controller.ask_again();
            }
            Event::Sick(name, sick) => {
                self.tend_all(&name);
                match sick {
                    true => self.kubelets.sick.insert(name),
                    false => self.kubelets.sick.remove(&name),
                };
            }
            Event::Restart(name) => {
                for mut pod in api.pods_on(&name).to_vec() {
                    if pod.ready_since.take().is_some() {
                        pod.restarts += 1;
                        api.put_pod(pod);
                    }
                }
            }
            Event::BreakLentPods => {
                for pod in api
                    .all_pods()
                    .filter(|pod| pod.lent_to.is_some())
                    .cloned()
                    .collect::<Vec<_>>()
                {
                    api.put_pod(Pod {
                        ready_since: None,
                        fault_reason: Some("CrashLoopBackOff".into()),
                        ..pod
                    });
                }
            }
            Event::Evict(name) => {
                for pod in api.pods_on(&name).to_vec() {
                    api.delete_pod(pod);
                }
            }
            Event::Touch(name) => {
                for pod in api.pods_on(&name).to_vec() {
                    api.put_pod(pod);
                }
                if let Some(workload) = api.workload.clone() {
                    api.touch_workload(Workload::clone(&workload));
                }
            }
            Event::Refuse(image, refused) => {
                match refused {
                    true => api.refused.insert(image),
                    false => api.refused.remove(&image),
                };
                // Events expire, and Kubernetes tries again.
                api.refusals = Default::default();
                api.record(Change::Refusal);
                self.schedule(Delay::Native, Task::Sync);
            }
            Event::Silence(watch) => self.controller.silence(watch, api.now + SILENCE),
            Event::CompletesOnDelete(on) => api.completes_on_delete = on,
            Event::Tolerant(on) => api.tolerant = on,
            Event::AllowNarrowing(on) => {
                let patch = json!({"metadata": {"annotations": {names::ALLOW_NARROWING: on.then_some("true")}}});
                if api.workload.is_some() {
                    _ = workload::patch(api, &patch, "kubectl-annotate");
                }
            }
            Event::StageFirstInstalls(on) => api.stages_first_installs = on,
            Event::KeepRollout(policy, spec) => {
                let subject = &spec.workload_ref;
                let name = selection::rollout_name(subject.kind.name(), &subject.name);
                put_new_rollout(
                    api,
                    name,
                    [(names::POLICY_LABEL.into(), policy)].into(),
                    *spec,
                );
            }
            Event::Rules(rules) => {
                api.rules = rules;
                self.controller.each_worker(Driver::rules_changed);
            }
            Event::ReleasesChanged => self.controller.each_worker(Driver::releases_changed),
            Event::Pinning(on) => api.pinning = on,
            Event::PolicyUp(up) => api.policy_down = !up,
            Event::PrometheusUp(up) => {
                api.prometheus_down = !up;
                self.controller.ask_again();
            }
            Event::Populate(pods) => api.other_pods = *pods,
            Event::KillController => self.controller.die(api.now, &mut self.conditions),
        }
        self.publish(None)
    }

    fn apply_to_predecessor(&mut self, event: Event) {
        if let Event::ApplyAs(manifest, _) = &event {
            self.api.predecessor.asked.clone_from(&manifest.image.name);
        }
        let world = self.predecessor.get_or_insert_with(|| {
            let names = Names {
                workload: PREDECESSOR.into(),
                rollout: PREDECESSOR.into(),
                ..Names::default()
            };
            Box::new(
                World::new(Steady {
                    pod_start: 5,
                    pod_stop: 1,
                })
                .with_names(names),
            )
        });
        world.api.now = self.api.now;
        let moment = world.apply(event);
        self.follow_predecessor(moment);
    }
}

fn abort(api: &mut Api) -> Option<()> {
    let (workload, status) = (api.workload.as_ref()?, &api.rollout.as_ref()?.status);
    let stable = api.revisions.iter().find(|it| {
        it.owner.as_ref() == Some(&workload.uid)
            && status.stable_revision.as_ref() == Some(&it.hash)
            && it.template != workload.template
    });
    let given_up = status
        .release
        .as_ref()
        .filter(|it| !it.rollback)
        .map(|it| it.id.clone());
    // A first install has nothing to go back to, so the annotation is all.
    if !workload.is_first_install(status) {
        requests::revert(api, &stable?.clone(), true).ok()?;
    }
    if let Some(id) = given_up {
        api.edit_rollout(|rollout| {
            _ = rollout
                .metadata
                .annotations
                .insert(names::ABORTED.into(), id)
        });
    }
    api.notes.push("abort");
    Some(())
}

/// There are two names to be had.
fn create_rollout(api: &mut Api, spec: Spec) {
    if let Some(name) = [api.names.rollout.clone(), "added".into()]
        .into_iter()
        .find(|name| !api.rollouts.contains_key(name))
    {
        put_new_rollout(api, name, BTreeMap::new(), spec);
    }
}

fn put_new_rollout(api: &mut Api, name: String, labels: BTreeMap<String, String>, spec: Spec) {
    let metadata = Meta {
        name,
        namespace: api.names.namespace.clone(),
        uid: api.unique(&format!("rollout-of-{}", api.names.workload)),
        generation: 1,
        creation_timestamp: Some(timestamp(api.now)),
        labels,
        ..Meta::default()
    };
    api.put_rollout(Rollout {
        metadata,
        spec,
        ..Rollout::default()
    });
}
