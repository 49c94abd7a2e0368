use serde_json::{Value, json};

use super::history::{History, NONE};
use crate::manifests::merged;
use crate::watcher::excuses::ExcusedRelease;
use crate::watcher::exemptions::Exemption;
use crate::watcher::record::{Kind, Object, Pod};
use crate::watcher::workload::Workload;

/// Four nodes that ran template 1 until template 2 was held, at the time 100.
struct Story {
    history: History,
    now: f64,
    steps: Value,
    spec: Value,
}

impl Story {
    fn new(steps: Value, limits: Value, min_ready: u32) -> Self {
        let mut story = Self {
            history: History::default(),
            now: 0.0,
            steps,
            spec: json!({"minReadySeconds": min_ready, "updateStrategy": {"rollingUpdate": limits}}),
        };
        story.rollout("", Value::Null);
        story.apply(1, 1, false);
        for node in ["a", "b", "c", "d"] {
            story.node(node, "True");
            story.start(node, "1");
        }
        story.now = 100.0;
        story.apply(2, 2, true);
        story
    }

    /// With a first step of one node, and a budget of one.
    fn canary() -> Self {
        Self::new(json!([{"replicas": 1}]), json!({"maxUnavailable": 1}), 0)
    }

    fn push(&mut self, uid: &str, object: Option<Object>) {
        self.history.push(uid, self.now, object);
    }

    fn apply(&mut self, template: u32, generation: u32, held: bool) -> Value {
        let daemon_set = json!({
            "metadata": {
                "name": "agent",
                "generation": generation,
                "labels": {"tranche.dev/rollout": "agent"},
                "annotations": {"deprecated.daemonset.template.generation": generation.to_string(), "tranche.dev/hold": held.then_some("{}")},
            },
            "spec": merged(json!({"template": template}), self.spec.clone()),
        });
        self.push("agent", Some(Object::read(Kind::DaemonSet, &daemon_set)));
        daemon_set
    }

    /// Writes the workload, and excuses its release from there on.
    fn excuse(&mut self, template: u32, held: bool) {
        let version = self.history.records.len() as u64;
        let daemon_set = self.apply(template, template, held);
        self.history.excuses.releases.push(ExcusedRelease {
            uid: "agent".into(),
            workload: Workload::read(crate::Workload::DaemonSet, &daemon_set),
            version,
        });
    }

    fn pause(&mut self, observed_generation: u32) {
        let rollout = json!({
            "metadata": {"name": "agent", "generation": 2},
            "spec": {"strategy": {"paused": true, "canary": {"steps": self.steps}}},
            "status": {"observedGeneration": observed_generation},
        });
        self.push("rollout", Some(Object::read(Kind::Rollout, &rollout)));
    }

    /// Replaces a node's pod of one template generation with one of another.
    fn swap(&mut self, node: &str, from: &str, to: &str) {
        self.push(&format!("{node}{from}"), None);
        self.start(node, to);
    }

    fn node(&mut self, name: &str, ready: &str) {
        let node = json!({"metadata": {"name": name, "labels": {"zone": name}}, "status": {"conditions": [{"type": "Ready", "status": ready}]}});
        self.push(name, Some(Object::read(Kind::Node, &node)));
    }

    fn kill(&mut self, node: &str) {
        self.node(node, "Unknown");
        self.pod(node, "1", None, false);
    }

    fn rollout(&mut self, approval: &str, release: Value) {
        self.signal("approved", approval, release);
    }

    fn signal(&mut self, annotation: &str, value: &str, release: Value) {
        let rollout = json!({
            "metadata": {"name": "agent", "annotations": {format!("tranche.dev/{annotation}"): value}},
            "spec": {"strategy": {"canary": {"steps": self.steps}}},
            "status": {"release": release},
        });
        self.push("rollout", Some(Object::read(Kind::Rollout, &rollout)));
    }

    fn start(&mut self, node: &str, generation: &str) {
        self.pod(node, generation, Some(self.now), false);
    }

    fn set_lent(&mut self, node: &str, lent: bool) {
        self.pod(node, "1", Some(0.0), lent);
    }

    fn pod(&mut self, node: &str, generation: &str, ready_since: Option<f64>, lent: bool) {
        let name = format!("{node}{generation}");
        let pod = Pod {
            gated: false,
            name: name.clone(),
            workload: "agent".into(),
            image: String::new(),
            node: node.into(),
            template_generation: generation.into(),
            ready_since,
            failing: ready_since.is_none(),
            reported: ready_since.is_some(),
            lent,
            terminating: false,
        };
        self.push(&name, Some(Object::Pod(pod)));
    }

