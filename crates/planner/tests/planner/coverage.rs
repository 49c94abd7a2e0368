//! Which Rollouts the ClusterRolloutPolicies ask for.

use std::collections::HashMap;
use std::sync::Arc;

use jiff::Timestamp;
use serde_json::{Value, json};
use tranche_api::{ClusterPolicy, Gap, Kind, Rollout, WorkloadRef};
use tranche_planner::coverage::Write;
use tranche_planner::coverage::objects::{Candidate, Installation, Namespace};
use tranche_planner::coverage::review::{Cluster, Review, review};

use crate::world::{from, soak, store};

fn policy(name: &str) -> ClusterPolicy {
    let mut spec = json!({"firstInstall": {"minClusterAge": 100}, "template": {"strategy": {"canary": soak()}}});
    if name == "draining" {
        spec["template"]["strategy"]["canary"]["prepareNode"] = json!({});
    }
    from(json!({"metadata": {"name": name}, "spec": spec}))
}

fn agent(namespace: &str) -> Candidate {
    Candidate {
        key: format!("{namespace}/agent"),
        ..Candidate::default()
    }
}

fn rollout(metadata: Value) -> Rollout {
    let subject = json!({"apiVersion": "apps/v1", "kind": "DaemonSet", "name": "agent"});
    from(
        json!({"metadata": metadata, "spec": {"workloadRef": subject, "strategy": {"canary": soak()}}}),
    )
}

fn kept() -> Rollout {
    rollout(
        json!({"name": "agent.daemonset", "namespace": "agents", "labels": {"tranche.dev/policy": "a"}}),
    )
}

fn look(policies: &[&str], workloads: &[Candidate], rollouts: &[Rollout], now: i64) -> Review {
    let namespaces = ["agents", "kubewarden", "excluded", "kube-system"].map(|name| Namespace {
        name: name.into(),
        ..Namespace::default()
    });
    let installation = Installation {
        kinds: vec![Kind::DaemonSet],
        kubewarden_namespace: "kubewarden".into(),
        excluded_namespaces: vec!["excluded".into()],
        gates_pods: true,
        ..Installation::default()
    };
    let workloads = store(workloads);
    let cluster = Cluster {
        installation: &installation,
        policies: &policies.iter().map(|name| policy(name)).collect(),
        namespaces: &store(&namespaces),
        workloads: vec![(Kind::DaemonSet, &workloads)],
        rollouts: &Vec::from_iter(rollouts.iter().cloned().map(Arc::new)),
        holds_trust: &HashMap::new(),
        refusals: &HashMap::new(),
    };
    review(&cluster, Timestamp::from_second(now).unwrap())
}

fn writes(review: &Review) -> Vec<&'static str> {
    review.writes.iter().map(|it| it.name()).collect()
}

#[test]
fn an_owners_on_delete_goes_to_the_first_policy_that_drains() {
    let by_hand = Candidate {
        on_delete: true,
        ..agent("agents")
    };
    for (workload, owner) in [(by_hand, "draining"), (agent("agents"), "a")] {
        let review = look(&["a", "draining"], &[workload], &[], 0);
        let [Write::Create { object, .. }] = &review.writes[..] else {
            panic!("{review:?}");
        };
        assert_eq!(object["metadata"]["labels"]["tranche.dev/policy"], owner);
    }
    let of_deployment = policy("draining")
        .spec
        .rollout_spec(&WorkloadRef::new(Kind::Deployment, "shop"));
    assert_eq!(of_deployment.unwrap().strategy.canary.prepare_node, None);
}

#[test]
fn a_policy_passes_over_what_it_must_not_or_cannot_hold_and_says_why() {
    let opted_out = [("tranche.dev/opt-out", "true")].into_iter().collect();
    for (workload, gap) in [
        (agent("agents"), Gap::Pending),
        (
            Candidate {
                on_delete: true,
                ..agent("agents")
            },
            Gap::OnDelete,
        ),
        (
            Candidate {
                labels: opted_out,
                ..agent("agents")
            },
            Gap::OptedOut,
        ),
        (agent("kubewarden"), Gap::KubewardenNamespace),
        (agent("excluded"), Gap::ExcludedNamespace),
    ] {
        let review = look(&["a"], &[workload], &[], 0);
        assert_eq!(
            (review.unprotected[0].reason, review.writes.len()),
            (gap, usize::from(gap == Gap::Pending))
        );
    }
    assert_eq!(
        look(&[], &[agent("agents")], &[], 0).unprotected[0].reason,
        Gap::NotSelected
    );
}

#[test]
fn a_rollout_is_written_only_if_it_differs_by_more_than_a_persons_pause() {
    let mut paused = kept();
    paused.spec.strategy.paused = true;
    let hand_written = rollout(json!({"name": "agent", "namespace": "agents"}));
    for (policies, rollout, expected) in [
        (&["a", "b"][..], kept(), None),
        (&["a"], paused, None),
        (&["b"], kept(), Some("update_rollout")),
        (&["a"], hand_written, None),
    ] {
        assert_eq!(
            writes(&look(policies, &[agent("agents")], &[rollout], 0)),
            Vec::from_iter(expected)
        );
    }
}

#[test]
fn a_rollout_that_no_policy_wants_stays_while_its_workload_needs_it() {
    let idle = agent("agents");
    for (workload, expected) in [
        (idle.clone(), Some("delete_rollout")),
        (
            Candidate {
                held: true,
                ..idle.clone()
            },
            None,
        ),
        (
            Candidate {
                guarded: true,
                ..idle.clone()
            },
            None,
        ),
        (
            Candidate {
                stamped: true,
                ..idle.clone()
            },
            Some("update_rollout"),
        ),
    ] {
        assert_eq!(
            writes(&look(&[], &[workload], &[kept()], 0)),
            Vec::from_iter(expected)
        );
    }
    let gated = Candidate {
        held: true,
        first_install: true,
        ..idle
    };
    assert_eq!(writes(&look(&[], &[gated], &[], 0)), ["create_rollout"]);
}

#[test]
fn the_rollout_of_a_deleted_daemon_set_stays_for_an_hour() {
    let mut kept = [kept()];
    kept[0].status.stable_revision = Some("v1".into());
    kept[0].status.workload_deleted_at = Some(Timestamp::UNIX_EPOCH);
    assert_eq!(
        look(&[], &[], &kept, 10).wake,
        Timestamp::from_second(3600).ok()
    );
    assert_eq!(writes(&look(&[], &[], &kept, 3600)), ["delete_rollout"]);
}

#[test]
fn first_installs_are_staged_once_the_cluster_is_old_enough_and_while_their_rollouts_can_be_written()
 {
    let stages = |review: Review| review.statuses["a"].stages_first_installs;
    assert!(!stages(look(&["a"], &[], &[], 99)));
    assert!(stages(look(&["a"], &[], &[], 100)));

    let mut namesake = rollout(json!({"name": "agent.daemonset", "namespace": "agents"}));
    namesake.spec.workload_ref.name = "other".into();
    let gated = Candidate {
        held: true,
        first_install: true,
        ..agent("agents")
    };
    let review = look(&["a"], &[gated], &[namesake], 100);
    assert!(
        review.unprotected[0]
            .message
            .contains("kubectl tranche release daemonset/agent")
    );
    assert!(!stages(review));
}
