//! What Rollouts cost while nothing is released.

use std::thread::sleep;
use std::time::Duration;

use serde_json::json;

use super::coverage::protect;
use super::footprint::{cpu, peak};
use super::report::Figure;
use super::rig::{Layout, Rig};
use crate::api::MERGE;

const IDLE: usize = 100;
/// The first probes and statuses take this long.
const SETTLING: Duration = Duration::from_secs(15);
const MINUTES: u32 = 3;

/// A watch at rest is renewed, and a workload has a probe of its own, too seldom for this to see.
pub fn requests() -> Vec<Figure> {
    let (cluster, _) = protect(IDLE);
    sleep(SETTLING);
    let before = cluster.audit.requests().len();
    sleep(Duration::from_secs(60) * MINUTES);
    let made = cluster.audit.requests().split_off(before);
    let a_minute = |count: usize| count as f64 / f64::from(MINUTES);
    let for_events = made.iter().filter(|it| it.ends_with(" events")).count();
    vec![
        Figure::new(
            "Requests a minute for each of 100 idle Rollouts",
            vec![a_minute(made.len()) / IDLE as f64],
            "",
            Some(0.7),
        ),
        Figure::new(
            "↳ for Events, in all",
            vec![a_minute(for_events)],
            "",
            Some(1.0),
        ),
    ]
}

pub fn growth() -> Vec<Figure> {
    let mut figures = Vec::new();
    for (chained, name) in [
        (false, "CPU for 1,000 Rollouts against 100"),
        (true, "↳ chained by after"),
    ] {
        let [(small, _), (large, peak)] = [100, 1000].map(|count| adopt(count, chained));
        figures.push(Figure::ratio(name, &[large], &[small], "ms", 12.0));
        figures.push(Figure::new("↳ peak memory", vec![peak], " MiB", Some(50.0)));
    }
    figures
}

/// The controller's CPU time and peak memory, from its start until it has reported on so many new Rollouts.
fn adopt(count: usize, chained: bool) -> (f64, f64) {
    let rig = Rig::start(Layout {
        workloads: count,
        namespaces: 1,
        ..Layout::daemon_set(1, json!({}))
    });
    let controller = rig.cluster.take_controller();
    rig.protect(&json!([{"replicas": 1}]));
    let follow = |index: usize| {
        let path = format!("/apis/tranche.dev/v1beta1/namespaces/default/rollouts/agent-{index}");
        (
            path,
            json!({"spec": {"after": [format!("agent-{}", index - 1)]}}),
        )
    };
    rig.send_all(
        http::Method::PATCH,
        MERGE,
        (1..count).filter(|_| chained).map(follow),
    );
    rig.await_rollouts("to be observed", |it| {
        it["status"]["observedGeneration"] == it["metadata"]["generation"]
    });
    (cpu(&controller), peak(&controller))
}
