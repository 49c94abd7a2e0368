//! The I/O around [`review`]: keeps the Rollouts that the ClusterRolloutPolicies ask for, and reports on coverage.
//!
//! It shares nothing with the workers but the watch of the Rollouts. It writes no workload and no pod.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use futures::future::{OptionFuture, select_all};
use futures::{FutureExt, StreamExt, stream};
use jiff::Timestamp;
use kube::Client;
use kube::api::{DeleteParams, Patch, Preconditions};
use kube::runtime::watcher::Config;
use serde::de::IgnoredAny;
use serde_json::json;
use tokio::sync::watch;
use tokio::time::{Instant, sleep, sleep_until};
use tracing::{info, warn};
use tranche_api::{ClusterPolicy, ClusterPolicyStatus, Kind, Rollout};
use tranche_client::collection::{Collection, is_status};
use tranche_client::lean::api;
use tranche_client::reflector::Reflector;
use tranche_planner::config::trust::holds_trust;
use tranche_planner::coverage::Write;
use tranche_planner::coverage::objects::{Candidate, Installation, Namespace};
use tranche_planner::coverage::review::{self, Cluster, Place, Review};
use tranche_planner::objects::Content;
use tranche_planner::worker::Cache;
use tranche_protocol::names;

use crate::executor::describe;
use crate::leader::Election;
use crate::metrics::METRICS;

const CONCURRENT_REQUESTS: usize = 8;
/// A review looks at every workload, so the rest after one grows with its cost. A review of 1,000 workloads takes
/// a few milliseconds, and so is repeated about once a second, however many changes there are.
const REST_PER_REVIEW: u32 = 400;
const SHORTEST_REST: Duration = Duration::from_millis(50);
const LONGEST_REST: Duration = Duration::from_secs(2);
/// How long until a write that failed is tried again, and a ConfigMap that could not be read is looked for again.
const RETRY: Duration = Duration::from_secs(10);
const REREAD: Duration = Duration::from_secs(60);

/// Every Rollout, or `None` while their watch is broken.
pub type Rollouts = Option<Vec<Arc<Rollout>>>;

pub struct Keeper {
    client: Client,
    election: Arc<Election>,
    installation: Installation,
    policies: watch::Receiver<Cache<ClusterPolicy>>,
    rollouts: watch::Receiver<Rollouts>,
    namespaces: Option<Reflector<Namespace>>,
    workloads: HashMap<Kind, Reflector<Candidate>>,
    holds_trust: HashMap<Place, bool>,
    /// When to read again each ConfigMap that could be judged only by its name.
    reread_at: HashMap<Place, Instant>,
    refusals: HashMap<Place, String>,
    /// The last write of each Rollout, and until when the same write is not sent again.
    sent: HashMap<Place, (Write, Instant)>,
}

impl Keeper {
    pub fn new(
        client: Client,
        election: Arc<Election>,
        installation: Installation,
        policies: watch::Receiver<Cache<ClusterPolicy>>,
        rollouts: watch::Receiver<Rollouts>,
    ) -> Self {
        Self {
            client,
            election,
            installation,
            policies,
            rollouts,
            namespaces: None,
            workloads: HashMap::new(),
            holds_trust: HashMap::new(),
            reread_at: HashMap::new(),
            refusals: HashMap::new(),
            sent: HashMap::new(),
        }
    }

    pub async fn run(mut self) {
        loop {
            let started = Instant::now();
            let review = self.review();
            let rest = (started.elapsed() * REST_PER_REVIEW).clamp(SHORTEST_REST, LONGEST_REST);
            let wake = OptionFuture::from(review.map(|review| self.carry_out(review)))
                .await
                .flatten();
            tokio::select! {
                () = self.next_change() => {}
                Some(()) = OptionFuture::from(wake.map(sleep_until)) => {}
            }
            // Take in whatever else comes during the rest, so that one review covers a burst of changes.
            tokio::select! {
                () = sleep(rest) => {}
                () = async { loop { self.next_change().await } } => {}
            }
        }
    }

