//! The I/O around the product's own [`Worker`]: its watches, its clock and its requests.
//!
//! Each request is a step of its own, so anything can happen between two of them.

use std::collections::VecDeque;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;
use tranche_planner::view::predecessors::Predecessor;
use tranche_protocol::config_source::ConfigKind;

use tranche_api::{Rollout, Status};
use tranche_planner::decision::action::Action;
use tranche_planner::decision::request_error::RequestError;
use tranche_planner::objects::{Node, Pod, Revision, Workload};
use tranche_planner::plan::Plan;
use tranche_planner::view::input::Installed;
use tranche_planner::view::other_releases::OtherReleases;
use tranche_planner::worker::{
    self, Assignment, Cache, Command, RateLimiter, Request, Shared, WRITES_PER_PASS, Worker,
};

use super::api::{Api, Change, Write};
use super::checks::Asked;
use super::clock::{Second, timestamp};
use super::conditions::{Conditions, Delay, Reply, Watch};
use super::optional_watches::OptionalWatches;
use super::requests;
use super::watch::Stream;

/// The note of a status write that had no effect.
pub const STATUS_NOT_STORED: &str = "status not stored";

/// The note of a pass after which the workers that follow other releases need one too.
pub const RELEASES_CHANGED: &str = "a place in a queue came free";

/// What the controller did in one step.
#[derive(Debug)]
pub enum Deed {
    Planned(Sight),
    StoredStatus,
    /// The API server accepted the action, whether or not the controller heard so.
    Performed(Action),
    /// Likewise, for a Rollout that knows that another rules in its place.
    PerformedByRival(Action, Arc<Rollout>),
}

/// How much of the truth had reached the controller when it planned.
#[derive(Debug, Clone, Default)]
pub struct Sight {
    /// The version up to which it had heard of every write to a pod.
    pub pods: u64,
    /// How many seconds ago the pods were last as it saw them.
    pub pod_lag: Second,
    /// The version up to which it had heard of every write to a node.
    pub nodes: u64,
    /// The same for revisions.
    pub revisions: u64,
    /// The same for the user's ConfigMap.
    pub config: u64,
    /// The same for the PodDisruptionBudget.
    pub budget: u64,
    /// The Rollout of the workload that releases first.
    pub predecessor: Option<Arc<Rollout>>,
    pub workload: Option<Rc<Workload>>,
    pub rollout: Arc<Rollout>,
    /// When this controller process started.
    pub started: Second,
}

/// What the workers of one process share.
#[derive(Clone, Copy)]
pub(super) struct Process<'a> {
    pub started: Second,
    pub skew: Second,
    pub nodes: &'a Cache<Node>,
    pub node_watch: &'a Stream<Node>,
    pub status_writes: &'a RateLimiter,
    pub predecessor: Option<&'a Arc<Rollout>>,
}

pub(super) fn uptime(now: Second) -> Duration {
    Duration::from_secs(now.unsigned_abs())
}

pub(super) struct Driver {
    worker: Worker,
    assignment: Option<Assignment>,
    predecessors: Vec<Predecessor>,
    /// Whether the worker has yet to be given that assignment, and whether a shared cache has changed.
    reassigned: bool,
    notified: bool,
    /// Whether the worker was last told that it has a rival.
    outranked: bool,
    workload: Stream<Workload>,
    pods: Stream<Pod>,
    revisions: Stream<Revision>,
    optional: OptionalWatches,
    asked: Asked,
    /// What is left of the current command, and when the next of them is sent.
    requests: VecDeque<Request>,
    next_request: Second,
}

impl Driver {
    pub fn new(api: &Api, rollout: &Arc<Rollout>) -> Self {
        Self {
            worker: Worker::new(rollout.clone(), true)
                .planning_with(api.product.planner)
                .staging_config(true)
                .routing_traffic(true)
                .with(Installed {
                    prometheus: true,
                    wrong_policy_account: None,
                    jobs: true,
                    log_checks: true,
                    prepare_node: true,
                    secrets: api.config.kind == ConfigKind::Secret,
                    endpoints: Vec::new(),
                }),
            optional: OptionalWatches::default(),
            predecessors: Vec::new(),
            assignment: None,
            reassigned: false,
            notified: false,
            outranked: false,
            workload: Stream::list(api.workload.as_deref().cloned(), api.now, api.now),
            pods: Stream::none(),
            revisions: Stream::none(),

            asked: Asked::default(),
            requests: VecDeque::new(),
            next_request: 0,
        }
    }

    pub fn assign(&mut self, assignment: Assignment, predecessors: Vec<Predecessor>) {
        let repeats = self
            .assignment
            .iter()
            .any(|known| assignment.repeats(known));
        if !repeats || self.predecessors != predecessors {
            (self.assignment, self.predecessors, self.reassigned) =
                (Some(assignment), predecessors, true);
        }
    }

