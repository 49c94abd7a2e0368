//! What fails a release, and what does not.

use jiff::Timestamp;
use serde_json::json;
use tranche_api::Phase;
use tranche_planner::decision::action::Action;
use tranche_planner::objects::Pod;
use tranche_protocol::amount::Amount::Count;
use tranche_protocol::placement::Taint;

use crate::world::{World, from, pod, soak};

fn fault_reason(world: &mut World, fault_reason: &str) {
    (world.pods[0].fault_reason, world.pods[0].ready_since) = (Some(fault_reason.into()), None);
}

/// The canary is unready for this many seconds.
fn unready_for(world: &mut World, seconds: i64) {
    world.pods[0].ready_since = None;
    world.pass();
    world.now = seconds;
}

/// The canary has had this fault_reason for so many seconds.
fn trouble_for(world: &mut World, seconds: i64, text: &str) {
    fault_reason(world, text);
    world.pass();
    world.now = seconds;
}

/// A kubelet refuses the canary, and after each of these times its replacement too.
fn turned_away(world: &mut World, times: &[i64]) {
    for now in [&[0], times].concat() {
        world.now = now;
        let pod = &mut world.pods[0];
        (
            pod.unstarted,
            pod.unreported,
            pod.fault_reason,
            pod.ready_since,
        ) = (true, true, None, None);
        world.pass();
        world.pods[0].unreported = false;
        fault_reason(world, "Failed: OutOfcpu");
        world.pass();
    }
}

/// The canary's node is NotReady before the pod has started, and its kubelet says this.
fn down_before_start(world: &mut World, complaint: Option<&str>, seconds: i64) {
    let pod = &mut world.pods[0];
    (pod.unstarted, pod.unreported, pod.ready_since) = (true, true, None);
    (world.nodes[0].ready, world.nodes[0].complaint) = (false, complaint.map(Into::into));
    world.pass();
    world.now = seconds;
}

/// A kubelet evicts the canary for its node's sake, and each replacement after it has run a while.
fn evicted(world: &mut World, times: i64) {
    for time in 0..times {
        world.now = time * 30;
        world.pods[0] = Pod {
            uid: time.to_string(),
            ..pod("a", "v2", "agent")
        };
        world.pass();
        world.pods[0].disrupted = true;
        fault_reason(world, "Failed: Evicted");
        world.pass();
    }
}

/// The canary turns ready again so many times, with these seconds between, and perhaps by a restart.
fn flapped(world: &mut World, times: i64, every: i64, restarts: bool) {
    world.rollout.spec.strategy.canary.max_restarts = Some(100);
    world.rollout.spec.strategy.canary.steps = vec![from(json!({"replicas": 1}))];
    world.pass();
    for time in 1..=times {
        world.now = time * every;
        world.pods[0].ready_since = Timestamp::from_second(world.now).ok();
        world.pods[0].restarts += u32::from(restarts);
        world.pass();
    }
}

/// The scheduler has found no room, and has perhaps preempted pods to make some.
fn unscheduled(world: &mut World, nominated: &str) {
    let condition = json!({"type": "PodScheduled", "status": "False", "reason": "Unschedulable"});
    let read: Pod =
        from(json!({"status": {"conditions": [condition], "nominatedNodeName": nominated}}));
    trouble_for(world, 200, &read.fault_reason.unwrap());
}

const OUTAGE: &str = "ImagePullBackOff: connection refused";

fn out_of_bounds(world: &mut World, limit: u32, times: i64) {
    let check = json!({"name": "errors", "failureLimit": limit, "prometheus": {"query": "errors", "max": 1}});
    world.rollout.spec.strategy.canary.checks = vec![from(check)];
    for second in 0..times {
        world.now = second;
        world.answer(Ok(2.0));
    }
}

fn scaled_down(world: &mut World) {
    world.nodes[0].ready = false;
    world.nodes[0].taints = vec![Taint {
        key: "karpenter.sh/disrupted".into(),
        ..Taint::default()
    }];
}

/// A name, what happens while the canary on node `a` soaks, and the cause of the verdict.
type Case = (&'static str, fn(&mut World), Option<&'static str>);

