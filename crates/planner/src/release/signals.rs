//! Keeps a record of what people have told a release to do, and of who they were.

use jiff::Timestamp;
use tranche_api::{FailedRevision, PastOutcome, Rollout, Signal, SignalKind, Status};
use tranche_protocol::text::excerpt;

use super::progress::Progress;
use crate::decision::event::Event;
use crate::pass::Pass;

/// The most signals that a release keeps: enough to approve every step that a Rollout can have, and a few retries. Past
/// that, the oldest are dropped.
const MOST: usize = 60;

/// Records an approval of the gate that the release stands at, and a promotion.
pub(super) fn note_openings<'a>(
    mut progress: Progress<'a>,
    events: &mut Vec<Event>,
) -> Progress<'a> {
    let (rollout, now) = (progress.scope.rollout, progress.scope.now);
    for kind in [SignalKind::Approved, SignalKind::Promoted] {
        let release = progress.release();
        let target = match kind {
            SignalKind::Approved => release.gate.as_ref(),
            _ => Some(&release.id),
        };
        if let Some(target) = target
            .filter(|target| !release.rollback && is_news(rollout, kind, target, &release.signals))
        {
            let signal = read(rollout, kind, target, release.step, now);
            events.push(announce(&signal, &release.revision));
            progress = progress.with(|release, _| push(&mut release.signals, signal));
        }
    }
    progress
}

/// Records an abort in the history. The abort annotation is written after the template is reverted, so the aborted
/// release has ended by then.
pub(crate) fn note_abort(pass: &mut Pass<'_>) {
    let (rollout, now, status, events) =
        (pass.rollout, pass.now, &mut pass.status, &mut pass.events);
    let kind = SignalKind::Aborted;
    if let Some(past) = status
        .history
        .iter_mut()
        .find(|past| is_news(rollout, kind, &past.id, &past.signals))
    {
        let signal = read(rollout, kind, &past.id, past.step, now);
        events.push(announce(&signal, &past.revision));
        push(&mut past.signals, signal);
        if past.outcome == PastOutcome::Superseded {
            past.outcome = PastOutcome::Aborted;
        }
    }
}

/// Records a retry or a recheck, with the latest release of the verdict's revision.
pub(super) fn note_lifted(
    rollout: &Rollout,
    kind: SignalKind,
    verdict: &FailedRevision,
    now: Timestamp,
    status: &mut Status,
    events: &mut Vec<Event>,
) {
    let in_flight = status
        .release
        .iter_mut()
        .map(|it| (&it.revision, it.step, &mut it.signals));
    let past = status
        .history
        .iter_mut()
        .map(|it| (&it.revision, it.step, &mut it.signals));
    let found = in_flight
        .chain(past)
        .find(|(revision, ..)| **revision == verdict.revision);
    let signal = Signal {
        verdict: Some(verdict.message.clone()),
        ..read(
            rollout,
            kind,
            &verdict.id,
            found.as_ref().map_or(0, |(_, step, _)| *step),
            now,
        )
    };
    events.push(announce(&signal, &verdict.revision));
    if let Some((.., signals)) = found {
        push(signals, signal);
    }
}

fn is_news(rollout: &Rollout, kind: SignalKind, target: &str, known: &[Signal]) -> bool {
    rollout.signals(kind, target)
        && !known
            .iter()
            .any(|it| it.action == kind && it.target == target)
}

fn read(rollout: &Rollout, action: SignalKind, target: &str, step: usize, at: Timestamp) -> Signal {
    let signed = rollout.metadata.annotation(&action.author_annotation());
    let by = signed.and_then(|signed| signed.strip_prefix(target)?.strip_prefix(' '));
    Signal {
        action,
        target: target.into(),
        step,
        by: by.map(excerpt),
        at,
        verdict: None,
    }
}

fn push(signals: &mut Vec<Signal>, signal: Signal) {
    signals.push(signal);
    signals.drain(..signals.len().saturating_sub(MOST));
}

fn announce(signal: &Signal, revision: &str) -> Event {
    let by = signal
        .by
        .as_ref()
        .map(|by| format!(" by {by}"))
        .unwrap_or_default();
    let message = match signal.action {
        SignalKind::Approved => format!(
            "Step {} of revision {revision} is approved{by}.",
            signal.step
        ),
        SignalKind::Promoted => format!("Revision {revision} is promoted{by}."),
        SignalKind::Aborted => format!("The release of revision {revision} is aborted{by}."),
        SignalKind::Retried => format!("The verdict on revision {revision} is overridden{by}."),
        SignalKind::Rechecked => {
            format!("The verdict on revision {revision} is lifted{by}, and it is judged afresh.")
        }
    };
    Event::normal(signal.action.name(), message)
}
