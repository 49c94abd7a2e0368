//! Why a query gave no number.

use http::StatusCode;

/// One series is a few hundred bytes.
pub const LARGEST_ANSWER: usize = 256 * 1024;

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum Error {
    #[error("the controller has no Prometheus address (TRANCHE_PROMETHEUS_URL)")]
    Unconfigured,
    #[error("the Prometheus token file is unusable: {0}")]
    Token(String),
    #[error("{0}")]
    Headers(String),
    #[error("Prometheus is unreachable: {0}")]
    Unreachable(String),
    #[error("Prometheus timed out after {0}s")]
    Slow(u64),
    #[error("the answer is too large: over {} KiB", LARGEST_ANSWER / 1024)]
    Oversized,
    #[error("Prometheus answered {0}: {1}")]
    Refused(StatusCode, String),
    #[error("the answer is not a number or an instant vector")]
    Malformed,
    #[error("the answer may rest on partial data: {0}")]
    Partial(String),
    #[error("the answer is empty")]
    Empty,
    #[error("the answer has several series; aggregate it to one")]
    Several,
}
