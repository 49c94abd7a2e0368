//! The entry point: one admission request in, one decision out.

use crate::decision::{Decision, Refusal};
use crate::json::Json;
use crate::pin::Reader;
use crate::request::{self, Request};
use crate::{guard, hold, markers, pod, route, size, stamp};

/// Decides on the payload of Kubewarden's `validate` call: `{"request": …, "settings": …}`.
///
/// Only pinning uses `read`.
pub fn validate<'a>(payload: &'a [u8], read: Reader) -> Decision<'a> {
    let payload_size = payload.len();
    let Some(payload) = request::parse_payload(payload) else {
        return Decision::refuse(Refusal::NotJson);
    };
    if pod::is_selected(&payload) {
        return Decision::accept(pod::mutate(payload, read), Vec::new());
    }
    decide(payload, payload_size).unwrap_or_else(Decision::refuse)
}

fn decide(payload: Json<'_>, payload_size: usize) -> Result<Decision<'_>, Refusal> {
    if route::is_about_one(&payload) {
        return Ok(Decision::accept(route::mutate(payload)?, Vec::new()));
    }
    let Some(mut request) = Request::read(payload)? else {
        return Ok(Decision::accept(None, Vec::new()));
    };
    let markers = markers::Markers::take(&mut request.new)?;
    markers::answer_probe(&mut request.new, request.dry_run)?;
    stamp::apply(&mut request, &markers)?;
    request.restore_defaults()?;
    let mut warnings = Vec::from_iter(guard::apply(&mut request)?);
    warnings.extend(hold::apply(&mut request, &markers)?);
    if size::may_exceed(payload_size) {
        size::check(&request)?;
    }
    Ok(Decision::accept(request.new.into_edited(), warnings))
}
