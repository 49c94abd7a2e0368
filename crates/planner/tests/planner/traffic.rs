//! Traffic steps: what is routed, and what waits for the route.

use jiff::Timestamp;
use serde_json::{Value, json};
use tranche_api::Phase;
use tranche_planner::checks::answer::{CheckAnswer, CheckResult};
use tranche_planner::checks::request::CheckKind;
use tranche_planner::decision::action::Action;
use tranche_planner::objects::Shape;
use tranche_planner::traffic::objects::{NetworkKind, NetworkWatch};
use tranche_planner::traffic::write::{Change, Write};
use tranche_protocol::{names, route_rules};

use crate::config;
use crate::world::{World, from, pod};

fn put(world: &mut World, watch: NetworkWatch, object: Option<Value>) {
    let objects = object.map(from).into_iter().collect();
    world.network.get_or_insert_default().insert(watch, objects);
}

fn get(world: &World, watch: &NetworkWatch) -> Option<Value> {
    let object = world.network.as_ref()?[watch].iter().next()?;
    let metadata =
        json!({"name": object.name, "labels": object.labels, "annotations": object.annotations});
    Some(
        json!({"metadata": metadata, "spec": object.spec, "status": saying(&[("Accepted", "True")])}),
    )
}

/// The status of a route whose Gateway has these conditions.
fn saying(conditions: &[(&str, &str)]) -> Value {
    let conditions =
        Vec::from_iter(conditions.iter().map(
            |(kind, status)| json!({"type": kind, "status": status, "observedGeneration": 1}),
        ));
    json!({"parents": [{"parentRef": {"name": "edge"}, "conditions": conditions}]})
}

/// One old pod and one new one, at a step that gives the new one half of the requests.
fn routed() -> World {
    let routing = json!({"service": "web", "gateway": {"httpRouteName": "web"}});
    let canary =
        json!({"steps": [{"replicas": 1, "traffic": "50%"}], "trafficRoutings": [routing]});
    let mut world = World::deployment(2, canary);
    let named = |spec| {
        Some(
            json!({"metadata": {"name": "web"}, "spec": spec, "status": saying(&[("Accepted", "True")])}),
        )
    };
    put(
        &mut world,
        NetworkKind::Service.named("web"),
        named(json!({"selector": {"app": "agent"}})),
    );
    put(
        &mut world,
        NetworkKind::HttpRoute.named("web"),
        named(
            json!({"parentRefs": [{"name": "edge"}], "rules": [{"backendRefs": [{"name": "web"}]}]}),
        ),
    );
    put(&mut world, NetworkKind::EndpointSlice.named("web"), None);
    for name in route_rules::own_names("web") {
        put(&mut world, NetworkKind::Service.named(&name), None);
    }
    world
}

/// Makes a write as the API server and the route policy would.
fn perform(world: &mut World, write: &Write) {
    let mut object = get(world, &write.target).unwrap_or_default();
    let shares = |route: &Value| {
        route_rules::shares(route["metadata"]["annotations"][names::TRAFFIC].as_str())
    };
    let earlier = shares(&object);
    json_patch::merge(
        &mut object,
        &write.body(Timestamp::from_second(world.now).unwrap()),
    );
    if matches!(write.change, Change::Share { .. }) {
        let mut wanted = shares(&object);
        route_rules::rewrite(
            object["spec"]["rules"].as_array_mut().unwrap(),
            "",
            &earlier,
            &mut wanted,
        );
        wanted.retain(|_, share| !share.is_null());
        object["metadata"]["annotations"][names::TRAFFIC] = json!(wanted).to_string().into();
    }
    let stays = !matches!(write.change, Change::Delete { .. });
    put(world, write.target.clone(), stays.then_some(object));
}

/// Makes the routing's writes until a pass asks for another action, and gives the names of those.
fn route(world: &mut World) -> Vec<&'static str> {
    for _ in 0..16 {
        let mut others = Vec::new();
        let plan = world.pass();
        let rehearsals = plan
            .requests
            .into_iter()
            .filter(|it| matches!(it.kind, CheckKind::Rehearsal(_)));
        world.answers = rehearsals
            .map(|it| CheckAnswer {
                round: it.round,
                taken: Timestamp::UNIX_EPOCH,
                result: CheckResult::Passed,
            })
            .collect();
        for action in plan.actions {
            match action {
                Action::Route(write) => perform(world, &write),
                other => others.push(other.name()),
            }
        }
        if !others.is_empty() {
            return others;
        }
        world.now += 3;
    }
    Vec::new()
}