    pub fn ask_again(&mut self) {
        self.asked.stir();
    }

    pub fn node_changed(&mut self) {
        self.notified |= self.worker.follows_nodes();
    }

    pub fn rules_changed(&mut self) {
        self.notified |= self.worker.follows_rules();
    }

    pub fn releases_changed(&mut self) {
        self.notified |= self.worker.follows_releases();
    }

    pub fn silence(&mut self, watch: Watch, until: Second) {
        match watch {
            Watch::Pods => self.pods.silence(until),
            Watch::Revisions => self.revisions.silence(until),
            Watch::Optional => self.optional.silence(until),
            _ => self.workload.silence(until),
        }
    }

    pub fn hear(&mut self, api: &Api, write: &Write, due: &mut impl FnMut(Watch) -> Second) {
        use worker::Change::{Apply, Delete};
        let now = api.now;
        let (
            at,
            Self {
                workload,
                pods,
                revisions,
                ..
            },
        ) = (write.version, &mut *self);
        match &write.change {
            Change::Pod(pod) | Change::GatedPod(pod) => {
                pods.send(now, at, due(Watch::Pods), Apply(pod.clone()))
            }
            Change::PodGone(pod) | Change::GatedPodGone(pod) => {
                pods.send(now, at, due(Watch::Pods), Delete(pod.name.clone()))
            }
            Change::Workload(it) => {
                workload.send(now, at, due(Watch::Workload), Apply(Workload::clone(it)))
            }
            Change::WorkloadGone(name) => {
                workload.send(now, at, due(Watch::Workload), Delete(name.clone()))
            }
            Change::Revision(it) => {
                revisions.send(now, at, due(Watch::Revisions), Apply(it.clone()))
            }
            Change::RevisionGone(name) => {
                revisions.send(now, at, due(Watch::Revisions), Delete(name.clone()))
            }
            Change::Refusal => self.notified |= self.worker.follows_refusals(),
            _ => self.optional.hear(api, write, || due(Watch::Optional)),
        }
    }

    pub fn next_due(&self) -> Option<Second> {
        if !self.requests.is_empty() {
            return Some(self.next_request);
        }
        let whole_seconds = |due: Duration| {
            due.as_millis()
                .div_ceil(1000)
                .try_into()
                .unwrap_or(Second::MAX)
        };
        self.next_change()
            .into_iter()
            .chain(self.worker.next_pass().map(whole_seconds))
            .min()
    }

    pub fn is_asleep(&self, now: Second) -> bool {
        self.requests.is_empty()
            && self.next_change().is_none()
            && !self.worker.has_work_left()
            && self.next_due().is_none_or(|due| due > now)
    }

    pub fn planned_status(&self) -> &Status {
        self.worker.planned_status()
    }

    pub fn rehearse(&self, api: &Api, process: Process<'_>) -> Option<Plan> {
        let releases = api.releases.borrow();
        let shared = shared(
            api,
            process,
            releases.beside(&self.worker.rollout().metadata.uid),
        );
        self.worker
            .plan(shared, timestamp(api.now + process.skew), uptime(api.now))
    }

    /// Sends one request, or else takes in what has arrived and begins a pass if one is due. Also says
    /// whether the process died.
    pub fn step(
        &mut self,
        api: &mut Api,
        process: Process<'_>,
        conditions: &mut impl Conditions,
    ) -> (Option<Deed>, bool) {
        let (deed, reply) = match self.requests.pop_front() {
            Some(request) => {
                let reply = conditions.reply();
                (self.send(api, request, reply, process.skew), reply)
            }
            None => (self.begin_pass(api, process), Reply::Given),
        };
        while self.requests.is_empty()
            && let Some(command) = self.worker.next_command()
        {
            self.obey(api, command, conditions);
        }
        if !self.requests.is_empty() {
            self.next_request = api.now + conditions.delay(Delay::Request);
        }
        (deed, reply == Reply::Crash)
    }

    fn next_change(&self) -> Option<Second> {
        let dues = [
            (self.reassigned || self.notified).then_some(0),
            self.asked.next_due(),
            self.workload.next_due(),
            self.pods.next_due(),
            self.revisions.next_due(),
            self.optional.next_due(),
        ];
        dues.into_iter().flatten().min()
    }

