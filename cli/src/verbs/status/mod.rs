mod census;
mod changes;
mod render;

use std::io::{IsTerminal, Write};
use std::time::Duration;

use anyhow::{Result, bail};
use jiff::Timestamp;
use kube::api::ListParams;
use kube::runtime::watcher::Config;
use serde_json::json;
use tokio::time::{Instant, sleep_until};
use tranche_api::Rollout;
use tranche_planner::objects::{Node, Pod, Revision, Store, Workload};
use tranche_planner::report::live_config::LiveConfig;

use self::census::Census;
use super::Output;
use crate::freshness;
use crate::session::{Family, Session};
use crate::terminal::{say, show};

#[derive(clap::Args)]
pub struct Args {
    /// The Rollout's name
    pub name: String,
    /// Keep showing it until a release has ended
    #[arg(short, long)]
    watch: bool,
    /// With --watch, json prints one line per change
    #[arg(short, long, default_value = "text")]
    output: Output,
}

/// The shortest time between two frames.
const FRAME: Duration = Duration::from_millis(250);
/// So long may a status lag behind before it is called stale.
const MOMENT: Duration = Duration::from_secs(2);
const LEASE_INTERVAL: Duration = Duration::from_secs(10);

pub async fn run(session: &Session, args: &Args) -> Result<()> {
    let rollout = session.rollout(&args.name).await?;
    if args.watch {
        return watch(session, args, rollout).await;
    }
    // The Rollout's own status is worth showing to someone who may not read pods or nodes.
    let all_nodes = session.nodes();
    let (family, nodes, leaderless) = tokio::join!(
        session.family(&rollout.spec.workload_ref),
        all_nodes.list(ListParams::default()),
        freshness::is_leaderless(session)
    );
    let family = family.ok();
    let nodes: Store<Node> = nodes.unwrap_or_default().into_iter().collect();
    let workload = family.as_ref().map(|family| &family.workload);
    let rollout = session
        .rollout_once(&args.name, MOMENT, |it| {
            leaderless || freshness::is_current(it, workload)
        })
        .await?;
    let stale = freshness::staleness(&rollout, workload, leaderless);
    let stale = stale.as_deref();
    let mut census = Census::default();
    if let Some(Family {
        workload,
        revisions,
        pods,
    }) = &family
    {
        let status = &rollout.status;
        census = Census::take(status, revisions, pods, &nodes);
        let is_troubled = status.failing_replicas > 0 || changes::subject(status).is_some();
        if let Some(oldest) = pods
            .iter()
            .map(|pod| pod.created)
            .min()
            .filter(|_| is_troubled)
        {
            let live =
                changes::of_live_config(session, LiveConfig::all(&rollout, workload), oldest).await;
            census.changes.splice(0..0, live);
        }
    }
    match args.output {
        Output::Text => show(&render::frame(&rollout, &census, stale, Timestamp::now())),
        Output::Json => say(&format!("{:#}", summary(&rollout, &census, stale))),
    }
}

fn summary(rollout: &Rollout, census: &Census, stale: Option<&str>) -> serde_json::Value {
    let status = &rollout.status;
    json!({
        "name": rollout.metadata.name,
        "namespace": rollout.metadata.namespace,
        "workloadRef": rollout.spec.workload_ref,
        "phase": status.phase,
        "steps": rollout.spec.strategy.canary.steps,
        "status": status,
        "revisions": census.revisions,
        "zones": census.zones,
        "images": census.images,
        "canaryNodes": census.canary_nodes,
        "changes": census.changes,
        "promoted": rollout.is_promoted(),
        "paused": rollout.spec.strategy.paused,
        "stale": stale,
    })
}

async fn watch(session: &Session, args: &Args, first: Rollout) -> Result<()> {
    let live = args.output == Output::Text && std::io::stdout().is_terminal();
    let family = |selector: &str| {
        let config = Config::default().labels(selector);
        (
            session.reflector::<Pod>("v1", "Pod", config.clone()),
            session.reflector::<Revision>(
                "apps/v1",
                first.spec.workload_ref.kind.revisions(),
                config,
            ),
        )
    };
    let (mut rollouts, mut nodes) = (session.follow(&args.name), session.follow_nodes());
    let (mut pods, mut revisions) = (
        tranche_client::reflector::Reflector::empty(),
        tranche_client::reflector::Reflector::empty(),
    );
    let subject = &first.spec.workload_ref;
    let named = Config::default().fields(&format!("metadata.name={}", subject.name));
    let mut workloads =
        session.reflector::<Workload>(subject.kind.api_version(), subject.kind.name(), named);
    let (mut leaderless, mut lease_due, mut fresh_at) = (false, Instant::now(), Instant::now());
    let (mut selector, mut shown) = (String::new(), String::new());
    let mut releasing = first.status.release.is_some();
    loop {
        let due = Instant::now() + FRAME;
        while Instant::now() < due {
            tokio::select! {
                _ = rollouts.next_change() => {}
                _ = workloads.next_change() => {}
                _ = pods.next_change() => {}
                _ = revisions.next_change() => {}
                _ = nodes.next_change() => {}
                _ = sleep_until(due) => {}
            }
        }
        let rollout = match rollouts.cache.store.get(&args.name) {
            Some(rollout) => rollout,
            None if rollouts.cache.synced => bail!("the Rollout {} was deleted", args.name),
            None if shown.is_empty() => continue,
            None => {
                shown.clear();
                eprintln!("The connection was lost. Trying again.");
                continue;
            }
        };
        if rollout.status.selector != selector && !rollout.status.selector.is_empty() {
            selector.clone_from(&rollout.status.selector);
            (pods, revisions) = family(&selector);
            continue;
        }
        let census = match pods.cache.synced && revisions.cache.synced {
            true => Census::take(
                &rollout.status,
                &revisions.cache.store,
                &pods.cache.store,
                &nodes.cache.store,
            ),
            false => Census::default(),
        };
        if lease_due <= Instant::now() {
            (leaderless, lease_due) = (
                freshness::is_leaderless(session).await,
                Instant::now() + LEASE_INTERVAL,
            );
        }
        let stale = freshness::staleness(
            rollout,
            workloads.cache.store.get(&subject.name),
            leaderless,
        );
        if stale.is_none() {
            fresh_at = Instant::now();
        }
        let stale = stale
            .as_deref()
            .filter(|_| leaderless || fresh_at.elapsed() > MOMENT);
        let frame = |now| match args.output {
            Output::Text => render::frame(rollout, &census, stale, now),
            Output::Json => crate::terminal::plain(&summary(rollout, &census, stale).to_string()),
        };
        // A log gets a frame when something has changed, and a terminal also as time passes.
        let content = frame(if live {
            Timestamp::now()
        } else {
            Timestamp::UNIX_EPOCH
        });
        if content != shown {
            if live {
                write!(std::io::stdout(), "\x1b[H\x1b[2J")?;
            } else if args.output == Output::Text && !shown.is_empty() {
                say("---")?;
            }
            show(&frame(Timestamp::now()))?;
            shown = content;
        }
        // A short release can begin and end between two frames.
        releasing |= rollout.status.release.is_some()
            || rollout.status.last_release != first.status.last_release;
        if releasing && rollout.status.release.is_none() {
            return Ok(());
        }
    }
}
