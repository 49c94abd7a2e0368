//! A route follows the shares in its annotation, which only the controller writes.

use fastrand::Rng;
use serde_json::{Value, json};

use crate::support::*;

fn route(rules: Value) -> Value {
    let metadata = json!({"name": "web", "annotations": {"team": "edge"}});
    json!({"apiVersion": "gateway.networking.k8s.io/v1", "kind": "HTTPRoute", "metadata": metadata, "spec": {"rules": rules}})
}

fn backend(name: &str, weight: u64) -> Value {
    json!({"name": name, "port": 80, "weight": weight})
}

fn share(old: &Value, shares: Value) -> Value {
    let request = update(old, &old.clone().with(SHARES, shares.to_string()));
    stored(&by("tranche", request).with("/namespace", "shop"))
}

fn divided() -> (Value, Value) {
    let written = route(json!([{"backendRefs": [backend("web", 3), backend("legacy", 1)]}]));
    (share(&written, json!({"web": {"weight": 5}})), written)
}

#[test]
fn a_share_is_of_what_the_service_had() {
    let expected = [
        backend("web-tranche-stable", 57),
        backend("web-tranche-canary", 3),
        backend("legacy", 20),
    ];
    assert_eq!(
        divided().0["spec"]["rules"],
        json!([{"backendRefs": expected}])
    );
}

#[test]
fn a_namesake_of_another_kind_or_namespace_is_left_alone() {
    let others = [
        ("/kind", "ServiceImport"),
        ("/group", "example.com"),
        ("/namespace", "other"),
    ];
    let rules =
        json!([{"backendRefs": others.map(|(field, value)| backend("web", 1).with(field, value))}]);
    assert_eq!(
        share(&route(rules.clone()), json!({"web": {"weight": 5}}))["spec"]["rules"],
        rules
    );
}

