//! Writes that could get past a hold, or leave one that cannot end.

mod history_limit;
mod label;
mod later_webhook;
mod size;
