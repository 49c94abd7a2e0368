//! The `http` check: posts a description of the release to an endpoint, which answers pass or fail.

use serde::Deserialize;
use serde_json::Value;
use tranche_protocol::text::excerpt;

use super::answer::CheckResult;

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

/// Only a 200 whose JSON object has a boolean `pass` is a pass or a failure. Anything else, such as a
/// proxy's error page, is an `Error`.
pub fn read(status: u16, body: &[u8]) -> CheckResult {
    let object = serde_json::from_slice(body).ok().filter(Value::is_object);
    match object.and_then(|object| Reply::deserialize(object).ok()) {
        _ if status != 200 => CheckResult::Error(format!("the endpoint answered {status}")),
        Some(Reply { pass: true, .. }) => CheckResult::Passed,
        Some(Reply { message, .. }) => CheckResult::Failed(excerpt(
            message.as_deref().unwrap_or("the endpoint gave no reason"),
        )),
        None => CheckResult::Error(r#"the answer is not {"pass": true} or {"pass": false}"#.into()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_plain_answer_passes_or_fails() {
        assert_eq!(
            read(200, br#"{"pass": true, "more": 1}"#),
            CheckResult::Passed
        );
        assert_eq!(
            read(200, br#"{"pass": false, "message": "p99\u001b[2J"}"#),
            CheckResult::Failed("p99 [2J".into())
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
                matches!(read(status, body.as_bytes()), CheckResult::Error(_)),
                "{status} {body}"
            );
        }
    }
}
