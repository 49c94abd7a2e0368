//! What people are told: the conditions, the notices, and the warnings of `kubectl tranche plan`.

pub mod cautions;
pub(crate) mod conditions;
pub(crate) mod counts;
pub mod live_config;
pub(crate) mod notices;
pub mod policy_account;
pub mod saved_logs;