    /// Waits for a change that could alter a review. If cancelled, it has lost none.
    async fn next_change(&mut self) {
        let mut changes = vec![
            self.policies.changed().map(drop).boxed(),
            self.rollouts.changed().map(drop).boxed(),
        ];
        changes.extend(self.namespaces.iter_mut().map(|it| it.next_news().boxed()));
        changes.extend(self.workloads.values_mut().map(|it| it.next_news().boxed()));
        select_all(changes).await;
    }

    /// `None` until every cache that a review needs is synced.
    fn review(&mut self) -> Option<Review> {
        let (policies, rollouts) = (
            self.policies.borrow_and_update(),
            self.rollouts.borrow_and_update(),
        );
        let rollouts = rollouts.as_deref().filter(|_| policies.synced)?;
        let follow = |api_version, kind| api(&self.client, None, api_version, kind);
        let kinds = review::kinds(&self.installation, &policies.store, rollouts);
        self.workloads.retain(|kind, _| kinds.contains(kind));
        for kind in &kinds {
            (self.workloads.entry(*kind)).or_insert_with(|| {
                Reflector::new(follow(kind.api_version(), kind.name()), Config::default())
            });
        }
        let none = Cache::empty();
        let namespaces = match policies.store.iter().next() {
            Some(_) => {
                &(self.namespaces.get_or_insert_with(|| {
                    Reflector::new(follow("v1", "Namespace"), Config::default())
                }))
                .cache
            }
            None => {
                self.namespaces = None;
                &none
            }
        };
        let workloads = kinds.iter().map(|kind| {
            let cache = &self.workloads.get(kind)?.cache;
            cache.synced.then_some((*kind, &cache.store))
        });
        let cluster = Cluster {
            installation: &self.installation,
            policies: &policies.store,
            namespaces: namespaces.synced.then_some(&namespaces.store)?,
            workloads: workloads.collect::<Option<_>>()?,
            rollouts,
            holds_trust: &self.holds_trust,
            refusals: &self.refusals,
        };
        Some(review::review(&cluster, Timestamp::now()))
    }

    /// Sends what the review asks for, and says when to review again if nothing changes.
    async fn carry_out(&mut self, review: Review) -> Option<Instant> {
        METRICS.unprotected.send_replace(review.unprotected);
        let mut retry_status = None;
        for (name, status) in review.statuses {
            if let Err(error) = self.store_status(&name, status).await {
                warn!(
                    policy = name,
                    error = describe(&error),
                    "cannot store the status"
                );
                retry_status = Some(Instant::now() + RETRY);
            }
        }
        self.holds_trust
            .retain(|place, _| review.config_maps.contains(place));
        self.reread_at
            .retain(|place, _| review.config_maps.contains(place));
        let now = Instant::now();
        let unread = review.config_maps.into_iter().filter(|it| {
            !self.holds_trust.contains_key(it)
                || self.reread_at.get(it).is_some_and(|at| *at <= now)
        });
        let has_read = self.read(unread.collect()).await;
        self.write(review.writes).await;
        let planned = review.wake.map(|at| {
            Instant::now()
                + Duration::try_from(at.duration_since(Timestamp::now())).unwrap_or_default()
        });
        let retries = self
            .sent
            .values()
            .map(|(_, until)| until)
            .chain(self.reread_at.values());
        retries
            .copied()
            .chain(planned)
            .chain(retry_status)
            .chain(has_read.then_some(now))
            .min()
    }

    /// Finds out which of these ConfigMaps hold certificates, and says whether there were any to read.
    async fn read(&mut self, places: Vec<Place>) -> bool {
        let (client, has_work) = (&self.client, !places.is_empty());
        let reads = places.into_iter().map(|place| async move {
            let content = Collection::new(client, Some(&place.0), "v1", "ConfigMap")
                .get::<Content>(&place.1)
                .await;
            let verdict = holds_trust(&place.1, content.as_ref().ok());
            (place, verdict, content.is_ok())
        });
        let mut reads = stream::iter(reads).buffer_unordered(CONCURRENT_REQUESTS);
        while let Some((place, verdict, was_read)) = reads.next().await {
            match was_read {
                true => self.reread_at.remove(&place),
                false => self
                    .reread_at
                    .insert(place.clone(), Instant::now() + REREAD),
            };
            self.holds_trust.insert(place, verdict);
        }
        has_work
    }

