//! `kubectl tranche`.

mod config;
mod coverage;
mod files;
mod freshness;
mod session;
mod terminal;
mod verbs;

use std::process::ExitCode;

use clap::Parser;

use crate::session::Connection;
use crate::verbs::{Verb, completion};

/// Follow and steer staged releases.
#[derive(Parser)]
#[command(name = "kubectl-tranche", bin_name = "kubectl tranche", version)]
struct Cli {
    #[command(subcommand)]
    verb: Verb,
    #[command(flatten)]
    connection: Connection,
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> ExitCode {
    run().await.unwrap_or_else(|error| {
        terminal::report(&error);
        ExitCode::FAILURE
    })
}

async fn run() -> anyhow::Result<ExitCode> {
    let mut words = std::env::args_os().map(|word| word.to_string_lossy().into_owned());
    if words
        .next()
        .is_some_and(|program| program.ends_with(completion::KUBECTL_COMPLETER))
    {
        completion::answer_kubectl(&Vec::from_iter(words))?;
        return Ok(ExitCode::SUCCESS);
    }
    let Cli { verb, connection } = Cli::parse();
    terminal::name_the_cluster(connection.cluster_flags());
    verb.run(&connection).await
}
