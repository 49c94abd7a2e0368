//! Measures Tranche against Kubernetes' own updates and OpenKruise Rollouts, on the local control plane.

use clap::Parser;
use tranche_e2e::bench::{self, Options};

fn main() -> std::io::Result<()> {
    bench::run(&Options::parse())
}
