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

/// How often a protected workload asks whether it needs a probe. Add the life of another's answer, the timeout below,
/// and a pass that waits 30 s for the same policy: the sum must not exceed two minutes.
const WHILE_PROTECTED: Duration = Duration::from_secs(15);
const WHILE_UNPROTECTED: Duration = Duration::from_secs(8);
/// Longer than any admission webhook may take.
const PROBE_TIMEOUT: Duration = Duration::from_secs(35);

/// Probes one workload for as long as it is polled. No pass waits for it, so a policy server that hangs delays no rollback.
pub struct Probe {
    target: Arc<Target>,
    pub latest: Option<Protection>,
    stage: Stage,
    retries: Backoff,
}

enum Stage {
    Waiting(BoxFuture<'static, Ticket>),
    Asking {
        answer: BoxFuture<'static, Protection>,
        ticket: Ticket,
        /// Whether the next probe is to follow at once.
        is_in_doubt: bool,
    },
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
            stage: target.wait(Duration::ZERO, None),
            target,
            latest: None,
            retries: Backoff::up_to(WHILE_UNPROTECTED),
        }
    }

    /// Probes as soon as possible, for there is reason to doubt the last result. A probe that has been sent is still heard out,
    /// or a write that keeps failing would keep any from ending.
    pub fn hurry(&mut self) {
        match &mut self.stage {
            Stage::Waiting(_) => self.start_over(),
            Stage::Asking { is_in_doubt, .. } => *is_in_doubt = true,
        }
    }

    /// Gives up any probe that has been sent, and sends the next as soon as this is polled.
    pub fn start_over(&mut self) {
        self.stage = self.target.wait(Duration::ZERO, None);
    }

    /// Waits for the next result. If cancelled, the probe goes on at the next call.
    pub async fn advance(&mut self) {
        loop {
            match &mut self.stage {
                Stage::Waiting(due) => {
                    self.stage = Stage::Asking {
                        ticket: due.await,
                        answer: self.target.clone().probe().boxed(),
                        is_in_doubt: false,
                    }
                }
                Stage::Asking {
                    answer,
                    ticket,
                    is_in_doubt,
                } => {
                    let (result, target) = (answer.await, &self.target);
                    if result.protected {
                        (target.vouchers).note_answer(target.kind, &target.namespace, ticket);
                    }
                    self.stage = match (is_in_doubt, result.protected) {
                        (true, _) => target.wait(Duration::ZERO, None),
                        (false, true) => target.wait(WHILE_PROTECTED, Some(ticket.clone())),
                        (false, false) => target.wait(self.retries.extend(uptime()), None),
                    };
                    self.latest = Some(result);
                    return;
                }
            }
        }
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
    /// Waits until a probe is due. `last` is the ticket of the last probe, if that was answered.
    fn wait(self: &Arc<Self>, delay: Duration, last: Option<Ticket>) -> Stage {
        let target = self.clone();
        let due = async move {
            let Self {
                vouchers,
                kind,
                namespace,
                ..
            } = &*target;
            loop {
                sleep(delay).await;
                let configuration = vouchers.configuration().await;
                let ticket = vouchers.ticket(
                    configuration,
                    *kind,
                    namespace,
                    last.as_ref(),
                    Instant::now(),
                );
                if let Some(ticket) = ticket {
                    return ticket;
                }
            }
        };
        Stage::Waiting(due.boxed())
    }

    async fn probe(self: Arc<Self>) -> Protection {
        let silence = |_| {
            unprotected(
                Reason::ProbeFailed,
                "The API server did not answer the probe.".into(),
            )
        };
        (timeout(PROBE_TIMEOUT, self.ask()).await).unwrap_or_else(silence)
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
