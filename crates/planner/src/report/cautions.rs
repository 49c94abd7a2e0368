//! What a hold cannot protect in a pod template, and what a release could not see or do.

use std::collections::BTreeSet;

use serde_json::Value;
use tranche_api::{PrepareMode, PrepareNode, Rollout, Span};
use tranche_protocol::config_references;
use tranche_protocol::config_source::{ConfigKind, ConfigSource};
use tranche_protocol::text::{excerpt, some_of};

use crate::objects::Workload;
use crate::view::input::Fleet;

/// Kubernetes takes 50 s to notice that a kubelet is gone, and looks every 5 s.
const TIME_TO_SEE_A_NODE_FAIL: Span = Span::seconds(60);

/// Every warning about releasing `template` in place of `old`, where `staged` are the keys of what is staged.
pub fn of_release(
    rollout: &Rollout,
    fleet: &Fleet<'_>,
    old: Option<&Value>,
    template: &Value,
    staged: &[String],
) -> Vec<String> {
    let mut warnings = Vec::new();
    if !fleet.can_be_staged() {
        warnings.push("The strategy Recreate cannot be staged: after one approval, Kubernetes replaces every pod at once.".into());
    }
    warnings.extend(match &rollout.spec.strategy.canary.prepare_node {
        Some(it) => Some(of_preparing(it)),
        None => of_on_delete(fleet.workload),
    });
    warnings.extend(with_staged_config(old, template, staged));
    if !staged.is_empty() {
        warnings.push("While Kubewarden is down, a new pod reads the live config.".into());
    }
    warnings.extend(of_staging(rollout, template, staged));
    warnings.extend(of_steps(rollout, fleet, template));
    warnings
}

fn of_preparing(settings: &PrepareNode) -> String {
    let timeout = settings.timeout();
    match settings.mode {
        PrepareMode::Drain => format!("Each node is cordoned and drained before its pod is replaced. That may take {timeout}, which the duration leaves out."),
        PrepareMode::Cordon => format!("Each node is cordoned until its pods have ended by themselves. That may take {timeout}, which the duration leaves out."),
        PrepareMode::WaitForDrain => "A node's pod is replaced only while someone else has cordoned and emptied that node, so the order and the duration are up to them.".into(),
    }
}

/// The warning for a workload whose user replaces its pods, as for a GPU driver or a FUSE mount.
pub fn of_on_delete(workload: &Workload) -> Option<String> {
    workload.is_replaced_by_hand().then(|| format!(
        "{} has the strategy OnDelete, which is often chosen because a restart harms other pods on the node. A release deletes its pods all the same, and drains no node unless the Rollout has spec.strategy.canary.prepareNode.",
        workload.name
    ))
}

/// Warnings about releasing `new`. Without `old`, every reference is taken to be unchanged.
pub fn cautions(old: Option<&Value>, new: &Value) -> Vec<String> {
    with_staged_config(old, new, &[])
}

/// The same, where `staged` are the keys of what is staged.
pub fn with_staged_config(old: Option<&Value>, new: &Value, staged: &[String]) -> Vec<String> {
    let (before, after) = (references(old.unwrap_or(new)), references(new));
    let shared = after.intersection(&before).filter(|(kind, name)| {
        staged
            .iter()
            .all(|key| ConfigSource::of(key).object() != (*kind, name))
    });
    let shared = shared.map(|(kind, name)| {
        let advice = if *kind == ConfigKind::ConfigMap { "" } else { ".secrets" };
        let kind = kind.name();
        format!("Old and new pods share the {kind} {name}. A change to it is not staged and is not rolled back; see spec.stageConfig{advice}.")
    });
    let containers = new["spec"]["containers"].as_array().into_iter().flatten();
    let unprobed = containers.filter(|container| !container["readinessProbe"].is_object()).map(|container| {
        let name = container["name"].as_str().unwrap_or_default();
        format!("The container {name} has no readiness probe, so it counts as ready as soon as it starts, working or not.")
    });
    shared.chain(unprobed).chain(of_mutable_tags(new)).collect()
}

