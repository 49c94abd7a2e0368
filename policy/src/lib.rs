//! The Kubewarden policy that holds a workload's template change: request in, decision out.
//!
//! A hold is decided from the request alone, by the table in `hold.rs`. The object is edited as raw JSON,
//! so a field that this crate has never heard of is compared and kept like any other.

mod decision;
#[cfg(all(target_arch = "wasm32", feature = "guest"))]
mod guest;
mod history_limit;
mod hold;
mod json;
mod kind;
mod markers;
mod ownership;
mod pin;
mod placement;
mod request;
mod saved_strategy;
mod settings;
mod workload;

pub use decision::{Decision, Refusal};
pub use pin::Reader;
pub use settings::{InvalidSettings, validate_settings};

use json::Json;
use request::Request;

/// Decides on the payload of Kubewarden's `validate` call: `{"request": …, "settings": …}`.
///
/// Only pinning uses `read`.
pub fn validate<'a>(payload: &'a [u8], read: Reader) -> Decision<'a> {
    let Some(payload) = request::parse_payload(payload) else {
        return Decision::refuse(Refusal::NotJson);
    };
    if let Ok(Some(true)) = payload.get(&["settings", settings::PIN_STABLE]) {
        let request = payload.get(&["request"]).ok().flatten();
        let pod = request.and_then(|request| pin::stable_pod(&request, read));
        return Decision::accept(pod.map(Json::Leaf), Vec::new());
    }
    decide(payload).unwrap_or_else(Decision::refuse)
}

fn decide(payload: Json<'_>) -> Result<Decision<'_>, Refusal> {
    let Some(mut request) = Request::read(payload)? else {
        return Ok(Decision::accept(None, Vec::new()));
    };
    let markers = markers::Markers::take(&mut request.new)?;
    markers::answer_probe(&mut request.new, request.dry_run)?;
    let warnings = hold::apply(&mut request, &markers)?;
    Ok(Decision::accept(request.new.into_edited(), warnings))
}
