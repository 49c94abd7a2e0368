//! The I/O around one Rollout's [`Worker`], which makes every decision: its watches, its clock and
//! its requests.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use futures::future::OptionFuture;
use futures::{FutureExt, StreamExt, stream};
use jiff::Timestamp;
use kube::Client;
use kube::runtime::watcher::Config;
use tokio::sync::watch;
use tokio::time::{sleep, timeout};
use tracing::warn;
use tranche_api::{Kind, LogSource, Rollout};
use tranche_client::pacing::uptime;
use tranche_client::reflector::{AtRest, Changes};
use tranche_client::versions::Lists;
use tranche_planner::objects::{Node, Pod, Refusal, Revision, Workload};
use tranche_planner::view::cluster_rules::ClusterRules;
use tranche_planner::view::input::Installed;
use tranche_planner::view::other_releases::Releases;
use tranche_planner::worker::{Assignment, Cache, Command, RateLimiter, Request, Shared, Worker};

use crate::checks::prometheus::Prometheus;
use crate::checks::{Checks, Sources};
use crate::events::announce;
use crate::executor::Executor;
use crate::leader::Election;
use crate::metrics::METRICS;
use crate::notifier::Notifier;
use crate::optional_watches::OptionalWatches;
use crate::order::{Follower, Order};
use crate::orphans::Held;
use crate::probe::Probe;
use crate::saved_logs;
use crate::settings::{CheckSettings, NoticeSettings};
use crate::vouchers::Vouchers;
use crate::watches::{by_name, follow_at_rest};

/// Pod writes in flight at once.
const CONCURRENT_WRITES: usize = 16;
const LONGEST_PASS: Duration = Duration::from_secs(90);

/// What all workers share.
#[derive(Clone)]
pub struct Context {
    pub client: Client,
    pub election: Arc<Election>,
    pub prometheus: Arc<Prometheus>,
    pub notices: Arc<NoticeSettings>,
    pub checks: Arc<CheckSettings>,
    pub kinds: Vec<Kind>,
    pub stages_config: bool,
    pub secret_namespaces: Arc<[String]>,
    pub routes_traffic: bool,
    pub nodes: watch::Receiver<Cache<Node>>,
    pub critical_nodes: watch::Receiver<BTreeSet<String>>,
    /// Each worker keeps its own entry up to date.
    pub releases: watch::Sender<Releases>,
    pub rules: watch::Receiver<ClusterRules>,
    pub refusals: watch::Receiver<Cache<Refusal>>,
    pub status_writes: Arc<RateLimiter>,
    pub wrong_policy_account: watch::Receiver<Option<String>>,
    pub lists: Lists,
    pub vouchers: Vouchers,
    pub order: Order,
    /// As a watch of the whole cluster has it, which is never at rest.
    pub held: watch::Sender<Held>,
}

/// Empty while the watch of the Rollouts is broken.
pub type Inbox = watch::Receiver<Option<Assignment>>;

struct Driver {
    worker: Worker,
    context: Context,
    inbox: Inbox,
    /// Changes only with what [`Worker::follows_releases`] is about.
    releases: watch::Receiver<Releases>,
    order: Follower,
    at_rest: AtRest,
    workload: Changes<Workload>,
    pods: Changes<Pod>,
    revisions: Changes<Revision>,
    optional: OptionalWatches,
    probe: Probe,
    checks: Checks,
    notifier: Notifier,
}

/// Looks after one Rollout until its inbox is closed.
pub async fn run(context: Arc<Context>, mut inbox: Inbox) {
    let first = inbox.wait_for(Option::is_some).await.ok();
    let Some(rollout) = first.and_then(|it| Some(it.as_ref()?.rollout.clone())) else {
        return;
    };
    let mut driver = driver(Context::clone(&context), rollout, inbox);
    while driver.await_pass().await.is_some() {
        // Boxed, so that it takes no memory between passes.
        if timeout(LONGEST_PASS, driver.pass().boxed()).await.is_err() {
            warn!("the API server did not answer");
            driver.worker.abandon_pass(uptime());
        }
        driver.notifier.send_next(&driver.worker);
    }
}

