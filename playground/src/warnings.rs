//! What to tell the user beside a rehearsal.

use tranche_api::Kind;
use tranche_manifest::{Manifests, namespace_of};
use tranche_planner::config::compare::staged;
use tranche_planner::objects::Store;
use tranche_planner::report::cautions;
use tranche_planner::view::build::{self, Objects};
use tranche_protocol::text::excerpt;

use crate::change::Change;
use crate::fleet::Fleet;
use crate::request::{Fault, Options};
use crate::subject::Subject;

pub fn of_plan(
    chart: &Manifests,
    subject: &Subject,
    change: &Change,
    fleet: &Fleet,
) -> Vec<String> {
    let (rollout, workload) = (&subject.rollout, &change.workload);
    let objects = Objects {
        workload: Some(workload),
        revisions: &Store::default(),
        pods: &Store::default(),
        nodes: &fleet.nodes.iter().cloned().collect(),
    };
    let staged: Vec<_> = staged(&rollout.spec, workload).into_keys().collect();
    let [old, new] = [&subject.object, &change.object].map(|object| &object["spec"]["template"]);
    let of_release = build::view(rollout, objects)
        .fleet
        .map(|fleet| cautions::of_release(rollout, &fleet, Some(old), new, &staged));
    let of_chart = chart.warnings.iter().map(ToString::to_string);
    let of_files = of_chart.chain(change.warnings.clone());
    of_files.chain(of_release.unwrap_or_default()).collect()
}

pub fn of_rehearsal(
    fault: Fault,
    options: &Options,
    subject: &Subject,
    change: &Change,
    fleet: &Fleet,
) -> Vec<String> {
    let (spec, mut notes) = (&subject.rollout.spec, Vec::new());
    let mut note = |applies: bool, text: &str| notes.extend(applies.then(|| text.to_owned()));
    if let Some(first) = fleet.unfit.first() {
        let (unfit, all) = (fleet.unfit.len(), fleet.unfit.len() + fleet.nodes.len());
        let first = excerpt(first);
        note(
            true,
            &format!(
                "Left out, as the pod does not fit them: {unfit} of {all} nodes, such as {first}."
            ),
        );
    }
    if let Some(namespace) = namespace_of(&subject.object).map(excerpt) {
        let lacks_one = subject.rollout.metadata.namespace.is_empty();
        note(
            lacks_one,
            &format!(
                "The Rollout names no namespace. Apply it in {namespace}, beside its workload."
            ),
        );
    }
    if !change.config_maps.is_empty() {
        let names = excerpt(&change.config_maps.join(", "));
        note(
            fault != Fault::NeverPulls,
            &format!(
                "The ConfigMap {names} changes. Whatever goes wrong is taken to come from that."
            ),
        );
        let when = match options.reloads {
            true => "Every pod reloads it a minute later",
            false => "Any pod that starts from now on reads it",
        };
        note(
            !change.is_staged,
            &format!("The ConfigMap is not staged. {when}, whatever step the release is at."),
        );
    }
    note(
        spec.stage_config.is_some() && !change.workload.config_maps.is_empty(),
        "Config is staged from the first release on. The model takes that release as done.",
    );
    let others = excerpt(&change.others.join(", "));
    note(
        !others.is_empty(),
        &format!("These take effect at once, and are not rehearsed: {others}."),
    );
    note(
        change.workload.placement != subject.workload.placement,
        "The change moves the pods' placement. The model keeps to the nodes that fit now.",
    );
    note(
        !spec.strategy.canary.traffic_routings.is_empty(),
        "The model has no routes, so it takes the steps without their traffic.",
    );
    note(
        !spec.strategy.windows.is_empty(),
        "The model applies the change on a Monday at 00:00 UTC.",
    );
    note(
        subject.kind() == Kind::CloneSet,
        "The model has no CloneSet, so there is only the policy's answer.",
    );
    notes
}
