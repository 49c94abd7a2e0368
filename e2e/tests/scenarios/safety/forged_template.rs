//! The right to write `rollouts/status` is no right to run a pod. A template comes only from an
//! object that the workload owns, and never from `status.release.stableTemplate`.

use serde_json::json;
use tranche_e2e::manifests::{V1, V2, canary_then_all};
use tranche_e2e::{Behaviour, Scenario, Workload, wait};

use super::{all_then_wait, revision_path};

const FORGED: &str = "registry.example/forged:1";

for_each_kind! {
    an_automatic_rollback_restores_the_real_stable_template,
    abort_refuses_once_the_real_stable_template_is_gone,
}

fn forge(s: &Scenario) {
    let mut template = s.workload()["spec"]["template"].take();
    template["spec"]["containers"][0]["image"] = FORGED.into();
    s.overwrite_release(json!({"stableTemplate": template.to_string()}));
}

fn an_automatic_rollback_restores_the_real_stable_template(kind: Workload) {
    let s = Scenario::of(kind, 2);
    s.install(&json!({}), canary_then_all());
    s.judge_by(json!({"onFailure": "Rollback"}));
    s.set_image(V2);
    s.await_gate(1);

    forge(&s);
    s.kubelets.image(V2, Behaviour::CrashLoop);

    wait::until("the template to be put back", || s.image() != V2);
    assert_eq!(s.image(), V1);
    s.await_rolled_back();
    s.await_mix(&[(V1, 2)]);
}

fn abort_refuses_once_the_real_stable_template_is_gone(kind: Workload) {
    let s = Scenario::of(kind, 2);
    s.install(&json!({}), all_then_wait());
    let stable = revision_path(&s, kind, &s.revisions()[0]);
    s.set_image(V2);
    s.await_gate(1);
    s.await_mix(&[(V2, 2)]);
    s.api().delete(&stable).unwrap();
    s.await_gone(&stable);
    s.settle();

    forge(&s);
    let abort = s.tranche("abort agent");

    assert_eq!(s.image(), V2);
    assert_ne!(abort.code, 0, "{abort:?}");
}

#[test]
fn a_node_that_joins_is_pinned_to_the_real_stable_template() {
    let s = Scenario::exclusive(2);
    s.install(&json!({}), canary_then_all());
    s.set_image(V2);
    s.await_gate(1);
    // The controller's next write would replace the forgery.
    s.cluster().take_controller().terminate();

    forge(&s);
    s.nodes.join(1);

    s.await_ready_pods(3);
    assert_eq!(s.pod_on(2)["spec"]["containers"][0]["image"], V1);
}
