//! Splitting requests between revisions.
//!
//! The user's Service is never edited. A release adds two of its own, and an annotation on the route
//! has the policy point that at them. Neither is ever left without pods: while the new pods are to
//! get nothing, both select the old ones. So these writes are safe in any order, and taking the
//! traffic back needs no policy.

pub(crate) mod assess;
mod manifests;
pub mod objects;
pub(crate) mod routing;
pub(crate) mod split;
pub(crate) mod wanted;
pub mod write;
