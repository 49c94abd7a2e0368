//! Drives the built product into each state.

use serde_json::{Value, json};

use super::case::{Case, State};
use super::setting::{STARTING, WEBHOOK};
use crate::api::condition;
use crate::kubelet::{Behaviour, SETTINGS_VOLUME};
use crate::manifests::{V1, V2, V3, merged, surge};
use crate::scenario::Scenario;
use crate::wait;
use crate::workload::Workload;

/// Reaches the state. Returns the earlier versions of the workload and the Rollout from which the
/// watcher learns which template is stable and which gates are open.
pub fn drive(s: &Scenario, case: Case) -> Vec<Value> {
    install(s, case);
    let mut earlier = vec![past_workload(s.workload())];
    let release = |image| past_workload(s.apply(&manifest(s, case, image)));
    match case.state {
        State::AtTheFirstGate | State::TrafficSplit => {
            release(V2);
            s.await_gate(1);
        }
        State::AtAGate => {
            earlier.push(release(V2));
            earlier.extend(approve_first_gate(s));
            s.await_gate(2);
        }
        State::MidStep => {
            s.kubelets.image(V2, STARTING);
            release(V2);
            await_starting(s, V2);
        }
        State::PodLent => {
            earlier.push(release(V2));
            s.await_gate(1);
            s.kubelets.image(V2, STARTING);
            earlier.extend(approve_first_gate(s));
            await_starting(s, V2);
        }
        State::Failed => {
            s.kubelets.image(V2, Behaviour::CrashLoop);
            release(V2);
            s.await_failure("Restarts");
        }
        State::RollingBack => {
            s.judge_by(json!({"onFailure": "Rollback"}));
            earlier.push(release(V2));
            s.await_gate(1);
            s.approve();
            s.await_gate(2);
            let crashing = s.names_with(V2).pop().expect("a new pod");
            s.kubelets.image(V1, STARTING);
            s.kubelets.pod(&crashing, Behaviour::CrashLoop);
            await_starting(s, V1);
            // A StatefulSet's next pod has the same name.
            s.kubelets.pod(&crashing, Behaviour::Healthy);
            s.await_status("a rollback", |status| status["phase"] == "RollingBack");
        }
        State::Guarded => {
            s.judge_by(json!({"onFailure": "Rollback"}));
            s.kubelets.image(V2, Behaviour::CrashLoop);
            release(V2);
            s.await_rolled_back();
        }
        State::ConfigAtAGate => {
            s.release_to_gate(|| s.set_config("two"));
        }
        State::ConfigRolledBack => {
            s.judge_by(json!({"onFailure": "Rollback"}));
            s.set_config("bad");
            s.await_rolled_back();
            s.await_config("ConfigNotReleased");
        }
        State::NoticePending => {
            s.patch_rollout(json!({"spec": {"notify": [WEBHOOK]}}));
            release(V2);
            s.await_gate(1);
            s.await_status("a notice", |status| status["notices"].is_array());
        }
        State::WithHistory => {
            release(V2);
            for step in [1, 2] {
                s.await_gate(step);
                s.tranche("approve agent").ok();
            }
            s.await_healthy();
            earlier = vec![past_workload(s.workload())];
            release(V3);
            s.await_gate(1);
            s.tranche("abort agent").ok();
            s.await_rolled_back();
        }
    }
    earlier
}

/// Has the agent run `V1` under a Rollout, with the features that the case needs.
fn install(s: &Scenario, case: Case) {
    if case.state.stages_config() {
        s.set_config("one");
    }
    s.apply(&manifest(s, case, V1));
    s.protect(json!([{"replicas": 1}, {"replicas": 2}]));
    if case.state.stages_config() {
        s.stage_config(json!({}));
    }
    if let Some(route) = case.route() {
        let steps = json!([{"replicas": 1, "traffic": "5%"}, {"replicas": 2, "traffic": "50%"}]);
        s.route_through(route, steps, json!({"gracePeriodSeconds": 1}));
    }
    s.let_pods_age();
}

/// A small agent, with a strategy that is not the default.
fn manifest(s: &Scenario, case: Case, image: &str) -> Value {
    let strategy = match (case.kind, case.state) {
        (Workload::DaemonSet, State::MidStep | State::PodLent) => surge(1),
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
    if case.state.stages_config() {
        pod["volumes"] = json!([{"name": SETTINGS_VOLUME, "configMap": {"name": "settings"}}]);
    }
    agent
}

/// Returns the Rollout as it was before the approval, and with it.
fn approve_first_gate(s: &Scenario) -> [Value; 2] {
    let gate = s.await_gate(1)["release"]["gate"].take();
    let approval = json!({"metadata": {"annotations": {"tranche.dev/approved": gate}}});
    [
        merged(past(s.rollout()), json!({"status": null})),
        past(s.patch_rollout(approval)),
    ]
}

fn await_starting(s: &Scenario, image: &str) {
    wait::until(&format!("a pod of {image} that is starting"), || {
        let pods = s.pods_with(image);
        pods.iter()
            .any(|pod| condition(pod, "Ready")["status"] == "False")
    });
}

fn past(object: Value) -> Value {
    merged(object, json!({"metadata": {"managedFields": null}}))
}

fn past_workload(workload: Value) -> Value {
    merged(past(workload), json!({"status": null}))
}