#[test]
fn no_other_writer_sets_or_drops_a_share() {
    let (divided, written) = divided();
    stores(by("gitops", update(&divided, &written)), divided.clone());
    let raised = divided.clone().with(SHARES, r#"{"web": {"weight": 100}}"#);
    stores(by("gitops", update(&divided, &raised)), divided.clone());
    stores(by("gitops", update(&written, &divided)), written.clone());
    stores(by("restore", create(&divided)), written);
}

#[test]
fn an_edit_of_the_divided_rules_is_kept_when_they_are_restored() {
    let (divided, written) = divided();
    let timeouts = |route: Value| route.with("/spec/rules/0/timeouts", json!({"request": "5s"}));
    let edited = stored(&by(
        "kubectl-edit",
        update(&divided, &timeouts(divided.clone())),
    ));
    assert_eq!(share(&edited, json!({"web": null})), timeouts(written));
}

#[test]
fn a_match_narrows_each_of_a_rules_own_and_never_repeats_a_header() {
    let header = |name| json!({"type": "Exact", "name": name, "value": "1"});
    let own = json!([{"path": {"value": "/a"}, "headers": [header("tenant")]}, {"headers": [header("X-Canary")]}]);
    let written =
        route(json!([{"name": "main", "matches": own, "backendRefs": [backend("web", 1)]}]));
    let divided = share(
        &written,
        json!({"web": {"weight": 50, "matches": [{"headers": [header("x-canary")]}]}}),
    );
    let narrowed =
        json!([{"path": {"value": "/a"}, "headers": [header("tenant"), header("x-canary")]}]);
    assert_eq!(
        divided["spec"]["rules"],
        json!([
            {"name": "main", "matches": own, "backendRefs": [backend("web-tranche-stable", 1)]},
            {"matches": narrowed, "backendRefs": [backend("web-tranche-canary", 1)]},
        ])
    );
}

#[test]
fn a_route_that_was_divided_with_its_weights_multiplied_by_100_is_restored() {
    let backends = [
        backend("web-tranche-stable", 8550),
        backend("web-tranche-canary", 450),
        backend("legacy", 1000),
    ];
    let stored =
        route(json!([{"backendRefs": backends}])).with(SHARES, r#"{"web": {"weight": 5}}"#);
    assert_eq!(
        share(&stored, json!({"web": null})),
        route(json!([{"backendRefs": [backend("web", 90), backend("legacy", 10)]}]))
    );
}

#[test]
fn a_copy_takes_no_request_from_a_rule_that_matches_by_query() {
    let by_query = json!([{"queryParams": [{"name": "export", "value": "csv"}]}]);
    let written = route(
        json!([{"backendRefs": [backend("web", 1)]}, {"matches": by_query, "backendRefs": [backend("reports", 1)]}]),
    );
    let divided = share(
        &written,
        json!({"web": {"matches": [{"headers": [{"name": "x-canary", "value": "1"}]}]}}),
    );
    // The Gateway API's order, for a request that has the header: most headers, then most query parameters.
    let backend_for = |has_query: bool| {
        let count = |rule: &Value, field| rule["matches"][0][field].as_array().map_or(0, Vec::len);
        let rules = divided["spec"]["rules"].as_array().unwrap().iter();
        let matching = rules.filter(|it| has_query || count(it, "queryParams") == 0);
        let best = matching
            .max_by_key(|it| (count(it, "headers"), count(it, "queryParams")))
            .unwrap();
        Vec::from_iter(
            best["backendRefs"]
                .as_array()
                .unwrap()
                .iter()
                .filter(|it| it["weight"] != 0)
                .map(|it| &it["name"]),
        )
    };
    assert_eq!(
        [backend_for(false), backend_for(true)],
        [["web-tranche-canary"], ["reports"]]
    );
    assert_eq!(share(&divided, json!({"web": null})), written);
}

#[test]
fn a_rule_gets_its_own_weight_back_after_another_is_removed() {
    let rule = |path: &str, weight| json!({"matches": [{"path": {"value": path}}], "backendRefs": [backend("web", weight)]});
    let divided = share(
        &route(json!([rule("/a", 100), rule("/b", 7)])),
        json!({"web": {"weight": 5}}),
    );
    let shorter = divided
        .clone()
        .with(RULES, json!([divided["spec"]["rules"][1]]));
    let edited = stored(&by("kubectl-edit", update(&divided, &shorter)));
    assert_eq!(
        share(&edited, json!({"web": null})),
        route(json!([rule("/b", 7)]))
    );
}

#[test]
fn any_sequence_of_shares_ends_with_the_rules_as_they_were_written() {
    let long = "s".repeat(63);
    let services = ["api", "web", &long];
    for mut rng in (0..200).map(Rng::with_seed) {
        let rule = |rng: &mut Rng| {
            let backends: Vec<_> = (0..rng.usize(..4))
                .map(|_| {
                    backend(
                        services[rng.usize(..3)],
                        rng.u64(..4) * [1, 25][rng.usize(..2)],
                    )
                })
                .collect();
            let query = Vec::from_iter(rng.bool().then(|| json!({"name": "q", "value": "1"})));
            json!({"matches": [{"queryParams": query}], "backendRefs": backends})
        };
        let written = route((0..rng.usize(1..4)).map(|_| rule(&mut rng)).collect());
        let (mut live, mut shares) = (written.clone(), json!({}));
        for _ in 0..5 {
            let matches = Vec::from_iter(
                rng.bool()
                    .then(|| json!({"headers": [{"name": rng.lowercase(), "value": "1"}]})),
            );
            let new = json!({"weight": rng.choice([0, 5, 100]), "matches": matches});
            shares[services[rng.usize(..3)]] = if rng.u8(..4) == 0 { Value::Null } else { new };
            live = share(&live, shares.clone());
            let names = live
                .pointer(RULES)
                .into_iter()
                .flat_map(|it| it.as_array().unwrap())
                .flat_map(|it| it["backendRefs"].as_array().unwrap());
            assert!(
                names
                    .into_iter()
                    .all(|it| it["name"].as_str().unwrap().len() <= 63)
            );
            stores(by("gitops", update(&live, &written)), live.clone());
        }
        assert_eq!(
            share(&live, json!({"api": null, "web": null, &long: null})),
            written
        );
    }
}

#[test]
fn a_route_of_any_shape_is_answered() {
    for rules in [
        json!(null),
        json!(7),
        json!([7, null, {"backendRefs": [7, null]}, {"http": {"paths": [7]}}]),
    ] {
        let shares = json!({"web": {"weight": "most", "matches": [7]}, "é": 7});
        assert_eq!(share(&route(rules.clone()), shares)["spec"]["rules"], rules);
    }
}
