//! Metrics judge a release.

use std::sync::Arc;

use serde_json::{Value, json};
use tranche_e2e::api::{condition, items, text};
use tranche_e2e::manifests::{self, V1, V2, V3, canary_then_all, merged};
use tranche_e2e::prometheus::Prometheus;
use tranche_e2e::prometheus::mock::{
    HINTED, MARKED_PARTIAL, Mock, OVERSIZED, PARTIAL, PER_TENANT, SLOW, TENANT, TOKEN,
};
use tranche_e2e::{Cluster, Scenario, Workload};

fn asking(url: &str, nodes: usize) -> Scenario {
    Scenario::owning(
        Cluster::start(&[&format!("prometheus.url={url}")]),
        "fleet",
        nodes,
    )
}

fn check(name: &str, query: &str) -> Value {
    json!({"name": name, "prometheus": {"query": query, "max": 2}, "interval": 1})
}

fn state<'a>(status: &'a Value, name: &str) -> &'a Value {
    let mut checks = items(&status["release"]["checks"]).iter();
    checks
        .find(|check| check["name"] == name)
        .unwrap_or(&Value::Null)
}

#[track_caller]
fn await_result(s: &Scenario, name: &str, result: &str, saying: &str) -> Value {
    s.await_status(
        &format!("check {name} to be {result}: {saying}"),
        |status| {
            let state = state(status, name);
            state["result"] == result && text(&state["message"]).contains(saying)
        },
    )
}

#[test]
fn a_canary_is_compared_with_the_fleet_and_stops_when_it_degrades_during_the_soak() {
    let prometheus = Prometheus::start();
    let s = asking(&prometheus.url(), 0);
    let (canary, other) = ("ip-10.a.internal", "ip-10.b.internal");
    s.nodes.join_named(&[canary.into(), other.into()]);
    // The last name would match the canary's if its dots were not escaped.
    let report = |errors| {
        prometheus.report_errors(&[(canary, errors), (other, 10), ("ip-10-a-internal", 9000)])
    };
    s.install(
        &json!({}),
        json!([{"replicas": 1, "pause": {"duration": "1h"}}]),
    );
    let ratio = r#"max(agent_errors{node=~"{{updatedNodes}}"}) / max(agent_errors{node=~"{{otherNodes}}"})"#;
    s.judge_by(json!({"checks": [merged(check("errors", ratio), json!({"failureLimit": 2}))]}));
    report(10);

    s.set_image(V2);
    s.await_gate(1);
    assert_eq!(s.await_canary(V2).1, canary);
    await_result(&s, "errors", "Passed", "");
    report(50);

    let message = s.await_failure("CheckFailed/errors");
    assert!(message.contains("5 is above the maximum of 2"), "{message}");
    assert_eq!(state(&s.status(), "errors")["failures"], 3);
    assert_eq!(s.count(V1), 1);

    // With no old pod left the ratio is empty, so the fix can finish only if the check is waived.
    report(10);
    s.set_image(V3);
    s.await_gate(1);
    s.approve();
    assert_eq!(s.await_healthy()["lastRelease"]["outcome"], "Completed");
}

#[test]
fn an_answer_that_is_no_number_neither_passes_nor_fails_and_the_deadline_ends_the_wait() {
    let prometheus = Prometheus::start();
    let s = asking(&prometheus.url(), 2);
    s.install(
        &json!({}),
        json!([{"replicas": 1, "pause": {"duration": 0}}]),
    );
    prometheus.report_errors(&[("a", 0), ("b", 0)]);
    let errors = [
        (
            "empty",
            r#"agent_errors{revision="{{revision}}", namespace="{{namespace}}"}"#,
            "empty",
        ),
        ("nan", "sum(agent_errors) / sum(agent_errors)", "NaN"),
        ("several", "agent_errors", "several series"),
        ("range", "agent_errors[1m]", "not a number"),
        ("typo", "sum(agent_errors", "parse error"),
    ];
    let checks = errors.iter().map(|(name, query, _)| check(name, query));
    s.judge_by(
        json!({"checks": checks.chain([check("sound", "sum(agent_errors)")]).collect::<Vec<_>>()}),
    );

    s.set_image(V2);
    for (name, _, saying) in errors {
        await_result(&s, name, "Error", saying);
    }
    await_result(&s, "sound", "Passed", "");
    drop(prometheus);
    let status = await_result(&s, "sound", "Error", "unreachable");
    assert_eq!(status["phase"], "Progressing");
    assert!(status["failedRevisions"].is_null());

    s.judge_by(json!({"progressDeadlineSeconds": 1}));
    assert!(
        s.await_failure("ProgressDeadlineExceeded")
            .contains("check empty")
    );
    assert_eq!(s.count(V1), 1);
}

