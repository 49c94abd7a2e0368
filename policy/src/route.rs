//! Keeps an HTTPRoute or an Ingress as its release has divided it.
//!
//! Only this policy rewrites the rules, after the API server has recorded who wrote them. So they stay
//! the user's, and an apply of them meets no conflict and is divided again before it is stored.

use serde_json::Value;
use tranche_protocol::names::{MANAGER, TRAFFIC};
use tranche_protocol::route_rules::{self, rewrite};

use crate::decision::Refusal;
use crate::json::Json;
use crate::request::take_workload;

const RULES: &[&str] = &["spec", "rules"];

pub fn is_about_one(payload: &Json<'_>) -> bool {
    let says = |field| {
        payload
            .get::<String>(&["request", "kind", field])
            .ok()
            .flatten()
            .unwrap_or_default()
    };
    match says("kind").as_str() {
        "HTTPRoute" => says("group") == "gateway.networking.k8s.io",
        "Ingress" => says("group") == "networking.k8s.io",
        _ => false,
    }
}

/// The route to store, if that is not the one that was written.
pub fn mutate(mut payload: Json<'_>) -> Result<Option<Json<'_>>, Refusal> {
    let Ok(mut new) = take_workload(&mut payload, "object") else {
        return Ok(None);
    };
    let stored = match take_workload(&mut payload, "oldObject") {
        Ok(old) => old.annotation(TRAFFIC)?,
        Err(_) => None,
    };
    let text = |path| payload.get::<String>(path).map(Option::unwrap_or_default);
    // Any other writer has dropped the annotation, or copied it from an export.
    let written = new.annotation(TRAFFIC)?;
    let is_ours = text(&["request", "options", "fieldManager"])? == MANAGER;
    let mut shares = route_rules::shares(if is_ours { &written } else { &stored }.as_deref());
    let mut earlier = route_rules::shares(written.as_deref());
    earlier.extend(route_rules::shares(stored.as_deref()));
    if let Some(Value::Array(before)) = new.get(RULES)? {
        let mut rules = before.clone();
        rewrite(
            &mut rules,
            &text(&["request", "namespace"])?,
            &earlier,
            &mut shares,
        );
        if rules != before {
            new.overwrite(RULES, rules.into())?;
        }
    }
    shares.retain(|_, share| !share.is_null());
    new.set_annotation(
        TRAFFIC,
        (!shares.is_empty()).then(|| Value::Object(shares).to_string()),
    )?;
    Ok(new.into_edited())
}
