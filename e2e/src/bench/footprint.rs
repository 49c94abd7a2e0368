//! The controller's memory, CPU and writes as the fleet grows.

use std::time::Duration;

use serde_json::json;

use super::report::Figure;
use super::rig::{Layout, PODS, Rig};
use crate::controller::Replica;

const STEPS: usize = 5;
pub const UNRELATED: usize = 20_000;
/// How long a paused and an idle controller are each watched for writes.
const QUIET: Duration = Duration::from_secs(10);

pub fn measure(rounds: usize) -> Vec<Figure> {
    let small = release(&mut rig(500));
    let mut rig = rig(5000);
    let large = release(&mut rig);
    let pod = rig
        .cluster
        .api()
        .get(&format!("{PODS}?limit=1"))
        .expect("read a pod");
    let detail = format!(
        "pods of {:.1} KB",
        pod["items"][0].to_string().len() as f64 / 1e3
    );

    let alone: Vec<_> = (0..rounds).map(|_| peak_from_cold(&rig)).collect();
    rig.add_unrelated_pods(UNRELATED);
    let crowded: Vec<_> = (0..rounds).map(|_| peak_from_cold(&rig)).collect();
    vec![
        Figure {
            detail,
            ..Figure::new(
                "Peak memory over a release, 5,000 nodes",
                vec![large.peak],
                " MiB",
                Some(40.0),
            )
        },
        Figure::ratio(
            "Memory with 20,000 unrelated pods",
            &crowded,
            &alone,
            "MiB",
            1.1,
        ),
        Figure::ratio(
            "CPU per pod, 5,000 nodes against 500",
            &large.cpu_per_pod,
            &small.cpu_per_pod,
            "ms",
            1.5,
        ),
        Figure::new(
            "Approval to next deletion, 500 nodes",
            small.reactions,
            " ms",
            None,
        ),
        Figure::new(
            "Approval to next deletion, 5,000 nodes",
            large.reactions,
            " ms",
            None,
        ),
        Figure::new(
            "Writes while paused or idle",
            vec![small.quiet_writes, large.quiet_writes],
            "",
            Some(0.0),
        ),
    ]
}

fn rig(nodes: usize) -> Rig {
    Rig::start(layout(nodes))
}

pub fn layout(nodes: usize) -> Layout {
    Layout {
        padded: true,
        ..Layout::daemon_set(nodes, json!({"maxUnavailable": "10%"}))
    }
}

#[derive(Default)]
struct Usage {
    cpu_per_pod: Vec<f64>,
    reactions: Vec<f64>,
    quiet_writes: f64,
    peak: f64,
}

/// One release in equal steps, each of which is a sample.
fn release(rig: &mut Rig) -> Usage {
    rig.protect(
        &(1..=STEPS)
            .map(|step| json!({"replicas": format!("{}%", step * 100 / STEPS)}))
            .collect(),
    );
    let (controller, mut usage, batch) = (
        rig.cluster.take_controller(),
        Usage::default(),
        rig.total() / STEPS,
    );
    let (mut spent, mut opened) = (cpu(&controller), rig.push());
    for step in 1..=STEPS {
        rig.await_ready(batch * step);
        let approve = (step < STEPS).then(|| rig.await_gate(step));
        let before = std::mem::replace(&mut spent, cpu(&controller));
        usage.cpu_per_pod.push((spent - before) / batch as f64);
        let reaction = rig.take_first_deletion() - opened;
        usage
            .reactions
            .extend((step > 1).then_some(reaction.as_secs_f64() * 1e3));
        if step == 1 {
            usage.quiet_writes += writes_when_quiet(rig);
        }
        opened = approve.map_or(opened, |approve| approve());
    }
    rig.await_quiet();
    usage.quiet_writes += writes_when_quiet(rig);
    Usage {
        peak: peak(&controller),
        ..usage
    }
}

fn writes_when_quiet(rig: &Rig) -> f64 {
    // The event for the last transition is sent in the background.
    std::thread::sleep(Duration::from_secs(1));
    let before = rig.writes();
    std::thread::sleep(QUIET);
    (rig.writes() - before) as f64
}

/// The peak of a controller that starts, lists everything, and reports on a changed Rollout.
pub fn peak_from_cold(rig: &Rig) -> f64 {
    let controller = rig.cluster.start_replica(&[]);
    rig.protect(&json!([{"replicas": fastrand::u32(1..1_000_000)}]));
    rig.await_rollouts("to be observed", |rollout| {
        rollout["status"]["observedGeneration"] == rollout["metadata"]["generation"]
    });
    let peak = peak(&controller);
    controller.terminate();
    peak
}

/// In milliseconds. The controller has one thread.
pub fn cpu(controller: &Replica) -> f64 {
    first_number(&controller.process_file("schedstat")) / 1e6
}

/// The highest resident set size, in MiB.
pub fn peak(controller: &Replica) -> f64 {
    peak_in(&controller.process_file("status"))
}

/// Likewise, from any process's `status` file.
pub fn peak_in(status: &str) -> f64 {
    first_number(status.split_once("VmHWM:").expect("a peak").1) / 1024.0
}

fn first_number(text: &str) -> f64 {
    text.split_whitespace()
        .next()
        .and_then(|number| number.parse().ok())
        .expect("a number")
}
