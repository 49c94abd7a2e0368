//! What the webhooks are told.

use serde_json::{Value, json};
use tranche_e2e::api::{condition, text};
use tranche_e2e::forward_proxy::ForwardProxy;
use tranche_e2e::manifests::{V1, V2, V3, canary_then_all};
use tranche_e2e::terminal::assert_says;
use tranche_e2e::webhooks::{RETRY_AFTER, SILENCE, TOKEN, Webhooks};
use tranche_e2e::{Behaviour, Scenario, Workload, wait};

const VALUES: [&str; 4] = [
    "notifications.cluster=eu-1,controller.logLevel=debug",
    "notifications.webhooks[0].name=chat,notifications.webhooks[0].secret=chat",
    "notifications.webhooks[1].name=audit,notifications.webhooks[1].secret=audit,notifications.webhooks[1].format=json",
    "notifications.webhooks[2].name=team,notifications.webhooks[2].secret=team,notifications.webhooks[2].format=json,notifications.webhooks[2].default=false",
];

fn notifying(kind: Workload, attempts: u32) -> (Scenario, Webhooks) {
    let attempts = format!("notifications.attempts={attempts}");
    let (s, webhooks) = (
        Scenario::exclusive_of(kind, 3, &[&VALUES[..], &[&attempts]].concat()),
        Webhooks::start(),
    );
    s.cluster().take_controller().terminate();
    s.cluster()
        .start_controller(&[("TRANCHE_WEBHOOK_FOLDER", &webhooks.folder())]);
    s.install(&json!({}), canary_then_all());
    (s, webhooks)
}

fn events(bodies: &[Value]) -> Vec<&str> {
    bodies.iter().map(|body| text(&body["event"])).collect()
}

fn await_none_pending(s: &Scenario) {
    s.settle();
    s.await_status("the notices to be sent", |status| {
        status["notices"].is_null()
    });
}

#[test]
fn a_gate_at_a_step_that_took_no_pod_is_told_too() {
    let (s, webhooks) = notifying(Workload::DaemonSet, 10);
    webhooks.answer("audit", 200);
    let nowhere = json!({"matchLabels": {"pool": "none"}});
    let steps = json!([{"replicas": 1}, {"replicas": 2, "nodeSelector": nowhere, "pause": {"duration": 1}}, {"replicas": "100%"}]);
    s.patch_rollout(
        json!({"spec": {"notify": ["audit"], "strategy": {"canary": {"steps": steps}}}}),
    );
    s.set_image(V2);
    s.await_gate(1);
    s.approve();
    s.await_status("a second gate", |status| {
        text(&status["message"]).starts_with("Step 2 of 3: it matches no node")
    });
    await_none_pending(&s);

    assert_eq!(
        events(&webhooks.bodies("audit", 200)),
        ["AwaitingApproval"; 2]
    );
}

#[test]
fn a_gate_a_completion_a_failure_and_a_rollback_are_each_told_once_to_the_chosen_webhooks() {
    let (s, webhooks) = notifying(Workload::DaemonSet, 10);
    ["chat", "audit", "team"]
        .into_iter()
        .for_each(|name| webhooks.answer(name, 200));
    s.judge_by(json!({"onFailure": "Rollback"}));
    s.set_image(V2);
    s.await_gate(1);
    s.tranche("pause agent").ok();
    s.settle();
    s.tranche("resume agent").ok();
    s.settle();
    s.approve();
    s.await_healthy();
    let broken = "registry.example/<!channel>:```";
    s.kubelets.image(broken, Behaviour::ImagePullBackOff);
    s.set_image(broken);
    s.await_rolled_back();
    s.set_image(broken);
    await_none_pending(&s);

    let told = webhooks.bodies("audit", 200);
    assert_eq!(
        events(&told),
        ["AwaitingApproval", "Completed", "Failed", "RolledBack"]
    );
    assert_eq!(
        json!([told[2]["cluster"], told[2]["rollout"], told[2]["images"][0]]),
        json!(["eu-1", "agent", broken])
    );
    assert_says(text(&told[3]["message"]), &["ImagePullBackOff"]);
    let chat = webhooks.bodies("chat", 200);
    let failure = text(&chat[2]["text"]);
    assert_says(
        failure,
        &["`fleet/agent` in `eu-1` has failed", "&lt;!channel&gt;"],
    );
    assert_eq!(
        (
            chat.len(),
            failure.matches("```").count(),
            failure.contains('<')
        ),
        (4, 2, false)
    );
    assert_eq!(webhooks.bodies("team", 200).len(), 0);

    s.patch_rollout(json!({"spec": {"notify": ["team", "tema"]}}));
    s.set_image(V3);
    s.await_gate(1);
    await_none_pending(&s);
    assert_eq!(events(&webhooks.bodies("team", 200)), ["AwaitingApproval"]);
    assert_eq!(webhooks.bodies("audit", 200).len(), 4);
    assert_says(
        text(&condition(&s.rollout(), "Notifying")["message"]),
        &["no webhook tema"],
    );
    assert_says(&s.tranche("doctor").failed(1), &["no webhook tema"]);

    let url = r#"{"spec": {"notify": ["https://elsewhere.example"]}}"#;
    assert_says(
        &s.kubectl(&["patch", "rollout/agent", "--type=merge", "-p", url])
            .unwrap_err(),
        &["spec.notify"],
    );
}

