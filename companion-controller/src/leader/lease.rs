//! Taking, renewing and giving up the Lease.
//!
//! Every write names the `resourceVersion` that it was decided on, so of two replicas that both find
//! the Lease expired, one wins. Every write also leaves each field of the spec set, as a replica of
//! version 0.1.0 cannot read a Lease that lacks one.

use std::time::Duration;

use jiff::Timestamp;
use k8s_openapi::api::coordination::v1::{Lease, LeaseSpec};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{MicroTime, ObjectMeta};
use kube::Api;
use kube::api::{Patch, PatchParams, PostParams};
use tokio::time::Instant;

/// The Lease's name, and the field manager of writes to it.
const NAME: &str = "tranche-controller";

pub struct LeaseLock {
    api: Api<Lease>,
    identity: String,
    term: Duration,
    observed: Option<Observed>,
}

/// The Lease as it was last read.
struct Observed {
    spec: LeaseSpec,
    /// When this replica first read that spec. The holder wrote it no later.
    since: Instant,
}

#[derive(Debug, PartialEq, Eq)]
enum Decision {
    Renew,
    Acquire,
    Wait,
}

/// What a replica does about a Lease that it has seen unchanged for so long.
///
/// The times in the Lease come from another node's clock, so they play no part. The term that counts
/// is the holder's, which may differ from `own_term`.
fn decide(
    spec: &LeaseSpec,
    unchanged_for: Duration,
    identity: &str,
    own_term: Duration,
) -> Decision {
    let term = spec
        .lease_duration_seconds
        .and_then(|seconds| seconds.try_into().ok())
        .map_or(own_term, Duration::from_secs);
    match spec.holder_identity.as_deref() {
        Some(holder) if holder == identity => Decision::Renew,
        None | Some("") => Decision::Acquire,
        Some(_) if unchanged_for >= term => Decision::Acquire,
        Some(_) => Decision::Wait,
    }
}

impl LeaseLock {
    pub fn new(api: Api<Lease>, identity: String, term: Duration) -> Self {
        Self {
            api,
            identity,
            term,
            observed: None,
        }
    }

    /// Whether this replica holds the Lease, for a term that began during this call.
    pub async fn acquire_or_renew(&mut self) -> kube::Result<bool> {
        let Some(Lease { metadata, spec }) = self.api.get_opt(NAME).await? else {
            self.create().await?;
            return Ok(true);
        };
        let spec = spec.unwrap_or_default();
        let unchanged_for = self.observe(&spec);
        let transitions = spec.lease_transitions.unwrap_or(0);
        let claim = match decide(&spec, unchanged_for, &self.identity, self.term) {
            Decision::Wait => return Ok(false),
            Decision::Acquire => self.claim(transitions.saturating_add(1)),
            Decision::Renew => LeaseSpec {
                acquire_time: spec.acquire_time,
                ..self.claim(transitions)
            },
        };
        self.patch(metadata, claim).await?;
        Ok(true)
    }

    /// Leaves the Lease to whoever asks next, if this replica still holds it.
    pub async fn release(&self) -> kube::Result<()> {
        let Lease { metadata, spec } = self.api.get(NAME).await?;
        if spec.and_then(|spec| spec.holder_identity).as_ref() != Some(&self.identity) {
            return Ok(());
        }
        let vacant = LeaseSpec {
            holder_identity: Some(String::new()),
            // Version 0.1.0 waits this out even when nobody is named.
            lease_duration_seconds: Some(1),
            renew_time: Some(MicroTime(Timestamp::now())),
            ..LeaseSpec::default()
        };
        self.patch(metadata, vacant).await
    }

    /// Notes what was just read, and says for how long it has been the same.
    fn observe(&mut self, spec: &LeaseSpec) -> Duration {
        self.observed.take_if(|observed| observed.spec != *spec);
        let observed = self.observed.get_or_insert_with(|| Observed {
            spec: spec.clone(),
            since: Instant::now(),
        });
        observed.since.elapsed()
    }

    fn claim(&self, transitions: i32) -> LeaseSpec {
        let now = MicroTime(Timestamp::now());
        LeaseSpec {
            holder_identity: Some(self.identity.clone()),
            lease_duration_seconds: Some(self.term.as_secs().try_into().unwrap_or(i32::MAX)),
            acquire_time: Some(now.clone()),
            renew_time: Some(now),
            lease_transitions: Some(transitions),
            ..LeaseSpec::default()
        }
    }

    async fn create(&self) -> kube::Result<()> {
        let lease = Lease {
            metadata: ObjectMeta {
                name: Some(NAME.into()),
                ..ObjectMeta::default()
            },
            spec: Some(self.claim(0)),
        };
        let params = PostParams {
            field_manager: Some(NAME.into()),
            ..PostParams::default()
        };
        self.api.create(&params, &lease).await.map(drop)
    }

    /// Writes the fields that `spec` sets, unless the Lease has changed since `read`.
    async fn patch(&self, read: ObjectMeta, spec: LeaseSpec) -> kube::Result<()> {
        let patch = Patch::Merge(Lease {
            metadata: ObjectMeta {
                resource_version: read.resource_version,
                ..ObjectMeta::default()
            },
            spec: Some(spec),
        });
        let params = PatchParams {
            field_manager: Some(NAME.into()),
            ..PatchParams::default()
        };
        self.api.patch(NAME, &params, &patch).await.map(drop)
    }
}

#[cfg(test)]
mod tests {
    use super::Decision::{Acquire, Renew, Wait};
    use super::*;

    #[test]
    fn a_lease_expires_by_how_long_it_was_seen_unchanged_whatever_time_it_gives() {
        let cases = [
            ("ours", Some("us"), Some(15), 0, Renew),
            ("ours, and overdue", Some("us"), Some(15), 99, Renew),
            ("just seen", Some("them"), Some(15), 0, Wait),
            ("nearly expired", Some("them"), Some(15), 14, Wait),
            ("expired", Some("them"), Some(15), 15, Acquire),
            ("a longer term than ours", Some("them"), Some(60), 59, Wait),
            ("a shorter term", Some("them"), Some(4), 4, Acquire),
            ("no term, within ours", Some("them"), None, 14, Wait),
            ("no term, past ours", Some("them"), None, 15, Acquire),
            ("a negative term", Some("them"), Some(-1), 14, Wait),
            ("given up", Some(""), Some(1), 0, Acquire),
            ("never held", None, None, 0, Acquire),
        ];
        for (case, holder, term, unchanged_for, expected) in cases {
            for renewed in [None, Some(Timestamp::MIN), Some(Timestamp::MAX)] {
                let spec = LeaseSpec {
                    holder_identity: holder.map(Into::into),
                    lease_duration_seconds: term,
                    renew_time: renewed.map(MicroTime),
                    ..LeaseSpec::default()
                };
                let [unchanged_for, own_term] = [unchanged_for, 15].map(Duration::from_secs);
                let decision = decide(&spec, unchanged_for, "us", own_term);
                assert_eq!(decision, expected, "{case}");
            }
        }
    }
}
