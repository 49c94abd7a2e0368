//! The last releases, and who did what to them.

use jiff::Timestamp;
use tranche_api::{FreezeRecord, Signal, Span, Status};

use crate::terminal::field;

/// Oldest first, as the revisions are.
pub fn list(status: &Status) -> String {
    let mut lines = Vec::new();
    for past in status.history.iter().rev() {
        let (when, took) = (
            time(past.ended_at),
            Span::between(past.started_at, past.ended_at),
        );
        let how = match (past.automatic, past.rollback) {
            (true, _) => ", automatically".into(),
            (_, true) => String::new(),
            _ => format!(", at step {}", past.step),
        };
        lines.push(field(
            &format!("{:?}", past.outcome),
            &format!("{when}  {}, after {took}{how}", past.revision),
        ));
        lines.extend(details(&past.images, &past.signals, &past.freezes));
        lines.extend(
            past.verdict
                .iter()
                .map(|verdict| field("", &format!("verdict: {verdict}"))),
        );
    }
    if let Some(release) = &status.release {
        lines.push(field(
            "In flight",
            &format!("{}, since {}", release.revision, time(release.started_at)),
        ));
        lines.extend(details(&release.images, &release.signals, &release.freezes));
    }
    lines.join("\n")
}

fn details(images: &[String], signals: &[Signal], freezes: &[FreezeRecord]) -> Vec<String> {
    let signals = signals.iter().map(|signal| {
        let by = signal.by.as_deref().unwrap_or("someone who gave no name");
        let lifted = signal
            .verdict
            .as_ref()
            .map(|verdict| format!(", after: {verdict}"))
            .unwrap_or_default();
        format!(
            "{} at step {} by {by}, {}{lifted}",
            signal.action.name().to_lowercase(),
            signal.step,
            time(signal.at)
        )
    });
    [images.join(", ")]
        .into_iter()
        .chain(signals)
        .chain(freezes.iter().map(|it| format!("{it}, {}", time(it.at))))
        .map(|line| field("", &line))
        .collect()
}

fn time(instant: Timestamp) -> String {
    format!("{instant:.0}")
}