    fn delete_old(&mut self, node: &str) {
        self.push(&format!("{node}1"), None);
    }

    fn replace(&mut self, node: &str) {
        self.delete_old(node);
        self.start(node, "2");
    }

    /// The limits that were overrun.
    fn overruns(&self) -> Vec<String> {
        self.history.overruns(None)
    }
}

#[test]
fn only_an_approval_of_the_gate_on_offer_opens_it() {
    for (approval, expected) in [("gate", &NONE[..]), ("stale", &["step"])] {
        let mut story = Story::new(json!([{"replicas": 1}]), json!({"maxUnavailable": 1}), 0);
        story.replace("a");
        story.rollout(approval, json!({"gate": "gate", "step": 1}));
        story.replace("b");
        assert_eq!(story.overruns(), expected);
    }
}

#[test]
fn a_soak_cut_short_is_an_overrun() {
    for (waited, expected) in [(90.0, &NONE[..]), (89.0, &["step"])] {
        let steps = json!([{"replicas": "1%", "pause": {"duration": "1m30s"}}]);
        let mut story = Story::new(steps, json!({"maxUnavailable": 1}), 0);
        story.replace("a");
        story.now += waited;
        story.replace("b");
        assert_eq!(story.overruns(), expected);
    }
}

#[test]
fn a_pod_younger_than_min_ready_seconds_uses_up_the_budget() {
    for (waited, expected) in [(10.0, &NONE[..]), (9.0, &["budget"])] {
        let mut story = Story::new(json!([]), json!({"maxUnavailable": 1}), 10);
        story.replace("a");
        story.now += waited;
        story.replace("b");
        assert_eq!(story.overruns(), expected);
    }
}

#[test]
fn a_steps_own_budget_replaces_the_workloads() {
    let steps = json!([{"replicas": "100%", "maxUnavailable": "50%"}]);
    let mut story = Story::new(steps, json!({"maxUnavailable": 4}), 0);
    story.delete_old("a");
    story.delete_old("b");
    assert_eq!(story.overruns(), NONE);
    story.delete_old("c");
    assert_eq!(story.overruns(), ["budget"]);
}

#[test]
fn a_surge_leaves_no_node_bare_and_doubles_no_more_than_max_surge() {
    let mut story = Story::new(json!([]), json!({"maxUnavailable": 0, "maxSurge": 1}), 0);
    story.set_lent("a", true);
    story.start("a", "2");
    story.delete_old("a");
    story.set_lent("b", true);
    assert_eq!(story.overruns(), NONE);
    story.set_lent("c", true);
    story.delete_old("d");
    assert_eq!(story.overruns(), ["surge", "budget"]);
}

#[test]
fn a_step_with_a_selector_takes_only_the_nodes_that_match() {
    let selector =
        json!({"matchExpressions": [{"key": "zone", "operator": "In", "values": ["a", "b"]}]});
    for (nodes, expected) in [
        (&["a"][..], &NONE[..]),
        (&["c"], &["step"]),
        (&["a", "b"], &["step"]),
    ] {
        let steps = json!([{"replicas": "50%", "nodeSelector": selector}]);
        let mut story = Story::new(steps, json!({"maxUnavailable": 1}), 0);
        nodes.iter().for_each(|node| story.replace(node));
        assert_eq!(story.overruns(), expected);
    }
}

#[test]
fn a_lent_pod_takes_a_place_in_the_step_until_it_is_handed_back() {
    for (still_lent, expected) in [(false, &NONE[..]), (true, &["step"])] {
        let mut story = Story::new(json!([{"replicas": 1}]), json!({"maxSurge": 2}), 0);
        story.set_lent("a", true);
        story.set_lent("a", still_lent);
        story.set_lent("b", true);
        assert_eq!(story.overruns(), expected);
    }
}

#[test]
fn a_pod_that_stays_lent_after_its_node_rollout_or_workload_has_gone_is_a_leak() {
    for gone in ["a", "rollout", "agent"] {
        let mut story = Story::new(json!([]), json!({"maxSurge": 1}), 0);
        story.set_lent("a", true);
        story.push(gone, None);
        assert_eq!(story.overruns(), ["leak"]);
    }
}

