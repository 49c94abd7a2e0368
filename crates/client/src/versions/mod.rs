//! Lists of names and versions, shared among the workers that wait for one.
//!
//! Whatever its selector, a list has the API server go through the whole namespace. Before Kubernetes
//! 1.31, or with an etcd that cannot report a watch's progress, it reads and decodes all of it from etcd.
//! With a list for each, the cost of many releases in one namespace would grow as their square.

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

/// These lists mostly wait for the API server's cache to be known as current, so many run at once.
static LISTS: Semaphore = Semaphore::const_new(32);
/// With the wait for a turn. Its worker can do nothing else meanwhile.
const LIST_TIMEOUT: Duration = Duration::from_secs(10);
/// Those who ask during a list wait a multiple of its time, so that more can join them. A queue ends
/// with its last list, so a lone release never waits.
const REST_FACTOR: u32 = 8;
const LONGEST_REST: Duration = Duration::from_millis(1500);

type Answer = Result<Versions, Arc<Error>>;
type Waiter = (Values, oneshot::Sender<Answer>);
/// A collection's path, and the form of the selectors.
type Key = (String, Form);

/// Who waits for a list. Each queue has a task of its own, so a caller that gives up harms no other.
#[derive(Clone, Default)]
pub struct Lists(Arc<Mutex<BTreeMap<Key, Vec<Waiter>>>>);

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
        let ask = || self.ask(client, (path.clone(), form.clone()), values.clone());
        // Twice, as one failure would otherwise send all who shared it to lists of their own.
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

    /// The first who still wait, as far as one list can serve them.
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
