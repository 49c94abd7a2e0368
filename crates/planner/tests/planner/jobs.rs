//! What the Jobs of checks and of pre-flight come to. One that never ran says nothing of the revision.

use jiff::Timestamp;
use serde_json::{Value, json};
use tranche_api::Phase;
use tranche_planner::checks::answer::CheckResult;
use tranche_planner::checks::job::{JobObservation, Observer};
use tranche_planner::checks::job_check;
use tranche_planner::checks::request::CheckKind;
use tranche_planner::objects::{Job, JobPod};

use crate::world::{World, from};

fn observe(
    observer: &mut impl Observer,
    job: Value,
    pod_status: Option<Value>,
    second: i64,
) -> CheckResult {
    let job: Job = from(job);
    let pod: Option<JobPod> = pod_status.map(|status| from(json!({"status": status})));
    observer.observe(JobObservation {
        job: &job,
        pod: pod.as_ref(),
        warning: None,
        now: Timestamp::from_second(second).unwrap(),
    })
}

#[test]
fn a_job_check_goes_by_its_own_containers() {
    let failed = |reason| json!({"status": {"conditions": [{"type": "Failed", "status": "True", "reason": reason}]}});
    let beside_a_sidecar = |probe: Value| {
        let containers = json!([{"name": "probe", "state": probe}, {"name": "sidecar", "state": {"running": {}}}]);
        Some(
            json!({"phase": "Running", "startTime": "1970-01-01T00:00:00Z", "containerStatuses": containers}),
        )
    };
    let exited = |code: i32| beside_a_sidecar(json!({"terminated": {"exitCode": code}}));
    for (job, pod, expected) in [
        (json!({}), exited(0), "Passed"),
        (json!({"spec": {"completions": 2}}), exited(0), "Pending"),
        (
            json!({}),
            beside_a_sidecar(json!({"running": {}})),
            "Pending",
        ),
        (failed("DeadlineExceeded"), exited(1), "Failed"),
        (failed("DeadlineExceeded"), None, "NotRun"),
        (json!({"spec": {"suspend": true}}), None, "Suspended"),
    ] {
        let manifest = json!({"spec": {"template": {"spec": {"containers": [{"name": "probe"}]}}}});
        let result = observe(
            &mut job_check::Run::of(&manifest),
            job.clone(),
            pod.clone(),
            0,
        );
        assert!(
            format!("{result:?}").starts_with(expected),
            "{job} with {pod:?} gives {result:?}"
        );
    }
}

#[test]
fn a_preflight_whose_job_stays_suspended_is_waived() {
    let mut world = World::fleet(json!({"preflight": true, "steps": [{"replicas": 1}]}));
    world.installed.jobs = true;
    let CheckKind::Preflight(preflight) = world.pass().requests.remove(0).kind else {
        panic!("pre-flight is not asked")
    };
    let (mut run, suspended) = (preflight.run(), json!({"spec": {"suspend": true}}));
    assert!(!observe(&mut run, suspended.clone(), None, 0).is_final());
    assert!(matches!(
        observe(&mut run, suspended, None, 10),
        CheckResult::Waived(_)
    ));
}

#[test]
fn a_check_that_never_ran_keeps_the_gate_shut_and_gives_no_verdict() {
    for (result, reason) in [
        (CheckResult::Suspended("queued".into()), "CheckNotRun"),
        (CheckResult::NotRun("refused".into()), "CheckNotRun"),
        (CheckResult::Error("no answer".into()), "ReleaseFailed"),
    ] {
        let step = json!({"replicas": 1, "pause": {"duration": 0}});
        let mut world = World::daemon_set(
            json!({"steps": [step], "checks": [{"name": "probe", "job": {"cronJob": "probe"}}]}),
        );
        world.answer_all(result.clone());
        assert_eq!(world.taken(), "");
        world.now += 600;
        assert_eq!(
            (world.phase(), &*world.reason()),
            (Phase::Degraded, reason),
            "{result:?}"
        );
    }
}

#[test]
fn a_job_is_told_its_canary_before_its_own_variables() {
    let mut world = World::daemon_set(
        json!({"steps": [{"replicas": 1}], "checks": [{"name": "probe", "job": {"cronJob": "probe"}}]}),
    );
    world.pods[0].name = "agent-a".into();
    let CheckKind::Job(probe) = world.pass().requests.remove(0).kind else {
        panic!("no Job is asked for")
    };
    let own = json!({"name": "URL", "value": "http://$(TRANCHE_POD_IP)"});
    let pod = json!({"containers": [{"env": [own]}]});
    let cron_job =
        json!({"spec": {"suspend": true, "jobTemplate": {"spec": {"template": {"spec": pod}}}}});

    let job =
        job_check::manifest(&world.rollout, &cron_job, &probe.canaries[0], "10.0.0.7").unwrap();

    let told = [
        ("TRANCHE_NODE", "a"),
        ("TRANCHE_POD", "agent-a"),
        ("TRANCHE_POD_IP", "10.0.0.7"),
    ];
    let env: Vec<_> = told
        .map(|(name, value)| json!({"name": name, "value": value}))
        .into_iter()
        .chain([own])
        .collect();
    assert_eq!(
        job["spec"]["template"]["spec"],
        json!({"nodeName": "a", "containers": [{"env": env}]})
    );
}