#[rustfmt::skip]
const CASES: &[Case] = &[
    ("nothing", |_| {}, None),
    ("as many restarts as are allowed", |w| w.pods[0].restarts = 2, None),
    ("one more", |w| w.pods[0].restarts = 3, Some("Restarts")),
    ("readiness is lost three times", |w| flapped(w, 3, 4, false), None),
    ("and a fourth", |w| flapped(w, 4, 4, false), Some("Flapping")),
    ("it is lost only now and then", |w| flapped(w, 9, 601, false), None),
    ("it is lost by restarts that are allowed", |w| flapped(w, 9, 4, true), None),
    ("restarts of an old pod", |w| w.pods[1].restarts = 9, None),
    ("no image", |w| fault_reason(w, "ImagePullBackOff: not found"), Some("ImagePull")),
    ("a bad image name", |w| fault_reason(w, "InvalidImageName"), Some("ImagePull")),
    ("a registry that is down", |w| trouble_for(w, 89, OUTAGE), None),
    ("for the whole grace", |w| trouble_for(w, 90, OUTAGE), Some("ImagePull")),
    ("with no grace", |w| { w.rollout.spec.strategy.canary.error_grace_seconds = Some(0); fault_reason(w, OUTAGE) }, Some("ImagePull")),
    ("in two wordings", |w| { trouble_for(w, 90, OUTAGE); fault_reason(w, "ErrImagePull: timeout") }, Some("ImagePull")),
    ("twice, with a start between", |w| { trouble_for(w, 60, OUTAGE); w.pods[0].fault_reason = None; w.pass(); trouble_for(w, 149, OUTAGE) }, None),
    ("in CRI-O's wording", |w| { trouble_for(w, 90, OUTAGE); fault_reason(w, "RegistryUnavailable: connection refused") }, Some("ImagePull")),
    ("CRI-O's registry, for a moment", |w| fault_reason(w, "RegistryUnavailable: connection refused"), None),
    ("a bad signature", |w| fault_reason(w, "SignatureValidationFailed: Source image rejected"), Some("ImagePull")),
    ("and its back-off", |w| fault_reason(w, "ImagePullBackOff: Back-off pulling image: SignatureValidationFailed: rejected"), Some("ImagePull")),
    ("expired credentials", |w| fault_reason(w, "ErrImagePull: 401 Unauthorized"), None),
    ("no ConfigMap yet", |w| trouble_for(w, 89, "CreateContainerConfigError: not found"), None),
    ("no ConfigMap", |w| trouble_for(w, 90, "CreateContainerConfigError: not found"), Some("ContainerConfig")),
    ("an image that would run as root", |w| fault_reason(w, "CreateContainerConfigError: container has runAsNonRoot and image will run as root"), Some("ContainerConfig")),
    ("no room yet", |w| trouble_for(w, 89, "Unschedulable: Insufficient cpu"), None),
    ("no room", |w| trouble_for(w, 90, "Unschedulable: Insufficient cpu"), Some("Unschedulable")),
    ("a few pods are turned away", |w| turned_away(w, &[30, 89]), None),
    ("every pod is", |w| turned_away(w, &[30, 60, 90]), Some("PodFailed")),
    ("an eviction for the node's sake", |w| evicted(w, 1), None),
    ("as many as restarts are allowed", |w| evicted(w, 2), None),
    ("one more eviction", |w| evicted(w, 3), Some("PodFailed")),
    ("nobody makes room", |w| unscheduled(w, ""), Some("Unschedulable")),
    ("preempted pods are slow to stop", |w| unscheduled(w, "a"), None),
    ("the kubelet was dead", |w| down_before_start(w, None, 90), None),
    ("the node waits for its CNI", |w| down_before_start(w, Some("no network"), 89), None),
    ("and goes on waiting", |w| down_before_start(w, Some("no network"), 90), Some("NodeNotReady")),
    ("and its image does not exist", |w| { down_before_start(w, Some("no network"), 1); fault_reason(w, "ErrImagePull: x: not found") }, Some("ImagePull")),
    ("the canary breaks the network", |w| (w.nodes[0].ready, w.nodes[0].complaint) = (false, Some("no network".into())), Some("NodeNotReady")),
    ("its node is reclaimed", |w| (w.nodes[0].ready, w.pods[0].disrupted) = (false, true), None),
    ("an eviction", |w| fault_reason(w, "Failed: Evicted"), Some("PodFailed")),
    ("a node's shutdown", |w| fault_reason(w, "Failed: NodeShutdown"), None),
    ("a preemption", |w| fault_reason(w, "Failed: Preempting"), None),
    ("a failure within the threshold", |w| { w.pods[0].restarts = 3; w.rollout.spec.strategy.canary.failure_threshold = Some(Count(1)) }, None),
    ("the canary's node dies", |w| w.nodes[0].ready = false, Some("NodeNotReady")),
    ("it dies cordoned", |w| (w.nodes[0].ready, w.nodes[0].cordoned) = (false, true), None),
    ("it dies cordoned, under a pod that has failed", |w| (w.nodes[0].ready, w.nodes[0].cordoned, w.pods[0].restarts) = (false, true, 3), Some("Restarts")),
    ("it is scaled down", scaled_down, None),
    ("another node dies", |w| w.nodes[1].ready = false, None),
    ("a check is out of bounds", |w| out_of_bounds(w, 0, 1), Some("CheckFailed/errors")),
    ("as often as it may be", |w| out_of_bounds(w, 2, 2), None),
    ("once more", |w| out_of_bounds(w, 2, 3), Some("CheckFailed/errors")),
    ("unready until just before the deadline", |w| unready_for(w, 599), None),
    ("unready until the deadline", |w| unready_for(w, 600), Some("ProgressDeadlineExceeded")),
    ("the same, on an old view", |w| { unready_for(w, 600); w.fresh = false }, None),
    ("the same, while paused", |w| { w.rollout.spec.strategy.paused = true; unready_for(w, 600) }, None),
    ("the same, and another node has died", |w| { unready_for(w, 600); w.nodes[1].ready = false }, Some("ProgressDeadlineExceeded")),
];

