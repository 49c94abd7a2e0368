//! The Lease, shared with a replica on a node whose clock is wrong, or with one of another version.

use std::time::{Duration, Instant};

use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};
use tranche_e2e::terminal::assert_says;
use tranche_e2e::{Cluster, api, wait};

const LEASE: &str =
    "/apis/coordination.k8s.io/v1/namespaces/tranche-system/leases/tranche-controller";
const ELSEWHERE: &str = concat!("elsewhere@", env!("CARGO_PKG_VERSION"));
const TERM: Duration = Duration::from_secs(4);

fn lease(cluster: &Cluster) -> Value {
    cluster.api().get(LEASE).unwrap()["spec"].take()
}

/// Renews the Lease as another replica would, whose clock is ahead by so many hours.
fn renew_elsewhere(cluster: &Cluster, hours: i64) {
    renew_as(cluster, ELSEWHERE, hours);
}

fn renew_as(cluster: &Cluster, holder: &str, hours: i64) {
    let now = Timestamp::now() + SignedDuration::from_hours(hours);
    let spec = json!({"holderIdentity": holder, "leaseDurationSeconds": TERM.as_secs(), "renewTime": format!("{now:.6}")});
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
        lease(&cluster)["holderIdentity"] != ELSEWHERE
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
    assert_says(&doctor.await_exit(0), &[&format!("{ELSEWHERE} leads")]);

    renew_elsewhere(&cluster, 1);
    assert_says(
        &cluster.sh("kubectl tranche doctor").failed(1),
        &["no replica leads"],
    );
}

#[test]
fn doctor_compares_the_leaders_version_with_the_charts() {
    let cluster = Cluster::start(&[]);
    let version = env!("CARGO_PKG_VERSION");
    let label_chart = |version: &str| {
        let label = format!("app.kubernetes.io/version={version}");
        cluster
            .sh(&format!(
                "kubectl -n tranche-system label deployment/tranche-controller --overwrite {label}"
            ))
            .ok();
    };
    let doctor_under_the_first_version = || {
        renew_as(&cluster, "node-1_[::]:9478", 0);
        let mut doctor = cluster.start_job("kubectl tranche doctor");
        wait::until("doctor to end", || {
            renew_as(&cluster, "node-1_[::]:9478", 0);
            !doctor.is_running()
        });
        doctor
    };
    wait::until("a leader", || cluster.api().get(LEASE).is_ok());
    assert_says(
        &cluster.sh("kubectl tranche doctor").ok(),
        &[&format!("@{version} leads")],
    );

    label_chart("9.0.0");
    assert_says(
        &cluster.sh("kubectl tranche doctor").failed(1),
        &[
            &format!("the chart is at 9.0.0, but a controller of {version} leads"),
            "controller.image.tag",
        ],
    );

    label_chart(version);
    cluster.take_controller().terminate();
    assert_says(
        &doctor_under_the_first_version().await_exit(1),
        &[&format!(
            "the chart is at {version}, but a controller of 0.1.0 leads"
        )],
    );

    label_chart("0.1.0");
    assert_says(
        &doctor_under_the_first_version().await_exit(0),
        &[&format!(
            "the chart is at 0.1.0, and this plugin at {version}"
        )],
    );
}