/// The revision that the stable and the canary Service each select.
fn selected(world: &World) -> [Value; 2] {
    route_rules::own_names("web").map(|name| {
        let service = get(world, &NetworkKind::Service.named(&name)).unwrap_or_default();
        service["spec"]["selector"][names::REVISION_LABEL].clone()
    })
}

fn at_its_gate() -> World {
    let mut world = routed();
    assert_eq!(route(&mut world), [""; 0]);
    assert_eq!(world.reason(), "AwaitingApproval");
    assert_eq!(selected(&world), ["v1", "v2"]);
    assert_eq!(world.rollout.status.traffic.as_ref().unwrap().canary, "50%");
    world
}

#[test]
fn a_routing_that_cannot_be_used_stops_the_release_and_says_why() {
    type Case = (fn(&mut World), &'static str);
    let cases: [Case; 5] = [
        (|world| world.network = None, "TrafficNotEnabled"),
        (
            |world| put(world, NetworkKind::Service.named("web"), None),
            "ServiceMissing",
        ),
        (
            |world| put(world, NetworkKind::HttpRoute.named("web"), None),
            "RouteMissing",
        ),
        (
            |world| put(world, NetworkKind::HttpRoute.named("web"), Some(json!({}))),
            "RouteUnusable",
        ),
        (
            |world| {
                put(
                    world,
                    NetworkKind::Service.named("web-tranche-canary"),
                    Some(json!({})),
                )
            },
            "NameTaken",
        ),
    ];
    for (given, reason) in cases {
        let mut world = routed();
        given(&mut world);
        assert_eq!(world.actions(), [""; 0], "{reason}");
        assert_eq!((world.phase(), &*world.reason()), (Phase::Degraded, reason));
    }
}

#[test]
fn a_failed_revision_loses_its_requests_before_its_template_is_taken_back() {
    let mut world = at_its_gate();
    world.pods[0].restarts = 5;
    assert!(!world.actions().contains(&"revert"));
    assert_eq!(route(&mut world), ["revert"]);
    assert_eq!(selected(&world), ["v1", "v1"]);
}

#[test]
fn pods_are_judged_and_lose_their_requests_whatever_the_next_template_waits_for() {
    type Case = (&'static str, fn(&mut World));
    let cases: [Case; 3] = [
        ("a ConfigMap", |world| {
            config::stage(world);
            config::push_reading(world, "v3", "mistyped");
            world.revisions.pop();
        }),
        ("Kubernetes", |world| world.workload.observed = false),
        ("a hold that can be read", |world| {
            world.workload.hold = Some(tranche_protocol::hold::Hold::parse("?"))
        }),
    ];
    for (name, wait) in cases {
        let mut world = at_its_gate();
        wait(&mut world);
        assert_eq!(route(&mut world), [""; 0], "{name}");
        assert_eq!(selected(&world), ["v1", "v2"], "{name}");

        (world.pods[0].ready_since, world.pods[0].restarts) = (None, 5);

        assert_eq!(route(&mut world), [""; 0], "{name}");
        assert_eq!(selected(&world), ["v1", "v1"], "{name}");
        let verdict = world.rollout.status.verdict_on("v2").expect(name);
        assert_eq!(verdict.template, world.revisions[1].template.digest());
    }
}

#[test]
fn a_failed_stateful_set_gets_its_partition_back_whatever_its_route_waits_for() {
    let routing = json!({"service": "web", "gateway": {"httpRouteName": "web"}});
    let canary =
        json!({"steps": [{"replicas": 1, "traffic": "50%"}], "trafficRoutings": [routing]});
    let strategy = json!({"type": "RollingUpdate", "rollingUpdate": {"partition": 1}});
    let spec = json!({"replicas": 2, "updateStrategy": strategy});
    let mut world = World::new("StatefulSet", spec, json!({}), canary);
    world.pods = vec![pod("agent-0", "v1", "agent"), pod("agent-1", "v2", "agent")];
    if let Shape::StatefulSet(ordinals) = &mut world.workload.shape {
        ordinals.current = "v1".into();
    }
    world.network = routed().network;
    assert_eq!(route(&mut world), [""; 0]);
    assert_eq!(selected(&world), ["v1", "v2"]);

    (world.network, world.pods[1].restarts) = (None, 5);

    let highest = names::HIGHEST_PARTITION as usize;
    assert_eq!(world.pass().actions, [Action::Partition(highest)]);
}

#[test]
fn a_deleted_rollout_stays_until_its_route_is_restored() {
    let mut world = at_its_gate();
    world.rollout.metadata.deletion_timestamp = Some(Timestamp::UNIX_EPOCH);
    assert_eq!(route(&mut world), ["finalize"]);
    let rules = get(&world, &NetworkKind::HttpRoute.named("web")).unwrap()["spec"]["rules"].take();
    assert_eq!(
        rules,
        json!([{"backendRefs": [{"name": "web", "weight": 1}]}])
    );
    assert_eq!(selected(&world), [Value::Null, Value::Null]);
}

#[test]
fn with_routing_turned_off_the_status_gives_the_share_that_is_left_and_the_value_to_set() {
    for deleted in [None, Some(Timestamp::UNIX_EPOCH)] {
        let mut world = at_its_gate();
        (world.network, world.rollout.metadata.deletion_timestamp) = (None, deleted);

        assert_eq!(world.actions(), [""; 0]);

        let status = &world.rollout.status;
        assert_eq!(status.phase, Some(Phase::Degraded));
        assert!(
            status.message.contains("50%") && status.message.contains("traffic.enabled"),
            "{}",
            status.message
        );
    }
}

#[test]
fn with_routing_turned_off_a_rollout_can_go_once_its_workload_has() {
    let mut world = at_its_gate();
    (world.network, world.workload.deleting) = (None, true);
    world.rollout.metadata.deletion_timestamp = Some(Timestamp::UNIX_EPOCH);
    let plan = world.pass();
    assert_eq!(plan.actions, [Action::Finalize]);
    assert!(
        plan.events
            .iter()
            .any(|it| it.message.contains("web-tranche-stable"))
    );
}

#[test]
fn a_route_that_cannot_be_restored_does_not_hide_that_kubernetes_is_rolling() {
    let mut world = at_its_gate();
    (world.network, world.workload.rolls_natively) = (None, true);

    assert_eq!(world.reason(), "HoldBypassed");
    assert!(world.rollout.status.message.contains("traffic.enabled"));
}

#[test]
fn nothing_is_touched_until_the_rehearsal_has_passed_and_the_stable_service_comes_first() {
    let mut world = routed();
    assert_eq!(
        (world.actions(), &*world.reason()),
        (vec![], "RoutingTraffic")
    );
    world.answer_all(CheckResult::Refused("too many matches".into()));
    assert_eq!(
        (world.actions(), &*world.reason()),
        (vec![], "RouteUnusable")
    );
    world.answer_all(CheckResult::Passed);
    let [Action::Route(write)] = &world.pass().actions[..] else {
        panic!("not one write");
    };
    assert_eq!(write.target.name, "web-tranche-stable");
}

#[test]
fn a_gate_is_open_only_while_the_gateways_accept_the_route_as_it_is() {
    let (accepted, refused) = (("Accepted", "True"), ("Accepted", "False"));
    let both =
        json!({"parents": [saying(&[refused])["parents"][0], saying(&[accepted])["parents"][0]]});
    for (generation, status, reason) in [
        (1, saying(&[accepted]), "AwaitingApproval"),
        (2, saying(&[accepted]), "RoutingTraffic"),
        (1, json!({}), "RoutingTraffic"),
        (1, saying(&[refused]), "RouteRefused"),
        (2, saying(&[refused]), "RoutingTraffic"),
        (
            1,
            saying(&[accepted, ("PartiallyInvalid", "True")]),
            "RouteRefused",
        ),
        (
            1,
            saying(&[accepted, ("ResolvedRefs", "False")]),
            "RouteRefused",
        ),
        (1, both, "AwaitingApproval"),
    ] {
        let (mut world, watch) = (at_its_gate(), NetworkKind::HttpRoute.named("web"));
        let mut route = get(&world, &watch).unwrap();
        (route["metadata"]["generation"], route["status"]) = (generation.into(), status.clone());
        put(&mut world, watch, Some(route));
        assert_eq!(world.reason(), reason, "{status}");
    }
}

#[test]
fn matches_are_refused_if_they_would_outrank_a_redirect() {
    let (mut world, watch) = (routed(), NetworkKind::HttpRoute.named("web"));
    world.rollout.spec.strategy.canary.steps[0].matches =
        from(json!([{"headers": [{"name": "x-canary", "value": "1"}]}]));
    let mut route = get(&world, &watch).unwrap();
    route["spec"]["rules"]
        .as_array_mut()
        .unwrap()
        .push(json!({"matches": [{"queryParams": [{"name": "old", "value": "1"}]}]}));
    put(&mut world, watch, Some(route));
    assert_eq!(
        (world.actions(), &*world.reason()),
        (vec![], "RouteUnusable")
    );
    assert!(world.rollout.status.message.contains("rules[1]"));
}
