//! Records what the built product stores in the middle of a release, for the upgrade scenarios.

use std::path::PathBuf;

use clap::Parser;

/// Records each kind of workload in each state of a release.
#[derive(Parser)]
struct Args {
    /// Where the recordings go, such as e2e/fixtures/v2
    folder: PathBuf,
}

fn main() {
    tranche_e2e::recording::record(&Args::parse().folder);
}
