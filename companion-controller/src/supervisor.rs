//! The cluster-wide watches, and one worker per Rollout.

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
use tokio::time::{Instant, sleep_until, timeout};
use tracing::{Instrument, error, info_span};
use tranche_api::{Kind, Meta, Rollout};
use tranche_client::lean::api;
use tranche_client::reflector::{AtRest, Changes, Reflector};
use tranche_client::versions::Lists;
use tranche_planner::coverage::objects::Installation;
use tranche_planner::objects::{Object, Refusal};
use tranche_planner::worker::{Assignment, Cache, Change, assignments};
use tranche_protocol::names;

use crate::checks::prometheus::Prometheus;
use crate::cluster_policies::{Keeper, Rollouts};
use crate::cluster_rules::RuleWatches;
use crate::critical_nodes::CriticalNodes;
use crate::leader::Election;
use crate::metrics::METRICS;
use crate::order::Order;
use crate::orphans::{self, Labelled, Reported};
use crate::policy_account::AccountCheck;
use crate::restart;
use crate::settings::Settings;
use crate::stray_cordons;
use crate::vouchers::Vouchers;
use crate::watches::share;
use crate::worker::{self, Context};

const LONGEST_WAIT_FOR_RULES: Duration = Duration::from_secs(2);
/// After it has looked at every Rollout, the supervisor rests this many times as long, but no longer than `LONGEST_REST`.
/// A worker hears of a change to its own Rollout at once all the same.
const REST_PER_WORK: u32 = 400;
const LONGEST_REST: Duration = Duration::from_secs(1);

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
    inbox: watch::Sender<Option<Assignment>>,
    task: JoinSet<()>,
}

/// By the UID of each one's Rollout.
type Workers = HashMap<String, Running>;

/// The watch of the Rollouts.
struct Watched {
    changes: Changes<Entry>,
    cache: Cache<Entry>,
}

impl Watched {
    /// Caches the next change, and returns whether it could alter a decision.
    async fn next_change(&mut self, workers: &mut Workers) -> bool {
        let change = self.changes.next().await;
        tell(&change, workers);
        self.cache.apply(change)
    }
}

