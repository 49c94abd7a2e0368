//! Tranche's controller: the real adapter and planner, carried out by the planner's three rules.
//!
//! Each request is a step of its own, so anything can happen between two of them. As in the real
//! worker, no watch event is taken in until the pass is over.

use std::collections::{BTreeMap, VecDeque};
use std::rc::Rc;

use tranche_rollout::adapter::{self, Objects};
use tranche_rollout::api::{Rollout, Status};
use tranche_rollout::cluster::{Node, Object, Pod, Revision, Workload};
use tranche_rollout::plan::{self, Action, Plan};
use tranche_rollout::snapshot::Snapshot;

use super::feed::{Feed, News};
use super::prometheus::Questions;
use super::requests::{self, Answer, Failure, Request};
use super::{Api, Change, Conditions, Delay, Reply, Second, Watch, Write, timestamp};

const WRITES_PER_PASS: usize = 128;
/// Figures wait this long among many releases.
const FIGURES_DELAY: Second = 30;
const BACKOFF: Second = 5;

/// What the controller did in one step.
#[derive(Debug)]
pub enum Deed {
    Planned(Sight, Vec<plan::Event>),
    StoredStatus,
    /// The API server accepted the action, whether or not the controller heard so.
    Performed(Action),
}

/// How much of the truth had reached the controller when it planned.
#[derive(Debug, Clone, Default)]
pub struct Sight {
    /// The version up to which it had heard of every write to a pod.
    pub pods: u64,
    /// The same for nodes.
    pub nodes: u64,
    /// The same for revisions.
    pub revisions: u64,
    pub workload: Option<Rc<Workload>>,
    pub rollout: Rc<Rollout>,
}

/// An object that is too large to copy for each event.
struct Shared<T>(Rc<T>);

impl Object for Shared<Rollout> {
    fn name(&self) -> &str {
        &self.0.metadata.name
    }

    fn version(&self) -> u64 {
        self.0.metadata.resource_version
    }
}

impl Object for Shared<Workload> {
    fn name(&self) -> &str {
        &self.0.name
    }

    fn version(&self) -> u64 {
        self.0.version
    }
}

enum State {
    Down { until: Second },
    Waiting,
    Writing { next: Second },
}

pub(super) struct Worker {
    state: State,
    skew: Second,
    rollouts: Feed<Shared<Rollout>>,
    nodes: Feed<Node>,
    workloads: Feed<Shared<Workload>>,
    pods: Feed<Pod>,
    revisions: Feed<Revision>,
    /// The UID of the Rollout that the last three feeds were opened for.
    serving: String,
    pub questions: Questions,
    /// What is left of the pass.
    requests: VecDeque<Request>,
    /// Whether a write to a pod has had no answer.
    in_doubt: bool,
    /// The kinds of action that failed: until when they wait, and why.
    holdups: BTreeMap<&'static str, (Second, &'static str)>,
    figures_due: Option<Second>,
    unstored: Option<Status>,
    /// When the last plan asked to be woken.
    wake: Option<Second>,
    /// When the worker has its own reason for another pass.
    again: Option<Second>,
}

impl Worker {
    pub fn starting_at(until: Second) -> Self {
        Self {
            state: State::Down { until },
            skew: 0,
            rollouts: Feed::list([]),
            nodes: Feed::list([]),
            workloads: Feed::list([]),
            pods: Feed::list([]),
            revisions: Feed::list([]),
            serving: String::new(),
            questions: Questions::default(),
            requests: VecDeque::new(),
            in_doubt: false,
            holdups: BTreeMap::new(),
            figures_due: None,
            unstored: None,
            wake: None,
            again: None,
        }
    }

    pub fn die(&mut self, now: Second, conditions: &mut impl Conditions) {
        *self = Self::starting_at(now + conditions.delay(Delay::Restart));
    }

    /// Puts a write on its way to the cache that it belongs in.
    pub fn hear(&mut self, write: &Write, now: Second, conditions: &mut impl Conditions) {
        use News::{Applied, Deleted};
        let mut due = |watch| now + conditions.delay(Delay::Watch(watch));
        let at = write.version;
        self.questions.stir();
        match write.change.clone() {
            Change::Pod(pod) => self.pods.send(due(Watch::Pods), at, Applied(pod)),
            Change::PodGone(pod) => self.pods.send(due(Watch::Pods), at, Deleted(pod.name)),
            Change::Node(node) => self.nodes.send(due(Watch::Nodes), at, Applied(node)),
            Change::NodeGone(name) => self.nodes.send(due(Watch::Nodes), at, Deleted(name)),
            Change::Workload(new) => {
                self.workloads
                    .send(due(Watch::Workload), at, Applied(Shared(new)));
            }
            Change::WorkloadGone(name) => {
                self.workloads.send(due(Watch::Workload), at, Deleted(name));
            }
            Change::Revision(new) => self.revisions.send(due(Watch::Revisions), at, Applied(new)),
            Change::RevisionGone(name) => {
                self.revisions
                    .send(due(Watch::Revisions), at, Deleted(name));
            }
            Change::Rollout(new) => {
                self.rollouts
                    .send(due(Watch::Rollout), at, Applied(Shared(new)));
            }
            Change::RolloutGone(name) => self.rollouts.send(due(Watch::Rollout), at, Deleted(name)),
        }
    }

