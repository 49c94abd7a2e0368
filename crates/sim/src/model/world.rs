//! The cluster as a whole, and how one step of it is taken.

use std::cell::RefCell;
use std::rc::Rc;

use tranche_api::Status;
use tranche_planner::objects::{Node, Shape};
use tranche_planner::plan::Plan;
use tranche_planner::view::other_releases::Releases;

use super::agenda::{Agenda, Task};
use super::api::{Api, Change, Write};
use super::clock::Second;
use super::conditions::{Conditions, Delay, Steady};
use super::controller::Controller;
use super::kubelet::{self, Kubelets};
use super::manifest::Names;
use super::product::Product;
use super::worker::Deed;
use super::{
    collector, cordons, daemonset, deployment, disruption, replicaset, routes, statefulset,
};

/// One indivisible step of the world.
#[derive(Debug)]
pub struct Moment {
    /// What Tranche's controller did, if the step was its own.
    pub deed: Option<Deed>,
    pub writes: Vec<Write>,
    /// What happened that is worth counting.
    pub notes: Vec<&'static str>,
}

pub struct World<C> {
    pub conditions: C,
    pub(super) api: Api,
    pub(super) agenda: Agenda,
    pub(super) kubelets: Kubelets,
    pub(super) controller: Controller,
    /// The world of the workload that releases first. It has the same clock, and this one sees its Rollout.
    pub(super) predecessor: Option<Box<World<Steady>>>,
}

impl<C: Conditions> World<C> {
    /// An empty cluster. [`Event`]s add its nodes, its workload and its Rollout.
    pub fn new(conditions: C) -> Self {
        Self {
            conditions,
            api: Api::default(),
            agenda: Agenda::default(),
            kubelets: Kubelets::default(),
            controller: Controller::starting_at(0),
            predecessor: None,
        }
    }

    /// Runs this planner and this policy.
    pub fn with_product(mut self, product: Product) -> Self {
        self.api.product = product;
        self
    }

    /// Gives the objects that are yet to be created these names.
    pub fn with_names(mut self, names: Names) -> Self {
        self.api.names = names;
        self
    }

    /// Makes this world one of several in a cluster, whose controllers know each other's releases by `releases`.
    pub fn beside(mut self, releases: &Rc<RefCell<Releases>>) -> Self {
        self.api.releases = releases.clone();
        self
    }

    /// The Rollout's status as the controller knows it. The stored one can be seconds behind in its counts.
    pub fn planned_status(&self) -> Option<&Status> {
        self.controller.planned_status(&self.api)
    }

    /// The ground truth.
    pub fn api(&self) -> &Api {
        &self.api
    }

    pub fn now(&self) -> Second {
        self.api.now
    }

    /// When something next happens by itself.
    pub fn next_due(&self) -> Option<Second> {
        let of_predecessor = self.predecessor.as_ref().and_then(|it| it.next_due());
        let dues = [
            self.agenda.next_due(),
            self.controller.next_due(),
            of_predecessor,
        ];
        let due = dues.into_iter().flatten().min()?;
        Some(due.max(self.now()))
    }

    /// Whether nothing is under way, and the controller waits only for an instant that it planned.
    pub fn is_still(&self) -> bool {
        self.agenda.next_due().is_none()
            && self.controller.is_asleep(self.now())
            && self.predecessor.iter().all(|it| it.is_still())
    }

    /// Takes the next step that is due by `limit`. If there is none, time passes until then.
    pub fn step(&mut self, limit: Second) -> Option<Moment> {
        let Some(due) = self.next_due().filter(|due| *due <= limit) else {
            self.api.now = limit.max(self.now());
            return None;
        };
        self.api.now = due;
        if let Some(moment) = self.predecessor.as_mut().and_then(|it| it.step(due)) {
            self.follow_predecessor(moment);
            return Some(self.publish(None));
        }
        let deed = match self.agenda.take(due) {
            Some(task) => {
                self.run(task);
                None
            }
            None => self.controller.step(&mut self.api, &mut self.conditions),
        };
        Some(self.publish(deed))
    }

