//! The cluster-wide watches, and one worker per Rollout.

use std::collections::HashMap;
use std::sync::Arc;

use futures::future::{OptionFuture, select_all};
use futures::{FutureExt, StreamExt};
use kube::Client;
use kube::runtime::watcher::Config;
use serde::Deserialize;
use serde_json::Value;
use tokio::sync::watch;
use tokio::task::JoinSet;
use tracing::{Instrument, error, info_span};
use tranche_rollout::api::{Kind, Rollout};
use tranche_rollout::cluster::{Meta, Node, Object};
use tranche_rollout::names;
use tranche_watch::feed::{self, Feed, View};
use tranche_watch::lean::api;

use crate::leader::Election;
use crate::metrics::METRICS;
use crate::orphans::{Labelled, Told};
use crate::prometheus::Prometheus;
use crate::refusals::{self, Refusal};
use crate::worker::{Assignment, Context, Worker};

/// A Rollout by UID. One that cannot be read is logged and left out, as failing the whole watch
/// for it would stall the others.
#[derive(Debug, Clone, Deserialize)]
#[serde(try_from = "Value")]
pub struct Entry {
    uid: String,
    version: u64,
    pub rollout: Option<Arc<Rollout>>,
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

/// Runs until it is dropped, which stops every worker.
pub async fn run(
    client: Client,
    election: Arc<Election>,
    prometheus: Arc<Prometheus>,
    kinds: &[Kind],
) {
    let (nodes, refusals) = (
        watch::Sender::new(View::<Node>::default()),
        watch::Sender::new(View::<Refusal>::default()),
    );
    let context = Context {
        client: client.clone(),
        election,
        prometheus,
        kinds: kinds.into(),
        nodes: nodes.subscribe(),
        refusals: refusals.subscribe(),
        ration: Arc::default(),
    };
    let follow_nodes =
        feed::changes(api(&client, None, "v1", "Node"), Config::default()).for_each(|event| {
            nodes.send_if_modified(|view| {
                let news = view.is_news(&event);
                view.absorb(event);
                news
            });
            std::future::ready(())
        });
    let follow_refusals = feed::changes(
        api(&client, None, "v1", "Event"),
        Config::default().fields(refusals::SELECTOR),
    )
    .for_each(|event| {
        refusals.send_modify(|view| view.absorb(event));
        std::future::ready(())
    });
    let follow_nodes = OptionFuture::from(kinds.contains(&Kind::DaemonSet).then_some(follow_nodes));
    tokio::join!(follow_nodes, follow_refusals, supervise(context));
}

async fn supervise(context: Context) {
    let client = &context.client;
    let mut rollouts = Feed::<Entry>::new(
        api(client, None, names::API_VERSION, "Rollout"),
        Config::default(),
    );
    let opted_in = |kind: &Kind| {
        Feed::<Labelled>::new(
            api(client, None, "apps/v1", kind.name()),
            Config::default().labels(names::ROLLOUT_LABEL),
        )
    };
    let mut labelled: Vec<_> = context
        .kinds
        .iter()
        .map(|kind| (*kind, opted_in(kind), Told::default()))
        .collect();
    let mut inboxes = HashMap::<String, watch::Sender<Option<Assignment>>>::new();
    let mut workers = JoinSet::new();
    loop {
        let news = tokio::select! {
            news = rollouts.hear() => {
                assign(&context, &rollouts.view, &mut inboxes, &mut workers);
                news
            }
            news = select_all(labelled.iter_mut().map(|(_, feed, _)| feed.hear().boxed())).map(|(news, ..)| news) => news,
            Some(ended) = workers.join_next() => {
                if let Err(error) = ended {
                    error!(%error, "a worker failed; it starts again when a Rollout next changes");
                }
                false
            }
        };
        for (kind, feed, told) in labelled
            .iter_mut()
            .filter(|(_, feed, _)| news && feed.view.whole && rollouts.view.whole)
        {
            told.tell(
                client,
                *kind,
                &feed.view.store,
                readable(&rollouts.view).map(Arc::as_ref),
            );
        }
    }
}

fn readable(rollouts: &View<Entry>) -> impl Iterator<Item = &Arc<Rollout>> {
    rollouts
        .store
        .iter()
        .filter_map(|entry| entry.rollout.as_ref())
}

/// Gives each Rollout's worker its latest assignment. A worker ends when its inbox is dropped.
fn assign(
    context: &Context,
    rollouts: &View<Entry>,
    inboxes: &mut HashMap<String, watch::Sender<Option<Assignment>>>,
    workers: &mut JoinSet<()>,
) {
    if !rollouts.whole {
        return inboxes
            .values()
            .for_each(|inbox| drop(inbox.send_replace(None)));
    }
    inboxes.retain(|uid, inbox| {
        !inbox.is_closed()
            && rollouts
                .store
                .get(uid)
                .is_some_and(|entry| entry.rollout.is_some())
    });
    METRICS
        .rollouts
        .send_replace(readable(rollouts).cloned().collect());
    let mut rulers = HashMap::<_, &Rollout>::new();
    for rollout in readable(rollouts) {
        let ruler = rulers
            .entry((&rollout.metadata.namespace, &rollout.spec.workload_ref))
            .or_insert(rollout);
        if rollout.outranks(ruler) {
            *ruler = rollout;
        }
    }
    for rollout in readable(rollouts) {
        let meta = &rollout.metadata;
        let ruler = rulers.get(&(&meta.namespace, &rollout.spec.workload_ref));
        let rival = ruler
            .map(|ruler| &ruler.metadata.name)
            .filter(|name| **name != meta.name);
        let inbox = inboxes.entry(meta.uid.clone()).or_insert_with(|| {
            let (inbox, receiver) = watch::channel(None);
            let span = info_span!("rollout", namespace = meta.namespace, rollout = meta.name);
            workers.spawn(
                Worker::new(context.clone(), rollout.clone(), receiver)
                    .run()
                    .instrument(span),
            );
            inbox
        });
        let known = inbox.borrow().as_ref().is_some_and(|known| {
            Arc::ptr_eq(&known.rollout, rollout) && known.rival.as_ref() == rival
        });
        if !known {
            inbox.send_replace(Some(Assignment {
                rollout: rollout.clone(),
                rival: rival.cloned(),
            }));
        }
    }
}
