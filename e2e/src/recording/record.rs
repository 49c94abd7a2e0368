//! Writes down what the API server holds in each state.

use std::fs;
use std::path::Path;

use serde_json::{Value, json};

use super::case::Case;
use super::drive::drive;
use super::setting::{PODS, WEBHOOK, WEBHOOK_FOLDER, start_cluster};
use crate::api::{items, text};
use crate::manifests::merged;
use crate::scenario::Scenario;
use crate::wait;
use crate::webhooks::{SILENCE, Webhooks};

/// Records every case into `folder`. A recording that exists is never replaced.
pub fn record(folder: &Path) {
    fs::create_dir_all(folder).expect("make the folder");
    let (cluster, webhooks) = (start_cluster(), Webhooks::start());
    webhooks.answer(WEBHOOK, SILENCE);
    cluster.take_controller().terminate();
    cluster.start_controller(&[(WEBHOOK_FOLDER, &webhooks.folder())]);
    for case in Case::all().filter(|case| !folder.join(case.file()).exists()) {
        let s = Scenario::on(&cluster, &case.name(), case.kind, PODS);
        let earlier = drive(&s, case);
        let lines = capture(&s, case, earlier);
        // The watcher has its say first.
        drop(s);
        fs::write(folder.join(case.file()), lines).expect("write a recording");
        println!("recorded {}", case.file());
    }
}

/// The objects at a moment when none of them is changing.
fn capture(s: &Scenario, case: Case, earlier: Vec<Value>) -> String {
    let unowned = |objects: Vec<Value>| {
        let patch = json!({"metadata": {"managedFields": null}});
        Vec::from_iter(objects.into_iter().map(|it| merged(it, patch.clone())))
    };
    let network = || {
        let Some(route) = case.route() else {
            return vec![];
        };
        [
            list(s, ("/api/v1", "services")),
            unowned(list(s, ("/apis/discovery.k8s.io/v1", "endpointslices"))),
            list(s, route.resource()),
        ]
        .concat()
    };
    let read = || {
        [
            list(s, ("/api/v1", "configmaps")),
            unowned(list(s, ("/api/v1", "pods"))),
            unowned(list(s, ("/apis/apps/v1", case.kind.revisions()))),
            network(),
            earlier.clone(),
            vec![s.workload(), s.rollout()],
        ]
        .concat()
    };
    s.settle();
    let objects = wait::value("the cluster to stand still", || {
        let objects = read();
        let going = |object: &Value| !text(&object["metadata"]["deletionTimestamp"]).is_empty();
        (!objects.iter().any(going) && objects == read()).then_some(objects)
    });
    let line =
        |object| merged(object, json!({"metadata": {"resourceVersion": null}})).to_string() + "\n";
    objects.into_iter().map(line).collect()
}

/// The namespace's objects of one resource, each with its type, which a list leaves out of its items.
fn list(s: &Scenario, (group, resource): (&str, &str)) -> Vec<Value> {
    let list = s.api().get(&s.path(group, resource)).expect(resource);
    let kind = text(&list["kind"]).trim_end_matches("List");
    let typed = |item: &Value| {
        let of_type = json!({"apiVersion": list["apiVersion"], "kind": kind});
        merged(item.clone(), of_type)
    };
    items(&list["items"]).iter().map(typed).collect()
}
