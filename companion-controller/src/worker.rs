//! One Rollout's loop: watch, plan, store the status, act.
//!
//! A worker owns its caches and takes in no watch event while a pass is writing, so a pass sees
//! one consistent view, and the replies to its writes are in place before the next.

use std::sync::Arc;
use std::time::Duration;

use futures::{FutureExt, StreamExt, stream};
use jiff::Timestamp;
use kube::Client;
use kube::runtime::watcher::Config;
use tokio::sync::watch;
use tokio::time::{Instant, sleep_until, timeout};
use tracing::warn;
use tranche_rollout::adapter::{self, Objects};
use tranche_rollout::api::{Kind, Rollout, Status};
use tranche_rollout::cluster::{Node, Pod, Revision, Workload};
use tranche_rollout::names;
use tranche_rollout::plan::{Action, Plan, plan};
use tranche_rollout::snapshot::Snapshot;
use tranche_watch::feed::{Feed, View};
use tranche_watch::pacing::Backoff;

use crate::act::{Error, Hands, Written};
use crate::checker::Checker;
use crate::events;
use crate::figures::{Due, Figures, Ration};
use crate::leader::Election;
use crate::metrics::METRICS;
use crate::probe::Probe;
use crate::prometheus::Prometheus;
use crate::refusals::{self, Refusal};
use crate::restraint::{Holdups, LONGEST_BACKOFF, Rest, rest_after_resize};

/// Pod writes in flight at once, and per pass: a large batch still notices a pause or an abort.
const CONCURRENT_WRITES: usize = 16;
const WRITES_PER_PASS: usize = 128;
const LONGEST_PASS: Duration = Duration::from_secs(90);

/// What all workers share.
#[derive(Clone)]
pub struct Context {
    pub client: Client,
    pub election: Arc<Election>,
    pub prometheus: Arc<Prometheus>,
    pub kinds: Vec<Kind>,
    pub nodes: watch::Receiver<View<Node>>,
    pub refusals: watch::Receiver<View<Refusal>>,
    pub ration: Arc<Ration>,
}

#[derive(Clone)]
pub struct Assignment {
    pub rollout: Arc<Rollout>,
    pub rival: Option<String>,
}

pub struct Worker {
    context: Context,
    /// Empty while the Rollout watch is broken.
    inbox: watch::Receiver<Option<Assignment>>,
    /// The later of what the watch delivered and what we wrote.
    rollout: Arc<Rollout>,
    hands: Hands,
    /// Whether we may watch this kind of workload at all.
    managed: bool,
    workload: Feed<Workload>,
    /// The selector that `pods` and `revisions` are watched by.
    selector: String,
    pods: Feed<Pod>,
    revisions: Feed<Revision>,
    probe: Probe,
    checker: Checker,
    holdups: Holdups,
    figures: Figures,
    rest: Rest,
    /// Whether the last pass lost a write to a later version. Any version is then worth a pass.
    outdated: bool,
    wake: Option<Instant>,
    rest_until: Instant,
}

impl Worker {
    pub fn new(
        context: Context,
        rollout: Arc<Rollout>,
        inbox: watch::Receiver<Option<Assignment>>,
    ) -> Self {
        let hands = Hands::new(&context.client, context.election.clone(), &rollout);
        let managed = context.kinds.contains(&rollout.spec.workload_ref.kind);
        let by_name =
            Config::default().fields(&format!("metadata.name={}", rollout.spec.workload_ref.name));
        Self {
            workload: if managed {
                Feed::queued(hands.workloads.clone(), by_name)
            } else {
                Feed::empty()
            },
            managed,
            selector: String::new(),
            pods: Feed::empty(),
            revisions: Feed::empty(),
            probe: Probe::new(&context.client, &rollout),
            checker: Checker::new(context.prometheus.clone()),
            holdups: Holdups::default(),
            figures: Figures::default(),
            rest: Rest::default(),
            outdated: false,
            wake: None,
            rest_until: Instant::now(),
            context,
            inbox,
            rollout,
            hands,
        }
    }

    pub async fn run(mut self) {
        let mut backoff = Backoff::up_to(LONGEST_BACKOFF);
        while self.gather().await.is_some() {
            let outcome = timeout(LONGEST_PASS, self.pass())
                .await
                .unwrap_or_else(|_| {
                    self.forget_pods();
                    Err(Error::Unknown("the API server did not answer".into()))
                });
            if let Err(error @ (Error::Refused(_) | Error::Unknown(_))) = outcome {
                warn!(%error, "pass failed");
                self.rest_until = backoff.extend();
                self.wake_at(self.rest_until);
            }
        }
    }

