use serde_json::json;
use tranche_playground::{
    Act, Cell, Fault, Field, Intervention, LARGEST_MANIFEST, Problem, Release, Request, rehearse,
};

use crate::support::{example, last};

fn problem(edit: impl FnOnce(&mut Request)) -> Problem {
    example("broken-image").with(edit).problem()
}

#[test]
fn a_late_crash_stops_at_one_node_and_takes_the_native_fleet_down() {
    let Release {
        tranche, native, ..
    } = example("broken-image").pausing().release();

    assert_eq!(last(&tranche).places(Cell::Failing), [0]);
    assert_eq!(
        tranche.ending,
        "Stopped at 1 of 60 nodes. 1 has no ready pod."
    );
    assert_eq!(native.totals.most_without_pod, 60);
    let by_default = example("broken-image").release().tranche.ending;
    assert_eq!(
        by_default,
        "Rolled back after 1 of 60 nodes. All have a ready pod."
    );
}

#[test]
fn a_crash_at_the_start_costs_a_native_update_only_its_budget() {
    let release = example("broken-image")
        .with(|it| it.fault = Fault::Crashes)
        .release();

    assert_eq!(release.tranche.totals.most_without_pod, 1);
    assert_eq!(release.native.totals.most_without_pod, 6);
}

#[test]
fn the_recording_waits_for_an_approval_and_the_totals_assume_it() {
    let waiting = example("zones").release().tranche;
    assert!(last(&waiting).awaits_approval);
    assert_eq!(last(&waiting).places(Cell::New), [0]);
    assert_eq!(
        (waiting.totals.reached, waiting.totals.approvals_assumed),
        (60, 2)
    );

    let approval = Intervention {
        at: 100,
        act: Act::Approve,
    };
    let approved = example("zones")
        .with(|it| it.interventions.push(approval))
        .release()
        .tranche;
    assert_eq!(
        last(&approved).places(Cell::New),
        Vec::from_iter((0..60).step_by(3))
    );
}

#[test]
fn a_failed_check_rolls_back() {
    let tranche = example("check").release().tranche;

    assert_eq!(
        (tranche.totals.reached, tranche.totals.cut_short),
        (3, false)
    );
    assert_eq!(last(&tranche).places(Cell::Old).len(), 60);
    assert!(tranche.ending.starts_with("Rolled back after 3 of 60"));
}

#[test]
fn a_timed_step_that_matches_no_node_can_be_approved() {
    let page = example("broken-image").with(|it| {
        let nowhere = "replicas: 1\n          nodeSelector: {matchLabels: {pool: none}}\n";
        it.rollout = it.rollout.replace("replicas: 1\n", nowhere);
    });

    assert!(last(&page.release().tranche).awaits_approval);
}

#[test]
fn a_release_that_outlasts_the_model_says_so() {
    let tranche = example("broken-image")
        .with(|it| {
            it.fault = Fault::None;
            it.rollout = it.rollout.replace("5m", "9000h");
        })
        .release()
        .tranche;

    assert!(tranche.totals.cut_short, "{}", tranche.ending);
}

#[test]
fn the_diff_shows_how_each_kind_is_held() {
    for (id, path, held) in [
        ("broken-image", "spec.updateStrategy.type", "OnDelete"),
        ("deployment", "spec.paused", "true"),
    ] {
        let admission = example(id).rehearsal().admission;

        assert_eq!(
            admission.change[0].path,
            "spec.template.spec.containers[0].image"
        );
        assert_eq!(
            admission.edits[0].path,
            "metadata.annotations.tranche.dev/hold"
        );
        let edit = admission.edits.iter().find(|edit| edit.path == path);
        assert_eq!(edit.unwrap().lines.last(), Some(&format!("+ {held}")));
    }
}

#[test]
fn an_update_that_the_policy_refuses_is_not_released() {
    let page = example("broken-image").with(|it| it.workload = it.workload.replace("10%", "0"));

    assert!(page.problem().message.contains("cannot be 0"));
}