#[test]
fn a_promotion_opens_the_gates_of_its_own_release_and_keeps_the_budget() {
    for (release, expected) in [
        ("agent.2", &["budget"][..]),
        ("agent.1", &["step", "budget"]),
    ] {
        let mut story = Story::new(json!([{"replicas": 1}]), json!({"maxUnavailable": 1}), 0);
        story.signal("promoted", release, Value::Null);
        story.delete_old("a");
        story.delete_old("b");
        assert_eq!(story.overruns(), expected);
    }
}

#[test]
fn a_node_that_dies_mid_step_uses_up_the_budget_until_the_deadline() {
    for (waited, expected) in [(600.0, &NONE[..]), (500.0, &["budget"])] {
        let mut story = Story::new(json!([]), json!({"maxUnavailable": 1}), 0);
        story.replace("a");
        story.kill("d");
        story.now += waited;
        story.replace("b");
        assert_eq!(story.overruns(), expected);
    }
}

#[test]
fn a_step_that_matches_no_node_is_not_passed_by_waiting() {
    let nowhere = json!({"matchLabels": {"zone": "z"}});
    let steps = json!([{"replicas": 1, "nodeSelector": nowhere, "pause": {"duration": 1}}]);
    let mut story = Story::new(steps, json!({"maxUnavailable": 1}), 0);
    story.replace("a");
    assert_eq!(story.overruns(), ["step"]);
}

#[test]
fn removing_the_step_that_awaits_approval_opens_no_gate() {
    let mut story = Story::new(
        json!([{"replicas": 1}, {"replicas": 2}]),
        json!({"maxUnavailable": 1}),
        0,
    );
    story.replace("a");
    story.rollout("gate", json!({"gate": "gate", "step": 1}));
    story.replace("b");
    story.steps = json!([{"replicas": 1}]);
    story.rollout("gate", Value::Null);
    story.replace("c");
    assert_eq!(story.overruns(), ["step"]);
}

#[test]
fn a_promoted_release_keeps_each_steps_own_budget() {
    let steps = json!([{"replicas": 2}, {"replicas": 4, "maxUnavailable": 2}]);
    for (finished, expected) in [(&["c", "d"][..], &NONE[..]), (&[], &["budget"])] {
        let mut story = Story::new(steps.clone(), json!({"maxUnavailable": 1}), 0);
        story.signal("promoted", "agent.2", Value::Null);
        finished.iter().for_each(|node| story.replace(node));
        story.delete_old("a");
        story.delete_old("b");
        assert_eq!(story.overruns(), expected);
    }
}

#[test]
fn a_soak_begins_no_sooner_than_the_approval_before_it() {
    for (waited, expected) in [(60.0, &NONE[..]), (50.0, &["step"])] {
        let steps = json!([{"replicas": 1}, {"replicas": 1, "pause": {"duration": 60}}]);
        let mut story = Story::new(steps, json!({"maxUnavailable": 1}), 0);
        story.replace("a");
        story.now += 600.0;
        story.rollout("gate", json!({"gate": "gate", "step": 1}));
        story.now += waited;
        story.replace("b");
        assert_eq!(story.overruns(), expected);
    }
}

#[test]
fn pods_that_had_the_template_already_fill_the_step() {
    let mut story = Story::canary();
    story.replace("a");
    story.apply(3, 3, true);
    story.apply(2, 4, true);
    story.swap("b", "1", "4");
    assert_eq!(story.overruns(), ["step"]);
}

#[test]
fn an_unheld_template_is_stable_only_once_every_live_node_has_run_it() {
    for (dead, expected) in [(true, &NONE[..]), (false, &["step", "step"])] {
        let mut story = Story::canary();
        if dead {
            story.kill("d");
        }
        story.excuse(2, false);
        ["a", "b", "c"].iter().for_each(|node| story.replace(node));
        story.excuse(3, true);
        story.swap("a", "2", "3");
        story.swap("b", "2", "3");

        story.apply(2, 4, true);
        story.swap("a", "3", "4");
        story.swap("b", "3", "4");
        assert_eq!(story.overruns(), expected);
    }
}

#[test]
fn a_hold_that_ends_releases_its_template_only_if_the_last_step_was_open() {
    for (approval, expected) in [("gate", &NONE[..]), ("", &["step"])] {
        let mut story = Story::canary();
        story.replace("a");
        story.rollout(approval, json!({"gate": "gate", "step": 1}));
        story.apply(2, 2, false);
        story.apply(3, 3, true);

        story.apply(2, 4, true);
        story.swap("b", "1", "4");
        assert_eq!(story.overruns(), expected);
    }
}