/// Warnings about what staging leaves out.
fn of_staging(rollout: &Rollout, template: &Value, staged: &[String]) -> Vec<String> {
    let config_maps = config_references::references(template, ConfigKind::ConfigMap);
    let of_key = |key: &String| match ConfigSource::of(key) {
        ConfigSource::ConfigMap(name) => {
            let keys = BTreeSet::from_iter(config_maps.get(name)?.keys.clone()?);
            Some(format!(
                "Of the ConfigMap {name}, the template refers to these keys, and only they are staged: {}. If the agent reads others through the API, list it in spec.stageConfig.include.",
                Vec::from_iter(keys).join(", ")
            ))
        }
        ConfigSource::Included(name) => {
            let naming =
                config_references::texts_naming(template, &rollout.metadata.namespace, name);
            Some(match some_of(naming.iter().map(|it| excerpt(it))) {
                Some(naming) => format!(
                    "Every key of the ConfigMap {name} is staged, as a pod gets its snapshot's name in: {naming}."
                ),
                None => format!(
                    "No argument or variable names the ConfigMap {name}. An edit is released in steps, but every pod that starts reads its live content, and a person must revert a bad edit."
                ),
            })
        }
        ConfigSource::Secret(name) => Some(format!(
            "A rollback brings back the earlier content of the Secret {name}, even if that credential has been revoked."
        )),
    };
    let secrets = config_references::references(template, ConfigKind::Secret);
    let asked = rollout.spec.stage_config.iter().flat_map(|it| &it.secrets);
    let unused = asked.filter(|name| !secrets.contains_key(*name));
    let unused = unused.map(|name| format!("No volume or variable of the template refers to the Secret {name}, so it is not staged."));
    staged.iter().filter_map(of_key).chain(unused).collect()
}

/// An image with no digest can change under the same template if it is pulled each time that a container starts.
/// Kubernetes does that by default for the tag `latest`, and for no tag.
fn of_mutable_tags(template: &Value) -> BTreeSet<String> {
    let lists = ["initContainers", "containers"].map(|list| template["spec"][list].as_array());
    let mutable = lists
        .into_iter()
        .flatten()
        .flatten()
        .filter_map(|container| {
            let image = container["image"].as_str().filter(|it| !it.contains('@'))?;
            let tag = image.rsplit('/').next()?.split_once(':').map(|it| it.1);
            (tag.is_none_or(|it| it == "latest") || container["imagePullPolicy"] == "Always")
                .then_some(image)
        });
    mutable.map(|image| format!("The image {} has a mutable tag. A push to that tag reaches any pod that starts, with no steps and no rollback. Name the image by its digest.", excerpt(image))).collect()
}

/// Warnings about releasing `template` to this fleet in these steps.
pub fn of_steps(rollout: &Rollout, fleet: &Fleet<'_>, template: &Value) -> Vec<String> {
    let mut warnings = Vec::from_iter(fleet.workload.controller.iter().map(|owner| {
        format!("The workload is controlled by {owner}. Its operator may not expect a hold, may delete pods or the workload by itself, and will write a rolled-back template again. Try a release in a test cluster first.")
    }));
    if !rollout.spec.workload_ref.kind.has_a_pod_per_node() {
        return warnings;
    }
    let (workload, steps) = (fleet.workload, &rollout.spec.strategy.canary.steps);
    let watched = steps.first().and_then(|step| step.soak());
    let watched =
        watched.map(|soak| Span::seconds(soak.seconds.saturating_add(workload.min_ready.seconds)));
    if let Some(watched) = watched.filter(|watched| *watched < TIME_TO_SEE_A_NODE_FAIL) {
        warnings.push(format!("The first step is watched for {watched}, which is too short to see a node fail. Pause for at least {TIME_TO_SEE_A_NODE_FAIL}."));
    }
    for (index, step) in steps.iter().enumerate() {
        let mut nodes = fleet.slots.iter().filter_map(|slot| slot.node);
        if let Some(selector) = step
            .node_selector
            .as_ref()
            .filter(|it| !nodes.any(|node| it.matches(&node.labels)))
        {
            warnings.push(format!("The nodeSelector of step {}, {selector}, matches none of the workload's nodes, so that step tests nothing and waits for an approval.", index + 1));
        }
    }
    let surges = steps.iter().any(|step| fleet.kind.surges(workload, step));
    if let Some(port) = host_port(template).filter(|_| surges) {
        warnings.push(format!("A new pod cannot be scheduled beside an old one that has the host port {port}, so a surge fails. Use maxUnavailable in place of maxSurge."));
    }
    warnings
}

/// On the host's network, every port of a container is the host's.
fn host_port(template: &Value) -> Option<u64> {
    let spec = &template["spec"];
    let field = if spec["hostNetwork"] == true {
        "containerPort"
    } else {
        "hostPort"
    };
    let containers = spec["containers"].as_array()?.iter();
    let ports =
        containers.flat_map(|container| container["ports"].as_array().into_iter().flatten());
    ports
        .filter_map(|port| port[field].as_u64())
        .find(|port| *port > 0)
}

/// The ConfigMaps and Secrets that a template's volumes and variables read.
fn references(template: &Value) -> BTreeSet<(ConfigKind, String)> {
    let of = |kind| {
        config_references::references(template, kind)
            .into_keys()
            .map(move |name| (kind, name))
    };
    of(ConfigKind::ConfigMap)
        .chain(of(ConfigKind::Secret))
        .collect()
}
