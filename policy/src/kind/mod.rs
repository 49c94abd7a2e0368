//! The kinds of workload that can be held.

mod clone_set;
mod daemon_set;
pub mod definition;
mod deployment;
mod rolling_update;
mod stateful_set;

use definition::Kind;

pub fn named(group: &str, name: &str) -> Option<&'static Kind> {
    match (group, name) {
        ("apps", "DaemonSet") => Some(&daemon_set::KIND),
        ("apps", "Deployment") => Some(&deployment::KIND),
        ("apps", "StatefulSet") => Some(&stateful_set::KIND),
        ("apps.kruise.io", "CloneSet") => Some(&clone_set::KIND),
        _ => None,
    }
}
