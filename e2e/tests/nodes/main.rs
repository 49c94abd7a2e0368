//! Tranche's own image, under real kubelets. Each test has a cluster of its own, and needs root.

mod bad_releases;
mod cluster_policy;
mod config;
mod containment;
mod defaults;
mod good_releases;
mod installation;
mod kinds;
mod prepare_node;
mod ready_but_bad;
mod traffic;
mod unattended;
mod upgrade;
