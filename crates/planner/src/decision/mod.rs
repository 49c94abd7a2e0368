//! What each feature contributes to a pass, and how those contributions become one decision.

pub mod action;
pub mod contribution;
pub(crate) mod merge;
pub mod patch;
