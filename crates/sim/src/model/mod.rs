//! A deterministic model of a cluster with one workload and perhaps a predecessor, around Tranche's own worker and policy.
//!
//! Time passes only in [`World::step`], and all chance comes from the [`Conditions`].

mod admission;
mod agenda;
pub(crate) mod api;
mod chart;
mod checks;
mod clock;
mod collector;
mod conditions;
mod config;
mod config_store;
mod controller;
mod cordons;
mod daemonset;
mod deployment;
mod disruption;
mod event;
mod history;
mod kubelet;
mod managed_fields;
pub mod manifest;
mod network;
mod new_pods;
mod optional_watches;
mod other_pods;
mod pod_policy;
mod preconditions;
mod product;
mod replicaset;
mod requests;
mod routes;
mod statefulset;
mod tenants;
mod watch;
mod worker;
mod workload;
mod world;
mod writer;

pub use api::{Api, Change, Predecessor, Write};
pub use clock::{Second, timestamp};
pub use conditions::{Conditions, Delay, Reply, Steady, Watch};
pub use config::key_name;
pub use config_store::Config;
pub use event::Event;
pub use kubelet::NO_SUCH_IMAGE;
pub use manifest::{
    BUDGET, BYSTANDERS, Behaviour, BudgetSpec, Form, Image, Manifest, Names, PREDECESSOR, SETTINGS,
    ZONE, node,
};
pub use network::{Backend, Network, SERVICE};
pub use other_pods::{Harm, OtherPods};
pub use preconditions::UNCONDITIONAL;
pub use product::Product;
pub use worker::{Deed, RELEASES_CHANGED, STATUS_NOT_STORED, Sight};
pub use workload::{CONFLICT, CONFLICT_WITH_A_REVERT};
pub use world::{Moment, World};
pub use writer::{Bystander, RESTART, Writer, restart_of};
