//! Leader election on a Lease.

mod lease;

use std::time::Duration;

use kube::{Api, Client};
use tokio::sync::{Mutex, watch};
use tokio::time::{Instant, sleep, timeout, timeout_at};
use tracing::{info, warn};

use self::lease::LeaseLock;
use crate::settings::Settings;

pub struct Election {
    lock: Mutex<LeaseLock>,
    term: Duration,
    standing: watch::Sender<Standing>,
}

#[derive(Clone, Copy)]
struct Standing {
    /// Until when this replica may write. It ends well before another can take the Lease.
    leads_until: Option<Instant>,
    last_attempt: Instant,
    last_answer: Option<Instant>,
}

impl Election {
    pub fn new(client: Client, settings: &Settings, holder_id: String) -> Self {
        let namespace = settings
            .lease_namespace
            .clone()
            .unwrap_or_else(|| client.default_namespace().into());
        let term = Duration::from_secs(settings.lease_seconds);
        let leases = Api::namespaced(client, &namespace);
        let standing = Standing {
            leads_until: None,
            last_attempt: Instant::now(),
            last_answer: None,
        };
        Self {
            lock: Mutex::new(LeaseLock::new(leases, holder_id, term)),
            term,
            standing: watch::Sender::new(standing),
        }
    }

    pub fn leads(&self) -> bool {
        self.standing
            .borrow()
            .leads_until
            .is_some_and(|until| Instant::now() < until)
    }

    /// Whether the election loop is still turning. An API server that is down does not stop it.
    pub fn is_alive(&self) -> bool {
        self.standing.borrow().last_attempt.elapsed() < self.term * 4
    }

    /// Whether this replica can read the Lease, and so leads or could take over.
    pub fn is_ready(&self) -> bool {
        self.standing
            .borrow()
            .last_answer
            .is_some_and(|answer| answer.elapsed() < self.term)
    }

    /// Returns once this replica leads.
    pub async fn win(&self) {
        loop {
            self.attempt().await;
            if self.leads() {
                return info!("leading");
            }
            sleep(self.term / 8).await;
        }
    }

    /// Renews the Lease, and returns once this replica no longer leads.
    pub async fn keep(&self) {
        while let Some(until) = { self.standing.borrow().leads_until }.filter(|_| self.leads()) {
            let renew = async {
                sleep(self.term / 5).await;
                self.attempt().await;
            };
            // Running out of time is what the loop's condition notices.
            timeout_at(until, renew).await.ok();
        }
        warn!("no longer leading");
    }

    /// Lets another replica take over without waiting out the term.
    pub async fn resign(&self) {
        let led = self.leads();
        self.standing
            .send_modify(|standing| standing.leads_until = None);
        let release = async { self.lock.lock().await.release().await };
        if led && !matches!(timeout(Duration::from_secs(2), release).await, Ok(Ok(()))) {
            warn!("could not give up the lease; it will expire");
        }
    }

    async fn attempt(&self) {
        let start = Instant::now();
        let request = async { self.lock.lock().await.acquire_or_renew().await };
        let answer = timeout(self.term, request).await;
        self.standing.send_modify(|standing| {
            standing.last_attempt = Instant::now();
            match answer {
                Ok(Ok(holds)) => {
                    standing.last_answer = Some(Instant::now());
                    standing.leads_until = holds.then(|| start + self.term * 2 / 3);
                }
                Ok(Err(error)) => warn!(%error, "lease request failed"),
                Err(_) => warn!("lease request timed out"),
            }
        });
    }
}
