//! What the policy and the rest of Tranche must agree on: names, the hold, the guard, the stamp, and the
//! rules of routes and of placement. The policy depends on no other crate of Tranche.

pub mod amount;
pub mod config_references;
pub mod config_source;
pub mod guard;
pub mod hold;
pub mod names;
pub mod owners;
pub mod placement;
pub mod progress;
pub mod route_rules;
pub mod selection;
pub mod selector;
pub mod stamp;
pub mod template;
mod template_defaults;
pub mod text;
pub mod writers;
