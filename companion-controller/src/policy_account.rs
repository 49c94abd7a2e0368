//! Keeps checking the PolicyServer's account, once for the whole cluster.

use std::time::Duration;

use kube::Client;
use tokio::sync::watch;
use tokio::time::{sleep, timeout};
use tracing::warn;
use tranche_client::policy_account;

use crate::settings::Settings;

const INTERVAL: Duration = Duration::from_secs(60);
/// The workers start after the first check, so no rollback waits for it longer than this.
const LONGEST_CHECK: Duration = Duration::from_secs(5);

pub struct AccountCheck<'a> {
    client: &'a Client,
    settings: &'a Settings,
    why_wrong: watch::Sender<Option<String>>,
}

impl<'a> AccountCheck<'a> {
    pub fn new(client: &'a Client, settings: &'a Settings) -> Self {
        Self {
            client,
            settings,
            why_wrong: watch::Sender::default(),
        }
    }

    /// Why the account is the wrong one, if it is. A reader is woken only when that changes.
    pub fn subscribe(&self) -> watch::Receiver<Option<String>> {
        self.why_wrong.subscribe()
    }

    /// If the API server does not say, what was last known stands.
    pub async fn check(&self) {
        let Some(assumed) = &self.settings.policy_account else {
            return;
        };
        let check = policy_account::check(self.client, &self.settings.policy_server, assumed);
        match timeout(LONGEST_CHECK, check).await {
            Ok(Ok(found)) if found == *self.why_wrong.borrow() => {}
            Ok(Ok(found)) => drop(self.why_wrong.send_replace(found)),
            Ok(Err(error)) => warn!(%error, "cannot check the PolicyServer's account"),
            Err(_) => {
                warn!("the API server did not answer the check of the PolicyServer's account")
            }
        }
    }

    pub async fn repeat(&self) {
        loop {
            sleep(INTERVAL).await;
            self.check().await;
        }
    }
}