    /// What the controller would plan if it were woken now, provided that nothing is about to wake it.
    pub fn rehearse(&self) -> Option<Plan> {
        self.controller.rehearse(&self.api)
    }

    /// Takes in what has happened in the predecessor's world.
    pub(super) fn follow_predecessor(&mut self, moment: Moment) {
        for write in moment.writes {
            match write.change {
                Change::Workload(it) => self.api.predecessor.is_held = it.hold.is_some(),
                Change::Rollout(it) => {
                    self.api.predecessor.rollout = Some(it.clone());
                    self.api.record(Change::Predecessor(it));
                }
                _ => {}
            }
        }
    }

    fn run(&mut self, task: Task) {
        match task {
            Task::Sync => {
                if let Some(due) = self.sync() {
                    self.agenda.add(due, Task::Resync);
                }
            }
            Task::Resync => self.schedule(Delay::Native, Task::Sync),
            Task::Collect => collector::collect(&mut self.api),
            Task::MarkUnknown(name) => {
                if self.kubelets.dead.remove(&name) {
                    self.api
                        .edit_node(&name, |node| (node.ready, node.complaint) = (false, None));
                }
            }
            Task::Taint(node) => kubelet::taint(&mut self.api, &node),
            Task::Tend { node, pod } => {
                let skew = self.conditions.skew();
                if let Some(due) = self.kubelets.tend(&mut self.api, &node, &pod, skew) {
                    self.agenda.add(due, Task::Tend { node, pod });
                }
            }
        }
    }

    /// One pass of the workload's own controllers. Returns when the next is due if nothing changes.
    fn sync(&mut self) -> Option<Second> {
        let api = &mut self.api;
        api.schedule_pending();
        cordons::sweep(api);
        routes::sync_endpoints(api);
        disruption::sync(api);
        let workload = api.workload.clone()?;
        match &workload.shape {
            Shape::CloneSet(_) => unreachable!("the world has no CloneSet"),
            Shape::DaemonSet => return daemonset::sync(api),
            Shape::Deployment { .. } => {
                replicaset::sync(api, &workload);
                deployment::sync(api, &workload);
            }
            Shape::StatefulSet(ordinals) => statefulset::sync(api, &workload, ordinals),
        }
        api.next_available()
    }

    pub(super) fn schedule(&mut self, delay: Delay, task: Task) {
        let due = self.now() + self.conditions.delay(delay);
        self.agenda.add(due, task);
    }

    /// Has the kubelet look at each of its pods again.
    pub(crate) fn tend_all(&mut self, node: &str) {
        let pods: Vec<_> = self.api.pods_on(node).iter().map(Task::tend).collect();
        for task in pods {
            self.schedule(Delay::PodStart, task);
        }
    }

    /// Tells everyone who watches about the writes of this step.
    pub(crate) fn publish(&mut self, deed: Option<Deed>) -> Moment {
        let writes = self.api.take_writes();
        for write in &writes {
            self.controller.hear(&self.api, write, &mut self.conditions);
            match &write.change {
                Change::Rollout(_) | Change::Predecessor(_) | Change::Refusal => continue,
                Change::Pod(pod) if pod.terminating => {
                    self.schedule(Delay::PodStop, Task::tend(pod));
                }
                Change::Pod(pod) if pod.ready_since.is_none() && pod.fault_reason.is_none() => {
                    self.schedule(Delay::PodStart, Task::tend(pod));
                }
                Change::Node(Node {
                    name,
                    ready,
                    taints,
                    ..
                }) if *ready != taints.is_empty() => {
                    self.schedule(Delay::Taint, Task::Taint(name.clone()));
                }
                _ => {}
            }
            if collector::is_concerned(&self.api, &write.change) {
                self.schedule(Delay::Collect, Task::Collect);
            }
            self.schedule(Delay::Native, Task::Sync);
        }
        Moment {
            deed,
            writes,
            notes: std::mem::take(&mut self.api.notes),
        }
    }
}
