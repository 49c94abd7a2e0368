//! One workload at one point of a replay, and the checks that are the same for every kind.

use std::collections::HashMap;

use super::excuses::Excuses;
use super::exemptions::{Exemption, Exemptions};
use super::gates::Gates;
use super::record::{Node, Pod, Record, Rollout};
use super::report::Report;
use super::steps::Step;
use super::workload::Workload;
use crate::workload::Workload as Kind;

pub struct State<'a> {
    pub now: f64,
    /// By UID, as are the Rollouts.
    pub nodes: HashMap<&'a str, &'a Node>,
    pub rollouts: HashMap<&'a str, &'a Rollout>,
    /// With the record that it came in.
    pub workload: Option<(&'a Record, &'a Workload)>,
    /// The last revision that was released, or was seen with no hold on every pod on a live node.
    pub stable: Option<&'a str>,
    /// The one that was stable until a release ended, and when that was.
    pub previous_stable: Option<(&'a str, f64)>,
    /// The workload's generation when its template last changed, and the gates since then.
    pub first_generation: u64,
    pub gates: Gates<'a>,
    pub exemptions: Exemptions,
    excuses: &'a Excuses,
    pub report: Report,
}

impl<'a> State<'a> {
    pub fn new(excuses: &'a Excuses, exemptions: Exemptions, report: Report) -> Self {
        Self {
            now: 0.0,
            nodes: HashMap::new(),
            rollouts: HashMap::new(),
            workload: None,
            stable: None,
            previous_stable: None,
            first_generation: 0,
            gates: Gates::default(),
            exemptions,
            excuses,
            report,
        }
    }

    pub fn workload(&self) -> Option<&'a Workload> {
        self.workload.map(|(_, workload)| workload)
    }

    /// The Rollout that the workload's label names.
    pub fn rollout(&self) -> Option<&'a Rollout> {
        let name = self.workload()?.rollout.as_ref()?;
        let mut rollouts = self.rollouts.values().copied();
        rollouts.find(|rollout| rollout.name == *name)
    }

    /// The Rollout, unless it or the workload is paused.
    pub fn running_rollout(&self) -> Option<&'a Rollout> {
        let workload = self.workload()?;
        self.rollout().filter(|rollout| {
            let unheard = !rollout.observed && self.exemptions.grant(Exemption::WatchDelay);
            !workload.paused && (!rollout.paused || unheard)
        })
    }

    /// The earliest that the change now being replayed is taken to have been made.
    pub fn earliest(&self) -> f64 {
        match self.exemptions.grant(Exemption::WatchDelay) {
            true => self.now.floor() - 1.0,
            false => self.now,
        }
    }

    /// Whether the template is the stable one. Held or not, that is no release, and has no steps.
    pub fn is_on_stable(&self) -> bool {
        self.workload()
            .is_some_and(|workload| self.stable == Some(&workload.revision))
    }

    /// A promotion counts only if it names a generation of this release.
    pub fn is_promoted(&self) -> bool {
        let promotion = self.rollout().and_then(|it| it.promotion.as_ref());
        promotion
            .zip(self.workload)
            .is_some_and(|((uid, generation), (record, _))| {
                *uid == record.uid && *generation >= self.first_generation
            })
    }

    pub fn is_evicted(&self, pod: &Record) -> bool {
        self.excuses.pods.contains(&pod.uid)
    }

    /// Whether it is Tranche that answers for the workload's pods.
    pub fn is_managed(&self) -> bool {
        let Some((record, workload)) = self.workload else {
            return false;
        };
        let excused = self.excuses.releases.iter().any(|excuse| {
            excuse.uid == record.uid
                && excuse.workload.revision == workload.revision
                && excuse.workload.generation >= self.first_generation
                && (!workload.held || record.version >= excuse.version)
        });
        let disabled = self.rollout().is_some_and(|rollout| rollout.disabled);
        workload.rollout.is_some() && !disabled && !excused
    }

    /// Whether the pods are known as they were just after this change.
    pub fn is_in_order(&self, record: &Record) -> bool {
        record.in_order || !self.exemptions.grant(Exemption::Relisted)
    }

    pub fn node(&self, name: &str) -> Option<&'a Node> {
        self.nodes.values().copied().find(|node| node.name == name)
    }

    pub fn available_since(&self, pod: &Pod) -> Option<f64> {
        let since = pod.ready_since? + self.workload()?.min_ready_seconds;
        (!pod.terminating && since <= self.now).then_some(since)
    }

    /// Judges a pod that takes the release further, to where `figures` says.
    pub fn judge_step(
        &mut self,
        pod: &Pod,
        figures: String,
        has_room: impl Fn(&Self, &Step) -> bool,
    ) {
        if self.is_on_stable() {
            return;
        }
        let moves_by_size = self.workload().is_some_and(|it| it.kind != Kind::DaemonSet);
        let may_go_on = moves_by_size && self.exemptions.grant(Exemption::SizeAlreadyWritten);
        if self.running_rollout().is_none() && !may_go_on {
            return self.overrun("step", pod, "its Rollout is paused or missing".into());
        }
        let mut gates = self.gates;
        if !gates.admit(|step| has_room(self, step)) {
            self.overrun("step", pod, format!("no open step allows {figures}"));
        }
        self.gates = gates;
    }

    /// Judges the deletion of an available pod, which left so many of `total` unavailable.
    pub fn judge_budget(&mut self, pod: &Pod, unavailable: usize, total: usize) {
        let Some(workload) = self.workload() else {
            return;
        };
        let own = self.gates.current().map(|step| &step.max_unavailable);
        let own = own.filter(|own| !own.is_null() && !self.is_on_stable());
        let allowed = workload.budget(own.unwrap_or(&workload.max_unavailable), total);
        self.report.most_unavailable = self.report.most_unavailable.max(unavailable);
        if unavailable > allowed {
            let figures = format!("{unavailable} unavailable, {allowed} allowed");
            self.overrun("budget", pod, figures);
        }
    }

    pub fn judge_surge(&mut self, pod: &Pod, surged: usize, allowed: usize) {
        self.report.most_surged = self.report.most_surged.max(surged);
        if surged > allowed {
            let figures = format!("{surged} extra pods, {allowed} allowed");
            self.overrun("surge", pod, figures);
        }
    }

    pub fn overrun(&mut self, limit: &str, pod: &Pod, figures: String) {
        let (Pod { name, node, .. }, step) = (pod, self.gates.step + 1);
        let overrun = format!("{limit} overrun by {name} on {node}, in step {step}: {figures}");
        self.report.overruns.push(overrun);
    }
}
