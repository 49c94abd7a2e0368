//! What a scenario does on purpose, and Tranche is not to blame for.

use std::collections::HashSet;

use super::workload::Workload;

#[derive(Default)]
pub struct Excuses {
    /// The UIDs of the pods that it evicted.
    pub pods: HashSet<String>,
    pub releases: Vec<ExcusedRelease>,
}

/// A template that Kubernetes rolls out. While it was held before the excuse, it is still judged.
pub struct ExcusedRelease {
    pub uid: String,
    /// The workload as it was when the excuse was made, and its resourceVersion.
    pub workload: Workload,
    pub version: u64,
}