#[test]
fn an_approval_does_not_open_a_gate_whose_check_has_no_prometheus_to_ask() {
    let s = Scenario::new(2);
    s.install(&json!({}), canary_then_all());
    s.judge_by(json!({"checks": [check("errors", "vector(0)")]}));
    s.set_image(V2);
    s.await_gate(1);

    s.approve();

    await_result(&s, "errors", "Error", "TRANCHE_PROMETHEUS_URL");
    s.settle();
    assert_eq!(s.count(V1), 1);
}

/// Restarts the controller with these settings for Prometheus.
fn reconnect(s: &Scenario, ca_file: &str, token: &str, timeout_seconds: &str) {
    let token_file = s.cluster().file("token", token).display().to_string();
    s.cluster().take_controller().terminate();
    s.cluster().start_controller(&[
        ("TRANCHE_PROMETHEUS_CA_FILE", ca_file),
        ("TRANCHE_PROMETHEUS_TOKEN_FILE", &token_file),
        ("TRANCHE_PROMETHEUS_TIMEOUT_SECONDS", timeout_seconds),
    ]);
}

#[test]
fn a_check_passes_only_with_the_right_authority_and_token() {
    let (mock, stranger) = (Mock::start(), Mock::start());
    let s = asking(&mock.url(), 1);
    s.install(&json!({}), json!([{"replicas": 1}]));
    s.judge_by(json!({"checks": [check("errors", "errors")]}));

    reconnect(&s, &stranger.ca_file, TOKEN, "10");
    s.set_image(V2);
    await_result(&s, "errors", "Error", "certificate");

    reconnect(&s, &mock.ca_file, "expired", "10");
    await_result(&s, "errors", "Error", "401");

    // The Secret is rotated, from a file that ends in a newline.
    s.cluster().file("token", &format!("{TOKEN}\n"));
    assert_eq!(s.await_healthy()["lastRelease"]["outcome"], "Completed");
}

#[test]
fn a_querys_credentials_can_be_any_header_in_a_secret() {
    let mock = Mock::start();
    let values = [
        &*format!("prometheus.url={}", mock.url()),
        "prometheus.headersSecret=login",
    ];
    let s = Scenario::owning(Cluster::start(&values), "fleet", 1);
    let file = s
        .cluster()
        .file("headers", "open sesame")
        .display()
        .to_string();
    s.cluster().take_controller().terminate();
    s.cluster().start_controller(&[
        ("TRANCHE_PROMETHEUS_CA_FILE", &mock.ca_file),
        ("TRANCHE_PROMETHEUS_HEADERS_FILE", &file),
    ]);
    s.install(&json!({}), json!([{"replicas": 1}]));
    s.judge_by(json!({"checks": [check("errors", "errors")]}));
    s.set_image(V2);
    await_result(&s, "errors", "Error", "is no header");
    assert!(!s.status().to_string().contains("sesame"));

    s.cluster()
        .file("headers", &format!("Authorization: Bearer {TOKEN}\n"));
    assert_eq!(s.await_healthy()["lastRelease"]["outcome"], "Completed");
}

#[test]
fn an_answer_from_partial_data_keeps_the_gate_shut_and_a_hint_does_not() {
    let mock = Mock::start();
    let s = asking(&mock.url(), 2);
    reconnect(&s, &mock.ca_file, TOKEN, "10");
    s.install(
        &json!({}),
        json!([{"replicas": 1, "pause": {"duration": 0}}]),
    );
    let checks = [HINTED, PARTIAL, MARKED_PARTIAL].map(|query| check(query, query));
    s.judge_by(json!({"checks": checks}));

    s.set_image(V2);

    await_result(&s, PARTIAL, "Error", "partial data: receive series");
    await_result(&s, MARKED_PARTIAL, "Error", "partial data: isPartial");
    await_result(&s, HINTED, "Passed", "");
    s.settle();
    assert_eq!(s.count(V1), 1);
    s.judge_by(json!({"checks": checks[..1]}));
    assert_eq!(s.await_healthy()["lastRelease"]["outcome"], "Completed");
}

