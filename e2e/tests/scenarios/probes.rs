//! Job checks and HTTP checks.

use std::sync::Arc;
use std::time::Duration;

use serde_json::{Value, json};
use tranche_e2e::api::{condition, text};
use tranche_e2e::manifests::PROBE;
use tranche_e2e::manifests::{V1, V2, V3, canary_then_all};
use tranche_e2e::terminal::assert_says;
use tranche_e2e::webhooks::{TOKEN, Webhooks};
use tranche_e2e::{Behaviour, Cluster, Scenario, Workload, wait};

const FOR_EVER: Behaviour = Behaviour::Slow(Duration::from_secs(3600));

fn job_check() -> Value {
    json!({"checks": [{"name": "dns", "job": {"cronJob": "probe"}, "interval": 1}]})
}

#[track_caller]
fn await_error(s: &Scenario, words: &str) {
    await_result(s, "Error", words);
}

#[track_caller]
fn await_result(s: &Scenario, result: &str, words: &str) {
    s.await_status(words, |status| {
        let check = &status["release"]["checks"][0];
        check["result"] == result && text(&check["message"]).contains(words)
    });
}

#[test]
fn a_job_runs_on_the_updated_node_and_only_its_own_failure_is_the_releases() {
    let cluster = Arc::new(Cluster::start(&[]));
    for kind in Workload::ALL {
        let s = Scenario::on(&cluster, &kind.plural(), kind, 3);
        s.install(&json!({}), canary_then_all());
        s.judge_by(job_check());
        s.set_image(V2);
        s.await_gate(1);
        s.approve();
        await_error(&s, "not found");
        s.apply_probe(json!({"suspend": false}));
        await_error(&s, "is not suspended");
        s.kubelets.image(PROBE, Behaviour::ImagePullBackOff);
        s.apply_probe(json!({"jobTemplate": {"spec": {"activeDeadlineSeconds": 4}}}));
        await_result(&s, "NotRun", "ImagePullBackOff");
        assert_eq!(s.count(V2), 1);

        s.apply_probe(json!({}));
        s.kubelets.image(PROBE, Behaviour::Healthy);
        s.await_healthy();
        s.await_no_jobs();

        s.kubelets.image(PROBE, Behaviour::CrashLoop);
        s.set_image(V3);
        let (message, (_, node)) = (s.await_failure("CheckFailed/dns"), s.await_canary(V3));
        assert_says(&message, &[&node, "exited with 7"]);
        assert!(!message.contains("the flow table is full"), "{message}");
        s.await_no_jobs();
    }
}

#[test]
fn a_full_node_is_no_answer_and_the_others_may_answer_for_it() {
    let s = Scenario::exclusive_of(Workload::DaemonSet, 3, &[]);
    s.install(&json!({}), json!([{"replicas": 1}, {"replicas": 2}]));
    s.apply_probe(json!({}));
    s.set_image(V2);
    s.await_gate(1);
    s.kubelets.node(&s.nodes.name(0), Behaviour::TurnedAway);
    s.judge_by(job_check());
    await_result(&s, "NotRun", "OutOfcpu");

    s.judge_by(json!({"steps": [{"replicas": 2}]}));

    s.await_nodes_with(V2, &[0, 1]);
    s.await_check("Passed");
}

#[test]
fn a_job_goes_after_a_crash_of_the_controller_and_with_its_rollout() {
    let s = Scenario::exclusive_of(Workload::DaemonSet, 2, &[]);
    s.install(&json!({}), canary_then_all());
    s.apply_probe(json!({}));
    s.kubelets.image(PROBE, FOR_EVER);
    s.judge_by(job_check());
    s.set_image(V2);
    s.await_gate(1);
    let only_job = |other_than: &Value| {
        wait::value("one Job", || match s.jobs().as_slice() {
            [job] if job["metadata"]["uid"] != *other_than => Some(job["metadata"]["uid"].clone()),
            _ => None,
        })
    };
    let first = only_job(&Value::Null);

    let crashed = s.cluster().take_controller().kill();
    let left = s
        .jobs()
        .pop()
        .map_or(first, |job| job["metadata"]["uid"].clone());
    let _controller = crashed.start();
    only_job(&left);

    s.delete_rollout();
    s.await_no_jobs();
}

