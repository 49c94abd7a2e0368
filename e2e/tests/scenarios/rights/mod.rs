//! Nobody gains a right by writing a Rollout, and the controller uses its own only on what is Tranche's.

mod authors;
mod controller;
