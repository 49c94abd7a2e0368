//! The user's objects and their change, as events of the model.

use tranche_api::{Kind, Span, Spec, Step};
use tranche_manifest::namespace_of;
use tranche_planner::objects::{Budget, Node, Shape, Workload};
use tranche_protocol::amount::Amount;
use tranche_protocol::placement::{Fit, Taint};
use tranche_sim::model::{Behaviour, Event, Form, Image, Manifest, Names, Second, Steady};

use crate::change::Change;
use crate::request::{Fault, Field, Options, Problem, Request, within};
use crate::subject::Subject;

pub const MOST_REPLICAS: usize = 1000;
const POD_STOP: Second = 5;
/// The content of the ConfigMap, before and after. With an image, each is part of a revision's name.
const OLD_CONFIG: &str = "c1";
pub const NEW_CONFIG: &str = "c2";

pub struct Script {
    pub names: Names,
    pub conditions: Steady,
    /// The workload's, once the change is applied.
    pub form: Form,
    pub min_ready: Span,
    pub nodes: Vec<Node>,
    /// What has happened before the change. The cluster comes to rest after each group.
    pub history: Vec<Vec<Event>>,
    pub change: Vec<Event>,
    pub changes_template: bool,
    pub stages_config: bool,
    pub reloads: bool,
}

impl Script {
    /// The history of a cluster that has no Tranche.
    pub fn native_history(&self) -> Vec<Vec<Event>> {
        let is_ours = |group: &Vec<Event>| matches!(group[..], [Event::ApplyRollout(_)]);
        let groups = self.history.iter().filter(|group| !is_ours(group));
        groups.cloned().collect()
    }
}

/// `None` for a kind that the model lacks.
pub fn write(
    request: &Request,
    options: &Options,
    subject: &Subject,
    change: &Change,
    nodes: &[Node],
) -> Result<Option<Script>, Problem> {
    let kind = subject.kind();
    if kind == Kind::CloneSet {
        return Ok(None);
    }
    let (old, old_form) = as_modelled(
        kind,
        &subject.workload,
        Image::new("v1", Behaviour::Healthy),
    )?;
    let edits_config = !change.config_maps.is_empty();
    let (image_fault, config_fault) = match request.fault {
        Fault::NeverPulls if !change.changes_template => {
            let message = "only a ConfigMap changes, so no image is pulled; choose another outcome";
            return Err(Field::Image.problem(message));
        }
        fault if edits_config && fault != Fault::NeverPulls => (Fault::None, fault),
        fault => (fault, Fault::None),
    };
    let image = match change.changes_template {
        true => Image::new("v2", image_fault.into()),
        false => old.image.clone(),
    };
    let (new, form) = as_modelled(kind, &change.workload, image)?;
    let nodes = hosts(nodes, old_form);
    let spec = spec_as_modelled(&subject.rollout.spec, change.is_staged);
    let config = |value: &str| edits_config.then(|| Event::EditConfig(value.into()));
    // An effect of the config hides that of the image.
    let effect = (config_fault != Fault::None)
        .then(|| Event::ConfigEffect(NEW_CONFIG.into(), config_fault.into()));
    let tolerant = Event::Tolerant(
        kind.has_a_pod_per_node() && tolerates_dead_nodes(&subject.workload, &nodes),
    );
    let install = [
        Event::Pinning(options.pinning),
        tolerant,
        quick_start(&old, old_form),
    ];
    // A node that is down got its pod while it was still up.
    let down = nodes.iter().filter(|node| !node.ready);
    let history = vec![
        nodes.iter().cloned().map(join).collect(),
        effect
            .into_iter()
            .chain(config(OLD_CONFIG))
            .chain(install)
            .collect(),
        Vec::from_iter(change.is_staged.then(|| first_staging(&spec))),
        vec![Event::ApplyAs(old, old_form)],
        Vec::from_iter(down.map(|node| Event::NodeReady(node.name.clone(), false))),
        vec![Event::ApplyRollout(spec.into())],
    ];
    let pod_start = within("seconds for a pod to start", request.pod_start, 1..=3600)?;
    Ok(Some(Script {
        names: names(subject, change),
        conditions: Steady {
            pod_start: pod_start.into(),
            pod_stop: POD_STOP,
        },
        form,
        min_ready: subject.workload.min_ready.max(new.min_ready),
        nodes,
        history,
        change: Vec::from_iter(
            config(NEW_CONFIG)
                .into_iter()
                .chain([Event::ApplyAs(new, form)]),
        ),
        changes_template: change.changes_template,
        stages_config: change.is_staged,
        reloads: options.reloads && edits_config,
    }))
}