fn driver(context: Context, rollout: Arc<Rollout>, mut inbox: Inbox) -> Driver {
    let subject = &rollout.spec.workload_ref;
    let managed = context.kinds.contains(&subject.kind);

    let webhooks = context
        .notices
        .webhooks
        .0
        .iter()
        .map(|it| (it.name.clone(), it.default));
    let installed = Installed {
        jobs: context.checks.jobs,
        secrets: context
            .secret_namespaces
            .contains(&rollout.metadata.namespace),
        prepare_node: context.checks.prepare_node,
        log_checks: context.checks.log_checks,
        endpoints: context
            .checks
            .endpoints
            .0
            .iter()
            .map(|it| it.name.clone())
            .collect(),
        prometheus: context.prometheus.is_set(),
        wrong_policy_account: context.wrong_policy_account.borrow().clone(),
    };
    let (held, key) = (
        context.held.subscribe(),
        (
            subject.kind,
            format!("{}/{}", rollout.metadata.namespace, subject.name),
        ),
    );
    let at_rest: AtRest = Arc::new(move || !held.borrow().contains(&key));
    inbox.mark_changed();
    Driver {
        workload: match managed {
            true => follow_at_rest(
                &context.client,
                &rollout,
                (subject.kind.api_version(), subject.kind.name()),
                by_name(&subject.name),
                &at_rest,
            ),
            false => Changes::none(),
        },
        pods: Changes::none(),
        revisions: Changes::none(),
        optional: OptionalWatches::default(),
        probe: Probe::new(&context.client, &context.vouchers, &rollout),
        checks: Checks::new(Sources {
            prometheus: context.prometheus.clone(),
            client: context.client.clone(),
            election: context.election.clone(),
            settings: context.checks.clone(),
            nodes: context.nodes.clone(),
            releases: context.releases.subscribe(),
        }),

        notifier: Notifier::new(context.notices.clone()),
        worker: Worker::new(rollout, managed)
            .staging_config(context.stages_config)
            .routing_traffic(context.routes_traffic)
            .notifying(webhooks)
            .with(installed),
        releases: context.releases.subscribe(),
        order: context.order.subscribe(),
        at_rest,
        context,
        inbox,
    }
}

impl Driver {
    /// Takes in changes until a pass is due, and then whatever else has arrived. `None` means stop.
    async fn await_pass(&mut self) -> Option<()> {
        loop {
            let wait = self
                .worker
                .next_pass()
                .map(|due| due.saturating_sub(uptime()));
            if wait.is_some_and(|wait| wait.is_zero()) {
                break;
            }
            tokio::select! {
                open = self.next_change() => open?,
                Some(()) = OptionFuture::from(wait.map(sleep)) => {}
            }
        }
        while let Some(open) = self.next_change().now_or_never() {
            open?;
        }
        Some(())
    }

    /// Gives the worker one change. If cancelled, it has taken nothing.
    async fn next_change(&mut self) -> Option<()> {
        let (worker, context) = (&mut self.worker, &mut self.context);
        tokio::select! {
            open = self.inbox.changed() => {
                open.ok()?;
                worker.assign(self.inbox.borrow_and_update().clone());
            }
            Some(()) = self.order.changed(worker), if !worker.rollout().spec.after.is_empty() => {
                self.order.tell(worker);
            }
            change = self.workload.next() => worker.workload_changed(change),
            change = self.pods.next() => worker.pod_changed(change),
            change = self.revisions.next() => worker.revision_changed(change),
            (watch, change) = self.optional.next() => worker.optional_changed(&watch, change),
            Ok(()) = context.nodes.changed(), if worker.follows_nodes() => worker.notify(),
            Ok(()) = context.rules.changed(), if worker.follows_rules() => worker.notify(),
            Ok(()) = self.releases.changed(), if worker.follows_releases() => worker.notify(),
            Ok(()) = context.refusals.changed(), if worker.follows_refusals() => worker.notify(),
            Ok(()) = context.wrong_policy_account.changed() => {
                worker.policy_account_changed(context.wrong_policy_account.borrow().clone());
            }
            Some(answer) = self.checks.next() => worker.answered(answer),
            Some(delivery) = self.notifier.next_done() => {
                announce(&context.client, worker.rollout(), Vec::from_iter(delivery.dropped));
                worker.notice_done(delivery.notice, delivery.webhook);
            }
            () = self.probe.advance(), if worker.probes() => worker.notify(),
        }
        Some(())
    }