    /// Waits for a reason to plan, then takes in whatever else has arrived. `None` means stop.
    async fn gather(&mut self) -> Option<()> {
        match self.wake.take() {
            Some(wake) => {
                tokio::select! { open = self.await_news() => open?, () = sleep_until(wake) => {} }
            }
            None => self.await_news().await?,
        }
        while Instant::now() < self.rest_until {
            let rested = sleep_until(self.rest_until);
            tokio::select! { open = self.await_news() => open?, () = rested => {} }
        }
        while let Some(open) = self.await_news().now_or_never() {
            open?;
        }
        Some(())
    }

    async fn await_news(&mut self) -> Option<()> {
        while !(self.take_in().await? || self.outdated) {}
        Some(())
    }

    /// Takes in one change, and says whether it could change the plan.
    async fn take_in(&mut self) -> Option<bool> {
        let probing = self
            .workload()
            .is_some_and(|workload| workload.label.is_some())
            && !self.rollout.spec.disabled;
        let on_nodes = self.on_nodes();
        let releasing = self.rollout.status.release.is_some();
        tokio::select! {
            open = self.inbox.changed() => open.ok()?,
            open = self.context.nodes.changed(), if on_nodes => open.ok()?,
            open = self.context.refusals.changed(), if releasing => open.ok()?,
            news = self.workload.hear() => return Some(news),
            news = self.pods.hear() => return Some(news),
            news = self.revisions.hear() => return Some(news),
            () = self.checker.advance() => {}
            () = self.probe.advance(), if probing => {}
        }
        Some(true)
    }

    fn workload(&self) -> Option<&Workload> {
        self.workload.view.store.iter().next()
    }

    fn on_nodes(&self) -> bool {
        self.managed && self.rollout.spec.workload_ref.kind == Kind::DaemonSet
    }

    fn wake_at(&mut self, instant: Instant) {
        self.wake = Some(self.wake.map_or(instant, |wake| wake.min(instant)));
    }

    /// Makes the next pass list the pods again.
    fn forget_pods(&mut self) {
        (self.selector, self.pods, self.revisions) = (String::new(), Feed::empty(), Feed::empty());
        self.wake_at(Instant::now());
    }

    fn follow_selector(&mut self) {
        let selector = match self.rollout.status.selector.as_str() {
            "" => self
                .workload()
                .map(|workload| workload.selector.to_string())
                .unwrap_or_default(),
            stored => stored.to_owned(),
        };
        if self.managed && !selector.is_empty() && selector != self.selector {
            let config = Config::default().labels(&selector);
            self.pods = Feed::queued(self.hands.pods.clone(), config.clone());
            self.revisions = Feed::queued(self.hands.revisions.clone(), config);
            self.selector = selector;
        }
    }

    async fn pass(&mut self) -> Result<(), Error> {
        let Some(Assignment { rollout, rival }) = self.inbox.borrow().clone() else {
            return Ok(());
        };
        self.learn(Written::Rollout(rollout));
        if !self.rollout.has_finalizer() {
            if self.rollout.metadata.deletion_timestamp.is_some() {
                return Ok(());
            }
            if rival.is_none() {
                self.rollout = self.hands.set_finalizer(&self.rollout, true).await?;
            }
        }
        self.follow_selector();
        let start = Instant::now();
        let Some(Plan {
            status,
            actions,
            events,
            wake,
            queries,
        }) = self.plan(rival.as_deref())
        else {
            return Ok(());
        };
        METRICS.planning.observe(start.elapsed().as_secs_f64());
        self.rest_until = Instant::now() + self.rest.after(start.elapsed());
        if let Some(wake) = wake {
            let delay =
                Duration::try_from(wake.duration_since(Timestamp::now())).unwrap_or_default();
            self.wake_at(Instant::now() + delay);
        }

        let ration = &self.context.ration;
        match self
            .figures
            .due(&self.rollout.status, status, ration, Instant::now())
        {
            Due::At(due) => self.wake_at(due),
            Due::Now(status) => self.store(&status).await?,
            Due::Never => {}
        }
        self.checker.ask(queries);
        if events.iter().any(|event| event.reason == "UnheldChange") {
            self.probe.hurry();
        }
        let meta = &self.rollout.metadata;
        let regarding = events::reference(
            names::API_VERSION,
            "Rollout",
            &meta.namespace,
            &meta.name,
            &meta.uid,
        );
        events::publish(&self.context.client, &regarding, events);
        self.act(actions).await
    }

    /// Fails only if the pass must not go on to act.
    async fn store(&mut self, status: &Status) -> Result<(), Error> {
        let stored = self.hands.store_status(&self.rollout, status).await;
        count("status", &stored);
        match stored {
            Ok(rollout) => (self.rollout, self.figures) = (rollout, Figures::default()),
            Err(error @ (Error::Refused(_) | Error::Unknown(_)))
                if !self.rollout.status.decides_differently(status) =>
            {
                warn!(%error, "cannot store the figures");
                let again = self.figures.postpone(Instant::now());
                self.wake_at(again);
            }
            Err(error) => return Err(error),
        }
        Ok(())
    }

