//! Lists of objects' names and `resourceVersion`s. Workers that wait for such a list at the same time
//! share one request.
//!
//! Whatever its selector, a list makes the API server scan the whole namespace. Before Kubernetes 1.31, or with an etcd
//! that cannot report a watch's progress, the server reads and decodes all those objects from etcd. With one list per
//! release, the cost would grow with the square of the number of releases in a namespace.

mod error;
mod request;
mod selectors;

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use kube::Client;
use kube::api::DynamicObject;
use kube::core::Resource;
use tokio::sync::{Semaphore, oneshot};
use tokio::time::{sleep, timeout};
use tranche_planner::worker::Versions;

use self::selectors::{Form, Values};
use crate::lean::resource;
use crate::pacing::{LONGEST_TURN, uptime};

pub use self::error::Error;

/// Limits how many lists of versions run at once. The limit is high because such a list mostly waits for
/// the API server to confirm that its cache is current.
static LISTS: Semaphore = Semaphore::const_new(32);
/// How long a caller waits for its list, including the wait for a turn. The calling worker can do
/// nothing else meanwhile.
const LIST_TIMEOUT: Duration = Duration::from_secs(10);
/// If callers queued up during a list, the next list is delayed by this multiple of that list's
/// duration, so that more callers can join. After a 100 ms list the delay is 800 ms, and it never
/// exceeds `LONGEST_REST`. A queue that is empty after a list is closed, so a lone release never waits.
const REST_FACTOR: u32 = 8;
const LONGEST_REST: Duration = Duration::from_millis(1500);

type Answer = Result<Versions, Arc<Error>>;
type Waiter = (Values, oneshot::Sender<Answer>);
/// Identifies the callers that can share a list: the collection's URL path, and the form of their selectors.
type Key = (String, Form);

/// The queues of callers that wait for a list. Each queue is served by its own task, so a caller that
/// gives up does not affect the others.
#[derive(Clone, Default)]
pub struct Lists(Arc<Mutex<BTreeMap<Key, Vec<Waiter>>>>);

impl Lists {
    /// The names and versions of the objects of a built-in kind that match `selector`. They come from a
    /// list that begins after this call.
    pub async fn versions(
        &self,
        client: &Client,
        namespace: &str,
        (api_version, kind): (&str, &str),
        selector: &str,
    ) -> Result<Versions, Error> {
        let path = DynamicObject::url_path(&resource(api_version, kind), Some(namespace));
        let (form, values) = selectors::split(selector);
        let ask = || self.ask(client, (path.clone(), form.clone()), values.clone());
        // Retry a failed list once. Otherwise one failure would send every worker that shared it to a
        // full list of its own.
        let answered = async {
            match ask().await {
                Ok(Err(_)) => ask().await,
                answer => answer,
            }
        };
        match timeout(LIST_TIMEOUT, answered).await {
            Ok(Ok(answer)) => answer.map_err(Error::Shared),
            _ => Err(Error::Late),
        }
    }

    fn ask(&self, client: &Client, key: Key, values: Values) -> oneshot::Receiver<Answer> {
        let (reply, answer) = oneshot::channel();
        let mut queues = self.queues();
        let waiting = queues.entry(key).or_insert_with_key(|key| {
            tokio::spawn(self.clone().serve(client.clone(), key.clone()));
            Vec::new()
        });
        waiting.push((values, reply));
        answer
    }

    async fn serve(self, client: Client, key: Key) {
        loop {
            let turn = LISTS.acquire().await;
            let (start, waiters) = (uptime(), self.take(&key));
            let list = tokio::spawn(answer(client.clone(), key.clone(), waiters));
            drop(timeout(LONGEST_TURN, list).await);
            drop(turn);
            if self.close_if_empty(&key) {
                return;
            }
            sleep(((uptime() - start) * REST_FACTOR).min(LONGEST_REST)).await;
        }
    }

    /// Takes from the front of the queue as many callers as one list can serve. Callers that gave up are dropped.
    fn take(&self, key: &Key) -> Vec<Waiter> {
        let mut queues = self.queues();
        let waiting = queues.entry(key.clone()).or_default();
        waiting.retain(|(_, reply)| !reply.is_closed());
        let count = selectors::fitting(waiting.iter().map(|(values, _)| values));
        waiting.drain(..count).collect()
    }

    fn close_if_empty(&self, key: &Key) -> bool {
        let mut queues = self.queues();
        queues.get(key).is_some_and(Vec::is_empty) && queues.remove(key).is_some()
    }

    fn queues(&self) -> MutexGuard<'_, BTreeMap<Key, Vec<Waiter>>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

async fn answer(client: Client, (path, form): Key, waiters: Vec<Waiter>) {
    if waiters.is_empty() {
        return;
    }
    let wanted = Vec::from_iter(waiters.iter().map(|(values, _)| values));
    let mut found: HashMap<_, _> = wanted
        .iter()
        .map(|it| ((*it).clone(), Vec::new()))
        .collect();
    let note = |name, version, labels| {
        if let Some(objects) = found.get_mut(&form.values_in(&labels)) {
            objects.push((name, version));
        }
    };
    let selector = form.selecting(&wanted);
    let listed = timeout(LIST_TIMEOUT, request::list(&client, &path, &selector, note)).await;
    let listed = listed.unwrap_or(Err(Error::Late)).map_err(Arc::new);
    for (values, reply) in waiters {
        let objects = found.get(&values).into_iter().flatten().cloned();
        drop(reply.send(listed.clone().map(|at| Versions::new(at, objects))));
    }
}