#[test]
fn a_loaded_fleet_keeps_its_zones_and_counts_the_nodes_that_do_not_fit() {
    let node = |name, ready, taints| {
        json!({
            "kind": "Node",
            "metadata": {"name": name, "labels": {"topology.kubernetes.io/zone": "north"}},
            "spec": {"taints": taints},
            "status": {"conditions": [{"type": "Ready", "status": ready}]},
        })
    };
    let list = json!({"items": [
        node("control", "True", json!([{"key": "control-plane", "effect": "NoSchedule"}])),
        node("dead", "False", json!([])),
        node("worker", "True", json!([])),
    ]});

    let rehearsal = rehearse(
        &example("broken-image").request,
        Some(format!("\u{feff}{list}").as_bytes()),
    )
    .unwrap();

    assert_eq!(
        rehearsal.notes,
        ["Left out, as the pod does not fit them: 1 of 3 nodes, such as control."]
    );
    let release = rehearsal.release.unwrap();
    assert_eq!(release.places[1].zone.as_deref(), Some("north"));
    assert_eq!(last(&release.native).places(Cell::Down), [0]);
    assert_eq!(release.places.len(), 2);
}

#[test]
fn a_bad_manifest_is_named_with_its_line() {
    let problem = problem(|it| it.rollout = it.rollout.replace("20%", "lots"));

    assert_eq!((problem.field, problem.line), (Field::Rollout, Some(15)));
}

#[test]
fn input_past_a_limit_or_beside_the_point_is_refused() {
    let bursts = vec![
        Intervention {
            at: 0,
            act: Act::Burst
        };
        6
    ];
    for (problem, words) in [
        (problem(|it| it.nodes = 5001), "5000 nodes"),
        (problem(|it| it.zones = 0), "26 zones"),
        (
            problem(|it| it.workload = "#".repeat(LARGEST_MANIFEST + 1)),
            "8 MiB",
        ),
        (problem(|it| it.workload.clear()), "helm template"),
        (problem(|it| it.rollout.clear()), "one Rollout"),
        (
            problem(|it| it.image = "registry.example/agent:1".into()),
            "already runs",
        ),
        (problem(|it| it.interventions = bursts), "5 may scale up"),
    ] {
        assert!(problem.message.contains(words), "{problem:?}");
    }
    for (list, words) in [
        (json!({"items": vec![json!({}); 5001]}), "5000 nodes"),
        (
            json!({"items": [{"kind": "Pod", "metadata": {"name": "a"}}]}),
            "must be a Node",
        ),
        (json!({}), "kubectl get nodes"),
    ] {
        let problem = rehearse(
            &example("broken-image").request,
            Some(list.to_string().as_bytes()),
        )
        .unwrap_err();
        assert!(problem.message.contains(words), "{problem:?}");
    }
}

#[test]
fn a_deployment_gets_one_new_pod_and_never_falls_below_its_budget() {
    let Release {
        tranche,
        native,
        unit,
        ..
    } = example("deployment").release();

    assert_eq!(
        (unit, &*last(&tranche).census),
        ("pods", "9 old version, 1 new version")
    );
    for recording in [&tranche, &native] {
        assert_eq!(recording.ending, "Reached 10 of 10 pods. All are ready.");
        assert_eq!(recording.totals.most_without_pod, 0);
    }
    let canary = tranche.placements.last().unwrap();
    assert_eq!(last(&tranche).places(Cell::New), [canary.place]);
    assert!(canary.pod.starts_with("web-"));
}

#[test]
fn a_stateful_set_stops_at_its_last_member() {
    let Release {
        tranche,
        native,
        places,
        ..
    } = example("stateful-set").pausing().release();

    assert_eq!(last(&tranche).places(Cell::Failing), [6]);
    assert_eq!(places[6].name, "db-6");
    assert_eq!(native.ending, "Reached 7 of 7 pods. 7 are not ready.");
}

#[test]
fn a_deployment_that_recreates_waits_for_one_approval() {
    let rehearsal = example("deployment")
        .with(|it| {
            let rolling = "RollingUpdate\n    rollingUpdate: {maxUnavailable: 0, maxSurge: 2}";
            it.workload = it.workload.replace(rolling, "Recreate");
        })
        .rehearsal();

    assert!(rehearsal.warnings[0].contains("Recreate cannot be staged"));
    let totals = rehearsal.release.unwrap().tranche.totals;
    assert_eq!((totals.approvals_assumed, totals.most_without_pod), (1, 10));
}

#[test]
fn a_window_opens_by_the_clock_that_the_page_shows() {
    let window = "  strategy:\n    windows: [{days: [Tue], start: '09:00', end: '17:00'}]\n";
    let page = example("zones").with(|it| it.rollout = it.rollout.replace("  strategy:\n", window));

    let frames = page.release().tranche.frames;

    let first = frames.iter().find(|it| it.count(Cell::Old) < 60).unwrap();
    assert_eq!(first.at, 33 * 3600);
    assert!(
        frames.iter().any(|it| it.message.contains("33h")),
        "{frames:?}"
    );
}
