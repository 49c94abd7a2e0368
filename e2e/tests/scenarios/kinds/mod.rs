//! The kinds of workload: what they share, and what is particular to those with replicas.

mod alike;
mod chart;
mod clone_set;
mod deployment;
mod extra_canary;
mod stateful_set;

use serde_json::{Value, json};

/// One pod, half and the rest, with an approval after the first two.
fn one_half_all() -> Value {
    json!([{"replicas": 1}, {"replicas": "50%"}, {"replicas": "100%"}])
}
