//! Counts the pods of a workload that has replicas, and judges each that comes or goes. It looks at no
//! partition but the user's own, and at a ReplicaSet only to see if it is empty.

use std::collections::{HashMap, HashSet};

use super::exemptions::Exemption;
use super::gates::StepPods;
use super::pods::{PodChange, Pods};
use super::record::{Object, Pod, Record};
use super::replay::Ledger;
use super::sizes::Sizes;
use super::state::State;
use super::steps::Step;
use super::workload::Workload;
use crate::workload::Workload as Kind;

pub struct Replicas<'a> {
    pods: Pods<'a>,
    /// Whether each image's ReplicaSet has been told to keep no pod.
    emptied: HashMap<&'a str, bool>,
    wanted: usize,
    /// Since the pods last were as many as wanted, and available.
    sizes: Sizes,
    release: Release<'a>,
}

/// What has happened since the image last changed.
#[derive(Default)]
struct Release<'a> {
    image: &'a str,
    /// The pods that had the image already.
    head_start: usize,
    /// The old pods that were failing, and still are. As many new ones need no step, once one is available.
    down: usize,
    /// Whether it was scaled with no old pod left, and has not settled with old pods since.
    refilling: bool,
    /// The names of the old pods that have gone.
    replaced: HashSet<&'a str>,
}

impl<'a> Ledger<'a> for Replicas<'a> {
    fn begin_release(&mut self, _: &State<'a>, workload: &'a Workload) {
        self.release = Release {
            image: &workload.revision,
            ..Release::default()
        };
        self.release.head_start = self.new_pods().count();
        let old = self.pods.live().filter(|pod| !self.is_new(pod));
        self.release.down = old.filter(|pod| pod.failing).count();
    }

    fn note(&mut self, state: &mut State<'a>, record: &'a Record) {
        if let Some(Object::ReplicaSet { image, emptied }) = &record.object {
            self.emptied.insert(image, *emptied);
        }
        self.note_scaling(state);
        if let Some(Object::Pod(pod)) = &record.object
            && pod.ready_since.is_some()
            && self
                .pods
                .live()
                .any(|it| it.name == pod.name && it.failing && !self.is_new(it))
        {
            self.release.down = self.release.down.saturating_sub(1);
        }
        if self
            .new_pods()
            .any(|pod| state.available_since(pod).is_some())
        {
            self.release.head_start += std::mem::take(&mut self.release.down);
        }
        let (Some(change), Some(workload)) = (self.pods.note(record), state.workload()) else {
            return;
        };
        if !state.is_managed() || state.is_evicted(record) {
            return;
        }
        let from_template = workload.kind == Kind::StatefulSet
            && state.exemptions.grant(Exemption::CreatedFromTemplate);
        match change {
            PodChange::Created(new) if !from_template => self.created(state, record, new, workload),
            PodChange::Deleted(old) => self.deleted(state, record, old, workload),
            _ => {}
        }
    }

    fn pods(&self, _: &State<'a>) -> impl Iterator<Item = (&'a Pod, bool)> {
        self.pods.live().map(|pod| (pod, self.is_new(pod)))
    }

    fn total(&self, state: &State<'a>) -> usize {
        let floor = state.workload().map_or(0, |workload| workload.partition);
        self.wanted.saturating_sub(floor)
    }

    fn step_pods(&self, state: &State<'a>, step: &Step) -> StepPods {
        let available_since = self.new_pods().map(|pod| state.available_since(pod));
        StepPods {
            goal: step.goal(self.wanted).min(self.total(state)),
            available_since: available_since.collect(),
        }
    }

    fn meets(&self, state: &State<'a>, step: &Step) -> bool {
        self.new_pods().count() >= self.step_pods(state, step).goal
    }
}

impl<'a> Replicas<'a> {
    pub fn new(name: &'a str) -> Self {
        Self {
            pods: Pods::of(name),
            emptied: HashMap::new(),
            wanted: 0,
            sizes: Sizes::default(),
            release: Release::default(),
        }
    }

    fn note_scaling(&mut self, state: &State<'a>) {
        let Some(wanted) = state.workload().map(|workload| workload.replicas) else {
            return;
        };
        let all_new = self.pods.live().all(|pod| self.is_new(pod));
        if std::mem::replace(&mut self.wanted, wanted) != wanted {
            self.release.refilling = all_new;
        }
        self.sizes.note(wanted, state.exemptions);
        if self.pods.live().count() == wanted && self.available(state) == wanted {
            self.sizes = Sizes::exactly(wanted);
            self.release.refilling &= all_new;
        }
    }

