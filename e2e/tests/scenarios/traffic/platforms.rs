//! What the Gateway API, its controllers, ingress-nginx and external-dns make of a release's routes.

use serde_json::{Value, json};
use tranche_e2e::api::{MERGE, items, text};
use tranche_e2e::manifests::{V1, V2, V3, merged};
use tranche_e2e::terminal::assert_says;
use tranche_e2e::traffic::gateway::{AWS, WITH_A_SPLIT};
use tranche_e2e::traffic::{self, Route};
use tranche_e2e::{Workload, wait};

use super::Routed;

const NGINX: &str = "nginx.ingress.kubernetes.io";

impl Routed {
    /// With `edit` merged into the route.
    fn with(namespace: &str, route: Route, edit: Value) -> Self {
        let mut routed = Self::new(namespace, Workload::Deployment, route);
        routed.s.apply(&merged(route.manifest(), edit));
        routed.written = routed.s.network(route);
        routed
    }

    #[track_caller]
    fn assert_refused(&self, reason: &str, words: &[&str]) {
        self.s.await_status(&format!("{reason}: {words:?}"), |it| {
            words.iter().all(|word| text(&it["message"]).contains(word))
        });
        self.s.await_stalled(reason);
        assert_eq!(self.s.count(V2), 0);
        self.assert_as_written();
    }

    #[track_caller]
    fn finish(&self) {
        self.s.tranche("promote agent").ok();
        self.s.await_healthy();
        self.assert_as_written();
    }
}

fn backend(name: &str, weight: u64) -> Value {
    json!({"name": name, "port": 80, "weight": weight})
}

fn by_header(values: &[&str]) -> Value {
    values
        .iter()
        .map(|it| json!({"headers": [{"name": "x-canary", "value": it}]}))
        .collect()
}

#[test]
fn a_selector_that_changes_with_the_pods_label_loses_no_request_and_is_reported() {
    let routed = Routed::new("new-selector", Workload::Deployment, Route::Gateway).at_first_gate();
    let s = &routed.s;
    s.apply(&merged(
        traffic::service(),
        json!({"spec": {"selector": {"tier": "new"}}}),
    ));
    s.settle();
    let template = json!({"metadata": {"labels": {"tier": "new"}}, "spec": {"containers": [{"name": "agent", "image": V3}]}});
    s.try_patch_agent(json!({"spec": {"template": template}}))
        .unwrap();
    assert_says(
        text(&s.await_gate(1)["message"]),
        &["no longer selects the stable pods"],
    );
    assert_eq!(routed.judge.history(V3), [0, 5]);

    s.tranche("abort agent").ok();
    assert_says(
        text(&s.await_stalled("ServiceUnusable")["message"]),
        &["Put its earlier selector back"],
    );
    assert_eq!(routed.judge.share(V1), 100);
    s.apply(&traffic::service());
    s.await_rolled_back();
}

#[test]
fn a_second_rollout_that_has_taken_one_of_the_services_gives_it_up_and_waits() {
    let Routed { judge, s, .. } = Routed::new("two-rollouts", Workload::Deployment, Route::Gateway);
    drop(judge);
    for (side, owner) in [("stable", "other"), ("canary", "agent")] {
        let metadata = json!({"name": format!("agent-tranche-{side}"), "labels": {"tranche.dev/traffic": owner}});
        s.apply(&merged(traffic::service(), json!({"metadata": metadata})));
    }
    s.set_image(V2);
    s.await_stalled("NameTaken");
    s.await_gone(&s.path("/api/v1", "services/agent-tranche-canary"));
    s.kubectl(&["delete", "service/agent-tranche-stable"])
        .unwrap();
    s.await_gate(1);
}

