//! Drives the built product into each state, and writes down what the API server then holds.

use std::fs;
use std::path::Path;
use std::sync::Arc;

use serde_json::{Value, json};

use super::{Case, PODS, STARTING, State};
use crate::api::{condition, text};
use crate::manifests::{V1, V2, merged, surge};
use crate::{Behaviour, Cluster, Scenario, Workload, wait};

/// Records every case into `folder`. A recording that exists is never replaced.
pub fn record(folder: &Path) {
    fs::create_dir_all(folder).expect("make the folder");
    let cluster = Arc::new(Cluster::start(&[]));
    for case in Case::all().filter(|case| !folder.join(case.file()).exists()) {
        let s = Scenario::on(&cluster, &case.name(), case.kind, PODS);
        let earlier = drive(&s, case);
        let lines = capture(&s, case.kind, earlier);
        // The watcher has its say first.
        drop(s);
        fs::write(folder.join(case.file()), lines).expect("write a recording");
        println!("recorded {}", case.file());
    }
}

/// A small agent, with a strategy that is not the default.
fn manifest(s: &Scenario, case: Case, image: &str) -> Value {
    let strategy = match (case.kind, case.state) {
        (Workload::DaemonSet, State::MidStep) => surge(1),
        (Workload::DaemonSet, _) => {
            json!({"updateStrategy": {"rollingUpdate": {"maxUnavailable": "10%"}}})
        }
        (Workload::Deployment, _) => {
            json!({"strategy": {"rollingUpdate": {"maxSurge": 1, "maxUnavailable": 0}}})
        }
        _ => case.kind.explicit_strategy(),
    };
    let mut agent = s.agent(image, &strategy);
    let pod = &mut agent["spec"]["template"]["spec"];
    *pod = json!({
        "nodeSelector": pod["nodeSelector"],
        "automountServiceAccountToken": false,
        "containers": [{"name": "agent", "image": image}],
    });
    agent
}

/// Reaches the state. Returns the earlier versions of the workload and the Rollout from which the
/// watcher learns which template is stable and which gates are open.
fn drive(s: &Scenario, case: Case) -> Vec<Value> {
    let past = |object| merged(object, json!({"metadata": {"managedFields": null}}));
    let past_workload = |workload| merged(past(workload), json!({"status": null}));
    let is_starting = |image| {
        let pods = s.pods_with(image);
        pods.iter()
            .any(|pod| condition(pod, "Ready")["status"] == "False")
    };
    s.apply(&manifest(s, case, V1));
    s.protect(json!([{"replicas": 1}, {"replicas": 2}]));
    s.let_pods_age();
    let mut earlier = vec![past_workload(s.workload())];
    let release = || past_workload(s.apply(&manifest(s, case, V2)));
    match case.state {
        State::AtAGate => {
            earlier.push(release());
            let gate = s.await_gate(1)["release"]["gate"].take();
            earlier.push(merged(past(s.rollout()), json!({"status": null})));
            let approval = json!({"metadata": {"annotations": {"tranche.dev/approved": gate}}});
            earlier.push(past(s.patch_rollout(approval)));
            s.await_gate(2);
        }
        State::MidStep => {
            s.kubelets.image(V2, STARTING);
            release();
            wait::until("a new pod", || is_starting(V2));
        }
        State::Failed => {
            s.kubelets.image(V2, Behaviour::CrashLoop);
            release();
            s.await_failure("Restarts");
        }
        State::RollingBack => {
            s.judge_by(json!({"onFailure": "Rollback"}));
            earlier.push(release());
            s.await_gate(1);
            s.approve();
            s.await_gate(2);
            let crashing = s.names_with(V2).pop().expect("a new pod");
            s.kubelets.image(V1, STARTING);
            s.kubelets.pod(&crashing, Behaviour::CrashLoop);
            wait::until("a pod of the rollback", || is_starting(V1));
            // A StatefulSet's next pod has the same name.
            s.kubelets.pod(&crashing, Behaviour::Healthy);
            s.await_status("a rollback", |status| status["phase"] == "RollingBack");
        }
    }
    earlier
}

/// The objects at a moment when none of them is changing.
fn capture(s: &Scenario, kind: Workload, earlier: Vec<Value>) -> String {
    let revision = match kind {
        Workload::Deployment => "ReplicaSet",
        _ => "ControllerRevision",
    };
    // A list leaves the type out of its items.
    let typed = |items: Vec<Value>, version: &str, kind: &str| {
        let patch =
            json!({"apiVersion": version, "kind": kind, "metadata": {"managedFields": null}});
        Vec::from_iter(items.into_iter().map(|item| merged(item, patch.clone())))
    };
    let read = || {
        [
            typed(s.api().list(&s.path("/api/v1", "pods")), "v1", "Pod"),
            typed(s.revisions(), "apps/v1", revision),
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