    fn created(&self, state: &mut State<'a>, record: &Record, pod: &Pod, workload: &Workload) {
        if workload.recreate {
            if state.is_in_order(record) && self.pods.all().any(|other| other.image != pod.image) {
                state.overrun("surge", pod, "two versions under Recreate".into());
            }
            return;
        }
        let sole_set =
            workload.kind != Kind::CloneSet && state.exemptions.grant(Exemption::SoleReplicaSet);
        if self.is_new(pod) && !(sole_set && self.release.refilling) {
            let new = self.new_pods().count();
            self.judge_count(state, pod, (new, "new pods"), self.sizes.most);
        }
        if state.is_in_order(record) {
            let leaving = |pod: &Pod| sole_set && self.emptied.get(&*pod.image) == Some(&true);
            let staying = self.pods.live().filter(|pod| !leaving(pod)).count();
            let alike = self.pods.live().filter(|other| other.image == pod.image);
            let first = sole_set && alike.count() == 1;
            let adding = state.gates.current().filter(|step| step.adds_pods);
            let added = adding.map_or(0, |step| step.goal(self.sizes.most));
            let allowed = (workload.surge(self.sizes.most) + added).max(first.into());
            state.judge_surge(pod, staying.saturating_sub(self.sizes.most), allowed);
        }
    }

    fn deleted(&mut self, state: &mut State<'a>, record: &Record, pod: &'a Pod, of: &Workload) {
        let least = self.sizes.least;
        let surplus = of.index(&pod.name).is_some_and(|index| index >= least);
        if surplus && state.exemptions.grant(Exemption::Scaling) {
            return;
        }
        if of.recreate {
            if !state.gates.first_is_open() && !state.is_on_stable() {
                state.overrun("step", pod, "Recreate was not approved".into());
            }
            return;
        }
        let stuck = state.stable != Some(&pod.image)
            && pod.ready_since.is_none()
            && state.exemptions.grant(Exemption::StuckPod);
        if !self.is_new(pod) && !stuck {
            self.judge_step(state, pod, of);
        }
        if state.is_in_order(record) && state.available_since(pod).is_some() {
            let unavailable = least.saturating_sub(self.available(state));
            state.judge_budget(pod, unavailable, least);
        }
    }

    fn judge_step(&mut self, state: &mut State<'a>, pod: &'a Pod, workload: &Workload) {
        let (gone, total) = match workload.index(&pod.name) {
            Some(index) if index < workload.partition && state.stable == Some(&pod.image) => {
                return state.overrun("step", pod, "it is below its user's partition".into());
            }
            Some(_) => {
                self.release.replaced.insert(&pod.name);
                let reached =
                    |pod: &&Pod| self.is_new(pod) || self.release.replaced.contains(&*pod.name);
                let pods = self.pods.all().chain([pod]).filter(reached);
                let places: HashSet<_> = pods.filter_map(|pod| workload.index(&pod.name)).collect();
                let wanted = places.iter().filter(|index| **index < workload.replicas);
                (wanted.count(), self.sizes.most)
            }
            None => {
                let old = self.pods.live().filter(|pod| !self.is_new(pod)).count();
                (self.sizes.least.saturating_sub(old), self.sizes.least)
            }
        };
        self.judge_count(state, pod, (gone, "old pods gone"), total);
        if gone > 0
            && state.stable == Some(&pod.image)
            && state.gates.current().is_some_and(|step| step.adds_pods)
        {
            state.judge_step(pod, "a stable pod to go".into(), |_, step| !step.adds_pods);
        }
    }

    /// Judges a pod that takes the release to `count` of `total`. No step undoes a head start.
    fn judge_count(&self, state: &mut State<'a>, pod: &Pod, count: (usize, &str), total: usize) {
        let (count, what) = count;
        if count > self.release.head_start {
            let figures = format!("{count} {what}");
            state.judge_step(pod, figures, |_, step| count <= step.goal(total));
        }
    }

    fn is_new(&self, pod: &Pod) -> bool {
        pod.image == self.release.image
    }

    fn new_pods(&self) -> impl Iterator<Item = &'a Pod> {
        self.pods.live().filter(|pod| self.is_new(pod))
    }

    fn available(&self, state: &State<'a>) -> usize {
        let pods = self.pods.live();
        pods.filter_map(|pod| state.available_since(pod)).count()
    }
}
