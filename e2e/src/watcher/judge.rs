//! Judges every workload in a history.

use super::daemon_set::DaemonSet;
use super::excuses::Excuses;
use super::exemptions::Exemptions;
use super::record::{Object, Record};
use super::replay::replay;
use super::replicas::Replicas;
use super::report::Report;
use super::state::State;
use crate::workload::Workload as Kind;

pub fn judge(records: &[Record], excuses: &Excuses, exemptions: Exemptions) -> Report {
    let mut report = Report::default();
    let mut judged = vec![];
    for record in records {
        let Some(Object::Workload(workload)) = &record.object else {
            continue;
        };
        let (kind, name) = (workload.kind, &workload.name);
        if judged.contains(&(kind, name)) {
            continue;
        }
        judged.push((kind, name));
        let state = State::new(excuses, exemptions, report);
        report = match kind {
            Kind::DaemonSet => replay(workload, records, state, DaemonSet::new(name)),
            _ => replay(workload, records, state, Replicas::new(name)),
        };
    }
    report
}
