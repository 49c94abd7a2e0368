//! The controller's peak memory does not follow the size of what it has released.

use serde_json::{Value, json};
use tranche_e2e::bench::peak;
use tranche_e2e::controller::Replica;
use tranche_e2e::manifests::{V1, V2, merged};
use tranche_e2e::scenario::config::settings;
use tranche_e2e::{Behaviour, Scenario, Workload};

const RELEASES: usize = 10;

/// Restarts the controller, and has it do `work`, for which it must have listed everything. Neither
/// process's peak may be more than `allowed` MiB above `before`.
#[track_caller]
fn assert_peaks(controller: Replica, before: f64, allowed: f64, work: impl FnOnce()) -> Replica {
    let releasing = peak(&controller);
    let restarted = controller.kill().start();
    work();
    let peaks = [releasing, peak(&restarted)];
    eprintln!("{before:.0} MiB at first, and {peaks:.0?} while releasing and after a restart");
    assert!(peaks.iter().all(|peak| *peak <= before + allowed));
    restarted
}

#[test]
fn ten_releases_of_ten_large_config_maps_add_little_to_it() {
    let s = Scenario::exclusive_of(Workload::DaemonSet, 1, &[]);
    let names = Vec::from_iter((0..10).map(|index| format!("large-{index}")));
    let write = |release: usize, bytes: usize| {
        for name in &names {
            s.apply(&settings(
                name,
                &format!("{name} {release} {}", "x".repeat(bytes)),
            ));
        }
    };
    let volumes = names
        .iter()
        .map(|name| json!({"name": name, "configMap": {"name": name}}));
    let mut agent = s.agent(V1, &json!({}));
    let list = &mut agent["spec"]["template"]["spec"]["volumes"];
    list.as_array_mut().unwrap().extend(volumes);
    write(0, 0);
    s.apply(&agent);
    s.protect(json!([{"replicas": "100%"}]));
    s.stage_config(json!({}));
    let controller = s.cluster().take_controller();
    let before = peak(&controller);
    let release = |number: usize, bytes: usize| {
        let stable = s.status()["stableRevision"].take();
        write(number, bytes);
        s.await_status("the release", |status| status["stableRevision"] != stable);
        s.await_config("Staged");
        s.await_healthy();
    };

    (1..=RELEASES).for_each(|number| release(number, 1_000_000));

    // The snapshots have 100 MB. All ten ConfigMaps may be on their way at once.
    assert_peaks(controller, before, 30.0, || release(RELEASES + 1, 0));
}

#[test]
fn large_old_revisions_add_little_to_it_and_can_still_be_rolled_back_to() {
    let s = Scenario::exclusive(1);
    let agent = |release: usize| {
        let script = format!("{release} {}", "x".repeat(900_000));
        let mut agent = merged(
            s.agent(V1, &json!({})),
            json!({"spec": {"revisionHistoryLimit": 100}}),
        );
        agent["spec"]["template"]["spec"]["containers"][0]["args"] = json!([script]);
        agent
    };
    let template = || -> Value { s.workload()["spec"]["template"].take() };
    s.apply(&agent(0));
    s.protect(json!([{"replicas": "100%"}]));
    s.judge_by(json!({"onFailure": "Rollback"}));
    s.apply(&agent(1));
    s.await_healthy();
    let controller = s.cluster().take_controller();
    let before = peak(&controller);

    for release in 2..3 * RELEASES {
        s.apply(&agent(release));
        s.await_healthy();
    }

    // The revisions have 27 MB.
    let _controller = assert_peaks(controller, before, 12.0, || s.settle());
    let stable = template();
    s.kubelets.image(V2, Behaviour::ImagePullBackOff);
    s.set_image(V2);
    s.await_rolled_back();
    assert!(template() == stable, "another template was put back");
}