#[test]
fn slow_and_oversized_answers_are_cut_off_and_delay_no_other_rollout() {
    let mock = Mock::start();
    let s = asking(&mock.url(), 2);
    reconnect(&s, &mock.ca_file, TOKEN, "300");
    s.install(&json!({}), canary_then_all());
    s.judge_by(json!({"checks": [check("slow", SLOW), check("large", OVERSIZED)]}));
    s.set_image(V2);
    s.await_gate(1);
    await_result(&s, "large", "Error", "too large");

    let labels = json!({"app.kubernetes.io/name": "other"});
    let spec =
        json!({"selector": {"matchLabels": labels}, "template": {"metadata": {"labels": labels}}});
    let other = |image| {
        merged(
            s.agent(image, &spec),
            json!({"metadata": {"name": "other"}}),
        )
    };
    s.apply(&other(V1));
    s.apply(&merged(
        manifests::rollout(json!([{"replicas": "100%"}])),
        json!({"metadata": {"name": "other"}, "spec": {
            "workloadRef": {"name": "other"},
            "strategy": {"canary": {"checks": [check("errors", "errors")]}},
        }}),
    ));
    s.await_rollout("other", "the other workload to be protected", |rollout| {
        condition(rollout, "Protected")["status"] == "True"
            && rollout["status"]["updatedAvailableReplicas"] == 2
    });
    s.apply(&other(V3));
    s.await_rollout("other", "the other release", |rollout| {
        rollout["status"]["lastRelease"]["outcome"] == "Completed"
    });
    s.settle();
    assert_eq!(state(&s.status(), "slow")["result"], "Pending");

    reconnect(&s, &mock.ca_file, TOKEN, "1");
    await_result(&s, "slow", "Error", "timed out after 1s");
}

#[test]
fn a_query_carries_the_charts_headers_and_the_urls_path() {
    let mock = Mock::start();
    let values = [
        &*format!("prometheus.url={}/prometheus", mock.url()),
        &format!("prometheus.headers.X-Scope-OrgID={TENANT}"),
        "prometheus.headers.X-Client=tranche",
    ];
    let s = Scenario::owning(Cluster::start(&values), "fleet", 2);
    reconnect(&s, &mock.ca_file, TOKEN, "10");
    s.install(&json!({}), canary_then_all());
    s.judge_by(json!({"checks": [check("errors", PER_TENANT)]}));

    s.set_image(V2);

    await_result(&s, "errors", "Passed", "");
}

#[test]
fn without_cluster_dns_prometheus_is_found_through_its_service() {
    let mock = Mock::start();
    let values = [
        &*format!("prometheus.url={}", mock.service_url()),
        "controller.hostNetwork=true",
        "controller.apiServer.host=api.example",
    ];
    let s = Scenario::owning(Cluster::start(&values), "fleet", 2);
    // No other kind of Service may lead to loopback.
    let service = json!({"metadata": {"name": "metrics"}, "spec": {"type": "ExternalName", "externalName": "127.0.0.1"}});
    s.api()
        .post(&s.path("/api/v1", "services"), &service)
        .unwrap();
    reconnect(&s, &mock.ca_file, TOKEN, "10");
    s.install(&json!({}), canary_then_all());
    s.judge_by(json!({"checks": [check("errors", "errors")]}));

    s.set_image(V2);

    await_result(&s, "errors", "Passed", "");
}

#[test]
fn a_query_by_revision_tells_new_pods_from_old_in_every_kind() {
    let prometheus = Prometheus::start();
    let cluster = Arc::new(Cluster::start(&[&format!(
        "prometheus.url={}",
        prometheus.url()
    )]));
    let ratio = r#"min(agent_errors{revision=~"{{updatedRevisions}}"}) / max(agent_errors{revision=~"{{otherRevisions}}"})"#;
    for kind in [
        Workload::DaemonSet,
        Workload::Deployment,
        Workload::StatefulSet,
    ] {
        let s = Scenario::on(&cluster, &kind.plural(), kind, 2);
        s.install(&json!({}), canary_then_all());
        s.judge_by(json!({"checks": [check("errors", ratio)]}));
        s.set_image(V2);
        s.await_gate(1);

        prometheus.report([(V1, 10), (V2, 70)].into_iter().map(|(image, errors)| {
            let labels = &s.pods_with(image)[0]["metadata"]["labels"];
            let revision = labels
                .get("pod-template-hash")
                .unwrap_or(&labels["controller-revision-hash"]);
            format!("agent_errors{{revision={revision}}} {errors}\n")
        }));

        assert!(s.await_failure("CheckFailed/errors").contains("7 is above"));
    }
}
