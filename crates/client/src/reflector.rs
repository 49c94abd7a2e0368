//! A watch, and the cache that it keeps.

use std::fmt::Debug;
use std::time::Duration;

use futures::future::OptionFuture;
use futures::stream::{self, BoxStream};
use futures::{FutureExt, StreamExt};
use kube::Api;
use kube::api::DynamicObject;
use kube::runtime::watcher::Config;
use serde::de::DeserializeOwned;
use tokio::sync::Semaphore;
use tokio::time::sleep;
use tracing::warn;
use tranche_planner::objects::Object;
use tranche_planner::worker::{Backoff, Cache, Change};

use crate::collection::is_status;
use crate::pacing::{LONGEST_TURN, turn, uptime};
use crate::watcher::list_and_watch;

/// The read timeout for a client, after which a connection that has gone silent is not used again.
/// It is longer than a watch lasts. Time in the pool counts too, so now and then a request fails
/// on a connection that was about to expire, and is tried again like any other.
pub const LONGEST_SILENCE: Duration = Duration::from_secs(40);

/// How many [queued](Changes::queued) lists run at once. To answer one, the API server may have to read every object in
/// the namespace, and it throttles a client that asks for hundreds together.
static LISTS: Semaphore = Semaphore::const_new(4);

pub trait Watched: Object + DeserializeOwned + Clone + Debug + Send + Sync + 'static {}
impl<T: Object + DeserializeOwned + Clone + Debug + Send + Sync + 'static> Watched for T {}

/// The changes to some objects. Any error starts over with [`Change::Init`] and a new list: a watch
/// that is quietly retrying would leave a cache that looks current and is not.
pub struct Changes<T>(BoxStream<'static, Change<T>>);

impl<T: Watched> Changes<T> {
    pub fn new(api: Api<DynamicObject>, config: Config) -> Self {
        Self(changes(api, config, None, false))
    }

    /// One of many watches, whose lists take turns.
    pub fn queued(api: Api<DynamicObject>, config: Config) -> Self {
        Self(changes(api, config, Some(&LISTS), false))
    }

    /// Likewise for a kind whose CRD may be missing. There are then no such objects.
    pub fn optional(api: Api<DynamicObject>, config: Config) -> Self {
        Self(changes(api, config, Some(&LISTS), true))
    }

    /// A watch of nothing.
    pub fn none() -> Self {
        Self(stream::pending().boxed())
    }

    /// If cancelled, it has taken nothing.
    pub async fn next(&mut self) -> Change<T> {
        match self.0.next().await {
            Some(change) => change,
            None => std::future::pending().await,
        }
    }
}

fn changes<T: Watched>(
    api: Api<DynamicObject>,
    config: Config,
    queue: Option<&'static Semaphore>,
    optional: bool,
) -> BoxStream<'static, Change<T>> {
    let url = api.resource_url().to_owned();
    let start = move |delay: Duration| {
        let events = list_and_watch::<T>(&api, &config);
        let in_turn = async move {
            sleep(delay).await;
            let mut turn = OptionFuture::from(queue.map(|queue| turn(queue, LONGEST_TURN))).await;
            events.inspect(move |event| {
                if matches!(event, Ok(Change::InitDone)) {
                    drop(turn.take());
                }
            })
        };
        in_turn.flatten_stream().boxed()
    };
    let state = (
        start(Duration::ZERO),
        start,
        url,
        Backoff::up_to(Duration::from_secs(10)),
    );
    stream::unfold(
        state,
        move |(mut events, start, url, mut backoff)| async move {
            let event = match events.next().await? {
                Ok(change) => change,
                Err(error) => {
                    warn!(%error, url, "watch failed");
                    let none = (optional && is_status(&error, 404)).then_some(Ok(Change::InitDone));
                    events = stream::iter(none)
                        .chain(start(backoff.extend(uptime())))
                        .boxed();
                    Change::Init
                }
            };
            Some((event, (events, start, url, backoff)))
        },
    )
    .boxed()
}

/// A cache with its own watch.
pub struct Reflector<T> {
    pub cache: Cache<T>,
    changes: Changes<T>,
}

impl<T: Watched> Reflector<T> {
    pub fn new(api: Api<DynamicObject>, config: Config) -> Self {
        Self {
            cache: Cache::default(),
            changes: Changes::new(api, config),
        }
    }

    /// A reflector of nothing.
    pub fn empty() -> Self {
        Self {
            cache: Cache::empty(),
            changes: Changes::none(),
        }
    }

    /// Takes in the next change, and says whether it [is news](Cache::apply). If cancelled, it has
    /// taken nothing.
    pub async fn next_change(&mut self) -> bool {
        let change = self.changes.next().await;
        self.cache.apply(change)
    }
}
