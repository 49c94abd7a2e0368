//! Releases of node_exporter that are ready, under the checks that `init` adds. There is no Prometheus.

use serde_json::json;
use tranche_e2e::api::{items, text};
use tranche_e2e::metrics_server::MetricsServer;
use tranche_e2e::real::{Sandbox, contained};
use tranche_e2e::terminal::{assert_says, quoted};
use tranche_e2e::{Scenario, wait};

/// The Rollout is what `init` prints, with no pause and with each check asked every 3 s.
fn protected(sandbox: &Sandbox) -> (Scenario, MetricsServer) {
    let s = Scenario::real(sandbox, 3, &[]);
    let metrics = MetricsServer::start(s.cluster());
    s.cluster().push_node_exporter();
    s.sh(&format!(
        "kubectl -n fleet apply -f {}",
        quoted("e2e/fixtures/node-exporter.yaml")
    ))
    .ok();
    s.await_rolled_out();
    wait::until("init to find the pods' usage", || {
        s.tranche("init agent").ok().contains("resourceUsage")
    });
    s.adopt("0s");
    let mut checks = items(&s.rollout()["spec"]["strategy"]["canary"]["checks"]).to_vec();
    assert_eq!(
        Vec::from_iter(checks.iter().map(|it| text(&it["name"]))),
        [
            "other-pods",
            "usage",
            "log-errors",
            "node-textfile-scrape-error",
            "promhttp-metric-handler-errors-total"
        ]
    );
    checks
        .iter_mut()
        .for_each(|check| check["interval"] = json!(3));
    s.judge_by(json!({"checks": checks}));
    (s, metrics)
}

fn release(s: &Scenario, mode: &str) {
    s.kubectl(&["set", "env", "daemonset/agent", &format!("MODE={mode}")])
        .unwrap();
}

/// Returns the verdict on a release that is rolled back from one node.
#[track_caller]
fn stopped(s: &Scenario, mode: &str, check: &str) -> String {
    let (before, verdicts) = (s.pod_names(), s.status()["failedRevisions"].take());
    release(s, mode);
    s.await_status("the first readings", |it| it["release"]["stage"] == "Gate");
    s.await_status("a verdict", |status| status["failedRevisions"] != verdicts);
    let verdict = s.await_rolled_back()["failedRevisions"][0].take();
    assert_eq!(
        verdict["causes"],
        json!([format!("CheckFailed/{check}")]),
        "{verdict}"
    );
    assert_eq!(before.difference(&s.pod_names()).count(), 1);
    text(&verdict["message"]).into()
}

#[test]
fn a_leak_is_rolled_back_at_one_node_and_a_good_release_completes() {
    contained(|sandbox| {
        let (s, _metrics) = protected(sandbox);
        assert_says(
            &stopped(&s, "leaking", "usage"),
            &["memory is", "on the stable pods", "before the release"],
        );

        let before = s.pod_names();
        release(&s, "mended");
        s.await_status("the last step", |it| it["release"]["step"] == 2);
        s.await_healthy();
        assert!(before.is_disjoint(&s.pod_names()));
    });
}

#[test]
fn errors_in_the_log_or_in_the_agents_own_metrics_are_rolled_back_at_one_node() {
    contained(|sandbox| {
        let (s, _metrics) = protected(sandbox);
        assert_says(
            &stopped(&s, "logging", "log-errors"),
            &["log lines rises by", "against 0 on the stable pods"],
        );
        let told = json!([s.rollout(), s.api().list(&s.path("/api/v1", "events"))]).to_string();
        assert!(!(told + &s.cluster().controller_log("hunter2")).contains("hunter2"));

        assert_says(
            &stopped(&s, "reporting", "node-textfile-scrape-error"),
            &[
                "node_textfile_scrape_error is 1",
                "at most 0 on the stable pods and 0 before the release",
            ],
        );
    });
}
