//! The cluster-wide watches, and one worker per Rollout.

use std::cell::LazyCell;
use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use futures::future::{OptionFuture, select_all};
use kube::Client;
use kube::runtime::watcher::Config;
use serde::Deserialize;
use serde_json::Value;
use tokio::sync::watch;
use tokio::task::JoinSet;
use tokio::time::timeout;
use tracing::{Instrument, error, info_span};
use tranche_api::{Kind, Meta, Rollout};
use tranche_client::lean::api;
use tranche_client::reflector::{Changes, Reflector};
use tranche_client::versions::Lists;
use tranche_planner::coverage::objects::Installation;
use tranche_planner::objects::{Object, Refusal};
use tranche_planner::view::predecessors;
use tranche_planner::worker::{Cache, assignments};
use tranche_protocol::names;

use crate::checks::prometheus::Prometheus;
use crate::cluster_policies::{Keeper, Rollouts};
use crate::cluster_rules::RuleWatches;
use crate::critical_nodes::CriticalNodes;
use crate::leader::Election;
use crate::metrics::METRICS;
use crate::orphans::{Labelled, Reported};
use crate::policy_account::AccountCheck;
use crate::restart;
use crate::settings::Settings;
use crate::stray_cordons;
use crate::watches::share;
use crate::worker::{self, Context, WorkerInput};

const LONGEST_WAIT_FOR_RULES: Duration = Duration::from_secs(2);

/// A Rollout by UID. One whose spec cannot be read is logged and left out, as failing the whole watch
/// for it would stall the others.
#[derive(Debug, Clone, Deserialize)]
#[serde(try_from = "Value")]
struct Entry {
    uid: String,
    version: u64,
    rollout: Option<Arc<Rollout>>,
}

impl TryFrom<Value> for Entry {
    type Error = serde_json::Error;

    fn try_from(object: Value) -> Result<Self, Self::Error> {
        let Meta {
            uid,
            resource_version,
            namespace,
            name,
            ..
        } = Meta::deserialize(&object["metadata"])?;
        let rollout = serde_json::from_value(object)
            .inspect_err(|error| error!(%error, namespace, name, "cannot read this Rollout"));
        Ok(Self {
            uid,
            version: resource_version,
            rollout: rollout.ok().map(Arc::new),
        })
    }
}

impl Object for Entry {
    fn name(&self) -> &str {
        &self.uid
    }

    fn version(&self) -> u64 {
        self.version
    }
}

/// A worker's inbox and its task. Dropping this stops the worker at once, mid-pass too, so that it never
/// acts beside the worker of a Rollout that takes its place.
struct Running {
    inbox: watch::Sender<Option<WorkerInput>>,
    _task: JoinSet<()>,
}

/// Runs until it is dropped, which stops every worker.
pub async fn run(
    client: Client,
    election: Arc<Election>,
    prometheus: Arc<Prometheus>,
    settings: &Settings,
) {
    let kinds = &settings.kinds;
    let (nodes, refusals) = (watch::Sender::default(), watch::Sender::default());
    let critical_nodes = watch::Sender::default();
    let (coverage, rollouts) = (&settings.coverage, watch::Sender::default());
    let rules = RuleWatches::new(coverage.cluster_policies);
    let keeper = coverage.cluster_policies.then(|| {
        Keeper::new(
            client.clone(),
            election.clone(),
            installation(settings, &client),
            rules.policies.subscribe(),
            rollouts.subscribe(),
        )
    });
    let account = AccountCheck::new(&client, settings);
    let context = Context {
        client: client.clone(),
        election,
        prometheus,
        notices: Arc::new(settings.notices.clone()),
        checks: Arc::new(settings.checks.clone()),
        kinds: kinds.clone(),
        stages_config: settings.stage_config,
        secret_namespaces: settings.secret_namespaces.as_slice().into(),
        routes_traffic: settings.traffic,
        nodes: nodes.subscribe(),
        critical_nodes: critical_nodes.subscribe(),
        releases: watch::Sender::default(),
        rules: rules.rules.subscribe(),
        refusals: refusals.subscribe(),
        status_writes: Arc::default(),
        lists: Lists::default(),
        wrong_policy_account: account.subscribe(),
    };
    let on_nodes = kinds.iter().any(|kind| kind.has_a_pod_per_node());
    let find = OptionFuture::from(on_nodes.then(|| CriticalNodes::find(&client, &critical_nodes)));
    // Before any worker starts, or each would drop its condition about the account and then set it again.
    let (found, ()) = tokio::join!(find, account.check());
    let follow_nodes = on_nodes.then(|| {
        share(
            Changes::new(api(&client, None, "v1", "Node"), Config::default()),
            &nodes,
        )
    });
    let events = Changes::new(
        api(&client, None, "v1", "Event"),
        Config::default().fields(Refusal::SELECTOR),
    );
    tokio::join!(
        OptionFuture::from(follow_nodes),
        OptionFuture::from(found.map(|found| found.follow(&critical_nodes))),
        share(events, &refusals),
        OptionFuture::from(
            settings
                .checks
                .prepare_node
                .then(|| stray_cordons::sweep(client.clone(), nodes.subscribe()))
        ),
        account.repeat(),
        rules.follow(&client, coverage.cluster_policies),
        OptionFuture::from(keeper.map(Keeper::run)),
        async {
            // A rollback must not wait long for the rules. Until they are known, no other release moves.
            _ = timeout(LONGEST_WAIT_FOR_RULES, rules.listed()).await;
            supervise(context, &rollouts).await
        }
    );
}

