//! Splitting requests between revisions.
//!
//! The user's Service is never edited. A release adds two of its own, and an annotation on the route
//! has the policy point that at them. Neither is ever left without pods: while the new pods are to
//! get nothing, both select the old ones. So these writes are safe in any order, and taking the
//! traffic back needs no policy.

mod assess;
mod manifests;
mod objects;
pub mod rules;
mod split;
mod write;

pub(crate) use assess::{Obstacle, assess, in_force};
pub use objects::{Network, NetworkKind, NetworkWatch};
pub(crate) use split::{Routing, Side, Split};
pub use write::{Change, Write, unpin};
