//! The ways in which a list of versions can fail.

use std::sync::Arc;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Request(#[from] kube::Error),
    #[error(transparent)]
    Read(#[from] std::io::Error),
    #[error(transparent)]
    Decode(#[from] prost::DecodeError),
    #[error("the answer is no list of metadata")]
    Unexpected,
    #[error("it took too long")]
    Late,
    #[error(transparent)]
    Shared(Arc<Error>),
}
