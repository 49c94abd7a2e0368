//! A history as lines of text.

use tranche_api::Rollout;
use tranche_planner::objects::{Pod, Workload};

use crate::model::{Change, Deed, Event, Moment, Second, timestamp};

pub fn event(now: Second, event: &Event) -> String {
    let text = match event {
        Event::AddRival(_) => "AddRival".into(),
        Event::ApplyRollout(spec) => {
            let (disabled, strategy) = (spec.disabled, serde_json::json!(spec.strategy));
            let (config, after) = (serde_json::json!(spec.stage_config), &spec.after);
            format!(
                "ApplyRollout disabled={disabled} stageConfig={config} after={after:?} {strategy}"
            )
        }
        Event::Join(node) => format!("Join({:?}, {:?})", node.name, node.labels),
        other => format!("{other:?}"),
    };
    format!("{now:>6}s {text}")
}

pub fn moment(now: Second, moment: &Moment) -> impl Iterator<Item = String> {
    let deed = moment.deed.as_ref().map(|deed| match deed {
        Deed::Planned(sight) => format!(
            "plans with pods at v{}, nodes at v{} and the Rollout at v{}",
            sight.pods, sight.nodes, sight.rollout.metadata.resource_version
        ),
        Deed::StoredStatus => "stores the status".into(),
        Deed::PerformedByRival(action, _) => format!("{} for the rival", action.name()),
        Deed::Performed(action) => {
            let pod = action.pod().map_or("", |pod| &pod.name);
            format!("{} {pod}", action.name())
        }
    });
    let deed = deed.map(|text| format!("{now:>6}s   controller: {text}"));
    let writes = moment
        .writes
        .iter()
        .map(move |write| format!("{now:>6}s     v{} {}", write.version, change(&write.change)));
    deed.into_iter().chain(writes)
}

fn flags<const N: usize>(flags: [(bool, &str); N]) -> String {
    let set = flags.into_iter().filter(|(set, _)| *set);
    set.flat_map(|(_, name)| [" ", name]).collect()
}

fn change(change: &Change) -> String {
    match change {
        Change::Pod(it) => pod(it),
        Change::GatedPod(it) => format!("{} gated", pod(it)),
        Change::PodGone(pod) | Change::GatedPodGone(pod) => format!("pod {} is gone", pod.name),
        Change::Node(node) => {
            let flags = flags([
                (!node.ready, "down"),
                (node.complaint.is_some(), "complaining"),
                (!node.taints.is_empty(), "tainted"),
                (node.cordoned, "cordoned"),
            ]);
            format!("node {}{flags}", node.name)
        }
        Change::NodeGone(name) => format!("node {name} is gone"),
        Change::Workload(it) => workload(it),
        Change::WorkloadGone(_) => "the workload is gone".into(),
        Change::Revision(it) => {
            let size = it.size.as_ref().map(|size| format!(", {size:?}"));
            format!(
                "revision {} is number {}{}",
                it.name,
                it.number,
                size.unwrap_or_default()
            )
        }
        Change::RevisionGone(name) => format!("revision {name} is gone"),
        Change::Rollout(it) => rollout(it),
        Change::RolloutGone(uid) => format!("{uid} is gone"),
        Change::ConfigMap(it) => format!("ConfigMap {}", it.name),
        Change::ConfigMapGone(name) => format!("ConfigMap {name} is gone"),
        Change::Network(key, it) => format!(
            "{key}: {:?} {} serves={}",
            it.annotations, it.spec, it.serves
        ),
        Change::NetworkGone(key) => format!("{key} is gone"),
        Change::Budget(it) => format!("the PodDisruptionBudget allows {:?}", it.allowed),
        Change::BudgetGone => "the PodDisruptionBudget is gone".into(),
        Change::Predecessor(it) => format!("first: {}", it.status.message),
        Change::Refusal => "the refusals of pods have changed".into(),
    }
}

fn pod(pod: &Pod) -> String {
    let flags = flags([
        (pod.ready_since.is_some(), "ready"),
        (pod.fault_reason.is_some(), "failing"),
        (pod.lent_to.is_some(), "lent"),
        (pod.reads_live_config(), "unstaged"),
        (pod.terminating, "terminating"),
    ]);
    let node = pod.node.as_deref().unwrap_or_default();
    format!("pod {} of {} on {node}{flags}", pod.name, pod.revision)
}

fn workload(workload: &Workload) -> String {
    let flags = flags([
        (workload.label.is_some(), "labelled"),
        (workload.hold.is_some(), "held"),
        (workload.observed, "observed"),
    ]);
    format!(
        "{} generation {} wants {}{flags} as {:?}",
        workload.uid, workload.generation, workload.desired, workload.shape
    )
}

fn rollout(rollout: &Rollout) -> String {
    let status = &rollout.status;
    let release = status.release.as_ref().map(|it| {
        let waiting = it
            .waiting_since
            .map(|since| format!(" since {}s", since.as_second() - timestamp(0).as_second()));
        format!(
            " [{} {:?}{}, chosen {:?}, skipped {:?}, excused {:?}]",
            it.revision,
            it.stage,
            waiting.unwrap_or_default(),
            it.slots.nodes,
            it.slots.skipped,
            it.slots.excused
        )
    });
    format!(
        "{}, stable {}{}{}: {}",
        rollout.metadata.uid,
        status.stable_revision.as_deref().unwrap_or("unknown"),
        flags([(status.stable_guessed == Some(true), "(guessed)")]),
        release.unwrap_or_default(),
        status.message
    )
}