/// Tells a worker what cannot wait until the supervisor has rested.
fn tell(change: &Change<Entry>, workers: &mut Workers) {
    match change {
        Change::Init => workers
            .values()
            .for_each(|it| drop(it.inbox.send_replace(None))),
        Change::Apply(Entry { uid, rollout, .. }) if let Some(running) = workers.get(uid) => {
            running.inbox.send_if_modified(|known| match rollout {
                Some(rollout) => known.as_mut().is_some_and(|it| it.renew(rollout)),
                None => known.take().is_some(),
            });
        }
        Change::Delete(uid) if let Some(running) = workers.get_mut(uid) => running.task.abort_all(),
        _ => {}
    }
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
    let vouchers = Vouchers::default();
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
        vouchers: vouchers.clone(),
        order: Order::default(),
        held: watch::Sender::default(),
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
    // Events have no cache in the API server, so each renewal would replay them from etcd.
    let always: AtRest = Arc::new(|| true);
    let events = Changes::resting(
        api(&client, None, "v1", "Event"),
        Config::default().fields(Refusal::SELECTOR),
        &always,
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
        vouchers.keep_reading(&client),
        rules.follow(&client, coverage.cluster_policies),
        OptionFuture::from(keeper.map(Keeper::run)),
        async {
            // A rollback must not wait long for the rules. Until they are known, no other release moves.
            _ = timeout(LONGEST_WAIT_FOR_RULES, rules.listed()).await;
            supervise(context.into(), &rollouts).await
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

async fn supervise(context: Arc<Context>, shared: &watch::Sender<Rollouts>) {
    let client = &context.client;
    let mut rollouts = Watched {
        changes: Changes::new(
            api(client, None, names::API_VERSION, "Rollout"),
            Config::default(),
        ),
        cache: Cache::default(),
    };
    let opted_in = |kind: &Kind| {
        let config = Config::default().labels(names::ROLLOUT_LABEL);
        let workloads =
            Reflector::<Labelled>::new(api(client, None, kind.api_version(), kind.name()), config);
        (*kind, workloads, Reported::default())
    };
    let mut labelled: Vec<_> = context.kinds.iter().map(opted_in).collect();
    let (mut workers, mut rested) = (HashMap::new(), Instant::now());
    loop {
        let mut news = next_change(&mut rollouts, &mut labelled, &mut workers).await;
        // What follows looks at every Rollout, so it is done once for all the changes that come during a rest.
        tokio::select! {
            biased;
            () = async { loop { news |= next_change(&mut rollouts, &mut labelled, &mut workers).await } } => {}
            () = sleep_until(rested) => {}
        }
        let began = Instant::now();
        assign(&context, &rollouts.cache, &mut workers);
        shared.send_replace(
            rollouts
                .cache
                .synced
                .then(|| readable(&rollouts.cache).cloned().collect()),
        );
        let held = labelled
            .iter()
            .flat_map(|(kind, it, _)| orphans::held(*kind, &it.cache.store));
        context.held.send_replace(held.collect());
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
        rested = Instant::now() + LONGEST_REST.min(began.elapsed() * REST_PER_WORK);
    }
}

/// Whether the change could alter a decision. If cancelled, it has lost none.
async fn next_change(
    rollouts: &mut Watched,
    labelled: &mut [(Kind, Reflector<Labelled>, Reported)],
    workers: &mut Workers,
) -> bool {
    let of_workloads = labelled
        .iter_mut()
        .map(|(_, it, _)| it.next_change().boxed());
    select_all(of_workloads.chain([rollouts.next_change(workers).boxed()]))
        .await
        .0
}

fn readable(rollouts: &Cache<Entry>) -> impl Iterator<Item = &Arc<Rollout>> + Clone {
    rollouts
        .store
        .iter()
        .filter_map(|entry| entry.rollout.as_ref())
}

/// Gives each Rollout's worker, by UID, its latest assignment.
fn assign(context: &Arc<Context>, rollouts: &Cache<Entry>, workers: &mut Workers) {
    if !rollouts.synced {
        return;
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
    context.order.update(readable(rollouts));
    for assignment in assignments(readable(rollouts)) {
        let rollout = &assignment.rollout;
        if !workers.contains_key(&rollout.metadata.uid) {
            workers.insert(rollout.metadata.uid.clone(), start(context, rollout));
        }
        let inbox = &workers[&rollout.metadata.uid].inbox;
        if !inbox
            .borrow()
            .as_ref()
            .is_some_and(|known| assignment.repeats(known))
        {
            inbox.send_replace(Some(assignment));
        }
    }
}

fn start(context: &Arc<Context>, rollout: &Arc<Rollout>) -> Running {
    context
        .releases
        .send_if_modified(|all| all.note(rollout, &rollout.status, &[]));
    let (inbox, receiver) = watch::channel(None);
    let context = context.clone();
    let span = info_span!(
        "rollout",
        namespace = rollout.metadata.namespace,
        rollout = rollout.metadata.name
    );
    let worker = move || worker::run(context.clone(), receiver.clone());
    let mut task = JoinSet::new();
    task.spawn(restart::on_panic(worker).instrument(span));
    Running { inbox, task }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_worker_does_not_act_on_a_rollout_that_is_gone_or_unreadable_while_the_supervisor_rests()
     {
        let rollout = Arc::new(Rollout::default());
        let running = |uid: &str| {
            let assignment = assignments([&rollout].into_iter()).into_iter().next();
            let mut task = JoinSet::new();
            task.spawn(tokio::task::yield_now());
            let inbox = watch::Sender::new(assignment);
            (uid.to_owned(), Running { inbox, task })
        };
        let mut workers = Workers::from(["gone", "unreadable", "other"].map(running));
        let unreadable = Entry {
            uid: "unreadable".into(),
            version: 2,
            rollout: None,
        };

        tell(&Change::Delete("gone".into()), &mut workers);
        tell(&Change::Apply(unreadable), &mut workers);

        for (uid, mut it) in workers {
            let is_stopped = it.task.join_next().await.unwrap().is_err();
            let acts = !is_stopped && it.inbox.borrow().is_some();
            assert_eq!(acts, uid == "other", "{uid}");
        }
    }
}
