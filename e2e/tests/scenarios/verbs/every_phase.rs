//! Each verb in each phase either does what it says, or changes nothing and says what to do.

use serde_json::{Value, json};
use tranche_e2e::api::text;
use tranche_e2e::manifests::{V1, V2, canary_then_all};
use tranche_e2e::terminal::assert_says;
use tranche_e2e::{Behaviour, Scenario, wait};

use Answer::{Does, Idle, Refuses};

enum Answer {
    /// It says this, and then that happens.
    Does(&'static str, fn(&Scenario)),
    /// It succeeds, with nothing to do.
    Idle(&'static str),
    Refuses(&'static str),
}

const STEERING: [&str; 10] = [
    "approve", "promote", "pause", "resume", "recheck", "retry", "restart", "abort", "undo",
    "release",
];

/// What a verb can write.
fn written(s: &Scenario) -> Value {
    let (rollout, workload) = (s.rollout(), s.workload());
    json!([
        rollout["spec"],
        rollout["metadata"]["annotations"],
        workload["spec"],
        workload["metadata"]["annotations"]
    ])
}

/// `answers` are in the order of [`STEERING`]. `wait` is the exit code of that verb.
fn check(reach: fn(&Scenario), phase: &str, wait: i32, answers: [Answer; 10]) {
    let begin = || {
        let s = Scenario::new(2);
        s.install(&json!({}), canary_then_all());
        reach(&s);
        s.await_status(phase, |status| status["phase"] == phase);
        s.settle();
        s
    };
    let s = begin();
    let before = written(&s);
    let state = text(&s.status()["overview"]["state"]).to_owned();
    assert!(
        state.starts_with(phase) || (phase, &*state) == ("Healthy", "RolledBack"),
        "{state}"
    );
    assert_says(
        &s.tranche("status agent").ok(),
        &[&format!("State {state}")],
    );
    assert_says(&s.tranche("list").ok(), &[&state]);
    assert_says(&s.tranche("history agent").ok(), &[V1]);
    assert_says(&s.tranche("plan agent").ok(), &["Duration"]);
    assert_eq!(
        s.tranche(&format!(
            "wait agent --timeout {}",
            if wait == 4 { 1 } else { 90 }
        ))
        .code,
        wait
    );
    for (verb, answer) in STEERING.into_iter().zip(answers) {
        let line = format!("{verb} agent");
        println!("{line}");
        match answer {
            Idle(words) => assert_says(&s.tranche(&line).ok(), &[words]),
            Refuses(words) => assert_says(&s.tranche(&line).failed(1), &[words]),
            Does(words, outcome) => {
                let own = begin();
                if verb == "release" {
                    own.excuse_release();
                }
                assert_says(&own.tranche(&line).ok(), &[words]);
                outcome(&own);
            }
        }
        assert_eq!(written(&s), before, "{verb}");
    }
}

fn gate(s: &Scenario) {
    s.set_image(V2);
    s.await_gate(1);
}

fn completes(s: &Scenario) {
    s.kubelets.image(V2, Behaviour::Healthy);
    assert_eq!(s.await_healthy()["lastRelease"]["outcome"], "Completed");
}

fn rolls_back(s: &Scenario) {
    s.kubelets.image(V2, Behaviour::Healthy);
    s.await_rolled_back();
    assert_eq!(s.count(V1), 2);
}

fn stands_still(s: &Scenario) {
    s.await_status("the pause", |status| {
        text(&status["message"]).contains("paused")
    });
    s.kubelets.image(V2, Behaviour::Healthy);
    s.patch_rollout(
        json!({"metadata": {"annotations": {"tranche.dev/promoted": s.status()["release"]["id"]}}}),
    );
    s.settle();
    assert_eq!(s.count(V2), 1);
}

fn restarts_one_pod(s: &Scenario) {
    s.kubelets.image(V2, Behaviour::Healthy);
    s.await_gate(1);
    let restarted = |pod: &&Value| {
        pod["metadata"]["annotations"]["kubectl.kubernetes.io/restartedAt"].is_string()
    };
    assert_eq!(s.pods().iter().filter(restarted).count(), 1);
}

fn kubernetes_rolls_it(s: &Scenario) {
    assert!(!s.is_held());
    s.kubelets.image(V2, Behaviour::Healthy);
    s.await_rolled_out();
}

fn next_change_reaches_no_pod(s: &Scenario) {
    s.set_image("registry.example/agent:next");
    s.await_status("the pause", |status| status["phase"] == "Paused");
    assert_eq!(s.count(V1), 2);
}

fn is_put_back(s: &Scenario) {
    assert!(s.status()["failedRevisions"].is_null());
    s.kubelets.image(V2, Behaviour::Healthy);
    s.await_gate(1);
    assert_eq!(s.count(V2), 1);
}

const NOT_PAUSED: Answer = Idle("is not paused");
const NO_VERDICT: Answer = Refuses("no revision of agent has failed");
const NO_RELEASE: Answer = Refuses("no release in flight");
const ROLLS_BACK: Answer = Does("rolling back to the stable revision", rolls_back);
const RESTARTS: Answer = Does("from the first step", restarts_one_pod);
const HANDS_BACK: Answer = Does("Kubernetes rolls it", kubernetes_rolls_it);
const PROMOTES: Answer = Does("will pass its remaining gates", completes);

#[test]
fn idle() {
    check(
        |_| {},
        "Healthy",
        0,
        [
            NO_RELEASE,
            NO_RELEASE,
            Does("next change is held", next_change_reaches_no_pod),
            NOT_PAUSED,
            NO_VERDICT,
            NO_VERDICT,
            RESTARTS,
            NO_RELEASE,
            Refuses("no earlier revision"),
            Idle("is not held"),
        ],
    );
}

#[test]
fn within_a_step() {
    let reach = |s: &Scenario| {
        s.kubelets.image(V2, Behaviour::Unready);
        s.set_image(V2);
        s.await_canary(V2);
    };
    check(
        reach,
        "Progressing",
        4,
        [
            Refuses("not waiting at a gate"),
            PROMOTES,
            Does("is paused", stands_still),
            NOT_PAUSED,
            NO_VERDICT,
            NO_VERDICT,
            RESTARTS,
            ROLLS_BACK,
            ROLLS_BACK,
            HANDS_BACK,
        ],
    );
}

#[test]
fn at_a_gate() {
    check(
        gate,
        "Paused",
        4,
        [
            Does("Approved step 1 of 2", completes),
            PROMOTES,
            Does("is paused", stands_still),
            NOT_PAUSED,
            NO_VERDICT,
            NO_VERDICT,
            RESTARTS,
            ROLLS_BACK,
            ROLLS_BACK,
            HANDS_BACK,
        ],
    );
}

#[test]
fn paused_by_hand() {
    let reach = |s: &Scenario| {
        gate(s);
        s.tranche("pause agent").ok();
    };
    let once_resumed = || {
        Does("To go on, run `kubectl tranche resume", |s| {
            s.settle();
            assert_eq!(s.count(V2), 1);
            s.tranche("resume agent").ok();
            completes(s);
        })
    };
    let restart = Does("To go on, run `kubectl tranche resume", |s| {
        s.tranche("resume agent").ok();
        restarts_one_pod(s);
    });
    let resume = Does("is resumed", |s| {
        drop(s.await_status("the gate", |it| text(&it["message"]).contains("approval")))
    });
    check(
        reach,
        "Paused",
        4,
        [
            once_resumed(),
            once_resumed(),
            Idle("is paused"),
            resume,
            NO_VERDICT,
            NO_VERDICT,
            restart,
            ROLLS_BACK,
            ROLLS_BACK,
            HANDS_BACK,
        ],
    );
}

#[test]
fn failed() {
    let reach = |s: &Scenario| {
        s.kubelets.image(V2, Behaviour::ImagePullBackOff);
        s.set_image(V2);
        s.await_failure("ImagePull");
    };
    let recheck = Does("judged afresh", |s| {
        let again = s.await_status("a second verdict", |it| {
            it["release"]["attempt"] == 1 && it["phase"] == "Degraded"
        });
        assert_eq!(again["failedRevisions"][0]["causes"], json!(["ImagePull"]));
    });
    let retry = Does("no longer stopped for: ImagePull", |s| {
        s.settle();
        assert!(s.status()["failedRevisions"].is_null());
    });
    let pause = Does("is paused", |s| {
        s.kubelets.image(V2, Behaviour::Healthy);
        s.tranche("retry agent").ok();
        stands_still(s);
    });
    check(
        reach,
        "Degraded",
        3,
        [
            Refuses("To go back, run `kubectl tranche abort"),
            Refuses("To go back, run `kubectl tranche abort"),
            pause,
            NOT_PAUSED,
            recheck,
            retry,
            Refuses("Push a fix"),
            ROLLS_BACK,
            ROLLS_BACK,
            Does("To go back, run `kubectl tranche undo", kubernetes_rolls_it),
        ],
    );
}

#[test]
fn rolling_back() {
    let reach = |s: &Scenario| {
        gate(s);
        s.kubelets.image(V2, Behaviour::StuckTerminating);
        s.tranche("abort agent").ok();
        s.await_status("the rollback", |status| status["phase"] == "RollingBack");
        let status = s.tranche("status agent").ok();
        assert_says(&status, &["1/2 stable"]);
        assert!(!status.contains("new"), "{status}");
    };
    let lifts = || Does("is back in the template", is_put_back);
    check(
        reach,
        "RollingBack",
        4,
        [
            Refuses("waits at no gate"),
            Refuses("waits at no gate"),
            Does("goes on all the same", rolls_back),
            NOT_PAUSED,
            lifts(),
            lifts(),
            Refuses("First run `kubectl tranche wait"),
            Idle("already has that template"),
            Idle("already has that template"),
            HANDS_BACK,
        ],
    );
}

#[test]
fn rolled_back() {
    let reach = |s: &Scenario| {
        s.judge_by(json!({"onFailure": "Rollback"}));
        s.kubelets.image(V2, Behaviour::ImagePullBackOff);
        s.set_image(V2);
        s.await_rolled_back();
        s.kubelets.image(V2, Behaviour::Healthy);
    };
    check(
        reach,
        "Healthy",
        3,
        [
            NO_RELEASE,
            NO_RELEASE,
            Does("next change is held", next_change_reaches_no_pod),
            NOT_PAUSED,
            Does("is back in the template", is_put_back),
            Does("is back in the template", is_put_back),
            RESTARTS,
            NO_RELEASE,
            Refuses("name it with --to-revision"),
            Idle("is not held"),
        ],
    );
}

#[test]
fn disabled() {
    let reach = |s: &Scenario| {
        gate(s);
        s.approve();
        s.await_healthy();
        s.patch_rollout(json!({"spec": {"disabled": true}}));
        wait::until("the opt-out", || {
            s.workload()["metadata"]["labels"]["tranche.dev/rollout"].is_null()
        });
    };
    let natively = |s: &Scenario| {
        s.excuse_release();
        kubernetes_rolls_it(s);
    };
    let pause = Does("no effect while it is disabled", |s| {
        s.set_image(V1);
        s.excuse_release();
        kubernetes_rolls_it(s);
    });
    check(
        reach,
        "Disabled",
        5,
        [
            NO_RELEASE,
            NO_RELEASE,
            pause,
            NOT_PAUSED,
            Refuses("Remove spec.disabled"),
            Refuses("Remove spec.disabled"),
            Does("Kubernetes restarts it", natively),
            NO_RELEASE,
            Does("Kubernetes takes it back", natively),
            Idle("is not held"),
        ],
    );
}
