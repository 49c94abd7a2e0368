//! A recording in words. Every count in them is taken from its frames.

use jiff::Timestamp;
use tranche_api::{Kind, Phase, Span};

use crate::frame::Frame;
use crate::map::Cell;

/// What a fleet is made of.
pub fn unit(kind: Kind) -> &'static str {
    if kind.has_a_pod_per_node() {
        "nodes"
    } else {
        "pods"
    }
}

/// A message with each date in it as the time since `origin`, which is what the page's clock shows.
pub fn with_model_times(message: &str, origin: Timestamp) -> String {
    let word = |word: &str| {
        let date = word.trim_matches(|c: char| !c.is_alphanumeric());
        match date.parse() {
            Ok(instant) => word.replace(date, &Span::between(origin, instant).to_string()),
            Err(_) => word.to_owned(),
        }
    };
    message.split_inclusive(' ').map(word).collect()
}

pub fn census(frame: &Frame) -> String {
    let counts = Cell::NAMED.map(|(cell, name)| (frame.count(cell), name));
    let present = counts.iter().filter(|(count, _)| *count > 0);
    let parts: Vec<_> = present
        .map(|(count, name)| format!("{count} {name}"))
        .collect();
    parts.join(", ")
}

pub fn headline(frame: &Frame, unit: &str) -> String {
    let doing = match (frame.phase, frame.step) {
        (_, Some(step)) if frame.awaits_approval => format!("Step {step} waits for your approval"),
        _ if frame.at == 0 => "The change is applied".into(),
        _ if frame.is_an_outage => "No release is under way".into(),
        (Some(Phase::Degraded), Some(step)) => format!("Stopped at step {step}"),
        (Some(Phase::Degraded), None) => "Stopped".into(),
        (Some(Phase::Paused), Some(step)) => format!("Paused at step {step}"),
        (Some(Phase::RollingBack), _) => "Rolling back".into(),
        (_, Some(step)) => format!("Step {step}"),
        (Some(Phase::Progressing | Phase::Paused), None) => "Preparing the release".into(),
        (Some(Phase::Healthy), None) => "No release is under way".into(),
        (Some(Phase::Disabled) | None, None) => "At Kubernetes' own pace".into(),
    };
    let troubles = [
        (frame.count(Cell::Failing), "failing"),
        (erring(frame), "serving errors"),
        (frame.count(Cell::Down), "down"),
    ];
    let troubles = troubles.iter().filter(|(count, _)| *count > 0);
    let troubles: String = troubles
        .map(|(count, what)| format!(", {count} {what}"))
        .collect();
    format!(
        "{doing}: {} of {} {unit} updated{troubles}.",
        frame.updated, frame.nodes
    )
}

fn erring(frame: &Frame) -> usize {
    frame.count(Cell::Erring) + frame.count(Cell::OldErring)
}

/// Why a recording ends as it does.
#[derive(Clone, Copy, PartialEq)]
pub enum Cause {
    CutShort,
    /// Config that is not staged has gone past the steps.
    LiveConfig,
    /// The same, but no pod has read it so far.
    UnreadConfig,
    RolledBack,
    Rest,
}

pub fn ending(last: &Frame, reached: usize, cause: Cause, unit: &str) -> String {
    let verb = match (cause, last.phase) {
        (Cause::CutShort, _) => "The model reached its work limit at",
        (Cause::LiveConfig, _) => "The live config reached",
        (Cause::UnreadConfig, _) => {
            "The config is live for any pod that restarts or reloads it. So far it has reached"
        }
        (_, Some(Phase::Degraded)) => "Stopped at",
        (_, Some(Phase::Paused)) => "Paused at",
        (Cause::RolledBack, _) => "Rolled back after",
        (Cause::Rest, _) => "Reached",
    };
    let failing = [Cell::Failing, Cell::Erring, Cell::OldErring].map(|it| last.count(it));
    let failing: usize = failing.iter().sum();
    let rest = match (last.without_pod, failing, unit) {
        (0, 0, "nodes") => "All have a ready pod.".into(),
        (0, 0, _) => "All are ready.".into(),
        (0, _, "nodes") => format!("A pod fails on {failing}."),
        (0, 1, _) => "1 pod fails.".into(),
        (0, _, _) => format!("{failing} pods fail."),
        (1, _, "nodes") => "1 has no ready pod.".into(),
        (count, _, "nodes") => format!("{count} have no ready pod."),
        (1, _, _) => "1 is not ready.".into(),
        (count, _, _) => format!("{count} are not ready."),
    };
    let errors = match (erring(last), last.without_pod) {
        (0, _) | (_, 0) => String::new(),
        (1, _) => "1 serves errors. ".into(),
        (count, _) => format!("{count} serve errors. "),
    };
    format!("{verb} {reached} of {} {unit}. {errors}{rest}", last.nodes)
}
