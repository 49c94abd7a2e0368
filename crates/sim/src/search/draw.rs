//! Random nodes, workloads and Rollouts.

use fastrand::Rng;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tranche_api::{
    Check, Kind, Measure, OnFailure, Pause, Span, Spec, StageConfig, Step, TrafficRouting, Window,
};
use tranche_planner::objects::{Budget, Node};
use tranche_planner::traffic::objects::NetworkKind;
use tranche_protocol::amount::Amount::{self, Count, Percent};
use tranche_protocol::config_source::ConfigKind;
use tranche_protocol::selector::Selector;

use crate::model::{self, Behaviour, BudgetSpec, Form, Image, Manifest, SERVICE, ZONE};

/// The pods of a large fleet. One step takes more of them than a pass may write to.
pub(super) const LARGE: usize = 150;

/// Draws a `u32`, so that a seed means the same whatever the width of `usize`.
pub(super) fn one_of<T: Clone>(rng: &mut Rng, choices: &[T]) -> T {
    choices[rng.u32(..choices.len() as u32) as usize].clone()
}

pub(super) fn one_in(rng: &mut Rng, odds: u32) -> bool {
    rng.u32(..odds) == 0
}

pub(super) fn node(rng: &mut Rng, serial: usize, large: bool) -> Node {
    // The letter makes a new node sort anywhere among the others. A large fleet has names so long
    // that they do not all fit in the status.
    let domain = if large {
        ".example".repeat(30)
    } else {
        String::new()
    };
    let name = format!("node-{}{serial}{domain}", rng.lowercase());
    model::node(&name, &[(ZONE, one_of(rng, &["a", "b"]))])
}

fn limit(rng: &mut Rng) -> Amount {
    one_of(rng, &[Count(1), Count(1), Count(2), Percent(40)])
}

pub(super) fn rolling_update(rng: &mut Rng, kind: Kind) -> Option<Budget> {
    let (max_unavailable, max_surge) = match rng.u32(..10) {
        0 => return None,
        1..=5 => (limit(rng), Count(0)),
        _ if kind == Kind::StatefulSet => (Count(1), Count(0)),
        6 | 7 if kind == Kind::Deployment => (limit(rng), limit(rng)),
        _ => (Count(0), limit(rng)),
    };
    Some(Budget {
        max_unavailable,
        max_surge,
    })
}

pub(super) fn replicas(rng: &mut Rng) -> usize {
    one_of(rng, &[0, 1, 2, 3, 4, 4, 5, 6, 8])
}

pub(super) fn form(rng: &mut Rng, kind: Kind) -> Form {
    match kind {
        Kind::DaemonSet => Form::default(),
        Kind::Deployment | Kind::CloneSet => Form {
            kind,
            replicas: replicas(rng),
            ..Form::default()
        },
        Kind::StatefulSet => Form {
            kind,
            replicas: replicas(rng),
            partition: one_of(rng, &[0, 0, 0, 2]),
            start: one_of(rng, &[0, 0, 7]),
            parallel: rng.bool(),
            paused: false,
        },
    }
}

pub(super) fn manifest(rng: &mut Rng, kind: Kind) -> Manifest {
    Manifest {
        image: Image::new("v0", Behaviour::Healthy),
        rolling_update: rolling_update(rng, kind),
        min_ready: Span::seconds(one_of(rng, &[0, 0, 15])),
        history_limit: one_of(rng, &[0, 10, 10]),
    }
}

pub(super) fn bad_behaviour(rng: &mut Rng, kind: Kind) -> Behaviour {
    let age = rng.i64(5..90);
    let behaviours = [
        Behaviour::Errs,
        Behaviour::NeverPulls,
        Behaviour::Unschedulable,
        Behaviour::CrashLoops,
        Behaviour::FailsAfter(age),
        match kind {
            Kind::DaemonSet => Behaviour::KillsNodeAfter(age),
            _ => Behaviour::CrashLoops,
        },
        Behaviour::RestartsEvery(age),
        // Flapping shows only at a gate, which few histories stand at for long.
        Behaviour::Flaps(age / 4),
        Behaviour::Flaps(age / 6 + 1),
        Behaviour::Flaps(age / 8 + 1),
        match kind {
            Kind::DaemonSet => Behaviour::BreaksNetworkAfter(age),
            _ => Behaviour::RestartsEvery(age),
        },
    ];
    one_of(rng, &behaviours)
}

pub(super) fn steps(rng: &mut Rng, kind: Kind) -> Vec<Step> {
    let sizes = [
        [Count(1), Count(1), Percent(20), Count(2)],
        [Count(2), Count(3), Percent(50), Percent(100)],
        [Count(5), Percent(75), Percent(100), Percent(100)],
    ];
    let sizes = &sizes[..rng.u32(1..=3) as usize];
    let step = |sizes: &[Amount; 4]| Step {
        replicas: one_of(rng, sizes),
        node_selector: (kind == Kind::DaemonSet && one_in(rng, 5)).then(|| Selector {
            match_labels: [(ZONE.into(), one_of(rng, &["a", "b"]).into())].into(),
            ..Selector::default()
        }),
        max_unavailable: one_in(rng, 6).then(|| limit(rng)),
        pause: rng.bool().then(|| Pause {
            duration: Some(Span::seconds(one_of(rng, &[0, 30, 120]))),
        }),
        ..Step::REST
    };
    sizes.iter().map(step).collect()
}

