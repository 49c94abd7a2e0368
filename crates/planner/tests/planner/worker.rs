//! The worker's rules, with each answer given by hand.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use serde_json::{Value, json};
use tranche_api::{Phase, Rollout};
use tranche_planner::decision::request_error::RequestError;
use tranche_planner::objects::Store;
use tranche_planner::view::cluster_rules::ClusterRules;
use tranche_planner::view::predecessors::{Predecessor, Standing};
use tranche_planner::worker::{
    Assignment, Cache, Change, Command, RateLimiter, Reply, Request, Shared, Versions, Worker,
};
use tranche_protocol::names;

use crate::world::{World, soak, store};

/// A worker whose watches deliver only what they are told to.
struct Rig {
    world: World,
    worker: Worker,
    status_writes: RateLimiter,
    /// What becomes of the next status write, if it does not succeed.
    failure: Option<RequestError>,
    refuses_versions: bool,
}

fn list<T: Clone>(objects: &[T]) -> impl Iterator<Item = Change<T>> {
    objects
        .iter()
        .cloned()
        .map(Change::InitApply)
        .chain([Change::InitDone])
}

impl Rig {
    fn new(canary: Value, prepare: fn(&mut World)) -> Self {
        let mut world = World::daemon_set(canary);
        world
            .rollout
            .metadata
            .finalizers
            .push(names::FINALIZER.into());
        world
            .workload
            .selector
            .match_labels
            .insert("app".into(), "agent".into());
        prepare(&mut world);
        let rollout = Arc::new(world.rollout.clone());
        let mut worker = Worker::new(rollout.clone(), true);
        worker.assign(Some(Assignment {
            rollout,
            rival: None,
            outgoing: None,
        }));
        list(&[world.workload.clone()]).for_each(|change| worker.workload_changed(change));
        let mut rig = Self {
            world,
            worker,
            status_writes: RateLimiter::default(),
            failure: None,
            refuses_versions: false,
        };
        assert_eq!([rig.pass(0), rig.pass(0)], ["list", "status"]);
        rig
    }

    /// Makes a pass in this second, and says what it asked of the API server.
    fn pass(&mut self, second: u16) -> String {
        let (clock, now) = (
            Timestamp::from_second(second.into()).unwrap(),
            Duration::from_secs(second.into()),
        );
        let (nodes, refusals) = (
            Cache {
                store: store(&self.world.nodes),
                synced: true,
            },
            Store::default(),
        );
        let shared = Shared {
            nodes: &nodes,
            critical_nodes: &BTreeSet::new(),
            other_releases: Default::default(),
            rules: ClusterRules::NONE,
            refusals: &refusals,
            protection: None,
            status_writes: &self.status_writes,
        };
        self.worker.begin_pass(shared, clock, now);
        let mut asked = Vec::new();
        while let Some(command) = self.worker.next_command() {
            match command {
                Command::List(_) => {
                    asked.push("list");
                    list(&self.world.revisions)
                        .for_each(|change| self.worker.revision_changed(change));
                    list(&self.world.pods).for_each(|change| self.worker.pod_changed(change));
                }
                Command::Send(requests) => {
                    asked.extend(requests.iter().map(|request| self.serve(request, now)))
                }
                _ => {}
            }
        }
        asked.join(" ")
    }

    fn serve(&mut self, request: &Request, now: Duration) -> &'static str {
        let stored = |rollout: &Rollout| Ok(Reply::Rollout(Arc::new(rollout.clone())));
        let rollout = &mut self.world.rollout;
        let (name, outcome) = match request {
            Request::StoreStatus(_) if let Some(failure) = self.failure.take() => {
                ("status", Err(failure))
            }
            Request::StoreStatus(status) => {
                rollout.status.clone_from(status);
                rollout.metadata.resource_version += 1;
                ("status", stored(rollout))
            }
            Request::ReadRollout | Request::AddFinalizer => ("read", stored(rollout)),
            Request::ListVersions(_) if self.refuses_versions => (
                "versions",
                Err(RequestError::Refused("too many requests".into())),
            ),
            Request::ListVersions(_) => {
                let pods = Versions::of(u64::MAX, self.world.pods.iter()).into();
                let revisions = Versions::of(u64::MAX, self.world.revisions.iter()).into();
                ("versions", Ok(Reply::Versions { pods, revisions }))
            }
            Request::Confirm => ("confirm", Ok(Reply::Confirmed)),
            Request::ConfirmIdle(_) => ("held", Err(RequestError::Stale)),
            Request::Perform(action) => (action.name(), Ok(Reply::Confirmed)),
        };
        self.worker.complete(request, outcome, now);
        name
    }

    fn set_ready(&mut self, ready: bool) {
        self.world.pods[0].ready_since = ready.then_some(Timestamp::UNIX_EPOCH);
        self.worker
            .pod_changed(Change::Apply(self.world.pods[0].clone()));
    }
}

