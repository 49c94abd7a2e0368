//! The Kubewarden policy that holds a workload's template change: request in, decision out.
//!
//! A hold is decided from the request alone, by the table in `hold.rs`. The object is edited as raw JSON,
//! so a field that this crate has never heard of is compared and kept like any other.

mod decision;
mod first_install;
mod guard;
#[cfg(all(target_arch = "wasm32", feature = "guest"))]
mod guest;
mod handover;
mod history_limit;
mod hold;
mod json;
mod kind;
mod lookup;
mod markers;
mod narrowing;
mod node;
mod opt_out;
mod ownership;
mod pin;
mod pod;
mod pod_revision;
mod progress;
mod request;
mod route;
mod saved_strategy;
mod settings;
mod size;
mod stamp;
mod validate;
mod workload;

pub use decision::{Decision, Refusal};
pub use lookup::Reader;
pub use settings::{InvalidSettings, validate_settings};
pub use validate::validate;