fn installation(settings: &Settings, client: &Client) -> Installation {
    let (coverage, namespace) = (&settings.coverage, settings.lease_namespace.as_deref());
    Installation {
        kinds: settings.kinds.clone(),
        namespace: namespace.unwrap_or(client.default_namespace()).into(),
        kubewarden_namespace: coverage.kubewarden_namespace.clone(),
        excluded_namespaces: coverage.excluded_namespaces.clone(),
        stages_config: settings.stage_config,
        gates_pods: coverage.first_installs,
    }
}

async fn supervise(context: Context, shared: &watch::Sender<Rollouts>) {
    let client = &context.client;
    let mut rollouts = Reflector::<Entry>::new(
        api(client, None, names::API_VERSION, "Rollout"),
        Config::default(),
    );
    let opted_in = |kind: &Kind| {
        let config = Config::default().labels(names::ROLLOUT_LABEL);
        let workloads =
            Reflector::<Labelled>::new(api(client, None, kind.api_version(), kind.name()), config);
        (*kind, workloads, Reported::default())
    };
    let mut labelled: Vec<_> = context.kinds.iter().map(opted_in).collect();
    let mut workers = HashMap::new();
    loop {
        let changes = labelled
            .iter_mut()
            .map(|(_, workloads, _)| workloads.next_change().boxed());
        let news = tokio::select! {
            news = rollouts.next_change() => {
                // Assigning looks at every Rollout, so do it once for all the changes that have arrived.
                let arrived = std::iter::from_fn(|| rollouts.next_change().now_or_never());
                let news = arrived.fold(news, |any, news| any | news);
                assign(&context, &rollouts.cache, &mut workers);
                shared.send_replace(rollouts.cache.synced.then(|| readable(&rollouts.cache).cloned().collect()));
                news
            }
            news = select_all(changes).map(|(news, ..)| news) => news,
        };
        for (kind, workloads, reported) in &mut labelled {
            if news && workloads.cache.synced && rollouts.cache.synced {
                reported.report(
                    client,
                    *kind,
                    &workloads.cache.store,
                    readable(&rollouts.cache).map(Arc::as_ref),
                );
            }
        }
    }
}

fn readable(rollouts: &Cache<Entry>) -> impl Iterator<Item = &Arc<Rollout>> + Clone {
    rollouts
        .store
        .iter()
        .filter_map(|entry| entry.rollout.as_ref())
}

/// Gives each Rollout's worker, by UID, its latest assignment.
fn assign(context: &Context, rollouts: &Cache<Entry>, workers: &mut HashMap<String, Running>) {
    if !rollouts.synced {
        return workers
            .values()
            .for_each(|running| drop(running.inbox.send_replace(None)));
    }
    workers.retain(|uid, _| {
        let stays = rollouts
            .store
            .get(uid)
            .is_some_and(|entry| entry.rollout.is_some());
        if !stays {
            context.releases.send_if_modified(|all| all.forget(uid));
        }
        stays
    });
    METRICS
        .rollouts
        .send_replace(readable(rollouts).cloned().collect());
    let by_name = LazyCell::new(|| {
        HashMap::<_, _>::from_iter(
            readable(rollouts).map(|it| ((&*it.metadata.namespace, &*it.metadata.name), &**it)),
        )
    });
    for assignment in assignments(readable(rollouts)) {
        let rollout = &assignment.rollout;
        let first = predecessors::of(rollout, |name| {
            by_name.get(&(&*rollout.metadata.namespace, name)).copied()
        });
        let running = workers
            .entry(rollout.metadata.uid.clone())
            .or_insert_with(|| start(context, rollout));
        if !running
            .inbox
            .borrow()
            .as_ref()
            .is_some_and(|known| assignment.repeats(&known.0) && first == known.1)
        {
            running.inbox.send_replace(Some((assignment, first)));
        }
    }
}

fn start(context: &Context, rollout: &Arc<Rollout>) -> Running {
    context
        .releases
        .send_if_modified(|all| all.note(rollout, &rollout.status, &[]));
    let (inbox, receiver) = watch::channel(None);
    let (context, rollout) = (context.clone(), rollout.clone());
    let span = info_span!(
        "rollout",
        namespace = rollout.metadata.namespace,
        rollout = rollout.metadata.name
    );
    let worker = move || worker::run(context.clone(), rollout.clone(), receiver.clone());
    let mut task = JoinSet::new();
    task.spawn(restart::on_panic(worker).instrument(span));
    Running { inbox, _task: task }
}