    pub fn next_due(&self) -> Option<Second> {
        match self.state {
            State::Down { until: due } | State::Writing { next: due } => Some(due),
            State::Waiting => self.next_stir().into_iter().chain(self.wake).min(),
        }
    }

    /// The next reason for a pass, other than the plan's own wake-up.
    fn next_stir(&self) -> Option<Second> {
        let dues = [
            self.again,
            self.questions.next_due(),
            self.rollouts.next_due(),
            self.nodes.next_due(),
            self.workloads.next_due(),
            self.pods.next_due(),
            self.revisions.next_due(),
        ];
        dues.into_iter().flatten().min()
    }

    pub fn is_asleep(&self, now: Second) -> bool {
        matches!(self.state, State::Waiting)
            && self.next_stir().is_none()
            && self.wake.is_none_or(|wake| wake > now)
    }

    pub fn rehearse(&self, now: Second) -> Option<Plan> {
        let rollout = self.rollout().filter(|_| self.is_asleep(now))?;
        Some(self.plan(&rollout, now))
    }

    pub fn step(&mut self, api: &mut Api, conditions: &mut impl Conditions) -> Option<Deed> {
        let deed = match self.state {
            State::Down { .. } => {
                self.skew = conditions.skew();
                self.rollouts = Feed::list(api.rollout.clone().map(Shared));
                self.nodes = Feed::list(api.nodes.values().cloned());
                self.begin_pass(api)
            }
            State::Waiting => self.begin_pass(api),
            State::Writing { .. } => {
                let reply = conditions.reply();
                let deed = self.send(api, reply);
                if reply == Reply::Crash {
                    self.die(api.now, conditions);
                    return deed;
                }
                deed
            }
        };
        self.state = match self.requests.is_empty() {
            true => State::Waiting,
            false => State::Writing {
                next: api.now + conditions.delay(Delay::Request),
            },
        };
        deed
    }

    fn rollout(&self) -> Option<Rc<Rollout>> {
        Some(self.rollouts.store.iter().next()?.0.clone())
    }

    fn workload(&self) -> Option<&Workload> {
        Some(&self.workloads.store.iter().next()?.0)
    }

    fn again_at(&mut self, due: Second) {
        self.again = Some(self.again.map_or(due, |again| again.min(due)));
    }

    fn refresh(&mut self, api: &Api) {
        let before = self.rollout();
        self.rollouts.take_in(api.now);
        if before
            .zip(self.rollout())
            .is_none_or(|(before, now)| before.status != now.status)
        {
            (self.figures_due, self.unstored) = (None, None);
        }
        if let Some(rollout) = self.rollout()
            && rollout.metadata.uid != self.serving
        {
            self.serving.clone_from(&rollout.metadata.uid);
            self.workloads = Feed::list(api.workload.clone().map(Shared));
            self.holdups.clear();
            self.questions = Questions::default();
            self.in_doubt = true;
        }
        if std::mem::take(&mut self.in_doubt) {
            self.pods = Feed::list(api.all_pods().cloned());
            self.revisions = Feed::list(api.revisions.iter().cloned());
        }
        self.nodes.take_in(api.now);
        self.workloads.take_in(api.now);
        self.pods.take_in(api.now);
        self.revisions.take_in(api.now);
        self.questions.take_in(api, self.skew);
    }

    fn plan(&self, rollout: &Rollout, now: Second) -> Plan {
        let objects = Objects {
            workload: self.workload(),
            revisions: &self.revisions.store,
            pods: &self.pods.store,
            nodes: &self.nodes.store,
        };
        let snapshot = Snapshot {
            last_error: self.holdups.values().map(|(_, error)| *error).min(),
            samples: &self.questions.samples,
            ..adapter::snapshot(rollout, objects)
        };
        plan::plan(
            &rollout.with_figures(self.unstored.as_ref()),
            &snapshot,
            timestamp(now + self.skew),
        )
    }

