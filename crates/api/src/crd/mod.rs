//! The CustomResourceDefinitions: the schemas of the Rust types, and the rules that types cannot say.

mod cluster;
mod rollout;
mod schema;

pub use rollout::definition;

/// Each definition, with the name of its file in the chart.
pub fn files() -> [(&'static str, serde_json::Value); 3] {
    [
        ("rollouts.yaml", definition()),
        ("clusterrolloutpolicies.yaml", cluster::policy()),
        ("releasefreezes.yaml", cluster::freeze()),
    ]
}
