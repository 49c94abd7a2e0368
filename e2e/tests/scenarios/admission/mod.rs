//! Writes that could get past a hold, or leave one that cannot end.

/// Runs each story against each kind of workload.
macro_rules! for_each_kind {
    ($($story:ident,)+) => {
        $(mod $story {
            use tranche_e2e::Workload;

            #[test] fn daemon_set() { super::$story(Workload::DaemonSet) }
            #[test] fn deployment() { super::$story(Workload::Deployment) }
            #[test] fn stateful_set() { super::$story(Workload::StatefulSet) }
        })+
    };
}

mod history_limit;
mod label;
mod later_webhook;
mod size;
