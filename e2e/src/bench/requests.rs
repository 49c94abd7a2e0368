//! How many requests a small release costs. A busy machine does not change a count.

use std::collections::BTreeMap;

use serde_json::json;

use super::report::Figure;
use super::rig::{Layout, Rig};
use super::speed::five_steps;

const PODS: usize = 20;

/// A native update deletes each pod too, so those requests are left out.
pub fn measure(rounds: usize) -> Vec<Figure> {
    let mut rig = Rig::start(Layout::daemon_set(PODS, json!({"maxUnavailable": "10%"})));
    rig.protect(&five_steps());
    let (mut counts, mut last) = (Vec::new(), Vec::new());
    for _ in 0..rounds {
        let before = rig.cluster.audit.requests().len();
        rig.push();
        rig.await_ready(PODS);
        rig.await_quiet();
        last = rig.cluster.audit.requests().split_off(before);
        counts.push((last.len() - PODS) as f64);
    }
    let mut kinds = BTreeMap::<_, usize>::new();
    for request in last {
        *kinds.entry(request).or_default() += 1;
    }
    let kinds = kinds.iter().map(|(kind, count)| format!("{count} {kind}"));
    let name = "Requests beyond a native update's, five steps over 20 pods";
    vec![Figure {
        detail: Vec::from_iter(kinds).join(", "),
        ..Figure::new(name, counts, "", Some(30.0))
    }]
}
