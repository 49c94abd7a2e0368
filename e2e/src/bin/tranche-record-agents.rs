//! Records what real agents report under varying load, for measuring the checks that read pods.

use std::path::PathBuf;

use clap::Parser;
use tranche_e2e::agent_series::{Program, record};

/// Runs a program on twelve imaginary nodes for 75 minutes, on loopback, and prints its series as CSV.
#[derive(Parser)]
struct Args {
    program: Program,
    /// The program's executable
    path: PathBuf,
    /// Chooses the load
    seed: u64,
}

fn main() {
    let args = Args::parse();
    record(args.program, &args.path, args.seed);
}
