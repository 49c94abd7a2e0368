//! A node that the release has not reached gets the stable pod.

use serde_json::{Value, json};
use tranche_e2e::api::{items, node_of, text};
use tranche_e2e::cluster::Cluster;
use tranche_e2e::manifests::{V1, V2, V3, canary_then_all, rolling_update};
use tranche_e2e::{Behaviour, Scenario, wait};

#[track_caller]
fn await_pod_on(s: &Scenario, node: &str) -> Value {
    wait::value("a running pod on the node", || {
        let mut pods = s.pods().into_iter();
        pods.find(|pod| node_of(pod) == Some(node) && pod["spec"]["nodeName"].is_string())
    })
}

/// The image that a node gets if it joins now.
#[track_caller]
fn image_of_a_new_node(s: &Scenario) -> String {
    let pod = await_pod_on(s, &s.nodes.join(1)[0]);
    text(&pod["spec"]["containers"][0]["image"]).into()
}

#[test]
fn nodes_that_join_and_pods_that_are_evicted_during_a_pause_leave_one_new_pod() {
    let s = Scenario::new(11);
    s.install(
        &rolling_update(json!({"maxUnavailable": "25%"})),
        canary_then_all(),
    );
    s.set_image(V2);
    s.await_gate(1);
    let old = s.pods_with(V1);

    s.nodes.join(50);
    old.iter().for_each(|pod| s.evict(pod));

    wait::until("a pod on every node", || s.pods().len() == 61);
    let pods = s.pod_names();
    s.settle();
    assert_eq!((old.len(), s.count(V1), s.count(V2)), (10, 60, 1));
    let status = s.await_status("the new nodes", |status| status["replicas"] == 61);
    assert_eq!(status["release"]["updatedOutsideSteps"], 0);
    assert_eq!(s.daemon_set()["status"]["updatedNumberScheduled"], 1);
    assert_eq!(s.pod_names(), pods);

    s.approve();
    s.await_healthy();
    assert_eq!(s.count(V2), 61);
    let writes = s.controller_writes();
    let deletions = writes.iter().filter(|write| write.starts_with("delete"));
    assert_eq!(deletions.count(), 61, "each node's pod is replaced once");
    assert_eq!(image_of_a_new_node(&s), V2);
}

/// A pod's spec without what differs between any two pods: its node, and its token volume's name.
fn likeness(pod: &Value) -> Value {
    let mut volumes = items(&pod["spec"]["volumes"])
        .iter()
        .map(|volume| text(&volume["name"]));
    let token = volumes.find(|name| name.starts_with("kube-api-access-"));
    let spec = pod["spec"]
        .to_string()
        .replace(token.expect("a token volume"), "token");
    serde_json::from_str(&spec.replace(node_of(pod).unwrap(), "node")).unwrap()
}

#[test]
fn a_pinned_pod_is_what_kubernetes_would_have_made_of_the_stable_template() {
    assert_pinned_pods_are_like_stable_ones(Scenario::exclusive(2));
}

#[test]
fn a_pinned_pod_is_what_a_later_kubernetes_would_have_made_too() {
    assert_pinned_pods_are_like_stable_ones(Scenario::owning(
        Cluster::start_later(&[]),
        "fleet",
        2,
    ));
}

fn assert_pinned_pods_are_like_stable_ones(s: Scenario) {
    const ZONE: &str = "topology.kubernetes.io/zone";
    let tolerations = json!([{"key": "dedicated", "operator": "Exists"}]);
    let spec = json!({"template": {"spec": {"tolerations": tolerations}}});
    s.install(&spec, canary_then_all());
    let stable = s.pods().remove(0);
    let assert_pinned = || {
        let node = s.nodes.join(1).remove(0);
        let pod = await_pod_on(&s, &node);
        assert_eq!(likeness(&pod), likeness(&stable));
        assert_eq!(
            pod["metadata"]["annotations"],
            stable["metadata"]["annotations"]
        );
        let mut labels = stable["metadata"]["labels"].clone();
        labels
            .as_object_mut()
            .unwrap()
            .remove("pod-template-generation");
        // A later Kubernetes gives each pod the zone of its node.
        if let Some(zone) = labels.get_mut(ZONE) {
            let node = s.api().get(&format!("/api/v1/nodes/{node}")).unwrap();
            *zone = node["metadata"]["labels"][ZONE].clone();
        }
        assert_eq!(pod["metadata"]["labels"], labels);
    };

    // No controller has seen this release yet, so the template comes from the ControllerRevision.
    s.cluster().take_controller().terminate();
    s.set_image(V2);
    s.revision();
    assert_pinned();
    s.cluster().start_controller(&[]);
    s.await_gate(1);
    assert_pinned();

    for class in [json!("system-cluster-critical"), Value::Null] {
        let mut other = s.agent(V2, &spec);
        let template = &mut other["spec"]["template"];
        json_patch::merge(
            template,
            &json!({
                "metadata": {"labels": {"tier": "new"}, "annotations": {"prometheus.io/port": "1"}},
                "spec": {"priorityClassName": class, "initContainers": null},
            }),
        );
        template["spec"]["containers"][1] =
            json!({"name": "sidecar", "image": "registry.example/sidecar:1"});
        s.apply(&other);
        s.await_gate(1);
        assert_pinned();
    }
}

#[test]
fn pinning_fails_open_and_keeps_a_failed_revision_off_new_nodes() {
    let s = Scenario::exclusive(2);
    s.install(&json!({}), canary_then_all());
    s.set_image(V2);
    s.await_gate(1);

    s.cluster().kubewarden.stop_server();
    assert_eq!(image_of_a_new_node(&s), V2);
    s.await_status("the pod to be counted", |status| {
        status["release"]["updatedOutsideSteps"] == 1
    });

    s.cluster().kubewarden.start_server();
    assert_eq!(image_of_a_new_node(&s), V1);
    s.kubelets.image(V3, Behaviour::ImagePullBackOff);
    s.set_image(V3);
    s.await_failure("ImagePull");
    assert_eq!(image_of_a_new_node(&s), V1);

    let (_, node) = s.await_canary(V3);
    s.evict(&s.pods_with(V3)[0]);
    assert_eq!(
        await_pod_on(&s, &node)["spec"]["containers"][0]["image"],
        V1
    );

    let pinned = s.pods_with(V1);
    s.plugin(&["abort", "agent"]).unwrap();
    s.await_rolled_back();
    let names = s.pod_names();
    assert!(
        pinned
            .iter()
            .all(|pod| names.contains(text(&pod["metadata"]["name"])))
    );
    assert_eq!(s.count(V1), 5);
}
