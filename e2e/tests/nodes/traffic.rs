//! Traffic steps through Traefik, under steady load.

use serde_json::{Value, json};
use tranche_e2e::manifests::{V1, V2, V3, canary_then_all};
use tranche_e2e::real::{Sandbox, contained};
use tranche_e2e::traffic::{Load, PORT, Route, Traefik};
use tranche_e2e::{Scenario, Workload};

/// The agent as a web server that answers with its labels. Like any that is to lose no request, it
/// serves on for a while after it is deleted. It turns unready then, as this Traefik would otherwise keep it
/// in an Ingress.
fn server(s: &Scenario, image: &str, version: &str) -> Value {
    let script = format!(
        "trap 'exit 0' TERM; mkdir /www; cp /pod/labels /www; touch /www/ready; httpd -f -p {PORT} -h /www & wait"
    );
    let container = json!({
        "name": "agent",
        "image": image,
        "command": ["/bin/sh", "-c", script],
        "readinessProbe": {"httpGet": {"port": PORT, "path": "/ready"}, "periodSeconds": 1, "failureThreshold": 1},
        "lifecycle": {"preStop": {"exec": {"command": ["/bin/sh", "-c", "rm /www/ready; sleep 7"]}}},
        "volumeMounts": [{"name": "www", "mountPath": "/pod"}],
    });
    let volume = json!({"name": "www", "downwardAPI": {"items": [{"path": "labels", "fieldRef": {"fieldPath": "metadata.labels"}}]}});
    let pod = json!({"hostNetwork": null, "containers": [container], "volumes": [volume]});
    s.agent(
        image,
        &json!({"template": {"metadata": {"labels": {"version": version}}, "spec": pod}}),
    )
}

fn under_load(
    sandbox: &Sandbox,
    kind: Workload,
    route: Route,
    steps: Value,
) -> (Load, Traefik, Scenario) {
    let endpoint = format!("endpoints[0].url=http://{}", Load::VERDICT);
    let s = Scenario::real(
        sandbox,
        2,
        &[
            "traffic.enabled=true",
            "endpoints[0].name=answers",
            &endpoint,
        ],
    )
    .with_kind(kind, 3);
    let proxy = Traefik::start(&s);
    s.apply(&server(&s, V1, "first"));
    s.protect(canary_then_all());
    s.route_through(route, steps, json!({}));
    let path = match route {
        Route::Gateway => {
            s.apply(&rewriting());
            "/shop/labels"
        }
        Route::Ingress => "/labels",
    };
    (Load::start(proxy.address, path), proxy, s)
}

/// The HTTPRoute, which takes the prefix `/shop` off each request.
fn rewriting() -> Value {
    let mut route = Route::Gateway.manifest();
    let rule = &mut route["spec"]["rules"][0];
    rule["matches"] = json!([{"path": {"type": "PathPrefix", "value": "/shop"}}]);
    rule["filters"] = json!([{"type": "URLRewrite", "urlRewrite": {"path": {"type": "ReplacePrefixMatch", "replacePrefixMatch": "/"}}}]);
    route
}

#[track_caller]
fn assert_share(load: &Load, version: &str, percent: f64) {
    let measured = load.share(version);
    assert!(
        (measured - percent).abs() <= 3.0,
        "{version} got {measured}%, and not {percent}%"
    );
}

#[test]
fn a_deployment_goes_through_its_shares_and_a_bad_version_is_rolled_back_at_the_first() {
    contained(|sandbox| {
        let steps = json!([
            {"replicas": 1, "traffic": "5%"},
            {"replicas": 2, "traffic": "50%"},
            {"replicas": "100%", "traffic": "100%", "pause": {"duration": "1h"}},
        ]);
        let (load, _proxy, s) =
            under_load(sandbox, Workload::Deployment, Route::Gateway, steps.clone());
        let (written, _check) = (s.network(Route::Gateway), load.judge_against("faulty"));
        s.judge_by(json!({"onFailure": "Rollback", "checks": [{"name": "answers", "http": {"endpoint": "answers"}, "interval": "2s"}]}));

        let matches = ["x-canary", "x-tester"]
            .map(|name| json!({"headers": [{"name": name, "value": "yes"}]}));
        s.judge_by(
            json!({"steps": [{"replicas": 1, "matches": matches}, steps[0], steps[1], steps[2]]}),
        );
        s.apply(&server(&s, V2, "second"));
        s.await_gate(1);
        for (header, version) in [
            ("x-canary: yes", "second"),
            ("x-tester: yes", "second"),
            ("x-canary: no", "first"),
        ] {
            assert!(
                (0..10).all(|_| load
                    .ask_with(header)
                    .is_ok_and(|body| body.contains(version))),
                "{header}"
            );
        }
        s.approve();
        for (step, percent) in [(2, 5.0), (3, 50.0), (4, 100.0)] {
            s.await_gate(step);
            s.apply(&rewriting());
            assert_share(&load, "second", percent);
            s.approve();
        }
        s.await_healthy();

        s.judge_by(json!({"steps": steps}));
        let (before, _) = load.count("faulty");
        s.apply(&server(&s, V3, "faulty"));
        let status = s.await_rolled_back();
        assert_eq!(
            status["failedRevisions"][0]["causes"],
            json!(["CheckFailed/answers"])
        );
        let (after, faulty) = load.count("faulty");
        assert!(
            faulty * 20 <= after - before,
            "{faulty} of {}",
            after - before
        );
        assert_share(&load, "second", 100.0);
        assert_eq!(
            (load.failures(), s.network(Route::Gateway)),
            (vec![], written)
        );
    });
}

#[test]
fn an_ingress_loses_no_request_to_a_second_release_a_crash_an_abort_or_a_deletion() {
    contained(|sandbox| {
        let matches = json!([{"headers": [{"name": "x-canary", "value": "qa+1@example.com"}]}]);
        let steps = json!([{"replicas": 1, "traffic": "20%", "matches": matches}]);
        let (load, _proxy, s) = under_load(sandbox, Workload::StatefulSet, Route::Ingress, steps);
        let written = s.network(Route::Ingress);

        s.apply(&server(&s, V2, "second"));
        s.await_gate(1);
        assert_share(&load, "second", 20.0);
        for _ in 0..10 {
            assert!(
                load.ask_with("x-canary: qa+1@example.com")
                    .is_ok_and(|body| body.contains("second"))
            );
        }

        s.apply(&server(&s, V3, "third"));
        s.sh("kubectl delete pods -n tranche-system -l app.kubernetes.io/name=tranche --grace-period=0 --force").ok();
        s.await_gate(1);
        assert_share(&load, "third", 20.0);
        s.tranche("abort agent").ok();
        s.await_rolled_back();

        s.apply(&server(&s, V2, "second"));
        s.await_gate(1);
        s.delete_rollout();
        assert_share(&load, "second", 100.0 / 3.0);
        assert_eq!(
            (load.failures(), s.network(Route::Ingress)),
            (vec![], written)
        );
    });
}
