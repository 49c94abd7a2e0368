//! What each feature contributes to a pass, and how those contributions become one decision.

pub mod action;
pub mod contribution;
pub mod event;
pub mod merge;
pub mod patch;
pub mod request_error;
pub(crate) mod summary;
