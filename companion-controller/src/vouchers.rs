//! Lets one probe of the policy serve many workloads.
//!
//! An answer vouches for 40 s for every workload of its kind that has been answered itself under the same webhook
//! configuration. If that configuration goes by namespaces' labels, or cannot be read, it vouches only within its namespace.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use kube::Client;
use tokio::sync::watch;
use tokio::time::{Instant, sleep, timeout};
use tranche_api::Kind;
use tranche_client::hold_webhook::{self, Configuration};

/// How long an answer vouches for others, and how often the configuration is read.
const FRESH: Duration = Duration::from_secs(40);
const LONGEST_READ: Duration = Duration::from_secs(5);
/// How long a workload goes with no probe of its own. That probe finds a webhook that refuses this workload alone.
const LONGEST_TRUST: Duration = Duration::from_secs(1200);

/// When a probe was sent, and the configuration as it was then known.
#[derive(Clone)]
pub struct Ticket {
    at: Instant,
    configuration: Reading,
}

type Reading = Option<Arc<Configuration>>;

#[derive(Clone, Default)]
pub struct Vouchers {
    /// `None` until the first attempt to read it has ended.
    configuration: watch::Sender<Option<Reading>>,
    answers: watch::Sender<HashMap<(Kind, String), Instant>>,
}

impl Ticket {
    fn peers(&self, kind: Kind, namespace: &str) -> (Kind, String) {
        let is_wide = self
            .configuration
            .as_ref()
            .is_some_and(|it| it.goes_by_name());
        (kind, if is_wide { "" } else { namespace }.into())
    }
}

impl Vouchers {
    pub async fn keep_reading(&self, client: &Client) {
        loop {
            let reading = timeout(LONGEST_READ, hold_webhook::read(client)).await;
            self.configuration
                .send_replace(Some(reading.ok().and_then(|it| it.ok()?).map(Arc::new)));
            self.answers
                .send_modify(|answers| answers.retain(|_, at| at.elapsed() < FRESH));
            sleep(FRESH).await;
        }
    }

    pub async fn configuration(&self) -> Reading {
        let mut readings = self.configuration.subscribe();
        readings.wait_for(Option::is_some).await.ok()?.clone()?
    }

    /// The ticket for a probe that is sent now, or `None` if the workload's `last` answer and another's make it needless.
    pub fn ticket(
        &self,
        configuration: Reading,
        kind: Kind,
        namespace: &str,
        last: Option<&Ticket>,
        now: Instant,
    ) -> Option<Ticket> {
        let ticket = Ticket {
            at: now,
            configuration,
        };
        let is_vouched_for = last.is_some_and(|it| {
            it.configuration == ticket.configuration && now - it.at < LONGEST_TRUST
        }) && (self.answers.borrow().get(&ticket.peers(kind, namespace)))
            .is_some_and(|at| now - *at < FRESH);
        (!is_vouched_for).then_some(ticket)
    }

    pub fn note_answer(&self, kind: Kind, namespace: &str, ticket: &Ticket) {
        self.answers
            .send_modify(|answers| _ = answers.insert(ticket.peers(kind, namespace), ticket.at));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_answer_serves_its_peers_for_40_seconds_and_only_those_that_were_answered_under_the_same_configuration()
     {
        let of = |key: &str, version: &str| {
            let term = serde_json::json!({"key": key, "operator": "NotIn", "values": ["a"]});
            Some(Arc::new(Configuration {
                name: String::new(),
                version: version.into(),
                webhooks: serde_json::json!([{"namespaceSelector": {"matchExpressions": [term]}}]),
            }))
        };
        let (by_name, by_label) = (of("kubernetes.io/metadata.name", "1"), of("team", "1"));
        let edited_and_undone = of("kubernetes.io/metadata.name", "3");
        for (then, now, peer, own_age, peers_age, is_served) in [
            (
                &by_name,
                &by_name,
                (Kind::DaemonSet, "other"),
                600,
                39,
                true,
            ),
            (
                &by_name,
                &by_name,
                (Kind::DaemonSet, "other"),
                600,
                40,
                false,
            ),
            (
                &by_name,
                &by_name,
                (Kind::DaemonSet, "other"),
                1200,
                0,
                false,
            ),
            (&by_name, &by_name, (Kind::Deployment, "own"), 600, 0, false),
            (&by_name, &by_label, (Kind::DaemonSet, "own"), 600, 0, false),
            (
                &by_name,
                &edited_and_undone,
                (Kind::DaemonSet, "own"),
                600,
                0,
                false,
            ),
            (&by_label, &by_label, (Kind::DaemonSet, "own"), 600, 0, true),
            (
                &by_label,
                &by_label,
                (Kind::DaemonSet, "other"),
                600,
                0,
                false,
            ),
            (&None, &None, (Kind::DaemonSet, "other"), 600, 0, false),
        ] {
            let (vouchers, start) = (Vouchers::default(), Instant::now());
            let at = |seconds| start + Duration::from_secs(seconds);
            let last = vouchers.ticket(then.clone(), Kind::DaemonSet, "own", None, start);
            let answered =
                vouchers.ticket(now.clone(), peer.0, peer.1, None, at(own_age - peers_age));
            vouchers.note_answer(peer.0, peer.1, &answered.unwrap());
            let ticket = vouchers.ticket(
                now.clone(),
                Kind::DaemonSet,
                "own",
                last.as_ref(),
                at(own_age),
            );
            assert_eq!(
                ticket.is_none(),
                is_served,
                "{then:?} {now:?} {peer:?} {own_age} {peers_age}"
            );
        }
    }
}
