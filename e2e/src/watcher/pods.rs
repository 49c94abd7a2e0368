//! One workload's pods, at one point of a replay.

use std::collections::{HashMap, HashSet};

use super::record::{Object, Pod, Record};

pub struct Pods<'a> {
    workload: &'a str,
    by_uid: HashMap<&'a str, &'a Pod>,
    by_node: HashMap<&'a str, Vec<&'a str>>,
    /// The nodes whose latest pod was gated. Such a pod has never run, so it is not among the others.
    waiting: HashSet<&'a str>,
}

/// What a record did to one of them.
#[derive(Clone, Copy)]
pub enum PodChange<'a> {
    Created(&'a Pod),
    Changed {
        before: &'a Pod,
        now: &'a Pod,
    },
    /// It began to terminate, or went without. This is how it was before.
    Deleted(&'a Pod),
}

impl<'a> Pods<'a> {
    pub fn of(workload: &'a str) -> Self {
        Self {
            workload,
            by_uid: HashMap::new(),
            by_node: HashMap::new(),
            waiting: HashSet::new(),
        }
    }

    /// Stores or removes the record's pod, if it is or was the workload's. A pod that was already
    /// terminating makes no change worth judging.
    pub fn note(&mut self, record: &'a Record) -> Option<PodChange<'a>> {
        let uid = record.uid.as_str();
        let before = self.by_uid.remove(uid);
        if let Some(before) = before {
            let neighbours = self.by_node.entry(&before.node).or_default();
            neighbours.retain(|other| *other != uid);
        }
        let now = match &record.object {
            Some(Object::Pod(pod)) if pod.gated => {
                self.waiting
                    .extend((pod.workload == self.workload).then_some(&*pod.node));
                None
            }
            Some(Object::Pod(pod)) if before.is_some() || pod.workload == self.workload => {
                self.by_uid.insert(uid, pod);
                self.by_node.entry(&pod.node).or_default().push(uid);
                Some(pod).filter(|pod| !pod.terminating)
            }
            _ => None,
        };
        match (before.filter(|pod| !pod.terminating), now) {
            (None, None) => None,
            (None, Some(new)) => Some(PodChange::Created(new)),
            (Some(before), Some(now)) => Some(PodChange::Changed { before, now }),
            (Some(old), None) => Some(PodChange::Deleted(old)),
        }
    }

    pub fn is_waiting(&self, node: &str) -> bool {
        self.waiting.contains(node)
    }

    /// Notes that a pod may run on this node, and says whether it had waited for that.
    pub fn end_wait(&mut self, node: &str) -> bool {
        self.waiting.remove(node)
    }

    pub fn all(&self) -> impl Iterator<Item = &'a Pod> {
        self.by_uid.values().copied()
    }

    /// Those that are not terminating.
    pub fn live(&self) -> impl Iterator<Item = &'a Pod> {
        self.all().filter(|pod| !pod.terminating)
    }

    pub fn live_on(&self, node: &str) -> impl Iterator<Item = &'a Pod> {
        let uids = self.by_node.get(node).into_iter().flatten();
        uids.map(|uid| self.by_uid[uid])
            .filter(|pod| !pod.terminating)
    }
}