    fn begin_pass(&mut self, api: &Api) -> Option<Deed> {
        let now = api.now;
        (self.wake, self.again) = (None, None);
        self.refresh(api);
        let finalized =
            |it: &Rollout| it.metadata.deletion_timestamp.is_some() && !it.has_finalizer();
        let Some(rollout) = self.rollout().filter(|rollout| !finalized(rollout)) else {
            self.questions = Questions::default();
            return None;
        };
        if !rollout.has_finalizer() {
            self.requests.push_back(Request::AddFinalizer);
            return None;
        }
        let plan = self.plan(&rollout, now);
        self.questions.ask(plan.queries, now);
        let origin = timestamp(self.skew).as_second();
        self.wake = plan.wake.map(|wake| wake.as_second() - origin);
        if plan.status == rollout.status {
            (self.figures_due, self.unstored) = (None, None);
        } else {
            let due = *self.figures_due.get_or_insert(now + FIGURES_DELAY);
            let decisive = rollout.status.decides_differently(&plan.status);
            if !decisive {
                self.unstored = Some(plan.status.clone());
            }
            if now >= due || decisive {
                self.requests
                    .push_back(Request::StoreStatus(Box::new(plan.status)));
            } else {
                self.again_at(due);
            }
        }
        self.queue(plan.actions, now);
        let sight = Sight {
            pods: self.pods.horizon(api.version),
            nodes: self.nodes.horizon(api.version),
            revisions: self.revisions.horizon(api.version),
            workload: self.workloads.store.iter().next().map(|it| it.0.clone()),
            rollout,
        };
        Some(Deed::Planned(sight, plan.events))
    }

    fn queue(&mut self, mut actions: Vec<Action>, now: Second) {
        for (name, holdup @ (until, _)) in std::mem::take(&mut self.holdups) {
            if actions.iter().any(|action| action.name() == name) {
                actions.retain(|action| action.name() != name || now >= until);
                self.holdups.insert(name, holdup);
                if now < until {
                    self.again_at(until);
                }
            } else {
                self.again_at(now);
            }
        }
        actions.truncate(WRITES_PER_PASS);
        if self.workload().is_some() && actions.iter().any(Action::moves_pods) {
            self.requests.push_back(Request::Confirm);
        }
        actions.sort_by_key(|action| action.pod().is_none());
        let actions = actions.into_iter().map(Box::new);
        self.requests.extend(actions.map(Request::Perform));
    }

    fn send(&mut self, api: &mut Api, reply: Reply) -> Option<Deed> {
        let (request, rollout) = (self.requests.pop_front()?, self.rollout()?);
        let outcome = match reply {
            Reply::Refused => Err(Failure::Refused("too many requests")),
            Reply::NeverArrived => Err(Failure::Unknown),
            _ => requests::serve(api, &request, &rollout, self.workload()),
        };
        let accepted = outcome.is_ok();
        match (outcome, reply) {
            (_, Reply::Lost) => self.fail(&request, Failure::Unknown, api.now),
            (Err(failure), _) => self.fail(&request, failure, api.now),
            (Ok(answer), _) => self.learn(&request, answer, api.now),
        }
        match request {
            Request::StoreStatus(_) if accepted => Some(Deed::StoredStatus),
            Request::Perform(action) if accepted => Some(Deed::Performed(*action)),
            _ => None,
        }
    }

    fn learn(&mut self, request: &Request, answer: Answer, now: Second) {
        match answer {
            Answer::Confirmed => {}
            Answer::Pod(pod) => self.pods.store.apply(*pod),
            Answer::Revision(revision) => self.revisions.store.apply(*revision),
            Answer::Workload(workload) => self.workloads.store.apply(Shared(workload)),
            Answer::Rollout(rollout) => self.rollouts.store.apply(Shared(rollout)),
        }
        match request {
            Request::StoreStatus(_) => (self.figures_due, self.unstored) = (None, None),
            Request::AddFinalizer | Request::Perform(_) => self.again_at(now),
            Request::Confirm => {}
        }
    }

    fn fail(&mut self, request: &Request, failure: Failure, now: Second) {
        let error = match failure {
            Failure::Stale => None,
            Failure::Refused(error) => Some(error),
            Failure::Unknown => Some("the API server did not answer"),
        };
        // A set may shrink only because the one before it has grown.
        if matches!(request, Request::Perform(action) if matches!(**action, Action::Resize(_))) {
            self.requests.clear();
        }
        match (request, error) {
            (Request::Perform(_), None) => {}
            (Request::Perform(action), Some(error)) => {
                self.in_doubt |= failure == Failure::Unknown && action.moves_pods();
                self.holdups.insert(action.name(), (now + BACKOFF, error));
                self.again_at(now);
            }
            // Figures that cannot be stored hold up no action.
            (Request::StoreStatus(status), Some(_))
                if self
                    .rollout()
                    .is_some_and(|it| !it.status.decides_differently(status)) =>
            {
                self.figures_due = None;
                self.again_at(now + BACKOFF);
            }
            (_, error) => {
                self.requests.clear();
                if error.is_some() {
                    self.again_at(now + BACKOFF);
                }
            }
        }
    }
}
