//! Lists of names and versions, shared among the workers that wait for one.
//!
//! Whatever its selector, a list has the API server go through the whole namespace. Before Kubernetes
//! 1.31, or with an etcd that cannot report a watch's progress, it reads and decodes all of it from etcd.
//! With a list for each, the cost of many releases in one namespace would grow as their square.

mod request;
mod selectors;

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Mutex, PoisonError, Weak};
use std::time::Duration;

use kube::Client;
use kube::api::DynamicObject;
use kube::core::Resource;
use tokio::sync::{Semaphore, oneshot};
use tokio::time::{sleep, timeout};
use tranche_rollout::worker::Versions;

use self::selectors::{Form, Values};
use crate::lean::resource;
use crate::pacing::{turn, uptime};

/// These lists mostly wait for the API server's cache to be known as current, so many run at once.
static LISTS: Semaphore = Semaphore::const_new(32);
const LONGEST_TURN: Duration = Duration::from_secs(5);
/// With the wait for a turn. Its worker can do nothing else meanwhile.
const PATIENCE: Duration = Duration::from_secs(10);
/// Those who ask during a list wait a multiple of its time, so that more can join them. A queue ends
/// with its last list, so a lone release never waits.
const REST_FACTOR: u32 = 8;
const LONGEST_REST: Duration = Duration::from_millis(1500);

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Request(#[from] kube::Error),
    #[error(transparent)]
    Read(#[from] std::io::Error),
    #[error(transparent)]
    Decode(#[from] prost::DecodeError),
    #[error("the answer is no list of metadata")]
    Unexpected,
    #[error("it took too long")]
    Late,
    #[error("a list that it shared with another Rollout failed")]
    Shared,
}

/// The queues that someone waits in, by the collection's path and the selector's form.
#[derive(Default)]
pub struct Lists(Mutex<BTreeMap<(String, Form), Weak<Queue>>>);

#[derive(Default)]
struct Queue {
    waiting: Mutex<Vec<(Values, oneshot::Sender<Versions>)>>,
    /// When the next list may begin. Whoever holds it lists for those who are waiting by then.
    next_list: tokio::sync::Mutex<Duration>,
}

impl Lists {
    /// The objects of a built-in kind that match `selector`, by a list that begins after this call.
    pub async fn versions(
        &self,
        client: &Client,
        namespace: &str,
        (api_version, kind): (&str, &str),
        selector: &str,
    ) -> Result<Versions, Error> {
        let path = DynamicObject::url_path(&resource(api_version, kind), Some(namespace));
        let (form, values) = selectors::split(selector);
        let (queue, (reply, mut answer)) = (self.queue(&path, &form), oneshot::channel());
        locked(&queue.waiting).push((values, reply));
        let answered = async {
            loop {
                tokio::select! {
                    biased;
                    versions = &mut answer => return versions.map_err(|_| Error::Shared),
                    mut next_list = queue.next_list.lock() => {
                        if let Some(rest) = next_list.checked_sub(uptime()) {
                            sleep(rest).await;
                        }
                        let start = uptime();
                        queue.serve(client, &path, &form).await?;
                        *next_list = uptime() + ((uptime() - start) * REST_FACTOR).min(LONGEST_REST);
                    }
                }
            }
        };
        timeout(PATIENCE, answered).await.map_err(|_| Error::Late)?
    }

    fn queue(&self, path: &str, form: &Form) -> Arc<Queue> {
        let mut queues = locked(&self.0);
        queues.retain(|_, queue| queue.strong_count() > 0);
        let known = queues.entry((path.into(), form.clone())).or_default();
        let queue = known.upgrade().unwrap_or_default();
        *known = Arc::downgrade(&queue);
        queue
    }
}

impl Queue {
    async fn serve(&self, client: &Client, path: &str, form: &Form) -> Result<(), Error> {
        let _turn = turn(&LISTS, LONGEST_TURN).await;
        let served = {
            let mut waiting = locked(&self.waiting);
            waiting.retain(|(_, reply)| !reply.is_closed());
            let count = selectors::fitting(waiting.iter().map(|(values, _)| values));
            Vec::from_iter(waiting.drain(..count))
        };
        let wanted = Vec::from_iter(served.iter().map(|(values, _)| values));
        let mut found: HashMap<_, _> = wanted
            .iter()
            .map(|it| ((*it).clone(), Vec::new()))
            .collect();
        let note = |name, version, labels| {
            if let Some(objects) = found.get_mut(&form.values_in(labels)) {
                objects.push((name, version));
            }
        };
        let listed_at = request::list(client, path, &form.selecting(&wanted), note).await?;
        for (values, reply) in served {
            let objects = found.get(&values).into_iter().flatten().cloned();
            drop(reply.send(Versions::new(listed_at, objects)));
        }
        Ok(())
    }
}

fn locked<T>(mutex: &Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