#[test]
fn only_someone_who_may_create_jobs_may_add_a_job_check() {
    let s = Scenario::exclusive_of(Workload::DaemonSet, 1, &["jobs.enabled=false"]);
    s.install(&json!({}), canary_then_all());
    crate::roles::bind(&s, "editor");
    let edit = |cron_job: &str, interval: u32| {
        let check = json!({"name": "dns", "job": {"cronJob": cron_job}, "interval": interval});
        let patch = json!({"spec": {"strategy": {"canary": {"checks": [check]}}}});
        s.sh(&format!(
            "kubectl -n {} --as editor patch rollout agent --type=merge -p '{patch}'",
            s.namespace
        ))
    };

    assert_says(&edit("probe", 1).failed(1), &["may create Jobs"]);
    s.judge_by(job_check());
    edit("probe", 2).ok();
    assert_says(
        &edit("restore-the-database", 2).failed(1),
        &["may create Jobs"],
    );

    assert_says(
        text(&condition(&s.rollout(), "Supported")["message"]),
        &["jobs.enabled"],
    );
    assert_says(&s.tranche("doctor").failed(1), &["jobs.enabled"]);
}

#[test]
fn an_endpoint_is_sent_the_release_and_only_its_plain_answer_counts() {
    let (server, s) = (
        Webhooks::start(),
        Scenario::exclusive_of(
            Workload::DaemonSet,
            3,
            &["endpoints[0].name=slo,endpoints[0].secret=slo"],
        ),
    );
    s.cluster().take_controller().terminate();
    s.cluster()
        .start_controller(&[("TRANCHE_ENDPOINT_FOLDER", &server.folder())]);
    s.install(&json!({}), canary_then_all());
    let ask = |endpoint| {
        s.judge_by(
            json!({"checks": [{"name": "slo", "http": {"endpoint": endpoint}, "interval": 1}]}),
        )
    };
    ask("other");
    assert_eq!(
        condition(&s.rollout(), "Supported")["reason"],
        "UnknownEndpoint"
    );
    s.set_image(V2);
    s.await_gate(1);
    s.approve();
    await_error(&s, "chart value endpoints");
    ask("slo");
    await_error(&s, "cannot read the key url");
    server.answer("slo", 503);
    await_error(&s, "answered 503");
    server.reply("slo", "<html>ok</html>");
    await_error(&s, "the answer is not");
    server.reply(
        "slo",
        &json!({"pass": true, "message": "x".repeat(70_000)}).to_string(),
    );
    await_error(&s, "cannot be read");
    assert_eq!(s.count(V1), 2);
    let sent = &server.bodies("slo", 503)[0];
    assert_eq!(
        json!([
            sent["rollout"],
            sent["revision"],
            sent["images"][0],
            sent["step"],
            sent["updatedNodes"],
            sent["otherNodes"]
        ]),
        json!([
            "agent",
            s.revision(),
            V2,
            1,
            [s.nodes.name(0)],
            [s.nodes.name(1), s.nodes.name(2)]
        ])
    );

    std::fs::write(format!("{}/slo/token", server.folder()), "letmein\n").unwrap();
    server.reply("slo", r#"{"pass": true}"#);
    s.await_healthy();
    assert_eq!(
        server.authorization("slo").as_deref(),
        Some("Bearer letmein")
    );

    server.reply(
        "slo",
        r#"{"pass": false, "message": "the error budget is spent"}"#,
    );
    s.set_image(V3);
    assert_says(
        &s.await_failure("CheckFailed/slo"),
        &["the error budget is spent"],
    );
    assert_eq!(s.cluster().controller_log(TOKEN), "");
}
