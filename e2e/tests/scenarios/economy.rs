//! What the controller asks of the API server. How long things take is for the benchmarks.

use futures::FutureExt;
use serde_json::{Value, json};
use tranche_client::versions::Lists;
use tranche_e2e::api::{condition, text};
use tranche_e2e::manifests::{self, V1, V2, merged, rolling_update};
use tranche_e2e::{Scenario, wait};

#[test]
fn a_gate_with_no_pause_costs_one_event_which_tells_of_both_steps() {
    let s = Scenario::new(3);
    let steps = [1, 2, 3].map(|replicas| json!({"replicas": replicas, "pause": {"duration": 0}}));
    s.install(&rolling_update(json!({"maxUnavailable": 1})), json!(steps));

    s.set_image(V2);

    let mut notes = wait::value("the last event", || {
        let events = s.events("Rollout");
        let note = |event: &Value| text(&event["note"]).to_owned();
        (events.len() >= 6).then(|| events.iter().map(note).collect::<Vec<_>>())
    });
    notes.retain(|note| note.starts_with("Step"));
    notes.sort();
    assert_eq!(
        notes,
        [
            "Step 1 of 3 is complete, with 1 new pods available. Step 2 of 3: updating 2 of 3 nodes.",
            "Step 1 of 3: updating 1 of 3 nodes.",
            "Step 2 of 3 is complete, with 2 new pods available. Step 3 of 3: updating 3 of 3 nodes.",
            "Step 3 of 3 is complete, with 3 new pods available.",
        ]
    );
}

#[test]
fn a_gate_lists_versions_and_leaves_the_watches_as_they_are() {
    // One more than a page.
    let s = Scenario::exclusive(501);
    let steps = json!([{"replicas": 1}, {"replicas": 2}]);
    s.install(&rolling_update(json!({"maxUnavailable": 1})), steps);
    s.set_image(V2);
    s.await_gate(1);
    s.settle();
    let before = s.cluster().audit.lists(&s.namespace).len();

    s.tranche("approve agent").ok();
    s.await_gate(2);

    let mut lists = s.cluster().audit.lists(&s.namespace).split_off(before);
    lists.sort();
    assert_eq!(lists, ["controllerrevisions", "pods", "pods"]);
}

#[test]
fn twenty_selectors_in_a_namespace_share_two_lists_and_each_gets_its_own_pods() {
    let s = Scenario::exclusive(0);
    let add = |name: String, app: usize, tier: usize| {
        let labels = json!({"app": app.to_string(), "tier": tier.to_string()});
        let spec = json!({"containers": [{"name": "app", "image": V1}]});
        let pod = json!({"metadata": {"name": name, "labels": labels}, "spec": spec});
        let pod = s.api().post(&s.path("/api/v1", "pods"), &pod).unwrap();
        let version: u64 = text(&pod["metadata"]["resourceVersion"]).parse().unwrap();
        (name, version)
    };
    let own = Vec::from_iter((0..20).map(|app| add(format!("own-{app}"), app, app % 2)));
    add("between-two-selectors".into(), 2, 1);

    let lists = Lists::default();
    let listed = s.cluster().as_controller(async |client| {
        let list = async |app: usize| {
            let selector = format!("app={app},tier={}", app % 2);
            let versions = lists.versions(client, &s.namespace, ("v1", "Pod"), &selector);
            versions.await.unwrap()
        };
        // The first to ask gives up, which the others must not notice.
        assert!(list(0).now_or_never().is_none());
        futures::future::join_all((0..20).map(list)).await
    });

    for (versions, pod) in listed.iter().zip(own) {
        assert_eq!(versions.names, [pod.0].into());
        assert_eq!(versions.newest, pod.1);
    }
    let made = wait::value("the audit log", || {
        Some(s.cluster().audit.lists(&s.namespace)).filter(|it| !it.is_empty())
    });
    assert!(made.len() <= 2, "{made:?}");
}

/// A Rollout with the name of its workload.
fn rollout_of(name: &str) -> Value {
    let own = json!({"metadata": {"name": name}, "spec": {"workloadRef": {"name": name}}});
    merged(manifests::rollout(manifests::canary_then_all()), own)
}

#[test]
fn forty_rollouts_start_together_with_few_lists_at_once_and_few_connections() {
    let s = Scenario::exclusive(0);
    let stopped = s.cluster().take_controller().kill();
    let names: Vec<_> = (0..40).map(|index| format!("agent-{index}")).collect();
    for name in &names {
        let labels = json!({"app.kubernetes.io/name": name});
        let own = json!({"metadata": {"name": name}, "spec": {"selector": {"matchLabels": labels}, "template": {"metadata": {"labels": labels}}}});
        s.apply(&merged(s.agent(V1, &json!({})), own));
        s.apply(&rollout_of(name));
    }

    let controller = stopped.start();

    for name in &names {
        s.await_rollout(name, "protection", |rollout| {
            rollout["status"]["phase"] == "Healthy"
                && condition(rollout, "Protected")["status"] == "True"
        });
    }
    wait::until("their 120 watches to share a few connections", || {
        controller.sockets() <= 15
    });
    // Four take turns, and the API server may note the end of each after the next has begun.
    let most = s.cluster().audit.most_lists_at_once();
    assert!((1..=8).contains(&most), "{most} lists at once");
}

#[test]
fn a_burst_of_requests_makes_a_connection_for_each_ninety_and_not_for_each_one() {
    let s = Scenario::exclusive(0);
    let proxy = s
        .cluster()
        .put_controller_behind_proxy(&[("TRANCHE_LEASE_SECONDS", "3600")]);
    let add = |index: usize| {
        s.apply(&rollout_of(&format!("agent-{index}")));
    };
    let await_reports = || {
        wait::until("a status on each Rollout", || {
            let rollouts = s
                .api()
                .list(&s.path("/apis/tranche.dev/v1beta1", "rollouts"));
            rollouts.iter().all(|it| it["status"]["phase"].is_string())
        })
    };
    add(0);
    await_reports();
    let (mut controller, before) = (s.cluster().take_controller(), proxy.accepted());

    controller.freeze();
    (1..200).for_each(add);
    controller.thaw();

    await_reports();
    let made = proxy.accepted() - before;
    assert!((1..=10).contains(&made), "{made} connections");
}
