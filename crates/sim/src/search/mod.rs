//! One history for each seed: a fleet, a run of disturbances, and then peace.

mod disturbance;
mod draw;
mod explore;
mod features;
mod history;
mod recovery;
mod run;
mod weather;

pub use explore::{Coverage, Failure, Findings, explore, outcome, replay};
pub use weather::Weather;