#[test]
fn a_release_fails_for_its_own_faults_only() {
    for (name, happen, cause) in CASES {
        let mut world = World::daemon_set(soak());
        world.pass();

        happen(&mut world);

        let status = world.pass().status;
        let causes: Vec<_> = status
            .failed_revisions
            .iter()
            .flat_map(|verdict| &verdict.causes)
            .collect();
        assert_eq!(causes, Vec::from_iter(cause), "{name}");
        assert_eq!(
            status.phase == Some(Phase::Degraded),
            cause.is_some(),
            "{name}"
        );
    }
}

#[test]
fn a_step_that_only_a_dead_node_holds_up_goes_on_at_the_deadline() {
    let mut world = World::daemon_set(json!({"steps": [{"replicas": 1}]}));
    (world.pods[0].revision, world.rollout.spec.strategy.paused) = ("v1".into(), true);
    world.pass();
    (world.nodes[1].ready, world.rollout.spec.strategy.paused) = (false, false);
    assert_eq!(world.pass().actions, []);

    world.now = 600;

    assert_eq!(
        world.pass().actions,
        [Action::Delete(world.pods[0].clone())]
    );
}

#[test]
fn a_revision_that_kubernetes_does_not_record_stalls_with_no_verdict_and_then_goes_on() {
    let mut world = World::daemon_set(soak());
    world.workload.observed = false;
    assert_eq!(world.pass().wake, Timestamp::from_second(600).ok());

    world.now = 600;
    assert_eq!(
        (world.phase(), world.reason().as_str()),
        (Phase::Degraded, "RevisionStalled")
    );

    world.workload.observed = true;
    assert_eq!(world.reason(), "Soaking");
}

#[test]
fn a_cause_that_retry_has_overridden_hides_no_other() {
    let mut world = World::fleet(json!({"steps": [{"replicas": 2}], "onFailure": "Pause"}));
    assert_eq!(world.taken(), "a");
    world.update("a");
    world.nodes[0].ready = false;
    let verdict = world.pass().status.failed_revisions.remove(0);
    assert_eq!(verdict.causes, ["NodeNotReady"]);
    world.annotate("tranche.dev/retried", verdict.id);
    assert_eq!(world.taken(), "b");

    world.update("b");
    world.nodes[1].ready = false;
    assert_eq!(world.pass().status.failed_revisions, []);
    world.crash("b");
    assert_eq!(world.pass().status.failed_revisions.len(), 1);
}
