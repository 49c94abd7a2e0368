//! An endpoint that is sent the release, and answers pass or fail.

use serde::Deserialize;
use serde_json::Value;

use super::answer::Reading;
use crate::text::excerpt;

#[derive(Debug, Clone, PartialEq)]
pub struct Call {
    pub endpoint: String,
    pub body: Value,
}

#[derive(Deserialize)]
struct Reply {
    pass: bool,
    message: Option<String>,
}

/// Only a 200 with an object that says so is a pass or a failure. A proxy's page is neither.
pub fn read(status: u16, body: &[u8]) -> Reading {
    let object = serde_json::from_slice(body).ok().filter(Value::is_object);
    match object.and_then(|object| Reply::deserialize(object).ok()) {
        _ if status != 200 => Reading::Error(format!("the endpoint answered {status}")),
        Some(Reply { pass: true, .. }) => Reading::Passed,
        Some(Reply { message, .. }) => Reading::Failed(excerpt(
            message.as_deref().unwrap_or("the endpoint says so"),
        )),
        None => Reading::Error(r#"the answer is not {"pass": true} or {"pass": false}"#.into()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_plain_answer_passes_or_fails() {
        assert_eq!(read(200, br#"{"pass": true, "more": 1}"#), Reading::Passed);
        assert_eq!(
            read(200, br#"{"pass": false, "message": "p99\u001b[2J"}"#),
            Reading::Failed("p99 [2J".into())
        );
        for (status, body) in [
            (200, ""),
            (200, "{}"),
            (200, "true"),
            (200, "[true, null]"),
            (200, r#"{"pass": "true"}"#),
            (302, r#"{"pass": true}"#),
            (500, r#"{"pass": false}"#),
        ] {
            assert!(
                matches!(read(status, body.as_bytes()), Reading::Error(_)),
                "{status} {body}"
            );
        }
    }
}