/// Whether Kubernetes still wants a pod on a node that is down. That pod is unavailable, so it uses up the budget of a
/// native update.
fn tolerates_dead_nodes(workload: &Workload, nodes: &[Node]) -> bool {
    let taint = Taint {
        key: "node.kubernetes.io/unreachable".into(),
        value: String::new(),
        effect: "NoSchedule".into(),
    };
    let dead = nodes.first().map(|node| Node {
        taints: vec![taint],
        ..node.clone()
    });
    dead.is_some_and(|node| workload.placement.fit(&node) == Fit::Wanted)
}

pub fn join(node: Node) -> Event {
    Event::Join(Node {
        ready: true,
        ..node
    })
}

fn names(subject: &Subject, change: &Change) -> Names {
    let (rollout, usual) = (&subject.rollout.metadata, Names::default());
    let written = Some(rollout.namespace.as_str()).filter(|it| !it.is_empty());
    Names {
        namespace: (written.or(namespace_of(&subject.object))).map_or(usual.namespace, Into::into),
        workload: subject.workload.name.clone(),
        rollout: rollout.name.clone(),
        config_map: change
            .config_maps
            .first()
            .cloned()
            .unwrap_or(usual.config_map),
    }
}

/// The model's template says nothing of placement. That is settled by now, so the taints are dropped.
/// Replicas get no more nodes than they fill, so that a node which dies has a pod.
fn hosts(nodes: &[Node], form: Form) -> Vec<Node> {
    let most = match form.kind.has_a_pod_per_node() {
        true => nodes.len(),
        false => form.replicas.max(2),
    };
    let untainted = |node: &Node| Node {
        taints: Vec::new(),
        ..node.clone()
    };
    nodes.iter().take(most).map(untainted).collect()
}

fn as_modelled(kind: Kind, workload: &Workload, image: Image) -> Result<(Manifest, Form), Problem> {
    let mut form = Form {
        kind,
        ..Form::default()
    };
    if !kind.has_a_pod_per_node() {
        form.replicas = workload.desired;
        if !(1..=MOST_REPLICAS).contains(&form.replicas) {
            let message = format!("a rehearsal needs between 1 and {MOST_REPLICAS} replicas");
            return Err(Field::Workload.problem(message));
        }
    }
    let rolls = match &workload.shape {
        Shape::Deployment { paused, recreate } => {
            form.paused = *paused;
            !recreate
        }
        Shape::StatefulSet(ordinals) => {
            (form.partition, form.start) = (ordinals.floor, ordinals.start);
            form.parallel = !ordinals.ordered;
            ordinals.partition.is_some()
        }
        Shape::DaemonSet | Shape::CloneSet(_) => workload.rolls_natively,
    };
    let manifest = Manifest {
        image,
        rolling_update: rolls.then_some(workload.budget),
        min_ready: workload.min_ready,
        history_limit: 10,
    };
    Ok((manifest, form))
}

/// The model has no routes, and its one ConfigMap stands for all that change.
fn spec_as_modelled(spec: &Spec, stages_config: bool) -> Spec {
    let mut spec = spec.clone();
    spec.stage_config = stages_config.then(Default::default);
    let canary = &mut spec.strategy.canary;
    canary.traffic_routings.clear();
    for step in &mut canary.steps {
        (step.traffic, step.matches) = (None, None);
    }
    spec
}

/// The workload with nothing that would slow its start, which is not shown.
fn quick_start(manifest: &Manifest, form: Form) -> Event {
    let manifest = Manifest {
        rolling_update: Some(Budget {
            max_unavailable: Amount::Percent(100),
            ..Budget::default()
        }),
        min_ready: Span::default(),
        ..manifest.clone()
    };
    let form = Form {
        paused: false,
        partition: 0,
        parallel: true,
        ..form
    };
    Event::ApplyAs(manifest, form)
}

/// A Rollout that takes every pod to a snapshot of its config, with no gate.
fn first_staging(spec: &Spec) -> Event {
    let mut first = Spec {
        workload_ref: spec.workload_ref.clone(),
        stage_config: spec.stage_config.clone(),
        ..Spec::default()
    };
    first.strategy.canary.steps.push(Step::REST);
    Event::ApplyRollout(first.into())
}
