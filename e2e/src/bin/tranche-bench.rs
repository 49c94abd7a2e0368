//! Measures Tranche against Kubernetes' own updates, on the local control plane.

use clap::Parser;
use tranche_e2e::bench::{self, Case};

#[derive(Parser)]
struct Args {
    /// The cases to run [default: all]
    cases: Vec<Case>,
    /// How often each side is measured [default: 5]
    #[arg(long, value_parser = clap::value_parser!(u8).range(1..))]
    rounds: Option<u8>,
}

fn main() -> std::io::Result<()> {
    let args = Args::parse();
    bench::run(&args.cases, args.rounds.map(usize::from))
}