pub(super) fn spec(rng: &mut Rng, kind: Kind) -> Spec {
    let mut spec = Spec::default();
    spec.workload_ref.name = "agent".into();
    spec.workload_ref.kind = kind;
    let canary = &mut spec.strategy.canary;
    canary.steps = steps(rng, kind);
    let spreads = kind == Kind::DaemonSet && rng.bool();
    canary.spread_by.extend(spreads.then(|| ZONE.into()));
    canary.failure_threshold = one_of(rng, &[None, None, Some(Count(1)), Some(Percent(30))]);
    canary.max_restarts = one_of(rng, &[None, Some(0)]);
    canary.error_grace_seconds = one_of(rng, &[None, None, Some(20)]);
    canary.progress_deadline_seconds = one_of(rng, &[None, None, Some(90)]);
    canary.on_failure = one_of(
        rng,
        &[
            None,
            Some(OnFailure::Rollback),
            Some(OnFailure::Pause),
            Some(OnFailure::Pause),
        ],
    );
    canary.checks.extend(one_in(rng, 4).then(|| Check {
        name: "errors".into(),
        prometheus: Some(Measure {
            query: "errors".into(),
            min: None,
            max: Some(0.5),
        }),
        failure_limit: rng.u32(..2),
        ..Check::default()
    }));
    canary.enable_extra_workload_for_canary = kind == Kind::Deployment && one_in(rng, 4);
    spec
}

/// A part of the Rollout's spec, as its user writes it.
pub(super) fn typed<T: DeserializeOwned>(json: Value) -> T {
    serde_json::from_value(json).expect("the search writes valid specs")
}

pub(super) fn stage_config(rng: &mut Rng, kind: ConfigKind) -> StageConfig {
    let list = match kind {
        ConfigKind::Secret => Some("secrets"),
        ConfigKind::ConfigMap => one_in(rng, 4).then_some("include"),
    };
    let mut staging =
        json!({"activation": one_of(rng, &["Immediate", "Immediate", "NextRelease"])});
    if let Some(list) = list {
        staging[list] = json!([model::SETTINGS]);
    }
    typed(staging)
}

pub(super) fn routing(rng: &mut Rng, kind: NetworkKind) -> TrafficRouting {
    let mut routing = json!({"service": SERVICE, "gracePeriodSeconds": one_of(rng, &[0, 3, 20])});
    match kind {
        NetworkKind::Ingress => routing["ingress"] = json!({"name": SERVICE}),
        _ => routing["gateway"] = json!({"httpRouteName": SERVICE}),
    }
    typed(routing)
}

/// Gives most steps a share of the requests.
pub(super) fn shares(rng: &mut Rng, steps: &mut [Step]) {
    for (step, percents) in steps.iter_mut().zip([[0, 5], [20, 100], [50, 100]]) {
        match rng.u32(..6) {
            0 => {}
            1 => step.matches = typed(json!([{"headers": [{"name": "x-canary", "value": "yes"}]}])),
            _ => step.traffic = Some(Percent(one_of(rng, &percents))),
        }
    }
}

pub(super) fn disruption_budget(rng: &mut Rng) -> BudgetSpec {
    let is_minimum = rng.bool();
    let amounts = match is_minimum {
        true => [Count(1), Count(3), Count(4), Percent(60)],
        false => [Count(0), Count(1), Count(1), Percent(30)],
    };
    BudgetSpec {
        amount: one_of(rng, &amounts),
        is_minimum,
        is_shared: one_in(rng, 3),
    }
}

/// Perhaps turns pre-flight on, has the check ask an endpoint, run a Job or read logs, and adds `otherPods`.
pub(super) fn questions(rng: &mut Rng, spec: &mut Spec) {
    let canary = &mut spec.strategy.canary;
    canary.preflight = spec.workload_ref.kind == Kind::DaemonSet && one_in(rng, 4);
    for check in &mut canary.checks {
        match rng.u32(..4) {
            2 => (check.prometheus, check.logs) = (None, typed(json!({"max": 0.5}))),
            0 => (check.prometheus, check.http) = (None, typed(json!({"endpoint": "errors"}))),
            1 => (check.prometheus, check.job) = (None, typed(json!({"cronJob": "errors"}))),
            _ => {}
        }
    }
    canary
        .checks
        .extend(one_in(rng, 4).then(|| typed(json!({"name": "neighbours", "otherPods": {}}))));
}

/// The storm begins at about 10:00, so each of these opens or closes during it.
pub(super) fn windows(rng: &mut Rng) -> Vec<Window> {
    let (start, end) = one_of(
        rng,
        &[("10:02", "12:00"), ("08:00", "10:01"), ("22:00", "10:03")],
    );
    let window = Window {
        days: None,
        start: start.into(),
        end: end.into(),
        time_zone: None,
    };
    Vec::from_iter(one_in(rng, 6).then_some(window))
}

/// Makes a workload large, with a step that takes nearly all of it at once.
pub(super) fn enlarge(manifest: &mut Manifest, form: &mut Form, spec: &mut Spec) {
    (form.replicas, form.parallel) = (LARGE, true);
    manifest.rolling_update = Some(Budget {
        max_unavailable: Percent(100),
        max_surge: Count(0),
    });
    let pause = Some(Pause {
        duration: Some(Span::seconds(0)),
    });
    spec.strategy.canary.steps = vec![Step {
        replicas: Percent(95),
        pause,
        ..Step::REST
    }];
}
