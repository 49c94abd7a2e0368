//! Tranche's controller: it watches, asks the planner, and writes.

mod api_client;
mod checks;
mod cluster_policies;
mod cluster_rules;
mod critical_nodes;
mod events;
mod executor;
mod http_client;
mod leader;
mod metrics;
mod notifier;
mod optional_watches;
mod order;
mod orphans;
mod policy_account;
mod probe;
mod restart;
mod routes;
mod saved_logs;
mod server;
mod settings;
mod snapshots;
mod stray_cordons;
mod supervisor;
mod tasks;
mod vouchers;
mod watches;
mod worker;

use std::sync::Arc;

use anyhow::Context as _;
use clap::Parser;
use tokio::signal::unix::{SignalKind, signal};
use tracing::{info, warn};
use tranche_protocol::names;

use crate::checks::prometheus::Prometheus;
use crate::leader::Election;
use crate::settings::Settings;

#[tokio::main(flavor = "current_thread")]
async fn main() -> anyhow::Result<()> {
    let settings = Settings::parse();
    tracing_subscriber::fmt()
        .json()
        .flatten_event(true)
        .with_span_list(false)
        .with_max_level(settings.log_level)
        .init();
    #[expect(deprecated, reason = "kube uses ring, and one provider is enough")]
    let provider = rustls::crypto::ring::default_provider();
    // It can fail only if one is installed already.
    _ = provider.install_default();
    let mut terminate = signal(SignalKind::terminate())?;
    let mut interrupt = signal(SignalKind::interrupt())?;

    // Under HTTP/1, each of a Rollout's three watches has a connection. A container may start with 1,024.
    if let Err(error) = rlimit::increase_nofile_limit(u64::MAX) {
        warn!(%error, "cannot raise the limit on open files");
    }

    let mut config = tranche_client::connection::configure(None, None)
        .await
        .context("no cluster to connect to")?;
    // A request that was decided on an earlier view must not be repeated; the next pass decides.
    config.default_retry = false;
    // The Lease has connections of its own, and so waits for nothing else.
    let plain = kube::Client::try_from(config.clone())?;
    if settings.uncordon {
        let nodes = tranche_client::cordons::give_back(&plain, |_| true).await?;
        info!(?nodes, "gave the nodes back");
        return Ok(());
    }
    let client = match settings.http1 {
        true => plain.clone(),
        false => api_client::connect(config)?,
    };
    let prometheus = Arc::new(Prometheus::new(&settings.prometheus, &client)?);
    let listener = server::listen(settings.listen)
        .with_context(|| format!("cannot listen on {}", settings.listen))?;
    // No two running processes share a host and a port, so a restarted one can resume its lease.
    // `kubectl tranche doctor` reads the leader's version from this name.
    let identity = format!(
        "{}_{}{}{}",
        gethostname::gethostname().to_string_lossy(),
        listener.local_addr()?,
        names::LEADER_VERSION_SEPARATOR,
        env!("CARGO_PKG_VERSION")
    );
    info!(version = env!("CARGO_PKG_VERSION"), identity, "starting");

    let election = Arc::new(Election::new(plain, &settings, identity));
    let lead = async {
        loop {
            election.win().await;
            tokio::select! {
                biased;
                () = election.keep() => {}
                () = supervisor::run(client.clone(), election.clone(), prometheus.clone(), &settings) => {}
            }
        }
    };
    tokio::select! {
        () = lead => {}
        () = server::serve(listener, election.clone()) => {}
        _ = terminate.recv() => {}
        _ = interrupt.recv() => {}
    }
    election.resign().await;
    info!("stopped");
    Ok(())
}
