//! A shell on a cluster with real nodes.

use clap::Parser;
use tranche_e2e::Cluster;
use tranche_e2e::metrics_server::MetricsServer;
use tranche_e2e::real::contained_program;

/// Starts real nodes in a sandbox, and runs a shell beside them. They end when it does. Needs root.
#[derive(Parser)]
struct Args {
    #[arg(long, default_value_t = 3, value_parser = clap::value_parser!(u8).range(1..=8))]
    nodes: u8,
    /// Install neither Tranche nor the stand-in for Kubewarden.
    #[arg(long)]
    empty: bool,
    /// A chart value to install with, as helm takes it.
    #[arg(long)]
    set: Vec<String>,
    /// A command line to run in place of the shell.
    #[arg(default_value = "exec sh -i")]
    command: String,
}

fn main() {
    let args = Args::parse();
    contained_program(|sandbox| {
        let cluster = Cluster::with_real_nodes(sandbox, args.nodes.into());
        cluster.push_node_exporter();
        let _metrics = MetricsServer::start(&cluster);
        if !args.empty {
            cluster.helm_install(&Vec::from_iter(args.set.iter().map(String::as_str)));
        }
        println!(
            "kubectl, helm and oras are on PATH. The registry is http://registry.example.com."
        );
        println!("Only $HOME can be written to, and no other host can be reached.");
        let status = cluster.shell(&args.command).status();
        status.expect("start a shell").code().unwrap_or(1)
    })
}
