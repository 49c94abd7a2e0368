//! A deterministic model of a cluster with one workload, around Tranche's own worker and policy.
//!
//! Time passes only in [`World::step`], and all chance comes from the [`Conditions`].

mod admission;
mod agenda;
pub(crate) mod api;
mod checks;
mod clock;
mod collector;
mod conditions;
mod config;
mod config_store;
mod controller;
mod daemonset;
mod deployment;
mod event;
mod history;
mod kubelet;
pub mod manifest;
mod new_pods;
mod other_pods;
mod replicaset;
mod requests;
mod statefulset;
mod watch;
mod worker;
mod workload;
mod world;

pub use api::{Api, Change, Write};
pub use clock::{Second, timestamp};
pub use conditions::{Conditions, Delay, Reply, Steady, Watch};
pub use config_store::Config;
pub use event::Event;
pub use kubelet::NO_SUCH_IMAGE;
pub use manifest::{Behaviour, Form, Image, Manifest, Names, SETTINGS, ZONE, node};
pub use other_pods::{Harm, OtherPods};
pub use worker::{Deed, STATUS_NOT_STORED, Sight};
pub use world::{Moment, World};
