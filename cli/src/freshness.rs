//! Whether a Rollout's status is about what is in the cluster now.

use anyhow::{Result, bail};
use jiff::{SignedDuration, Timestamp};
use serde_json::Value;
use tranche_api::{Phase, Reason, Rollout};
use tranche_planner::objects::Workload;

use crate::session::{CONTROLLER_REPLY_TIMEOUT, Session};

/// How far this machine's clock may be ahead of the leader's.
const SKEW: SignedDuration = SignedDuration::from_secs(60);

/// Whether the controller has seen the Rollout's spec, and the workload at this generation or a later one.
pub fn is_current(
    Rollout {
        metadata, status, ..
    }: &Rollout,
    workload: Option<&Workload>,
) -> bool {
    // Such a status names no generation, as the controller has not begun to release it.
    let refused = status.phase == Some(Phase::Degraded)
        && status.reason().is_some_and(|reason| match reason {
            Reason::HoldBypassed | Reason::UnreadableHold => true,
            Reason::AwaitingRevision => false,
            _ => {
                reason.precedes_a_release()
                    || status.release.is_none() && !reason.is_about_unheld_pods()
            }
        });
    let seen = workload.is_none_or(|it| {
        status.workload_uid == it.uid && status.observed_workload_generation >= it.generation
    });
    status.observed_generation == metadata.generation && (seen || refused)
}

/// Whether it is plain that no controller leads. A user who may not read the Lease cannot tell.
pub async fn is_leaderless(session: &Session) -> bool {
    let now = Timestamp::now();
    session
        .leases()
        .await
        .is_ok_and(|leases| !leases.iter().any(|lease| is_held(&lease["spec"], now)))
}

fn is_held(lease: &Value, now: Timestamp) -> bool {
    let renewed = lease["renewTime"]
        .as_str()
        .and_then(|time| time.parse().ok());
    let term = SignedDuration::from_secs(lease["leaseDurationSeconds"].as_i64().unwrap_or(0));
    lease["holderIdentity"] != ""
        && renewed.is_some_and(|renewed| now.duration_since(renewed) < term.saturating_add(SKEW))
}

/// Why the status cannot be trusted, if so.
pub fn staleness(
    rollout: &Rollout,
    workload: Option<&Workload>,
    leaderless: bool,
) -> Option<String> {
    // The controller has seen the change, and says what it waits for.
    let waits = rollout
        .status
        .reason()
        .is_some_and(Reason::precedes_a_release);
    let workload = workload.filter(|_| !waits);
    let unseen = match workload.filter(|_| is_current(rollout, None)) {
        _ if is_current(rollout, workload) => None,
        Some(workload) if workload.hold.is_some() => {
            Some("the workload has changed since, and is held")
        }
        Some(_) => Some("the workload has changed since"),
        None => Some("the Rollout has changed since"),
    };
    let why = match (leaderless, unseen) {
        (false, None) => return None,
        (true, None) => "no controller leads".into(),
        (true, Some(unseen)) => format!("no controller leads, and {unseen}"),
        (false, Some(unseen)) => format!("{unseen}, which the controller has not reported on"),
    };
    Some(format!(
        "The status is stale: {why}. If this lasts, run `kubectl tranche doctor`."
    ))
}

/// The Rollout, for a verb that names something in its status. The controller gets a moment to catch up.
pub async fn current(session: &Session, name: &str) -> Result<Rollout> {
    let subject = session.rollout(name).await?.spec.workload_ref;
    // Rights on the Rollout alone are enough to steer it.
    let workload = session.workload(&subject).await.ok();
    let rollout = session
        .rollout_once(name, CONTROLLER_REPLY_TIMEOUT, |rollout| {
            is_current(rollout, workload.as_ref())
        })
        .await?;
    if !is_current(&rollout, workload.as_ref()) {
        bail!(
            staleness(&rollout, workload.as_ref(), is_leaderless(session).await)
                .unwrap_or(rollout.status.message)
        );
    }
    Ok(rollout)
}