    fn receive(&mut self, api: &mut Api, skew: Second) {
        let (worker, now) = (&mut self.worker, api.now);
        if std::mem::take(&mut self.reassigned) {
            self.outranked = self
                .assignment
                .as_ref()
                .is_some_and(|it| it.rival.is_some());
            worker.assign(self.assignment.clone());
        }
        while let Some(change) = self.workload.receive(now) {
            worker.workload_changed(change);
        }
        while let Some(change) = self.pods.receive(now) {
            worker.pod_changed(change);
        }
        while let Some(change) = self.revisions.receive(now) {
            worker.revision_changed(change);
        }
        worker.follow(self.predecessors.clone());
        self.optional.deliver(worker, now);
        for answer in self.asked.answers(api, skew) {
            worker.answered(answer);
        }
        if std::mem::take(&mut self.notified) {
            worker.notify();
        }
    }

    fn begin_pass(&mut self, api: &mut Api, process: Process<'_>) -> Option<Deed> {
        self.receive(api, process.skew);
        let now = api.now;
        self.worker.next_pass().filter(|due| *due <= uptime(now))?;
        let (rollout, releases) = (self.worker.rollout().clone(), api.releases.borrow());
        let shared = shared(api, process, releases.beside(&rollout.metadata.uid));
        let planned = self
            .worker
            .begin_pass(shared, timestamp(now + process.skew), uptime(now));
        drop(releases);
        if api.shares_releases()
            && api
                .releases
                .borrow_mut()
                .note(&rollout, self.worker.intended_status(), &[])
        {
            api.notes.push(RELEASES_CHANGED);
        }
        let seen = |seen: &Workload| match &api.workload {
            Some(live) if live.version == seen.version => live.clone(),
            _ => Rc::new(seen.clone()),
        };
        (planned && !self.outranked).then(|| {
            Deed::Planned(Sight {
                pods: self.pods.horizon(api.version),
                pod_lag: self.pods.lag(now),
                nodes: process.node_watch.horizon(api.version),
                revisions: self.revisions.horizon(api.version),
                config: self.optional.config_horizon(api),
                budget: self.optional.budget_horizon(api.version),
                predecessor: process.predecessor.cloned(),
                workload: self.worker.workload().map(seen),
                rollout: self.worker.rollout().clone(),
                started: process.started,
            })
        })
    }

    fn obey(&mut self, api: &mut Api, command: Command, conditions: &mut impl Conditions) {
        let now = api.now;
        match command {
            Command::List(_) => {
                let arrives = now + conditions.delay(Delay::Request);
                self.pods = Stream::list(api.listed_pods().cloned(), now, arrives);
                self.revisions = Stream::list(api.revisions.iter().cloned(), now, arrives);
            }
            Command::Watch(watches) => self
                .optional
                .follow(api, &watches, || now + conditions.delay(Delay::Request)),
            Command::Announce(events) => api.notes.extend(
                events
                    .iter()
                    .map(|event: &tranche_planner::decision::event::Event| event.reason),
            ),
            Command::Ask(questions) => self.asked.ask(questions, now),
            Command::Probe | Command::SaveLogs(_) => {}
            Command::Send(requests) => {
                api.notes
                    .extend((requests.len() == WRITES_PER_PASS).then_some("cap on writes"));
                self.requests = requests.into();
            }
        }
    }

    fn send(
        &mut self,
        api: &mut Api,
        request: Request,
        reply: Reply,
        skew: Second,
    ) -> Option<Deed> {
        let rollout = self.worker.rollout().clone();
        let unknown = || {
            Err(RequestError::Unknown(
                "the API server did not answer".into(),
            ))
        };
        let outcome = match reply {
            Reply::Refused => Err(RequestError::Refused("too many requests".into())),
            Reply::NeverArrived => unknown(),
            _ => requests::serve(api, &request, &rollout, self.worker.workload(), skew),
        };
        let accepted = outcome.is_ok();
        let failed = !accepted && matches!(request, Request::StoreStatus(_));
        api.notes.extend(failed.then_some(STATUS_NOT_STORED));
        let heard = if reply == Reply::Lost {
            unknown()
        } else {
            outcome
        };
        self.worker.complete(&request, heard, uptime(api.now));
        match (request, self.outranked) {
            _ if !accepted => None,
            (Request::StoreStatus(_), false) => Some(Deed::StoredStatus),
            (Request::Perform(action), false) => Some(Deed::Performed(*action)),
            (Request::Perform(action), true) => Some(Deed::PerformedByRival(*action, rollout)),
            _ => None,
        }
    }
}

fn shared<'a>(api: &'a Api, process: Process<'a>, other_releases: OtherReleases<'a>) -> Shared<'a> {
    Shared {
        nodes: process.nodes,
        critical_nodes: &api.critical_nodes,
        other_releases,
        rules: &api.rules,
        refusals: &api.refusals,
        protection: None,

        status_writes: process.status_writes,
    }
}