#[test]
fn a_crash_is_told_by_its_exit_code_and_reason_and_not_in_the_containers_own_words() {
    const OWN_WORDS: &str = "the flow table is full";
    let (s, webhooks) = notifying(Workload::DaemonSet, 10);
    webhooks.answer("audit", 200);
    s.judge_by(json!({"onFailure": "Pause"}));
    s.kubelets.image(V2, Behaviour::CrashLoop);

    s.set_image(V2);

    s.await_failure("Restarts");
    assert_says(&s.pods_with(V2)[0].to_string(), &[OWN_WORDS]);
    let notice = wait::value("the notice of the failure", || {
        let mut told = webhooks.bodies("audit", 200).into_iter();
        told.find(|notice| notice["event"] == "Failed")
    });
    s.await_event("Rollout", "ReleaseFailed");
    for told in [notice, s.status(), json!(s.events("Rollout"))].map(|it| it.to_string()) {
        assert_says(&told, &["exited with 7, Error"]);
        assert!(!told.contains(OWN_WORDS), "{told}");
    }
}

#[test]
fn a_webhook_that_hangs_delays_nothing_and_its_notices_outlast_a_crash() {
    let (s, webhooks) = notifying(Workload::DaemonSet, 100);
    webhooks.answer("audit", SILENCE);
    webhooks.answer("chat", 200);
    s.set_image(V2);
    s.await_gate(1);
    s.approve();
    s.await_healthy();
    webhooks.await_bodies("chat", 200, 2);
    let first = webhooks.await_bodies("audit", SILENCE, 1).remove(0);
    s.await_status("chat to be done", |status| {
        status["notices"][1]["to"] == json!(["audit"])
    });

    let overdue = "The webhook audit has not taken";
    wait::until("status to name the webhook", || {
        s.tranche("status agent").ok().contains(overdue)
    });
    assert_says(&s.tranche("doctor").failed(1), &[overdue]);

    let stopped = s.cluster().take_controller().kill();
    webhooks.answer("audit", 204);
    let _restarted = stopped.start();

    await_none_pending(&s);
    let told = webhooks.bodies("audit", 204);
    assert_eq!(
        (events(&told), &told[0]),
        (vec!["AwaitingApproval", "Completed"], &first)
    );
    assert_eq!((webhooks.bodies("chat", 200).len(), s.count(V1)), (2, 0));
}

#[test]
fn a_notice_is_given_up_after_its_attempts_or_a_refusal_and_no_url_is_shown() {
    let (s, webhooks) = notifying(Workload::DaemonSet, 2);
    s.patch_rollout(json!({"spec": {"notify": ["chat", "audit", "team"]}}));
    webhooks.answer("audit", 503);
    webhooks.answer("chat", 404);
    s.set_image(V2);
    s.await_gate(1);
    await_none_pending(&s);

    assert_eq!(
        (
            webhooks.bodies("audit", 503).len(),
            webhooks.bodies("chat", 404).len()
        ),
        (2, 1)
    );
    let notes = wait::value("three warnings", || {
        let mut events = s.events("Rollout");
        events.retain(|event| event["reason"] == "NoticeDropped");
        (events.len() == 3).then(|| Value::from(events).to_string())
    });
    assert_says(&notes, &["503", "404", "cannot read the key url"]);
    assert!(!notes.contains(TOKEN));
    assert_says(
        &s.cluster().controller_log("cannot send a notice"),
        &["audit"],
    );
    assert_eq!(s.cluster().controller_log(TOKEN), "");
}

#[test]
fn an_approved_recreate_is_complete_once_its_pods_are_ready() {
    let (s, webhooks) = notifying(Workload::Deployment, 10);
    s.patch_rollout(json!({"spec": {"notify": ["audit"]}}));
    webhooks.answer("audit", 200);
    s.try_patch_agent(json!({"spec": {"strategy": {"type": "Recreate", "rollingUpdate": null}}}))
        .unwrap();
    s.kubelets.image(V2, Behaviour::Unready);
    s.set_image(V2);
    s.await_status("the gate", |status| status["phase"] == "Paused");
    s.excuse_release();
    s.approve();
    s.await_status("the new pods", |status| status["updatedReplicas"] == 3);
    await_none_pending(&s);
    assert_eq!(events(&webhooks.bodies("audit", 200)), ["AwaitingApproval"]);

    s.kubelets.image(V2, Behaviour::Healthy);
    assert_eq!(
        events(&webhooks.await_bodies("audit", 200, 2))[1],
        "Completed"
    );
}

#[test]
fn a_notice_goes_through_the_secrets_proxy_with_its_headers_and_waits_as_long_as_it_is_asked_to() {
    let (s, webhooks) = notifying(Workload::DaemonSet, 10);
    let proxy = ForwardProxy::start(webhooks.address);
    webhooks.answer("audit", 429);
    webhooks.add_key("audit", "proxy", &format!("http://{}\n", proxy.address));
    webhooks.add_key("audit", "headers", "Authorization: Basic dTpw\n");
    s.patch_rollout(json!({"spec": {"notify": ["audit"]}}));
    s.set_image(V2);
    webhooks.await_bodies("audit", 429, 1);
    webhooks.answer("audit", 200);
    webhooks.await_bodies("audit", 200, 1);

    let times = webhooks.times("audit");
    assert!(times[1] - times[0] >= RETRY_AFTER);
    assert_eq!(
        (proxy.take_use(), webhooks.authorization("audit")),
        (Some("http"), Some("Basic dTpw".into()))
    );
}
