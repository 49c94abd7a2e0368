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
pub use crate::watcher::AtRest;
use crate::watcher::list_and_watch;

/// The client's read timeout. A connection that is silent for this long is not used again. The timeout
/// is longer than the 30 s that a watch lasts over HTTP/1.
///
/// Idle time in the connection pool counts too. So a request occasionally fails on a connection that was
/// about to expire, and is retried like any other failed request.
pub const LONGEST_SILENCE: Duration = Duration::from_secs(40);

/// Limits how many [queued](Changes::queued) lists run at once. To answer a list, the API server may have to read every
/// object in the namespace. It also throttles a client that sends hundreds of lists together.
static LISTS: Semaphore = Semaphore::const_new(4);

pub trait Watched: Object + DeserializeOwned + Clone + Debug + Send + Sync + 'static {}
impl<T: Object + DeserializeOwned + Clone + Debug + Send + Sync + 'static> Watched for T {}

/// A stream of changes to some objects. After any error it starts over with [`Change::Init`] and a new
/// list, because a watch that retried quietly would leave a stale cache looking current.
pub struct Changes<T>(BoxStream<'static, Change<T>>);

impl<T: Watched> Changes<T> {
    pub fn new(api: Api<DynamicObject>, config: Config) -> Self {
        Self(changes(api, config, None, false, None))
    }

    /// A watch whose lists wait for a turn in `LISTS`. Use it for watches that are opened in large numbers.
    pub fn queued(api: Api<DynamicObject>, config: Config) -> Self {
        Self(changes(api, config, Some(&LISTS), false, None))
    }

    /// A queued watch that costs next to no request while it is at rest.
    pub fn resting(api: Api<DynamicObject>, config: Config, at_rest: &AtRest) -> Self {
        Self(changes(
            api,
            config,
            Some(&LISTS),
            false,
            Some(at_rest.clone()),
        ))
    }

    /// A queued watch of a kind whose CRD may not be installed. A missing CRD (404) is reported as an empty list.
    pub fn optional(api: Api<DynamicObject>, config: Config) -> Self {
        Self(changes(api, config, Some(&LISTS), true, None))
    }

    /// Like [`Self::optional`], but its lists wait for no other.
    pub fn optional_at_once(api: Api<DynamicObject>) -> Self {
        Self(changes(api, Config::default(), None, true, None))
    }

    /// A watch that never yields a change.
    pub fn none() -> Self {
        Self(stream::pending().boxed())
    }

    /// Waits for the next change. Cancelling the wait loses no change.
    pub async fn next(&mut self) -> Change<T> {
        if let Some(change) = self.0.next().await {
            return change;
        }
        std::future::pending().await
    }
}

fn changes<T: Watched>(
    api: Api<DynamicObject>,
    config: Config,
    queue: Option<&'static Semaphore>,
    optional: bool,
    at_rest: Option<AtRest>,
) -> BoxStream<'static, Change<T>> {
    let url = api.resource_url().to_owned();
    let start = move |delay: Duration| {
        let events = list_and_watch::<T>(&api, &config, at_rest.clone());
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
        Box::new(start),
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

    /// A reflector whose cache counts as synced and stays empty.
    pub fn empty() -> Self {
        Self {
            cache: Cache::empty(),
            changes: Changes::none(),
        }
    }

    /// Applies the next change to the cache, and returns whether it
    /// [could affect a decision](Cache::apply). Cancelling the wait loses no change.
    pub async fn next_change(&mut self) -> bool {
        let change = self.changes.next().await;
        self.cache.apply(change)
    }

    /// Applies changes until one could affect a decision.
    pub async fn next_news(&mut self) {
        while !self.next_change().await {}
    }
}
