//! One task for each request that is being asked.

use std::collections::HashMap;

use tokio::sync::watch;
use tokio::task::JoinSet;
use tracing::Instrument;

/// Dropping an entry ends its task.
pub struct Tasks<Q>(HashMap<String, (watch::Sender<Q>, JoinSet<()>)>);

impl<Q> Default for Tasks<Q> {
    fn default() -> Self {
        Self(HashMap::new())
    }
}

impl<Q> Tasks<Q> {
    /// Keeps a task for each of these keys and for no other. One that is running is given the request as it is now.
    pub fn keep<F>(
        &mut self,
        requests: impl IntoIterator<Item = (String, Q)>,
        start: impl Fn(watch::Receiver<Q>) -> F,
    ) where
        F: Future<Output = ()> + Send + 'static,
    {
        let mut before = std::mem::take(&mut self.0);
        for (key, request) in requests {
            let running = match before.remove(&key) {
                Some(running) => {
                    running.0.send_replace(request);
                    running
                }
                None => {
                    let (request, mut task) = (watch::Sender::new(request), JoinSet::new());
                    task.spawn(start(request.subscribe()).in_current_span());
                    (request, task)
                }
            };
            self.0.insert(key, running);
        }
    }
}
