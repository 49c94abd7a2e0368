//! What Kubernetes has yet to do, and when.

use std::collections::BTreeSet;

use tranche_planner::objects::Pod;

use super::clock::Second;

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Task {
    /// A kubelet looks at one pod.
    Tend {
        node: String,
        pod: String,
    },
    /// A node's taints catch up with its readiness.
    Taint(String),
    /// The node controller misses a dead kubelet's heartbeat.
    MarkUnknown(String),
    Collect,
    /// A timer of the workload's own controller fires.
    Resync,
    /// That controller makes a pass.
    Sync,
}

impl Task {
    pub fn tend(pod: &Pod) -> Self {
        Self::Tend {
            node: pod.node.clone().unwrap_or_default(),
            pod: pod.uid.clone(),
        }
    }
}

#[derive(Default)]
pub(super) struct Agenda {
    tasks: BTreeSet<(Second, Task)>,
    sync_queued: bool,
}

impl Agenda {
    /// A pass that is already queued will see whatever has happened by then, so it is queued once.
    pub fn add(&mut self, due: Second, task: Task) {
        if task != Task::Sync || !std::mem::replace(&mut self.sync_queued, true) {
            self.tasks.insert((due, task));
        }
    }

    pub fn next_due(&self) -> Option<Second> {
        self.tasks.first().map(|(due, _)| *due)
    }

    /// The first task, if it is due by `now`.
    pub fn take(&mut self, now: Second) -> Option<Task> {
        self.next_due().filter(|due| *due <= now)?;
        let (_, task) = self.tasks.pop_first()?;
        self.sync_queued &= task != Task::Sync;
        Some(task)
    }
}
