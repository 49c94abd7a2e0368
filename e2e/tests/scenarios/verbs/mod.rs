//! The plugin's verbs for the person on call, and for pipelines.

mod completion;
mod doctor;
mod init;
mod list;
mod plan;
mod plan_memory;
mod status;
mod wait;