#[test]
fn a_gate_opens_after_a_list_and_is_stored_before_any_pod_goes() {
    let mut rig = Rig::new(soak(), |_| {});

    assert_eq!(
        [rig.pass(99), rig.pass(100), rig.pass(100)],
        ["", "versions", "status confirm delete"]
    );
}

#[test]
fn a_gate_waits_for_a_watch_that_is_late() {
    let mut rig = Rig::new(soak(), |_| {});
    rig.world.pods[0].version += 1000;
    assert_eq!([rig.pass(100), rig.pass(100)], ["versions", ""]);

    rig.worker
        .pod_changed(Change::Apply(rig.world.pods[0].clone()));

    assert_eq!(rig.worker.next_pass(), Some(Duration::ZERO));
    assert_eq!(rig.pass(101), "status confirm delete");
}

#[test]
fn a_pause_does_not_wait_for_a_watch_that_is_late() {
    let mut rig = Rig::new(soak(), |_| {});
    rig.world.pods[0].version += 1000;
    assert_eq!(rig.pass(100), "versions");

    rig.world.rollout.spec.strategy.paused = true;
    rig.world.rollout.metadata.resource_version += 1;
    rig.world.rollout.metadata.generation += 1;
    let rollout = Arc::new(rig.world.rollout.clone());
    rig.worker.assign(Some(Assignment {
        rollout,
        rival: None,
        outgoing: None,
    }));

    assert_eq!(rig.pass(100), "status");
}

#[test]
fn a_gate_stays_shut_for_what_a_silent_watch_has_missed() {
    let crash: fn(&mut World) = |world| {
        world.pods[0].version += 1000;
        world.pods[0].ready_since = None;
    };
    for missed in [crash, |world| drop(world.pods.remove(0))] {
        let mut rig = Rig::new(soak(), |_| {});
        missed(&mut rig.world);

        let passes = [100, 100, 101, 102].map(|second| rig.pass(second));

        assert_eq!(passes, ["versions", "", "", "list"]);
        assert!(!rig.pass(102).contains("delete"));
    }
}

#[test]
fn everything_is_listed_if_the_revisions_are_behind_or_the_versions_cannot_be() {
    let mut rig = Rig::new(soak(), |_| {});
    rig.world.revisions[0].version += 1000;
    let passes = [100, 102, 102].map(|second| rig.pass(second));
    assert_eq!(passes, ["versions", "list", "status confirm delete"]);

    let mut rig = Rig::new(soak(), |_| {});
    rig.refuses_versions = true;
    let passes = [100; 3].map(|second| rig.pass(second));
    assert_eq!(passes, ["versions", "list", "status confirm delete"]);
}

#[test]
fn no_pod_goes_if_a_predecessor_that_looks_idle_turns_out_to_be_held() {
    let mut rig = Rig::new(soak(), |world| {
        world.rollout.spec.after = vec!["first".into()]
    });
    let standing = Standing::Idle {
        workload: Default::default(),
        given_up: None,
    };
    rig.worker.follow(vec![Predecessor {
        name: "first".into(),
        standing,
    }]);

    assert_eq!(
        [rig.pass(100), rig.pass(100), rig.pass(101)],
        ["versions", "status held", "held"]
    );
}

#[test]
fn a_list_that_was_left_waiting_is_no_fresh_view() {
    let mut rig = Rig::new(soak(), |_| {});

    assert_eq!([rig.pass(100), rig.pass(200)], ["versions", "versions"]);
    assert_eq!(
        rig.pass(300),
        "status confirm delete",
        "unless every list takes that long"
    );
}

#[test]
fn no_pod_goes_unless_the_status_is_known_to_be_stored() {
    for (failure, next) in [
        (RequestError::Stale, "versions"),
        (
            RequestError::Refused("too many requests".into()),
            "versions",
        ),
        (RequestError::Unknown("no answer".into()), "read"),
    ] {
        let mut rig = Rig::new(soak(), |_| {});
        rig.failure = Some(failure);

        assert_eq!(
            [rig.pass(100), rig.pass(100), rig.pass(101)],
            ["versions", "status", next]
        );
    }
}

#[test]
fn progress_that_is_not_stored_yet_still_puts_the_deadline_back() {
    let canary = json!({"steps": [{"replicas": "100%"}], "progressDeadlineSeconds": 50, "onFailure": "Pause"});
    let mut rig = Rig::new(canary, |world| world.pods[0].ready_since = None);
    rig.set_ready(true);
    assert_eq!(rig.pass(45), "confirm delete");
    rig.set_ready(false);

    rig.pass(55);
    assert_eq!(rig.world.rollout.status.phase, Some(Phase::Progressing));

    assert_eq!(
        [rig.pass(45 + 50), rig.pass(45 + 50)],
        ["versions", "status"]
    );
    assert_eq!(rig.world.rollout.status.phase, Some(Phase::Degraded));
    assert_eq!(
        rig.pass(200),
        "",
        "a status that was put off never undoes a decision"
    );
}
