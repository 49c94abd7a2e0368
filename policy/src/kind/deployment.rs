//! A Deployment is held as paused and `Recreate`: paused alone, Kubernetes would spread every
//! change of size over its ReplicaSets. `Recreate` allows no `rollingUpdate`, so that is saved too.

use serde_json::Value;
use tranche_protocol::amount::Amount;

use super::definition::{Kind, Override};
use super::rolling_update::limit;
use crate::decision::Refusal;
use crate::saved_strategy::SavedStrategy;
use crate::workload::Workload;

const PAUSED: &[&str] = &["spec", "paused"];
const TYPE: &[&str] = &["spec", "strategy", "type"];
const SURGE: &[&str] = &["spec", "strategy", "rollingUpdate", "maxSurge"];
const UNAVAILABLE: &[&str] = &["spec", "strategy", "rollingUpdate", "maxUnavailable"];

pub const KIND: Kind = Kind {
    overrides: &[
        Override {
            path: PAUSED,
            held: |_| Some(true.into()),
        },
        Override {
            path: TYPE,
            held: |_| Some("Recreate".into()),
        },
        Override {
            path: SURGE,
            held: |_| None,
        },
        Override {
            path: UNAVAILABLE,
            held: |_| None,
        },
    ],
    looks_held: |workload| workload.has(PAUSED, true) && workload.has(TYPE, "Recreate"),
    check,
    is_defaulted_later: false,
    warning: |_, _| None,
};

fn check(saved: &mut SavedStrategy, _: &Workload) -> Result<(), Refusal> {
    let surge = limit(SURGE, saved.get(SURGE), u32::MAX)?;
    let unavailable = limit(UNAVAILABLE, saved.get(UNAVAILABLE), 100)?;
    let fault = match saved.get(TYPE).map(Value::as_str) {
        Some(Some("Recreate")) if surge.or(unavailable).is_some() => {
            "rollingUpdate cannot be set when type is Recreate"
        }
        Some(Some("Recreate")) => return Ok(()),
        Some(Some("RollingUpdate")) | None
            if [surge, unavailable]
                .iter()
                .all(|limit| limit.is_some_and(Amount::is_zero)) =>
        {
            "rollingUpdate.maxUnavailable cannot be 0 when maxSurge is 0"
        }
        Some(Some("RollingUpdate")) | None => return Ok(()),
        Some(_) => "type must be RollingUpdate or Recreate",
    };
    Err(Refusal::Strategy(format!("spec.strategy.{fault}")))
}
