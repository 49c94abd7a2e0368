//! Tranche is upgraded in the middle of a release, and finishes what an earlier version began.
//!
//! Each story starts from what that version really stored: see the README in `fixtures/v1` and `fixtures/v2`.

mod checks;
mod features;
mod releases;

use std::sync::{LazyLock, Mutex};

use tranche_e2e::recording::{self, Case, Restored, State};
use tranche_e2e::{Workload, paths};

/// The recordings of one format share a cluster, which goes once the last of them is done.
macro_rules! format_in {
    ($folder:literal) => {
        use super::*;

        static RESTORED: LazyLock<Mutex<Vec<Restored>>> =
            LazyLock::new(|| Mutex::new(recording::restore(&paths::repository($folder))));

        stories!(daemon_set, DaemonSet);
        stories!(deployment, Deployment);
        stories!(stateful_set, StatefulSet);
    };
}

macro_rules! stories {
    ($module:ident, $kind:ident) => {
        stories!($module, $kind, releases:
            AtAGate a_release_at_a_gate_waits_there_until_it_is_approved
            MidStep a_step_that_is_under_way_ends_once_its_pod_starts
            Failed a_failed_release_stays_failed_and_can_be_retried_and_aborted
            RollingBack a_rollback_ends_once_its_pod_starts
        );
    };
    ($module:ident, $kind:ident, $file:ident: $($state:ident $story:ident)+) => {
        mod $module {
            use super::*;

            $(#[test] fn $story() {
                let case = Case { kind: Workload::$kind, state: State::$state };
                $file::$story(&take(&RESTORED, case))
            })+
        }
    };
}

mod v1 {
    format_in!("e2e/fixtures/v1");
}

mod v2 {
    format_in!("e2e/fixtures/v2");

    stories!(daemon_set_features, DaemonSet, features:
        AtTheFirstGate a_release_that_began_with_no_on_failure_is_not_rolled_back_when_it_fails
        PodLent a_lent_pod_is_handed_back_by_an_abort
        Guarded a_guard_keeps_its_template_out_until_a_recheck
        ConfigAtAGate a_release_of_config_goes_on_with_its_stamp_and_snapshots
        ConfigRolledBack config_that_was_rolled_back_stays_out_and_a_fix_is_released
        NoticePending a_pending_notice_is_sent_once_with_its_id
        WithHistory the_history_is_kept_and_added_to
    );
    stories!(http_route, Deployment, features:
        TrafficSplit a_split_keeps_its_share_and_ends_with_the_route_as_written
    );
    stories!(ingress, StatefulSet, features:
        TrafficSplit a_split_keeps_its_share_and_ends_with_the_route_as_written
    );
}

fn take(restored: &Mutex<Vec<Restored>>, case: Case) -> Restored {
    let mut restored = restored.lock().unwrap();
    let place = restored.iter().position(|it| it.case == case);
    restored.swap_remove(place.expect("a recording"))
}
