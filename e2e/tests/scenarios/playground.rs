//! The playground's model, held against the real control plane.

use serde_json::{Value, json};
use tranche_e2e::manifests::{self, V1, V2};
use tranche_e2e::{Scenario, wait};
use tranche_playground::{
    Act, Cell, Fault, Intervention, Options, Request, Switch, answer, rehearse,
};

const ZONE: &str = "topology.kubernetes.io/zone";

#[test]
fn each_step_takes_the_same_nodes_in_the_model_and_on_the_control_plane() {
    let s = Scenario::new(9);
    let budget = manifests::rolling_update(json!({"maxUnavailable": 2}));
    let steps = json!([
        {"replicas": 2, "nodeSelector": {"matchLabels": {ZONE: "c"}}},
        {"replicas": 4},
        {"replicas": "70%"},
    ]);
    let spread = json!({"spec": {"strategy": {"canary": {"spreadBy": [ZONE]}}}});
    let mut request = Request {
        workload: s.agent(V1, &budget).to_string(),
        rollout: manifests::merged(manifests::rollout(steps.clone()), spread.clone()).to_string(),
        image: V2.into(),
        fault: Fault::None,
        nodes: 9,
        zones: 3,
        pod_start: 10,
        interventions: Vec::new(),
    };
    s.install(&budget, steps);
    s.patch_rollout(spread);
    s.settle();

    s.set_image(V2);
    for (step, count) in [(1, 2), (2, 4), (3, 7)] {
        let model = rehearse(&request, None).unwrap().release.unwrap().tranche;
        let at_gate = model.frames.last().unwrap();
        s.await_gate(step);

        assert_eq!(at_gate.step, Some(step as usize));
        assert_eq!(at_gate.places(Cell::New), s.nodes_with(V2), "step {step}");
        assert_eq!(s.count(V2), count);

        s.approve();
        request.interventions.push(Intervention {
            at: step * 1000,
            act: Act::Approve,
        });
    }
    s.await_healthy();
}

#[test]
fn the_page_offers_what_init_prints_and_warns_as_plan_does() {
    let s = Scenario::new(4);
    let mut agent = s.agent(V1, &json!({}));
    agent["metadata"]["namespace"] = json!(s.namespace);
    agent["spec"]["template"]["spec"]["containers"][0]["envFrom"] =
        json!([{"configMapRef": {"name": "settings", "optional": true}}]);
    s.apply(&agent);
    s.await_rolled_out();
    let mut request = Request {
        workload: agent.to_string(),
        rollout: String::new(),
        image: V2.into(),
        fault: Fault::None,
        nodes: 4,
        zones: 3,
        pod_start: 10,
        interventions: Vec::new(),
    };

    request.rollout = answer(&request, &Options::default(), None)
        .survey
        .workloads
        .remove(0)
        .rollout;

    assert_eq!(request.rollout.trim(), s.tranche("init agent").ok().trim());
    // The page takes the release that begins staging as done, and this cluster has had none.
    request.rollout = Switch::StageConfig.set(&request.rollout, false).unwrap();
    let file = s.write("rollout.yaml", &request.rollout);
    s.sh(&format!("kubectl apply -f {file}")).ok();
    s.await_protected();
    let warnings = rehearse(&request, None).unwrap().warnings;
    assert!(warnings[0].contains("ConfigMap settings"));
    assert_eq!(
        json!(warnings),
        s.tranche("plan agent -o json").json()["warnings"]
    );
}

#[test]
fn a_dead_node_stalls_the_native_update_whatever_the_pod_tolerates_in_the_model_and_on_the_control_plane()
 {
    for tolerations in [json!([{"operator": "Exists"}]), json!([])] {
        let s = Scenario::new(3);
        let agent = s.agent(
            V1,
            &json!({"template": {"spec": {"tolerations": tolerations}}}),
        );
        s.apply(&agent);
        s.await_rolled_out();
        s.nodes.kill(&s.nodes.name(2));
        wait::until("Kubernetes to see it", || {
            let pods = s.api().list(&s.path("/api/v1", "pods"));
            let is_unready = |pod: &Value| {
                pod["status"]["conditions"]
                    .as_array()
                    .unwrap()
                    .iter()
                    .any(|it| it["type"] == "Ready" && it["status"] == "False")
            };
            s.workload()["status"]["numberReady"] == 2 && pods.iter().any(is_unready)
        });
        let nodes = s.api().get(&s.nodes.collection()).unwrap().to_string();
        let request = Request {
            workload: agent.to_string(),
            rollout: manifests::rollout(manifests::canary_then_all()).to_string(),
            image: V2.into(),
            fault: Fault::None,
            nodes: 0,
            zones: 0,
            pod_start: 10,
            interventions: Vec::new(),
        };

        let model = rehearse(&request, Some(nodes.as_bytes()))
            .unwrap()
            .release
            .unwrap()
            .native;
        s.set_image(V2);

        assert_eq!(model.frames.last().unwrap().count(Cell::New), 0);
        wait::until("Kubernetes to act", || {
            s.workload()["status"]["observedGeneration"] == 2
        });
        // Kubernetes stores the generation only after it has deleted whatever pods the budget allows.
        let pods = s.api().list(&s.path("/api/v1", "pods"));
        let on_live_nodes = pods
            .iter()
            .filter(|pod| pod["spec"]["nodeName"] != s.nodes.name(2));
        let staying = on_live_nodes.filter(|pod| pod["metadata"]["deletionTimestamp"].is_null());
        assert_eq!(staying.count(), 2);
        assert_eq!(s.count(V2), 0);
    }
}
