//! The alert rules and the dashboard.

use std::process::Command;

use serde_json::{Value, json};
use tranche_e2e::api::{items, text};
use tranche_e2e::manifests::{V2, canary_then_all, merged};
use tranche_e2e::prometheus::Prometheus;
use tranche_e2e::terminal::Ran;
use tranche_e2e::{Behaviour, Scenario, paths, wait};

use super::read;

fn alerts() -> Vec<Value> {
    let rules: Value = serde_saphyr::from_str(&read("prometheus/alerts.yaml")).unwrap();
    items(&rules["groups"][0]["rules"]).to_vec()
}

/// Fills in Grafana's variables.
fn interpolated(query: &str) -> String {
    query
        .replace("$namespace", "fleet")
        .replace("$rollout", "agent")
        .replace("$__rate_interval", "1m")
}

#[test]
fn every_alert_has_a_unit_test_and_passes_it() {
    let tests = "prometheus/alerts.test.yaml";
    for alert in alerts() {
        let name = text(&alert["alert"]);
        assert!(
            read(tests).contains(&format!("alertname: {name}\n")),
            "{name}"
        );
    }
    let mut promtool = Command::new(paths::debian_tool("promtool"));
    Ran::of(
        promtool
            .args(["test", "rules"])
            .arg(paths::repository("operations").join(tests)),
    )
    .ok();
}

#[test]
fn the_dashboard_and_the_alerts_follow_a_real_release() {
    let s = Scenario::exclusive(4);
    let (leader, standby) = (
        s.cluster().take_controller(),
        s.cluster().start_replica(&[]),
    );
    let prometheus = Prometheus::scraping(&[leader.address(), standby.address()]);
    let dashboard: Value = serde_json::from_str(&read("grafana/dashboard.json")).unwrap();
    let await_series = |query: &str| {
        wait::value(&format!("a number from {query}"), || {
            let series = prometheus.query(&interpolated(query)).expect(query);
            series
                .into_iter()
                .find(|series| series["value"][1] != "NaN")
        })
    };
    let await_panel = |title: &str, value: &str| {
        let panel = items(&dashboard["panels"])
            .iter()
            .find(|panel| panel["title"] == title);
        let query = text(&panel.expect(title)["targets"][0]["expr"]);
        wait::until(&format!("{title} to show {value}"), || {
            await_series(query)["value"][1] == value
        });
    };
    let await_alerts = |names: &[&str]| {
        wait::until(&format!("only {names:?} to be pending"), || {
            let mut alerts = alerts();
            alerts.retain(|alert| !prometheus.query(text(&alert["expr"])).unwrap().is_empty());
            alerts
                .iter()
                .map(|alert| text(&alert["alert"]))
                .eq(names.iter().copied())
        });
    };
    s.install(&json!({}), canary_then_all());
    let labels = json!({"app.kubernetes.io/name": "other"});
    let spec = json!({"selector": {"matchLabels": labels}, "template": {"metadata": {"labels": labels}, "spec": {"nodeSelector": {"pool": "none"}}}});
    s.apply(&merged(
        s.agent(V2, &spec),
        json!({"metadata": {"name": "other", "labels": {"tranche.dev/opt-out": "true"}}}),
    ));
    await_panel("Leader", "1");
    await_panel("Unprotected", "0");
    await_alerts(&[]);

    s.set_image(V2);
    s.await_gate(1);

    for (title, value) in [
        ("Paused", "1"),
        ("Degraded", "0"),
        ("Phase", "3"),
        ("Progress", "0.25"),
        ("Step", "1"),
    ] {
        await_panel(title, value);
    }
    await_alerts(&["TrancheReleaseForgotten"]);
    for target in items(&dashboard["panels"])
        .iter()
        .flat_map(|panel| items(&panel["targets"]))
    {
        let series = await_series(text(&target["expr"]));
        for label in text(&target["legendFormat"]).split("{{").skip(1) {
            let (label, _) = label.split_once("}}").unwrap();
            assert!(
                series["metric"][label].is_string(),
                "{label} is not in {series}"
            );
        }
    }
    for variable in items(&dashboard["templating"]["list"])
        .iter()
        .filter(|it| it["type"] == "query")
    {
        let arguments = text(&variable["query"])
            .trim_start_matches("label_values(")
            .trim_end_matches(')');
        let (selector, label) = arguments.rsplit_once(", ").unwrap();
        let expected = interpolated(&format!("${}", text(&variable["name"])));
        assert_eq!(await_series(selector)["metric"][label], expected);
    }
    let rules = read("prometheus/alerts.yaml");
    let words = rules.split(|c: char| !c.is_alphanumeric() && c != '_');
    for metric in words.filter(|word| word.starts_with("tranche_")) {
        await_series(metric);
    }

    s.kubelets.image(V2, Behaviour::CrashLoop);
    s.await_stalled("ReleaseFailed");
    await_panel("Degraded", "1");
    await_panel("Updated pods that are unavailable", "1");
    await_alerts(&["TrancheRolloutDegraded"]);

    s.delete_rollout();
    await_panel("Stranded holds", "1");
    await_alerts(&["TrancheWorkloadNotCovered", "TrancheHoldStranded"]);

    drop((leader, standby));
    await_panel("Leader", "0");
    await_alerts(&["TrancheHasNoLeader", "TrancheIsAbsent"]);
}
