//! Refuses a template that would make its hold impossible to end.
//!
//! The write that ends a hold reaches Kubewarden with the workload in it twice, and Kubewarden
//! takes at most 2 MiB. The chart's match conditions cover what is too large to arrive here at all.

use tranche_protocol::names::{HOLD, REVERT_MANAGER};

use crate::decision::Refusal;
use crate::request::Request;

/// Half of 2 MiB, less room for the rest of the request and for the status to grow.
const LIMIT_KIB: usize = 1000;
/// The API server writes each of `<`, `>` and `&` in six bytes, and Kubewarden passes on one.
const ESCAPED: usize = r"\u003c".len();

/// Whether a workload from a payload of this size needs measuring. Most do not.
pub fn may_exceed(payload_size: usize) -> bool {
    // One more than the worst escape, which leaves room for what the hold adds.
    payload_size.saturating_mul(ESCAPED + 1) > LIMIT_KIB * 1024
}

/// Judges a request that the hold has been applied to. A revert is never refused.
pub fn check(request: &Request) -> Result<(), Refusal> {
    let Some(old) = &request.old else {
        return Ok(());
    };
    if request.new.annotation(HOLD)?.is_none()
        || request.new.same_template(old)?
        || request.manager.as_deref() == Some(REVERT_MANAGER)
    {
        return Ok(());
    }
    let size_kib = as_sent(&request.new.to_json()?).div_ceil(1024);
    if size_kib > LIMIT_KIB {
        return Err(Refusal::TooLarge {
            size_kib,
            limit_kib: LIMIT_KIB,
        });
    }
    Ok(())
}

/// The length of `json` as the API server writes it.
fn as_sent(json: &str) -> usize {
    let length = |character| match character {
        '<' | '>' | '&' | '\u{2028}' | '\u{2029}' => ESCAPED,
        other => other.len_utf8(),
    };
    json.chars().map(length).sum()
}
