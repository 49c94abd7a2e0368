//! Tranche on a real control plane. One binary, so that most scenarios can share one cluster.

/// Makes a test of each story for each kind of workload.
macro_rules! for_each_kind {
    ($($story:ident,)+) => {
        for_each_kind!(daemon_set, DaemonSet: $($story)+);
        for_each_kind!(deployment, Deployment: $($story)+);
        for_each_kind!(stateful_set, StatefulSet: $($story)+);
    };
    ($module:ident, $kind:ident: $($story:ident)+) => {
        mod $module {
            $(#[test] fn $story() { super::$story(tranche_e2e::Workload::$kind) })+
        }
    };
}

mod admission;
mod adoption;
mod after;
mod appliers;
mod automatic_rollback;
mod budget;
mod chaos;
mod chart;
mod checks;
mod cluster;
mod config;
mod connections;
mod defaults;
mod disruption_budgets;
mod distribution;
mod docs;
mod economy;
mod edits;
mod files;
mod fleet;
mod gates;
mod guard;
mod harness;
mod history;
mod holding;
mod kinds;
mod lease;
mod lifecycle;
mod memory;
mod node_checks;
mod node_faults;
mod notices;
mod oldest_kubernetes;
mod on_call;
mod operations;
mod ordering;
mod pinning;
mod platforms;
mod playground;
mod plugin;
mod pod_metric;
mod preflight;
mod prepare_node;
mod probes;
mod protection;
mod release;
mod rights;
mod roles;
mod rollback;
mod rollback_window;
mod safety;
mod steering;
mod support;
mod surge;
mod traffic;
mod upgrade;
mod validation;
mod verbs;
mod verdicts;
mod windows;
mod writers;
