//! The canary Ingress, and what ingress-nginx cannot do with one.

use serde_json::{Value, json};
use tranche_api::{HeaderMatch, HeaderMatchKind};
use tranche_protocol::route_rules::{self, backend_of};
use tranche_protocol::text::excerpt;

use super::manifests::{Manifest, NGINX, unpublished};
use super::split::Split;
use crate::objects::NetworkObject;

/// What ingress-nginx allows in a value, and in a pattern, beside letters and digits. It takes any other for empty.
const IN_A_VALUE: &str = "-._~/:";
const IN_A_PATTERN: &str = r"-._~/:^$[](){}*+?|&=\";

fn has_only(allowed: &str, text: &str) -> bool {
    text.chars()
        .all(|it| it.is_ascii_alphanumeric() || allowed.contains(it))
}

/// The annotation that matches this header's value or cookie, and its value. `None` if ingress-nginx would drop it.
fn annotation(header: &HeaderMatch) -> Option<(&'static str, String)> {
    let value = &header.value;
    match header.kind {
        _ if header.is_cookie() => {
            has_only(IN_A_VALUE, value).then(|| ("canary-by-cookie", value.clone()))
        }
        HeaderMatchKind::RegularExpression => {
            has_only(IN_A_PATTERN, value).then(|| ("canary-by-header-pattern", value.clone()))
        }
        HeaderMatchKind::Exact if has_only(IN_A_VALUE, value) => {
            Some(("canary-by-header-value", value.clone()))
        }
        HeaderMatchKind::Exact => {
            let escape = |it: u8| match it.is_ascii_alphanumeric() {
                true => char::from(it).into(),
                false => format!(r"\x{it:02x}"),
            };
            value.is_ascii().then(|| {
                (
                    "canary-by-header-pattern",
                    format!("^{}$", String::from_iter(value.bytes().map(escape))),
                )
            })
        }
    }
}

/// Why ingress-nginx cannot divide `main` by these headers, if it cannot.
pub(super) fn refusal<'a>(
    main: &NetworkObject,
    mut headers: impl Iterator<Item = &'a HeaderMatch>,
) -> Option<String> {
    if main.annotations.contains_key(&format!("{NGINX}affinity")) {
        return Some(format!(
            "the Ingress {} has {NGINX}affinity, and ingress-nginx forgets its sticky sessions when a backend is renamed",
            main.name
        ));
    }
    let dropped = headers.find(|it| annotation(it).is_none())?;
    Some(format!(
        r"ingress-nginx would drop the value {:?} of {}, for a character in it. In a regular expression, write such a character as \x40",
        excerpt(&dropped.value),
        dropped.name
    ))
}

/// The paths of `main` that lead to `service`, pointed at the Service `to`.
pub(super) fn canary_ingress(
    main: &NetworkObject,
    service: &str,
    to: &str,
    split: &Split,
) -> Manifest {
    let mut rules = main.rules().to_vec();
    route_rules::restore(&mut rules, service);
    rules.retain_mut(|rule| {
        let Some(Value::Array(paths)) = rule.pointer_mut("/http/paths") else {
            return false;
        };
        paths.retain_mut(|path| {
            let backend = backend_of(path).filter(|name| **name == service);
            backend.map(|name| *name = to.into()).is_some()
        });
        !paths.is_empty()
    });
    let mut annotations = main.annotations.clone();
    annotations.retain(|key, _| match key.strip_prefix(NGINX) {
        Some(name) => !name.starts_with("canary"),
        None => key == "kubernetes.io/ingress.class",
    });
    annotations.extend(unpublished(main));
    let mut set = |name: &str, value: String| annotations.insert(format!("{NGINX}{name}"), value);
    set("canary", "true".into());
    set("canary-weight", split.weight.to_string());
    for header in split.matches.iter().flat_map(|it| &it.headers) {
        if let Some((name, value)) = annotation(header) {
            set(name, value);
            if !header.is_cookie() {
                set("canary-by-header", header.name.clone());
            }
        }
    }
    Manifest {
        annotations,
        spec: json!({"ingressClassName": main.spec["ingressClassName"], "rules": rules}),
    }
}
