use serde_json::{Value, json};

use super::history::{History, NONE};
use crate::manifests::merged;
use crate::watcher::exemptions::Exemption;
use crate::watcher::record::{Kind, Object};

/// Four replicas that ran the image "old" until "new" was held, at the time 100.
struct Story {
    history: History,
    kind: Kind,
    spec: Value,
    now: f64,
}

impl Story {
    fn new(kind: Kind, spec: Value, steps: Value) -> Self {
        let mut story = Self {
            history: History::default(),
            kind,
            spec: merged(json!({"replicas": 4}), spec),
            now: 10.0,
        };
        story.rollout(json!({"canary": {"steps": steps}}));
        story.apply("old", false);
        (0..4).for_each(|index| story.start("old", index));
        story.now = 100.0;
        story.apply("new", true);
        story
    }

    fn rollout(&mut self, strategy: Value) {
        let rollout = json!({"metadata": {"name": "agent"}, "spec": {"strategy": strategy}});
        self.push("rollout", Kind::Rollout, &rollout);
    }

    fn apply(&mut self, image: &str, held: bool) {
        let hold = held.then(|| json!({"saved": self.spec}).to_string());
        let template = json!({"spec": {"containers": [{"image": image}]}});
        let workload = json!({
            "metadata": {
                "name": "agent",
                "labels": {"tranche.dev/rollout": "agent"},
                "annotations": {"tranche.dev/hold": hold},
            },
            "spec": merged(json!({"template": template}), self.spec.clone()),
        });
        self.push("agent", self.kind, &workload);
    }

    fn scale(&mut self, replicas: u32) {
        self.spec["replicas"] = replicas.into();
        self.apply("new", true);
    }

    fn deployment(surge: u32, unavailable: u32, steps: Value) -> Self {
        let limits = json!({"maxSurge": surge, "maxUnavailable": unavailable});
        let spec = json!({"minReadySeconds": 5, "strategy": {"rollingUpdate": limits}});
        Self::new(Kind::Deployment, spec, steps)
    }

    fn push(&mut self, uid: &str, kind: Kind, object: &Value) {
        let object = (!object.is_null()).then(|| Object::read(kind, object));
        self.history.push(uid, self.now, object);
    }

    fn start(&mut self, image: &str, index: u32) {
        self.pod(image, index, "True");
    }

    fn pod(&mut self, image: &str, index: u32, ready: &str) {
        let since = jiff::Timestamp::from_second(self.now as i64).unwrap();
        let owner = match self.kind {
            Kind::Deployment => json!({"kind": "ReplicaSet", "name": format!("agent-{image}")}),
            _ => json!({"kind": "StatefulSet", "name": "agent"}),
        };
        let pod = json!({
            "metadata": {"name": format!("agent-{index}"), "ownerReferences": [owner]},
            "spec": {"containers": [{"image": image}]},
            "status": {"conditions": [{"type": "Ready", "status": ready, "lastTransitionTime": since.to_string()}]},
        });
        self.push(&format!("{image}-{index}"), Kind::Pod, &pod);
    }

    fn remove(&mut self, image: &str, index: u32) {
        self.push(&format!("{image}-{index}"), Kind::Pod, &Value::Null);
    }

    fn delete(&mut self, index: u32) {
        self.remove("old", index);
    }

    fn replace(&mut self, index: u32) {
        self.delete(index);
        self.start("new", index);
    }

    /// The limits that were overrun, in order.
    fn overrun(&self) -> Vec<String> {
        self.history.overruns(None)
    }
}

fn all() -> Value {
    json!([{"replicas": "100%"}])
}

#[test]
fn a_pod_that_comes_or_goes_beyond_the_step_is_an_overrun() {
    let mut story = Story::deployment(2, 2, json!([{"replicas": 1}]));
    story.replace(0);
    assert_eq!(story.overrun(), NONE);
    story.replace(1);
    assert_eq!(story.overrun(), ["step", "step"]);
}

#[test]
fn a_timed_gate_opens_only_after_its_pause() {
    for (wait, overrun) in [(59.0, &["step"][..]), (60.0, &[])] {
        let steps = json!([{"replicas": 1, "pause": {"duration": 60}}]);
        let mut story = Story::new(Kind::StatefulSet, json!({}), steps);
        story.replace(3);
        story.now += wait;
        story.delete(2);
        assert_eq!(story.overrun(), overrun);
    }
}

#[test]
fn a_pod_younger_than_min_ready_seconds_makes_no_room() {
    for (wait, overrun) in [(4.0, &["budget"][..]), (5.0, &[])] {
        let mut story = Story::deployment(1, 0, all());
        story.start("new", 0);
        story.now += wait;
        story.delete(0);
        assert_eq!(story.overrun(), overrun);
    }
}