#[test]
fn matches_work_on_a_rewritten_prefix_and_a_step_that_the_route_cannot_take_stops_the_first() {
    let rewrite = json!({"type": "URLRewrite", "urlRewrite": {"path": {"type": "ReplacePrefixMatch", "replacePrefixMatch": "/"}}});
    let prefix = |path: String| json!({"path": {"type": "PathPrefix", "value": path}});
    let many = Vec::from_iter((0..39).map(|it| prefix(format!("/{it}"))));
    let rules = json!([
        {"matches": [prefix("/shop".into())], "filters": [rewrite], "backendRefs": [backend("agent", 1)]},
        {"matches": many, "backendRefs": [backend("agent", 1)]},
        {"matches": [merged(prefix("/shop".into()), json!({"queryParams": [{"name": "as", "value": "csv"}]}))], "backendRefs": [backend("reports", 1)]},
    ]);
    let routed = Routed::with(
        "rewritten",
        Route::Gateway,
        json!({"spec": {"rules": rules}}),
    );
    let steps = |values| json!({"steps": [{"replicas": 1, "matches": by_header(&["a", "b"])}, {"replicas": 2, "matches": by_header(values)}]});
    routed.s.judge_by(steps(&["a", "b", "c"]));
    routed.s.set_image(V2);
    routed.assert_refused("RouteUnusable", &["cannot take step 2", "128 matches"]);

    routed.s.judge_by(steps(&["a"]));
    routed.s.await_gate(1);
    let route = routed.stored_route();
    let sizes = Vec::from_iter(
        items(&route["spec"]["rules"])
            .iter()
            .map(|it| items(&it["matches"]).len()),
    );
    assert_eq!(sizes, [1, 39, 1, 1, 1, 64, 14, 2]);
    routed.finish();
}

#[test]
fn plan_and_the_status_name_a_route_that_goes_round_the_split() {
    let routed = Routed::new("detour", Workload::Deployment, Route::Ingress);
    let s = &routed.s;
    for route in [Route::Ingress, Route::Gateway] {
        s.apply(&merged(
            route.manifest(),
            json!({"metadata": {"name": "internal"}}),
        ));
    }
    let plan = s.tranche("plan agent -o json").json();
    assert_says(
        &plan["warnings"].to_string(),
        &["the HTTPRoute internal, the Ingress internal go round the split"],
    );
    s.set_image(V2);
    assert_says(
        text(&s.await_gate(1)["message"]),
        &["an HTTPRoute that `plan` can name, the Ingress internal go round"],
    );
}

#[test]
fn a_route_that_its_gateway_refuses_or_has_not_seen_opens_no_gate() {
    let manner = |it: Option<&str>| json!({"metadata": {"annotations": {WITH_A_SPLIT: it}}});
    let routed = Routed::with("refused", Route::Gateway, manner(Some("ignores")));
    let s = &routed.s;
    s.judge_by(json!({"steps": [{"replicas": 1, "traffic": "5%", "pause": {"duration": 0}}, {"replicas": 2, "traffic": "50%"}]}));
    s.set_image(V2);
    s.await_status("a wait for the Gateway", |it| {
        s.count(V2) == 1 && text(&it["message"]).contains("edge has yet to see")
    });

    s.api()
        .patch(&routed.route_path(), MERGE, &manner(Some("refuses")))
        .unwrap();
    let status = s.await_stalled("RouteRefused");
    assert_says(
        text(&status["message"]),
        &["Accepted=False (UnsupportedValue)"],
    );
    assert_eq!(
        (&status["traffic"]["canary"], &status["release"]["step"]),
        (&json!("0%"), &json!(1))
    );

    s.api()
        .patch(&routed.route_path(), MERGE, &manner(None))
        .unwrap();
    s.await_gate(2);
}

#[test]
fn weights_stay_within_what_aws_takes_and_come_back_as_written() {
    let edit = |backends: Value| json!({"spec": {"parentRefs": [{"name": AWS}], "rules": [{"backendRefs": [backend("agent", 100)]}, {"backendRefs": backends}]}});
    let mut routed = Routed::with(
        "aws",
        Route::Gateway,
        edit(json!([backend("agent", 97), backend("legacy", 3)])),
    );
    routed.s.set_image(V2);
    routed.assert_refused("RouteUnusable", &["a weight of 1843", "at most 999"]);

    let written = routed.s.apply(&merged(
        Route::Gateway.manifest(),
        edit(json!([backend("agent", 90), backend("legacy", 10)])),
    ));
    routed.written.last_mut().unwrap()[4] = written["spec"].clone();
    routed.s.await_gate(1);
    let route = routed.stored_route();
    let weights = |rule: &Value| {
        Vec::from_iter(
            items(&rule["backendRefs"])
                .iter()
                .map(|it| it["weight"].as_u64().unwrap()),
        )
    };
    assert_eq!(
        Vec::from_iter(items(&route["spec"]["rules"]).iter().map(weights)),
        [vec![19, 1], vec![171, 9, 20]]
    );
    routed.finish();
}