    /// Sends each write, unless it has just been sent and the watch has yet to show it.
    async fn write(&mut self, writes: Vec<Write>) {
        let mut refused = std::mem::take(&mut self.refusals);
        let (mut before, now, mut due) =
            (std::mem::take(&mut self.sent), Instant::now(), Vec::new());
        for write in writes {
            let place = (write.place().0.to_owned(), write.place().1.to_owned());
            self.refusals.extend(refused.remove_entry(&place));
            match before
                .remove(&place)
                .filter(|(sent, until)| *sent == write && now < *until)
            {
                Some(sent) => _ = self.sent.insert(place, sent),
                None => due.push((place, write)),
            }
        }
        let (client, election) = (&self.client, &self.election);
        let sends =
            due.into_iter()
                .take_while(|_| election.leads())
                .map(|(place, write)| async move {
                    let outcome = send(client, &write).await;
                    (place, write, outcome)
                });
        let mut sends = stream::iter(sends).buffer_unordered(CONCURRENT_REQUESTS);
        while let Some((place, write, outcome)) = sends.next().await {
            let ((namespace, rollout), action) = (&place, write.name());
            let result = match outcome {
                Ok(()) => {
                    info!(action, namespace, rollout, "done");
                    self.refusals.remove(&place);
                    "ok"
                }
                Err(error) if is_status(&error, 404) || is_status(&error, 409) => "conflict",
                Err(error) => {
                    warn!(
                        action,
                        namespace,
                        rollout,
                        error = describe(&error),
                        "write failed"
                    );
                    self.refusals.insert(place.clone(), describe(&error));
                    self.rollouts.mark_changed();
                    "error"
                }
            };
            METRICS
                .writes
                .get_or_create(&[("action", action), ("result", result)])
                .inc();
            self.sent.insert(place, (write, Instant::now() + RETRY));
        }
    }

    async fn store_status(&self, name: &str, status: ClusterPolicyStatus) -> kube::Result<()> {
        let stored = self
            .policies
            .borrow()
            .store
            .get(name)
            .filter(|it| it.status != status)
            .map(|it| it.metadata.resource_version);
        let Some(version) = stored.filter(|_| self.election.leads()) else {
            return Ok(());
        };
        let operations = json!([
            {"op": "replace", "path": "/metadata/resourceVersion", "value": version.to_string()},
            {"op": "add", "path": "/status", "value": status},
        ]);
        let patch =
            Patch::Json(serde_json::from_value(operations).map_err(kube::Error::SerdeError)?);
        let policies = Collection::new(&self.client, None, names::API_VERSION, ClusterPolicy::KIND);
        match policies.patch_status::<IgnoredAny>(name, &patch).await {
            // The watch is about to deliver the newer policy, which causes another review.
            Err(error) if is_status(&error, 404) || is_status(&error, 409) => Ok(()),
            outcome => outcome.map(drop),
        }
    }
}

async fn send(client: &Client, write: &Write) -> kube::Result<()> {
    let (namespace, name) = write.place();
    let rollouts = Collection::new(client, Some(namespace), names::API_VERSION, "Rollout");
    match write {
        Write::Create { object, .. } => rollouts.create::<IgnoredAny>(object).await.map(drop),
        Write::Patch { operations, .. } => {
            let patch = Patch::Json(
                serde_json::from_value(operations.clone()).map_err(kube::Error::SerdeError)?,
            );
            rollouts
                .patch::<IgnoredAny>(name, names::MANAGER, &patch)
                .await
                .map(drop)
        }
        Write::Delete { uid, .. } => {
            let only = Preconditions {
                uid: Some(uid.clone()),
                resource_version: None,
            };
            rollouts
                .delete(name, &DeleteParams::default().preconditions(only))
                .await
        }
    }
}
