//! The plugin's verbs for the person on call, and for pipelines.

mod completion;
mod convert;
mod doctor;
mod every_phase;
mod init;
mod list;
mod plan;
mod plan_memory;
mod several;
mod status;
mod true_answers;
mod wait;