#[test]
fn the_copies_of_a_service_keep_its_node_ports_and_traffic_policies_and_follow_it_back() {
    let routed = Routed::new("node-port", Workload::Deployment, Route::Gateway);
    let s = &routed.s;
    s.apply(&merged(traffic::service(), json!({"spec": {"type": "NodePort", "externalTrafficPolicy": "Local", "internalTrafficPolicy": "Local"}})));
    let routed = routed.at_first_gate();
    let (s, copies) = (&routed.s, || {
        let fields = |it: &Value| {
            json!(
                ["type", "externalTrafficPolicy", "internalTrafficPolicy"]
                    .map(|field| &it[4][field])
            )
        };
        Vec::from_iter(routed.s.network(Route::Gateway)[1..3].iter().map(fields))
    });
    assert_eq!(copies(), vec![json!(["NodePort", "Local", "Local"]); 2]);
    s.apply(&traffic::service());
    wait::until("the copies to follow", || {
        copies() == vec![json!(["ClusterIP", null, "Cluster"]); 2]
    });
    s.await_gate(1);
}

#[test]
fn a_canary_ingress_changes_no_dns_record_and_keeps_a_header_value_that_nginx_would_drop() {
    let prefixes = [
        "external-dns.alpha.kubernetes.io",
        "external-dns.kubernetes.io",
        "dns.example.com",
    ];
    let annotations =
        Value::from_iter(prefixes.map(|it| (format!("{it}/target"), "cdn.example.com")));
    let routed = Routed::with(
        "dns",
        Route::Ingress,
        json!({"metadata": {"annotations": annotations}}),
    );
    let s = &routed.s;
    let ingresses = || {
        s.api()
            .list(&s.path(Route::Ingress.resource().0, "ingresses"))
    };
    // external-dns, with each prefix: the target of each Ingress that names no other controller.
    let records = || {
        prefixes.map(|prefix| {
            let of = |it: &Value| {
                let annotation =
                    |name| it["metadata"]["annotations"][format!("{prefix}/{name}")].as_str();
                annotation("controller")
                    .is_none_or(|it| it == "dns-controller")
                    .then(|| {
                        annotation("target")
                            .unwrap_or("the load balancer")
                            .to_owned()
                    })
            };
            Vec::from_iter(ingresses().iter().filter_map(of))
        })
    };
    let before = records();
    s.judge_by(json!({"steps": [{"replicas": 1, "matches": by_header(&["qa+1@example.com"])}]}));
    s.set_image(V2);
    s.await_gate(1);
    assert_eq!(records(), before);
    let canary = &ingresses()[1]["metadata"]["annotations"];
    assert_eq!(
        canary[format!("{NGINX}/canary-by-header-pattern")],
        r"^qa\x2b1\x40example\x2ecom$"
    );
    routed.finish();
}

#[test]
fn what_ingress_nginx_cannot_do_is_refused_by_name() {
    let mut routed = Routed::with(
        "sticky",
        Route::Ingress,
        json!({"metadata": {"annotations": {format!("{NGINX}/affinity"): "cookie"}}}),
    );
    routed.s.set_image(V2);
    routed.assert_refused(
        "RouteUnusable",
        &["ingress-nginx forgets its sticky sessions"],
    );

    let matches = json!([{"headers": [{"name": "user", "type": "RegularExpression", "value": ".*@example.com"}]}]);
    routed
        .s
        .judge_by(json!({"steps": [{"replicas": 1, "matches": matches}]}));
    routed.s.apply(&Route::Ingress.manifest());
    routed.written = routed.s.network(Route::Ingress);
    routed.assert_refused("RouteUnusable", &["ingress-nginx would drop the value"]);
}
