//! What a user gets who changes no setting: the chart's defaults, and the Rollout that `init` prints.

mod bad_changes;
mod good_changes;
mod narrowing;
mod outages;
mod side_by_side;
