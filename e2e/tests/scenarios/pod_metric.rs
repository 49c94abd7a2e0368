//! The checks that read pods, against pages that these tests serve on loopback, and where nothing can answer them.

use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use http::Response;
use serde_json::{Value, json};
use tranche_e2e::api::{condition, text};
use tranche_e2e::manifests::{V1, V2, V3};
use tranche_e2e::server::Server;
use tranche_e2e::terminal::assert_says;
use tranche_e2e::{Scenario, ports, wait};

/// The stable pods have one address and the new pods another, with the same port.
const ADDRESSES: [&str; 2] = ["127.0.0.1", "127.0.0.2"];

/// Serves `page`, which is given the number of the request.
fn serve(side: usize, port: u16, page: fn(u64) -> String) -> (Server, Arc<AtomicU64>) {
    let (address, requests) = (
        SocketAddr::new(ADDRESSES[side].parse().unwrap(), port),
        Arc::new(AtomicU64::new(0)),
    );
    let counted = requests.clone();
    let answer = move |_| {
        std::future::ready(Ok(Response::new(page(
            counted.fetch_add(1, Ordering::Relaxed),
        ))))
    };
    (Server::start(address, None, answer).unwrap(), requests)
}

fn give_address(s: &Scenario, image: &str, side: usize) {
    wait::until("a pod", || s.count(image) > 0);
    for pod in s.pods_with(image) {
        let path = s.path(
            "/api/v1",
            &format!("pods/{}/status", text(&pod["metadata"]["name"])),
        );
        let address =
            json!({"status": {"podIP": ADDRESSES[side], "podIPs": [{"ip": ADDRESSES[side]}]}});
        s.api()
            .patch(&path, "application/merge-patch+json", &address)
            .unwrap();
    }
}

fn fleet(port: u16, check: Value) -> Scenario {
    let s = Scenario::new(3);
    let mut agent = s.agent(V1, &json!({}));
    agent["spec"]["template"]["spec"]["containers"][0]["ports"] =
        json!([{"name": "metrics", "containerPort": port}]);
    s.apply(&agent);
    s.protect(json!([{"replicas": 1, "pause": {"duration": 0}}, {"replicas": 2}]));
    give_address(&s, V1, 0);
    let mut check = check;
    (check["name"], check["interval"]) = (json!("errors"), json!(1));
    s.judge_by(json!({"onFailure": "Rollback", "checks": [check]}));
    s
}

fn await_result(s: &Scenario, result: &str, words: &str) {
    s.await_status(words, |status| {
        let check = &status["release"]["checks"][0];
        check["result"] == result && text(&check["message"]).contains(words)
    });
}

#[test]
fn a_counter_that_rises_on_the_canary_alone_fails_the_release_and_one_that_does_not_passes() {
    let port = ports::free().port();
    let s = fleet(
        port,
        json!({"podMetric": {"name": "replies_total", "labels": {"code": "500"}}}),
    );
    let quiet = |count| {
        format!(
            "replies_total{{code=\"200\"}} {}\nreplies_total{{code=\"500\"}} 3\n",
            100 * count
        )
    };
    let _stable = serve(0, port, quiet);
    let bad = serve(1, port, |count| {
        format!("replies_total{{code=\"500\"}} {}", 100 * count)
    });

    s.set_image(V2);
    give_address(&s, V2, 1);
    let verdict = s.await_rolled_back()["failedRevisions"][0]["message"].take();
    assert_says(
        text(&verdict),
        &[
            "check errors: replies_total rises by",
            "against 0 on the stable pods and",
        ],
    );

    drop(bad);
    let _good = serve(1, port, quiet);
    give_address(&s, V1, 0);
    s.set_image(V3);
    give_address(&s, V3, 1);
    s.await_gate(2);
}

#[test]
fn a_new_pod_with_no_such_metric_or_with_too_large_a_page_keeps_the_gate_shut() {
    let port = ports::free().port();
    let s = fleet(port, json!({"podMetric": {"name": "broken"}}));
    let _stable = serve(0, port, |_| "broken 0\n".into());
    s.set_image(V2);
    give_address(&s, V2, 1);
    await_result(&s, "Error", "cannot reach its port metrics");

    let lacking = serve(1, port, |_| "password hunter2\n".into());
    await_result(&s, "Error", "no counter or gauge broken");
    drop(lacking);
    let _large = serve(1, port, |_| "broken 0\n".repeat(100_000));
    await_result(&s, "Error", "over 512 KiB");
    assert_eq!(s.count(V2), 1);
}

#[test]
fn a_port_that_the_pods_do_not_declare_is_never_reached() {
    let (declared, other) = (ports::free().port(), ports::free().port());
    let s = fleet(
        declared,
        json!({"podMetric": {"name": "broken", "port": other}}),
    );
    let (_server, requests) = serve(0, other, |_| "broken 0\n".into());

    s.set_image(V2);
    give_address(&s, V2, 0);

    await_result(&s, "NotRun", &format!("declares no port {other}"));
    assert_eq!(requests.load(Ordering::Relaxed), 0);
}

#[test]
fn with_no_metrics_api_the_gate_stays_shut_and_init_leaves_the_check_out() {
    let s = fleet(9100, json!({"resourceUsage": {}}));
    assert!(!s.tranche("init agent").ok().contains("resourceUsage"));

    s.set_image(V2);

    await_result(&s, "NotRun", "kubectl top pods");
    s.await_status("the gate's reason", |it| {
        condition(&json!({"status": it}), "Ready")["reason"] == "CheckNotRun"
    });
    assert_eq!(s.count(V2), 1);
}

#[test]
fn a_logs_check_names_the_chart_value_that_it_lacks() {
    let cluster =
        tranche_e2e::Cluster::start(&["logChecks.enabled=false", "savedLogs.enabled=false"]);
    let s = Scenario::owning(cluster, "fleet", 2);
    s.install(
        &json!({}),
        json!([{"replicas": 1, "pause": {"duration": 0}}]),
    );
    s.judge_by(json!({"checks": [{"name": "log", "logs": {}}]}));

    s.set_image(V2);

    await_result(&s, "NotRun", "logChecks.enabled");
    assert_eq!(
        condition(&s.rollout(), "Supported")["reason"],
        "LogChecksNotEnabled"
    );
    s.sh("kubectl auth can-i get pods --subresource log --as system:serviceaccount:tranche-system:tranche-controller").failed(1);
}
