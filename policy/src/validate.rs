//! The entry point: one admission request in, one decision out.

use crate::decision::{Decision, Refusal};
use crate::handover::{self, Handover};
use crate::json::Json;
use crate::lookup::Reader;
use crate::request::{self, Request};
use crate::settings::{FIRST_INSTALL, REFUSE_NARROWING, is_on};
use crate::{first_install, guard, hold, markers, narrowing, pod, progress, route, size, stamp};

/// Decides on the payload of Kubewarden's `validate` call: `{"request": …, "settings": …}`.
///
/// Only the policies for pods, for first installs and against narrowing use `read`.
pub fn validate<'a>(payload: &'a [u8], read: Reader) -> Decision<'a> {
    let payload_size = payload.len();
    let Some(payload) = request::parse_payload(payload) else {
        return Decision::refuse(Refusal::NotJson);
    };
    if pod::is_selected(&payload) {
        return Decision::accept(pod::mutate(payload, read), Vec::new());
    }
    if is_on(&payload, FIRST_INSTALL) {
        return first_install::decide(payload, read);
    }
    if is_on(&payload, REFUSE_NARROWING) {
        return check_narrowing(payload, read).unwrap_or_else(Decision::refuse);
    }
    decide(payload, payload_size).unwrap_or_else(Decision::refuse)
}

fn check_narrowing<'a>(payload: Json<'a>, read: Reader) -> Result<Decision<'a>, Refusal> {
    if let Some(request) = Request::read(payload)? {
        narrowing::check(&request, read)?;
    }
    Ok(Decision::accept(None, Vec::new()))
}

fn decide(payload: Json<'_>, payload_size: usize) -> Result<Decision<'_>, Refusal> {
    if route::is_about_one(&payload) {
        return Ok(Decision::accept(route::mutate(payload)?, Vec::new()));
    }
    if progress::is_about_a_status(&payload) {
        return Ok(Decision::accept(progress::mutate(payload), Vec::new()));
    }
    let Some(mut request) = Request::read(payload)? else {
        return Ok(Decision::accept(None, Vec::new()));
    };
    if handover::apply(&mut request)? == Handover::IsAll {
        return Ok(Decision::accept(request.new.into_edited(), Vec::new()));
    }
    let markers = markers::Markers::take(&mut request.new)?;
    markers::answer_probe(&mut request.new, request.dry_run)?;
    let dropped_the_stamp = stamp::apply(&mut request, &markers)?;
    request.restore_defaults()?;
    let mut warnings = Vec::from_iter(guard::apply(&mut request, dropped_the_stamp)?);
    warnings.extend(hold::apply(&mut request, &markers)?);
    if size::may_exceed(payload_size) {
        size::check(&request)?;
    }
    Ok(Decision::accept(request.new.into_edited(), warnings))
}
