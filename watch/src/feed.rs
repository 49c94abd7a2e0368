//! A watch, and the view that it keeps.

use std::fmt::Debug;
use std::time::Duration;

use futures::future::OptionFuture;
use futures::stream::{self, BoxStream};
use futures::{FutureExt, StreamExt};
use kube::Api;
use kube::runtime::watcher::{self, Event};
use serde::de::DeserializeOwned;
use tokio::sync::Semaphore;
use tokio::time::{Instant, sleep};
use tracing::warn;
use tranche_rollout::cluster::{Object, Store};

use crate::lean::Lean;
use crate::pacing::{Backoff, turn};

/// Objects per page of a list. A page is in memory whole, as JSON.
const PAGE: u32 = 100;

/// How many [queued](Feed::queued) lists run at once. To answer one, the API server may have to read every object in
/// the namespace, and it throttles a client that asks for hundreds together.
static LISTS: Semaphore = Semaphore::const_new(4);
/// A list that takes longer than this goes on, but no longer keeps another waiting.
const LONGEST_TURN: Duration = Duration::from_secs(5);

pub trait Watched: Object + DeserializeOwned + Clone + Debug + Send + Sync + 'static {}
impl<T: Object + DeserializeOwned + Clone + Debug + Send + Sync + 'static> Watched for T {}

/// The changes to some objects. Any error starts over with [`Event::Init`] and a fresh list: a
/// watch that is quietly retrying would leave a view that looks current and is not.
pub fn changes<T: Watched>(
    api: Api<Lean<T>>,
    config: watcher::Config,
) -> BoxStream<'static, Event<T>> {
    queued_changes(api, config, None)
}

fn queued_changes<T: Watched>(
    api: Api<Lean<T>>,
    config: watcher::Config,
    queue: Option<&'static Semaphore>,
) -> BoxStream<'static, Event<T>> {
    let url = api.resource_url().to_owned();
    let start = move |delay: Duration| {
        let events = watcher::watcher(api.clone(), config.clone().page_size(PAGE));
        let in_turn = async move {
            sleep(delay).await;
            let mut turn = OptionFuture::from(queue.map(|queue| turn(queue, LONGEST_TURN))).await;
            events.inspect(move |event| {
                if matches!(event, Ok(Event::InitDone)) {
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
    stream::unfold(state, |(mut events, start, url, mut backoff)| async move {
        let event = match events.next().await? {
            Ok(Event::Init) => Event::Init,
            Ok(Event::InitApply(lean)) => Event::InitApply(lean.object),
            Ok(Event::InitDone) => Event::InitDone,
            Ok(Event::Apply(lean)) => Event::Apply(lean.object),
            Ok(Event::Delete(lean)) => Event::Delete(lean.object),
            Err(error) => {
                warn!(%error, url, "watch failed");
                events = start(backoff.extend() - Instant::now());
                Event::Init
            }
        };
        Some((event, (events, start, url, backoff)))
    })
    .boxed()
}

#[derive(Debug)]
pub struct View<T> {
    pub store: Store<T>,
    /// Whether the store holds every object. Nothing is decided on a view that does not.
    pub whole: bool,
}

impl<T> Default for View<T> {
    fn default() -> Self {
        Self {
            store: Store::default(),
            whole: false,
        }
    }
}

impl<T: Object> View<T> {
    /// Whether absorbing `event` could change a decision. A node's heartbeat, for one, could not.
    pub fn is_news(&self, event: &Event<T>) -> bool {
        match event {
            Event::InitApply(_) => false,
            Event::Apply(object) => self
                .store
                .get(object.name())
                .is_none_or(|known| !object.predates(known) && !object.repeats(known)),
            Event::Init | Event::InitDone | Event::Delete(_) => true,
        }
    }

    pub fn absorb(&mut self, event: Event<T>) {
        match event {
            Event::Init => *self = Self::default(),
            Event::InitApply(object) | Event::Apply(object) => self.store.apply(object),
            Event::Delete(object) => self.store.remove(object.name()),
            Event::InitDone => self.whole = true,
        }
    }
}

/// A view with its own watch.
pub struct Feed<T> {
    pub view: View<T>,
    changes: BoxStream<'static, Event<T>>,
}

impl<T: Watched> Feed<T> {
    pub fn new(api: Api<Lean<T>>, config: watcher::Config) -> Self {
        Self {
            view: View::default(),
            changes: changes(api, config),
        }
    }

    /// One of many feeds, whose lists take turns.
    pub fn queued(api: Api<Lean<T>>, config: watcher::Config) -> Self {
        Self {
            view: View::default(),
            changes: queued_changes(api, config, Some(&LISTS)),
        }
    }

    /// A feed of nothing.
    pub fn empty() -> Self {
        Self {
            view: View {
                whole: true,
                ..View::default()
            },
            changes: stream::pending().boxed(),
        }
    }

    /// Takes in the next change. If cancelled, it has taken nothing.
    pub async fn advance(&mut self) {
        self.hear().await;
    }

    /// As [`Self::advance`], and says whether the change [is news](View::is_news).
    pub async fn hear(&mut self) -> bool {
        let Some(event) = self.changes.next().await else {
            return std::future::pending().await;
        };
        let news = self.view.is_news(&event);
        self.view.absorb(event);
        news
    }
}

#[cfg(test)]
mod tests {
    use tranche_rollout::cluster::Pod;

    use super::*;

    #[test]
    fn a_change_is_news_unless_it_is_old_or_alters_only_the_version() {
        let pod = |version| Pod {
            name: "agent".into(),
            version,
            ..Pod::default()
        };
        let news = |known: Pod, heard: Pod| {
            let mut view = View::default();
            view.absorb(Event::Apply(known));
            view.is_news(&Event::Apply(heard))
        };
        let restarted = |version| Pod {
            restarts: 1,
            ..pod(version)
        };

        assert!(View::default().is_news(&Event::Apply(pod(5))));
        assert!(news(pod(5), restarted(6)));
        assert!(news(
            pod(5),
            Pod {
                uid: "namesake".into(),
                ..pod(6)
            }
        ));
        assert!(news(pod(5).patched(), pod(5)), "a surge waits for this");
        assert!(!news(pod(5), pod(6)));
        assert!(!news(pod(5), restarted(4)));
        assert!(!news(pod(5).deleted(), pod(6).deleted()));
    }
}
