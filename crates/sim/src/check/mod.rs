//! The invariants, judged from the ground truth and with none of the planner's arithmetic.
//!
//! A controller is blamed only for what it could have known: what its watches had delivered when it
//! planned, and the effects of its own writes. So a rule is broken only if it is broken in every
//! state that the objects have had since then. That, and every other allowance, is an [`Exemption`].

mod checker;
mod config;
mod cure;
mod deadline;
mod disruptions;
mod drains;
mod errors;
mod exemptions;
mod gates;
mod grace;
mod guard;
mod knowledge;
mod ledger;
mod moves;
mod nodes;
mod order;
mod ordinals;
mod outage;
mod reach;
mod record;
mod replicas;
mod rest;
pub(crate) mod rule;
mod running;
mod scheduling_gates;
mod sizes;
mod traffic;
mod trial;
mod verdicts;
mod windows;
mod writes;

pub use exemptions::Exemption;
pub use rule::{Checked, Rule, Violation};
pub use trial::Trial;
