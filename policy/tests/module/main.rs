//! Tests of `dist/policy.wasm`, called over waPC. They share one binary, to compile it once.

mod clone_set;
mod config;
mod deployment;
mod first_install;
mod guard;
mod handover;
mod history_limit;
mod holding;
mod narrowing;
mod opting_out;
mod ownership;
mod pinning;
mod placement;
mod progress;
mod protocol;
mod releasing;
mod routes;
mod sequences;
mod size;
mod stateful_set;
mod strategy;
mod support;