#[test]
fn with_no_surge_only_the_first_new_pod_may_be_extra() {
    let mut story = Story::deployment(0, 1, all());
    story.start("new", 0);
    story.delete(0);
    story
        .history
        .assert_needs(Exemption::SoleReplicaSet, &["surge"]);
    story.start("new", 1);
    assert_eq!(story.overrun(), ["surge"]);
}

#[test]
fn the_pods_of_an_emptied_replica_set_are_no_surge() {
    for (size, overrun) in [(1, &["surge"][..]), (0, &[])] {
        let mut story = Story::deployment(0, 4, all());
        (0..3).for_each(|index| story.replace(index));
        let template = json!({"spec": {"containers": [{"image": "old"}]}});
        let set = json!({"spec": {"replicas": size, "template": template}});
        story.push("set", Kind::ReplicaSet, &set);
        story.start("new", 3);
        assert_eq!(story.overrun(), overrun);
    }
}

#[test]
fn a_stateful_set_loses_one_pod_at_a_time_and_none_below_its_own_partition() {
    let spec = json!({"updateStrategy": {"rollingUpdate": {"partition": 2}}});
    let mut story = Story::new(Kind::StatefulSet, spec, all());
    story.delete(3);
    assert_eq!(story.overrun(), NONE);
    story.delete(1);
    assert_eq!(story.overrun(), ["step", "budget"]);
}

#[test]
fn recreate_needs_an_approval_and_never_runs_two_versions() {
    let spec = json!({"strategy": {"type": "Recreate"}});
    let mut story = Story::new(Kind::Deployment, spec, all());
    story.replace(0);
    assert_eq!(story.overrun(), ["step", "surge"]);
}

#[test]
fn a_template_that_never_reached_every_pod_makes_no_rollback() {
    let mut story = Story::new(Kind::StatefulSet, json!({}), json!([{"replicas": 1}]));
    story.replace(3);
    story.apply("new", false);
    story.apply("third", true);

    story.apply("new", true);
    story.replace(2);
    assert_eq!(story.overrun(), ["step"]);
}

#[test]
fn a_stateful_set_that_is_scaled_gains_new_pods_and_loses_any() {
    let mut story = Story::new(Kind::StatefulSet, json!({}), json!([{"replicas": 1}]));
    story.replace(3);
    story.scale(5);
    story.start("new", 4);
    let exemption = Exemption::CreatedFromTemplate;
    story.history.assert_needs(exemption, &["step"]);

    let spec = json!({"updateStrategy": {"rollingUpdate": {"partition": 4}}});
    let mut story = Story::new(Kind::StatefulSet, spec, all());
    story.scale(3);
    story.delete(3);
    story.history.assert_needs(Exemption::Scaling, &["step"]);
}

#[test]
fn a_paused_release_may_finish_its_step_and_begin_no_other() {
    let steps = json!([{"replicas": 1, "pause": {"duration": 0}}]);
    let mut story = Story::new(Kind::StatefulSet, json!({}), steps.clone());
    story.rollout(json!({"paused": true, "canary": {"steps": steps}}));
    story.replace(3);
    let exemption = Exemption::SizeAlreadyWritten;
    story.history.assert_needs(exemption, &["step"]);
    story.replace(2);
    assert_eq!(story.overrun(), ["step"]);
}

#[test]
fn scaling_with_no_old_pod_adds_new_ones_only_until_the_proportion_is_back() {
    let mut story = Story::deployment(2, 0, json!([{"replicas": 1}]));
    story.scale(0);
    (0..4).for_each(|index| story.delete(index));
    story.scale(2);
    (0..2).for_each(|index| story.start("new", index));
    story.start("old", 0);
    story.now += 5.0;
    story.remove("new", 1);
    let exemption = Exemption::SoleReplicaSet;
    story.history.assert_needs(exemption, &["step"]);
    story.start("new", 2);
    assert_eq!(story.overrun(), ["step"]);
}

#[test]
fn unready_pods_of_an_abandoned_revision_go_outside_the_step() {
    let mut story = Story::new(Kind::StatefulSet, json!({}), json!([{"replicas": 2}]));
    [3, 2].into_iter().for_each(|index| story.replace(index));
    [3, 2]
        .into_iter()
        .for_each(|index| story.pod("new", index, "False"));
    story.apply("third", true);
    story.rollout(json!({"canary": {"steps": [{"replicas": 1}]}}));
    story.remove("new", 2);
    story.start("old", 2);
    story.remove("new", 3);
    story.history.assert_needs(Exemption::StuckPod, &["step"]);
}
