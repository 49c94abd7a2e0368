//! Keeps probing the policy for one workload, and explains a probe that is not answered.

use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use futures::future::BoxFuture;
use kube::Client;
use kube::api::DynamicObject;
use tokio::time::{Instant, sleep, timeout};
use tranche_api::{Kind, Reason, Rollout};
use tranche_client::collection::Collection;
use tranche_client::hold_webhook;
use tranche_client::lean::api;
use tranche_client::pacing::uptime;
use tranche_planner::view::input::Protection;
use tranche_planner::worker::Backoff;
use tranche_protocol::names::POLICY;
use tranche_protocol::text::excerpt;

use crate::executor::describe;
use crate::vouchers::{Ticket, Vouchers};

/// How often a protected workload asks whether it needs a probe. With the life of another's answer and the timeout
/// below, this has to stay under two minutes.
const WHILE_PROTECTED: Duration = Duration::from_secs(20);
const WHILE_UNPROTECTED: Duration = Duration::from_secs(8);
/// Longer than any admission webhook may take.
const PROBE_TIMEOUT: Duration = Duration::from_secs(35);

/// Probes one workload for as long as it is polled. It runs beside the passes, so a policy server
/// that hangs delays no rollback.
pub struct Probe {
    target: Arc<Target>,
    pub latest: Option<Protection>,
    next: BoxFuture<'static, (Protection, Ticket)>,
    retries: Backoff,
}

struct Target {
    client: Client,
    vouchers: Vouchers,
    kind: Kind,
    workloads: Collection,
    namespace: String,
    name: String,
}

impl Probe {
    pub fn new(client: &Client, vouchers: &Vouchers, rollout: &Rollout) -> Self {
        let (namespace, subject) = (&rollout.metadata.namespace, &rollout.spec.workload_ref);
        let workloads = Collection::new(
            client,
            Some(namespace),
            &subject.api_version,
            subject.kind.name(),
        );
        let target = Arc::new(Target {
            client: client.clone(),
            vouchers: vouchers.clone(),
            kind: subject.kind,
            workloads,
            namespace: namespace.clone(),
            name: subject.name.clone(),
        });
        Self {
            next: target.clone().probe(Duration::ZERO, None).boxed(),
            target,
            latest: None,
            retries: Backoff::up_to(WHILE_UNPROTECTED),
        }
    }

    /// Probes now, for there is reason to doubt the last result.
    pub fn hurry(&mut self) {
        self.next = self.target.clone().probe(Duration::ZERO, None).boxed();
    }

    /// Waits for the next result. If cancelled, the probe goes on at the next call.
    pub async fn advance(&mut self) {
        let (result, ticket) = (&mut self.next).await;
        let delay = if result.protected {
            WHILE_PROTECTED
        } else {
            self.retries.extend(uptime())
        };
        self.next = self
            .target
            .clone()
            .probe(delay, result.protected.then_some(ticket))
            .boxed();
        self.latest = Some(result);
    }
}

fn unprotected(reason: Reason, message: String) -> Protection {
    Protection {
        protected: false,
        reason,
        message,
    }
}

impl Target {
    /// `last` is the ticket of the last probe, if that was answered.
    async fn probe(self: Arc<Self>, delay: Duration, last: Option<Ticket>) -> (Protection, Ticket) {
        let ticket = loop {
            sleep(delay).await;
            let configuration = self.vouchers.configuration().await;
            if let Some(ticket) = self.vouchers.ticket(
                configuration,
                self.kind,
                &self.namespace,
                last.as_ref(),
                Instant::now(),
            ) {
                break ticket;
            }
        };
        // Boxed, so that it takes no memory between probes.
        let silence = |_| {
            unprotected(
                Reason::ProbeFailed,
                "The API server did not answer the probe.".into(),
            )
        };
        let result = timeout(PROBE_TIMEOUT, self.ask().boxed())
            .await
            .unwrap_or_else(silence);
        if result.protected {
            self.vouchers
                .note_answer(self.kind, &self.namespace, &ticket);
        }
        (result, ticket)
    }

    async fn ask(&self) -> Protection {
        match tranche_client::probe::is_answered(&self.workloads, &self.name).await {
            Ok(true) => {
                Protection { protected: true, reason: Reason::PolicyAnswered, message: "The policy answered a dry run, so a template change is held.".into() }
            }
            Ok(false) => self.explain().await.unwrap_or_else(|| {
                let message = "The policy did not answer a dry run, so a template change is not held. It is not active yet, is in monitor mode, or excludes this namespace. Run `kubectl tranche doctor`.";
                unprotected(Reason::NotAnswered, message.into())
            }),
            Err(kube::Error::Api(status)) if status.message.contains("failed calling webhook") => {
                unprotected(Reason::PolicyUnreachable, format!("Template changes are refused until the policy server is back: {}", excerpt(&status.message)))
            }
            Err(error) => unprotected(Reason::ProbeFailed, format!("The probe failed: {}", describe(&error))),
        }
    }

    /// The cause of an unanswered probe, where the policy's own object or its webhook shows it.
    async fn explain(&self) -> Option<Protection> {
        let policies = api::<DynamicObject>(
            &self.client,
            None,
            "policies.kubewarden.io/v1",
            "ClusterAdmissionPolicy",
        );
        let policy = match policies.get(POLICY).await {
            Ok(policy) => policy,
            Err(kube::Error::Api(status)) if status.code == 404 => {
                let message = format!(
                    "The policy did not answer, and the ClusterAdmissionPolicy {POLICY} is missing. If it has another name, check that it is not in monitor mode and does not exclude this namespace."
                );
                return Some(unprotected(Reason::PolicyMissing, message));
            }
            Err(_) => return None,
        };
        let spec = &policy.data["spec"];
        if spec["mode"] == "monitor" {
            return Some(unprotected(
                Reason::MonitorMode,
                format!(
                    "The ClusterAdmissionPolicy {POLICY} is in monitor mode, which holds nothing."
                ),
            ));
        }
        let why = hold_webhook::why_excluded(&self.client, &self.namespace)
            .await
            .ok()??;
        Some(unprotected(Reason::NamespaceExcluded, why))
    }
}
