//! The Lease, shared with a replica on a node whose clock is wrong.

use std::time::{Duration, Instant};

use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};
use tranche_e2e::terminal::assert_says;
use tranche_e2e::{Cluster, api, wait};

const LEASE: &str =
    "/apis/coordination.k8s.io/v1/namespaces/tranche-system/leases/tranche-controller";
const TERM: Duration = Duration::from_secs(4);

fn lease(cluster: &Cluster) -> Value {
    cluster.api().get(LEASE).unwrap()["spec"].take()
}

/// Renews the Lease as another replica would, whose clock is ahead by so many hours.
fn renew_elsewhere(cluster: &Cluster, hours: i64) {
    let now = Timestamp::now() + SignedDuration::from_hours(hours);
    let spec = json!({"holderIdentity": "elsewhere", "leaseDurationSeconds": TERM.as_secs(), "renewTime": format!("{now:.6}")});
    let patch = json!({"spec": spec});
    cluster.api().patch(LEASE, api::MERGE, &patch).unwrap();
}

#[test]
fn a_wrong_clock_neither_shortens_a_leaders_term_nor_lengthens_it() {
    let cluster = Cluster::start(&[]);
    wait::until("a leader", || cluster.api().get(LEASE).is_ok());
    cluster.take_controller().terminate();
    assert_eq!(lease(&cluster)["holderIdentity"], "");
    renew_elsewhere(&cluster, -1);
    let standby = cluster.start_replica(&[("TRANCHE_LEASE_SECONDS", "2")]);
    wait::until("the standby to read the Lease", || standby.is_ready());

    let start = Instant::now();
    wait::until("more than a term of renewals", || {
        renew_elsewhere(&cluster, -1);
        start.elapsed() > TERM * 3 / 2
    });
    assert_eq!(lease(&cluster)["leaseTransitions"], 0);

    let last_renewal = Instant::now();
    renew_elsewhere(&cluster, 1);
    wait::until("the standby to take over", || {
        lease(&cluster)["holderIdentity"] != "elsewhere"
    });
    assert!(last_renewal.elapsed() >= TERM);
    assert_eq!(lease(&cluster)["leaseTransitions"], 1);
    assert_eq!(cluster.audit.refusals(), [""; 0]);
}

#[test]
fn doctor_knows_a_leader_by_its_renewals_and_not_by_its_clock() {
    let cluster = Cluster::start(&[]);
    wait::until("a leader", || cluster.api().get(LEASE).is_ok());
    cluster.take_controller().terminate();

    renew_elsewhere(&cluster, -1);
    let mut doctor = cluster.start_job("kubectl tranche doctor");
    wait::until("doctor to end", || {
        renew_elsewhere(&cluster, -1);
        !doctor.is_running()
    });
    assert_says(&doctor.await_exit(0), &["elsewhere leads"]);

    renew_elsewhere(&cluster, 1);
    assert_says(
        &cluster.sh("kubectl tranche doctor").failed(1),
        &["no replica leads"],
    );
}
