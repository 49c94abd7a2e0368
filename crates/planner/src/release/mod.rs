//! One release, from the hold to the restore.
//!
//! Each step replaces pods until its goal is met, then waits at its gate. A step may touch only the slots that the
//! stored status lists as chosen. It stops taking slots once as many are reached as its goal asks for.

mod advance;
pub(crate) mod begin_end;
mod blockers;
pub(crate) mod cure;
mod deadline;
pub(crate) mod dispatch;
mod down_nodes;
mod drive;
mod evictions;
mod faults;
mod flapping;
mod follow_up;
pub mod forecast;
pub(crate) mod gates;
mod grace;
mod in_flight;
mod intent;
mod interference;
mod observe;
mod position;
pub(crate) mod progress;
mod refused_pods;
mod report;
mod restarts;
pub(crate) mod rollback;
pub(crate) mod signals;
pub(crate) mod slot_states;
pub(crate) mod stable;
pub(crate) mod state;
mod status_size;
pub(crate) mod steps;
mod turn;
pub(crate) mod verdict;
pub(crate) mod verdict_override;
