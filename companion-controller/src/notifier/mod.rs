//! Sends one Rollout's stored notices, beside its passes. Each webhook gets them one at a time, in order.

mod message;
mod webhook;

use std::collections::BTreeSet;
use std::sync::Arc;

use tokio::task::JoinSet;
use tracing::Instrument;
use tranche_planner::decision::event::Event;
use tranche_planner::worker::Worker;

use crate::settings::NoticeSettings;

pub struct Notifier {
    settings: Arc<NoticeSettings>,
    /// The webhooks that are being told something.
    busy: BTreeSet<String>,
    deliveries: JoinSet<Delivery>,
}

/// A notice that needs no further attempt.
pub struct Delivery {
    pub notice: String,
    pub webhook: String,
    /// What to announce if it never arrived.
    pub dropped: Option<Event>,
}

impl Notifier {
    pub fn new(settings: Arc<NoticeSettings>) -> Self {
        Self {
            settings,
            busy: BTreeSet::new(),
            deliveries: JoinSet::new(),
        }
    }

    /// Begins to send its next notice to each webhook that is free.
    pub fn send_next(&mut self, worker: &Worker) {
        for webhook in &self.settings.webhooks.0 {
            let Some(notice) = worker
                .next_notice(&webhook.name)
                .filter(|_| self.busy.insert(webhook.name.clone()))
            else {
                continue;
            };
            let body = message::body(
                webhook.format,
                &self.settings.cluster_name,
                worker.rollout(),
                notice,
            );
            let (settings, webhook) = (self.settings.clone(), webhook.name.clone());
            let (notice, event) = (notice.id.clone(), notice.event);
            let delivery = async move {
                let dropped = webhook::deliver(&settings, &webhook, &body)
                    .await
                    .err()
                    .map(|why| Event {
                        warning: true,
                        reason: "NoticeDropped",
                        message: format!("The webhook {webhook} was not told of {event:?}: {why}."),
                    });
                Delivery {
                    notice,
                    webhook,
                    dropped,
                }
            };
            self.deliveries.spawn(delivery.in_current_span());
        }
    }

    /// The next delivery to end, unless none is under way. If cancelled, it has taken nothing.
    pub async fn next_done(&mut self) -> Option<Delivery> {
        let delivery = self.deliveries.join_next().await?.ok()?;
        self.busy.remove(&delivery.webhook);
        Some(delivery)
    }
}
