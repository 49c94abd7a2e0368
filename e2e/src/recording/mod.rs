//! What a released version of Tranche stored in the middle of a release, for later ones to resume.
//!
//! A recording is a file with one object on each line, in the order in which they are restored.

mod case;
mod drive;
mod record;
mod restore;
mod setting;

pub use case::{Case, State};
pub use record::record;
pub use restore::{Restored, restore};
pub use setting::{PODS, WEBHOOK};
