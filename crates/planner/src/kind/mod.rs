//! What differs between kinds of workload. [`of`] picks the implementation for a workload's kind.

pub(crate) mod allowance;
pub(crate) mod batch;
mod clone_set;
pub(crate) mod current_step;
pub mod daemon_set;
mod deployment;
pub(crate) mod disruption_budgets;
pub(crate) mod limit;
mod order;
mod stateful_set;
mod workload_kind;

pub use daemon_set::surge::end_loans;
pub(crate) use workload_kind::{Motion, WorkloadKind};

use crate::objects::Shape;

pub(crate) fn of(shape: &Shape, prepares_nodes: bool) -> Box<dyn WorkloadKind + '_> {
    match *shape {
        Shape::DaemonSet => Box::new(daemon_set::DaemonSet { prepares_nodes }),
        Shape::Deployment { paused, recreate } => {
            Box::new(deployment::Deployment { paused, recreate })
        }
        Shape::CloneSet(ref set) => Box::new(clone_set::CloneSet(set)),
        Shape::StatefulSet(ref ordinals) => Box::new(stateful_set::StatefulSet(ordinals)),
    }
}