#[test]
fn a_hold_on_the_stable_template_has_no_steps_and_keeps_the_budget() {
    let mut story = Story::canary();
    story.replace("a");
    ["b", "c", "d"].iter().for_each(|node| story.kill(node));
    story.apply(2, 2, false);
    for node in ["b", "c", "d"] {
        story.node(node, "True");
        story.start(node, "1");
    }

    story.apply(2, 2, true);
    story.replace("b");
    story.delete_old("c");
    assert_eq!(story.overruns(), NONE);
    story.delete_old("d");
    assert_eq!(story.overruns(), ["budget"]);
}

#[test]
fn an_excuse_does_not_reach_back_into_the_hold() {
    let mut story = Story::canary();
    story.replace("a");
    story.replace("b");
    story.excuse(2, true);
    story.replace("c");
    assert_eq!(story.overruns(), ["step"]);
}

#[test]
fn a_node_that_joins_gets_the_new_template() {
    let mut story = Story::canary();
    story.replace("a");
    story.node("e", "True");
    story.start("e", "2");
    let exemption = Exemption::CreatedFromTemplate;
    story.history.assert_needs(exemption, &["step"]);
}

#[test]
fn an_abandoned_pod_goes_from_beside_the_stable_one() {
    let mut story = Story::canary();
    story.start("a", "2");
    story.apply(3, 3, true);
    story.swap("b", "1", "3");
    story.push("a2", None);
    let exemption = Exemption::SecondPodOnNode;
    story.history.assert_needs(exemption, &["step"]);
}

#[test]
fn one_node_whose_kubelet_was_dead_takes_no_place_in_a_step() {
    let mut story = Story::canary();
    story.delete_old("a");
    story.pod("a", "2", None, false);
    story.node("a", "Unknown");
    story.delete_old("b");
    story
        .history
        .assert_needs(Exemption::DeadKubelet, &["step", "budget"]);

    story.node("b", "Unknown");
    story.delete_old("c");
    assert_eq!(story.overruns(), ["step", "budget"]);
}

#[test]
fn a_node_that_dies_under_the_new_pod_keeps_its_place_in_a_step() {
    let mut story = Story::canary();
    story.replace("a");
    story.node("a", "Unknown");
    story.replace("b");
    assert_eq!(story.overruns()[0], "step");
}

#[test]
fn a_deleted_nodes_pod_goes() {
    let mut story = Story::canary();
    story.push("d", None);
    story.delete_old("d");
    let exemption = Exemption::NodeDeleted;
    story.history.assert_needs(exemption, &["step"]);
}

#[test]
fn a_node_that_has_just_left_still_counts_towards_a_percentage() {
    let mut story = Story::new(
        json!([{"replicas": "30%"}]),
        json!({"maxUnavailable": 1}),
        0,
    );
    story.replace("a");
    story.push("d", None);
    story.replace("b");
    story.history.assert_needs(Exemption::Scaling, &["step"]);
}

#[test]
fn a_pause_counts_once_the_controller_has_observed_it() {
    let mut story = Story::new(json!([]), json!({"maxUnavailable": 1}), 0);
    story.pause(1);
    story.replace("a");
    story.history.assert_needs(Exemption::WatchDelay, &["step"]);
    story.pause(2);
    story.replace("b");
    assert_eq!(story.overruns(), ["step"]);
}

#[test]
fn a_list_gives_the_deletions_before_the_pods_that_made_room_for_them() {
    let mut story = Story::new(json!([]), json!({"maxUnavailable": 1}), 0);
    let watched = story.history.records.len();
    story.delete_old("a");
    story.delete_old("b");
    story.start("a", "2");
    let listed = &mut story.history.records[watched..];
    listed.iter_mut().for_each(|record| record.in_order = false);
    story.history.assert_needs(Exemption::Relisted, &["budget"]);
}

#[test]
fn a_pod_that_was_down_needs_no_step_once_another_has_been_cured() {
    let mut story = Story::canary();
    for node in ["a", "b"] {
        story.pod(node, "1", None, false);
    }
    story.apply(3, 3, true);
    story.pod("c", "1", None, false);
    story.swap("a", "1", "3");

    story.delete_old("b");
    assert_eq!(story.overruns(), NONE);
    story.delete_old("c");
    assert_eq!(story.overruns(), ["step"], "c went down during the release");
}