    fn plan(&self, rival: Option<&str>) -> Option<Plan> {
        let nodes = self.context.nodes.borrow();
        if !((nodes.whole || !self.on_nodes())
            && self.workload.view.whole
            && self.pods.view.whole
            && self.revisions.view.whole)
        {
            return None;
        }
        let objects = Objects {
            workload: self.workload(),
            revisions: &self.revisions.view.store,
            pods: &self.pods.view.store,
            nodes: &nodes.store,
        };
        let status = &self.rollout.status;
        let refusal = status.release.as_ref().and_then(|release| {
            refusals::latest(
                &self.context.refusals.borrow().store,
                |uid| {
                    uid == status.workload_uid
                        || self
                            .revisions
                            .view
                            .store
                            .iter()
                            .any(|revision| revision.uid == uid)
                },
                release.started_at,
            )
        });
        let snapshot = Snapshot {
            rival,
            unmanaged: !self.managed,
            protection: self.probe.latest.as_ref(),
            refusal: refusal.as_deref(),
            samples: self.checker.samples(),
            last_error: self.holdups.error(),
            ..adapter::snapshot(&self.rollout, objects)
        };
        let rollout = self.rollout.with_figures(self.figures.unstored());
        Some(plan(&rollout, &snapshot, Timestamp::now()))
    }

    async fn act(&mut self, mut actions: Vec<Action>) -> Result<(), Error> {
        self.outdated = false;
        if let Some(wake) = self.holdups.sift(&mut actions) {
            self.wake_at(wake);
        }
        actions.truncate(WRITES_PER_PASS);
        let workload = self.workload();
        if let Some(workload) = workload.filter(|_| actions.iter().any(Action::moves_pods)) {
            self.hands.confirm(workload).await?;
        }
        actions.sort_by_key(|action| action.pod().is_none());
        let (on_pods, in_order) =
            actions.split_at(actions.partition_point(|action| action.pod().is_some()));
        let writes: Vec<_> = on_pods
            .iter()
            .map(|action| self.hands.perform(action, &self.rollout, workload))
            .collect();
        let mut outcomes: Vec<_> = stream::iter(writes)
            .buffered(CONCURRENT_WRITES)
            .collect()
            .await;
        for action in in_order {
            let outcome = self.hands.perform(action, &self.rollout, workload).await;
            let failed = outcome.is_err();
            outcomes.push(outcome);
            // A set may shrink only because the one before it has grown.
            if failed && action.moves_pods() {
                break;
            }
        }
        let mut doubt = false;
        for (action, outcome) in actions.iter().zip(outcomes) {
            doubt |= action.moves_pods() && matches!(outcome, Err(Error::Unknown(_)));
            self.settle(action, outcome);
        }
        if actions
            .iter()
            .any(|action| matches!(action, Action::Resize(_)))
        {
            let rested = Instant::now() + rest_after_resize(&self.revisions.view.store);
            self.rest_until = self.rest_until.max(rested);
        }
        if doubt {
            self.forget_pods();
        }
        Ok(())
    }

    fn settle(&mut self, action: &Action, outcome: Result<Written, Error>) {
        count(action.name(), &outcome);
        let error = match outcome {
            Err(Error::Stale) => {
                self.outdated = true;
                return;
            }
            Err(error) => Some(error.to_string()),
            Ok(written) => {
                self.learn(written);
                None
            }
        };
        self.wake_at(Instant::now());

        if let Some(error) = &error {
            warn!(
                action = action.name(),
                pod = action.pod().map(|pod| &pod.name),
                error,
                "write failed"
            );
        }
        if *action == Action::Label || (error.is_some() && *action == Action::Restore) {
            self.probe.hurry();
        }
        self.holdups.note(action, error);
    }

    fn learn(&mut self, written: Written) {
        match written {
            Written::Pod(pod) => self.pods.view.store.apply(pod),
            Written::Revision(revision) => self.revisions.view.store.apply(revision),
            Written::Workload(workload) => self.workload.view.store.apply(*workload),
            Written::Rollout(rollout)
                if rollout.metadata.resource_version > self.rollout.metadata.resource_version =>
            {
                if rollout.metadata.generation != self.rollout.metadata.generation {
                    self.holdups = Holdups::default();
                    self.probe.hurry();
                }
                // A write whose reply was lost may hold later figures than ours.
                if rollout.status != self.rollout.status {
                    self.figures = Figures::default();
                }
                self.rollout = rollout;
            }
            Written::Rollout(_) => {}
        }
    }
}

fn count<T>(action: &'static str, outcome: &Result<T, Error>) {
    let result = match outcome {
        Ok(_) => "ok",
        Err(Error::Stale) => "conflict",
        Err(_) => "error",
    };
    METRICS
        .writes
        .get_or_create(&[("action", action), ("result", result)])
        .inc();
}
