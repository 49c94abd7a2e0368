//! The policy's answer.

use serde::Serialize;
use tranche_protocol::hold::HoldError;
use tranche_protocol::names::{ALLOW_NARROWING, HOLD, RELEASE_MARKER};

use crate::json::{Json, WrongType};

/// Serialises as Kubewarden's validation response. The SDK's type for that needs the object as a
/// `Value` tree.
#[derive(Debug, Serialize)]
pub struct Decision<'a> {
    accepted: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    message: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    code: Option<u16>,
    #[serde(skip_serializing_if = "Option::is_none")]
    mutated_object: Option<Json<'a>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    warnings: Vec<String>,
}

impl<'a> Decision<'a> {
    pub(crate) fn accept(mutated_object: Option<Json<'a>>, warnings: Vec<String>) -> Self {
        Self {
            accepted: true,
            message: None,
            code: None,
            mutated_object,
            warnings,
        }
    }

    pub(crate) fn refuse(refusal: Refusal) -> Self {
        Self {
            accepted: false,
            message: Some(refusal.to_string()),
            code: Some(400),
            mutated_object: None,
            warnings: Vec::new(),
        }
    }
}

/// Why a request is refused. No message quotes the request, which may hold secrets.
#[derive(Debug, thiserror::Error)]
pub enum Refusal {
    #[error("Tranche cannot read the request: it is not JSON")]
    NotJson,
    #[error("Tranche cannot read the request: {0} is missing")]
    Missing(&'static str),
    #[error("Tranche cannot read the request: {0} has the wrong type")]
    WrongType(String),
    #[error("this strategy could not be restored after the release: {0}")]
    Strategy(String),
    #[error(
        "{0}, so there is no strategy to restore. To end the hold, in one write: set the strategy \
         that you want, remove {HOLD} and set {RELEASE_MARKER}"
    )]
    NothingToRestore(HoldError),
    #[error(
        "the workload is {size_kib} KiB as JSON, and the limit is {limit_kib} KiB: the request that \
         ends a hold contains it twice, and Kubewarden takes at most 2 MiB. Move large values to a \
         ConfigMap"
    )]
    TooLarge { size_kib: usize, limit_kib: usize },
    #[error(
        "the change to {fields} would take the pod off {losing} of the {running} nodes that run it, \
         which no step can stage. If you mean it, add the annotation {ALLOW_NARROWING}: \"true\"{}",
.abort.as_ref().map(|it| format!(". To go back, run {it}")).unwrap_or_default()
    )]
    Narrows {
        fields: String,
        /// The command that gives up the release, if one is in flight.
        abort: Option<String>,
        losing: usize,
        running: usize,
    },
    #[error(
        "the change to {fields} may take the pod off nodes that run it, and the nodes could not be \
         read. Try again, run `kubectl tranche doctor`, or allow it with the annotation \
         {ALLOW_NARROWING}: \"true\""
    )]
    NodesUnknown { fields: String },
}

impl From<WrongType> for Refusal {
    fn from(WrongType(field): WrongType) -> Self {
        Self::WrongType(field)
    }
}
