//! A plain release in each of its states, which every format has for every kind of workload.

use tranche_e2e::manifests::{V1, V2};
use tranche_e2e::recording::{PODS, Restored};

use super::checks::{assert_ends_as, assert_taken_up, recorded_uids};

pub fn a_release_at_a_gate_waits_there_until_it_is_approved(restored: &Restored) {
    assert_taken_up(restored, "Paused");

    restored.scenario.tranche("approve agent").ok();

    assert_ends_as(restored, V2, "Completed", &recorded_uids(restored, V2));
}

pub fn a_step_that_is_under_way_ends_once_its_pod_starts(restored: &Restored) {
    let s = &restored.scenario;
    assert_taken_up(restored, "Progressing");

    restored.let_pods_start();

    for step in [1, 2] {
        s.await_gate(step as u32);
        s.await_mix(&[(V2, step), (V1, PODS - step)]);
        s.approve();
    }
    assert_ends_as(restored, V2, "Completed", &recorded_uids(restored, V2));
}

pub fn a_failed_release_stays_failed_and_can_be_retried_and_aborted(restored: &Restored) {
    let s = &restored.scenario;
    assert_taken_up(restored, "Degraded");

    restored.let_pods_start();
    s.tranche("retry agent").ok();
    s.await_gate(1);
    s.await_mix(&[(V2, 1), (V1, PODS - 1)]);
    let stable = s.uids_with(V1);
    s.tranche("abort agent").ok();

    s.await_rolled_back();
    assert_ends_as(restored, V1, "RolledBack", &stable);
}

pub fn a_rollback_ends_once_its_pod_starts(restored: &Restored) {
    assert_taken_up(restored, "RollingBack");

    restored.let_pods_start();

    assert_ends_as(restored, V1, "RolledBack", &recorded_uids(restored, V1));
    let status = restored.scenario.status();
    assert_eq!(status["lastRelease"]["automatic"], true);
    assert_eq!(status["failedRevisions"][0]["causes"][0], "Restarts");
}