    async fn pass(&mut self) {
        self.begin_pass();
        while let Some(command) = self.worker.next_command() {
            let (client, rollout) = (&self.context.client, self.worker.rollout());
            match command {
                Command::List(selector) => {
                    let (config, kind) = (
                        Config::default().labels(&selector),
                        rollout.spec.workload_ref.kind,
                    );
                    self.pods = follow_at_rest(
                        client,
                        rollout,
                        ("v1", "Pod"),
                        config.clone(),
                        &self.at_rest,
                    );
                    self.revisions = follow_at_rest(
                        client,
                        rollout,
                        ("apps/v1", kind.revisions()),
                        config,
                        &self.at_rest,
                    );
                }
                Command::Watch(watches) => {
                    self.optional
                        .follow(client, rollout, watches, &self.at_rest)
                }
                Command::Ask(requests) => self.checks.ask(rollout, requests),
                Command::Announce(events) => announce(client, rollout, events),
                Command::SaveLogs(request) if self.context.checks.save_logs => {
                    saved_logs::save(client, rollout, LogSource::Pods, request).await
                }
                Command::SaveLogs(_) => {}
                Command::Probe => self.probe.hurry(),
                Command::Send(requests) => self.send(&requests).await,
            }
        }
    }

    fn begin_pass(&mut self) {
        self.order.tell(&mut self.worker);
        if !self.worker.probes() {
            self.probe.start_over();
        }
        let (nodes, refusals) = (self.context.nodes.borrow(), self.context.refusals.borrow());
        let (critical_nodes, rules) = (
            self.context.critical_nodes.borrow(),
            self.context.rules.borrow(),
        );
        let (releases, rollout) = (
            self.context.releases.borrow(),
            self.worker.rollout().clone(),
        );
        let shared = Shared {
            nodes: &nodes,
            critical_nodes: &critical_nodes,
            other_releases: releases.beside(&rollout.metadata.uid),
            rules: &rules,
            refusals: &refusals.store,
            protection: self.probe.latest.as_ref(),

            status_writes: &self.context.status_writes,
        };
        let start = uptime();
        if self.worker.begin_pass(shared, Timestamp::now(), start) {
            let end = uptime();
            METRICS.planning.observe((end - start).as_secs_f64());
            self.worker.rest_after(end - start, end);
        }
        drop(releases);
        // Before the status is stored, or two releases that begin together could choose one node.
        let status = self.worker.intended_status();
        self.context
            .releases
            .send_if_modified(|all| all.note(&rollout, status, self.worker.budgets_in_use()));
    }

    async fn send(&mut self, requests: &[Request]) {
        let (rollout, workload) = (self.worker.rollout(), self.worker.workload());
        let Context {
            client,
            election,
            lists,
            ..
        } = &self.context;
        let executor = Executor::new(client, election.clone(), lists.clone(), rollout);
        let sends = requests
            .iter()
            .map(|request| executor.send(request, rollout, workload).boxed());
        let sends = stream::iter(sends.collect::<Vec<_>>());
        let mut sends = sends.buffered(CONCURRENT_WRITES).collect::<Vec<_>>();
        let mut has_probed = false;
        // A write may wait for a policy server that hangs, which is when the probe matters most.
        let outcomes = loop {
            tokio::select! {
                biased;
                outcomes = &mut sends => break outcomes,
                () = self.probe.advance(), if self.worker.probes() => has_probed = true,
            }
        };
        drop(sends);
        if has_probed {
            self.worker.notify();
        }
        for (request, outcome) in requests.iter().zip(outcomes) {
            self.worker.complete(request, outcome, uptime());
        }
    }
}
