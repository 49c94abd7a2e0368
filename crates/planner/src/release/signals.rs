//! Keeps a record of what people have told a release to do, and of who they were.

use jiff::Timestamp;
use tranche_api::{
    FailedRevision, PastOutcome, PastRelease, Release, Rollout, Signal, SignalKind, Status,
};
use tranche_protocol::names::ABORTED_CAUSE;
use tranche_protocol::template::Template;
use tranche_protocol::text::excerpt;

use super::progress::Progress;
use super::verdict;
use crate::decision::event::Event;
use crate::objects::Revision;
use crate::pass::Pass;
use crate::view::input::Fleet;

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
pub(crate) fn note_abort(pass: &mut Pass<'_>, fleet: &Fleet<'_>) {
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
        note_aborted_restart(fleet, past, &mut status.failed_revisions);
    }
}

/// Records the verdict on a restart that was aborted while an earlier guard stood. It has no guard of its own.
fn note_aborted_restart(
    fleet: &Fleet<'_>,
    aborted: &PastRelease,
    verdicts: &mut Vec<FailedRevision>,
) {
    let live = &fleet.workload.template;
    let Some(Revision {
        template, number, ..
    }) = fleet.history.get(&aborted.revision)
    else {
        return;
    };
    let is_a_restart =
        template.essence() == live.essence() && template.as_authored() != live.as_authored();
    // The plugin names the release in the status, which a later template may have superseded just before the abort.
    // Each change of the template makes a generation, and the revert makes the next revision.
    let generation = aborted.id.split('.').nth(1).and_then(|it| it.parse().ok());
    let was_reverted = fleet.target.is_some_and(|it| it.number == number + 1)
        && (fleet.workload.guard.as_ref().zip(generation))
            .is_some_and(|(guard, began)| guard.generation < began);
    if is_a_restart && was_reverted && verdicts.iter().all(|it| it.revision != aborted.revision) {
        verdict::remember(
            verdicts,
            aborted_verdict(&aborted.revision, &aborted.id, template),
        );
    }
}

/// Records the verdict on a first install that a person has aborted. It has no template to go back to, so the annotation
/// is all that `abort` writes.
pub(super) fn note_aborted_first_install(
    pass: &mut Pass<'_>,
    fleet: &Fleet<'_>,
    release: &mut Release,
) {
    let kind = SignalKind::Aborted;
    if !fleet.workload.is_first_install(&pass.status)
        || !is_news(pass.rollout, kind, &release.id, &release.signals)
    {
        return;
    }
    let signal = read(pass.rollout, kind, &release.id, release.step, pass.now);
    pass.events.push(announce(&signal, &release.revision));
    push(&mut release.signals, signal);
    release.return_to_its_last_gate();
    if pass.status.verdict_on(&release.revision).is_none() {
        let verdict = aborted_verdict(&release.revision, &release.id, &fleet.workload.template);
        verdict::remember(&mut pass.status.failed_revisions, verdict);
    }
}

fn aborted_verdict(revision: &str, release: &str, template: &Template) -> FailedRevision {
    FailedRevision {
        revision: revision.into(),
        template: template.digest(),
        change: template.change().unwrap_or_default(),
        id: format!("{release}/aborted"),
        causes: vec![ABORTED_CAUSE.into()],
        message: "it was aborted".into(),
    }
}

/// Records who has set `strategy.paused`. The plugin signs its pause with the generation that the write makes, so a
/// name that is left from an earlier pause is not taken for this one's.
pub(crate) fn note_pause(pass: &mut Pass<'_>) {
    let (rollout, status, kind) = (pass.rollout, &mut pass.status, SignalKind::Paused);
    if status.unreadable.is_some() {
        return;
    }
    if !rollout.spec.strategy.paused {
        let resumed = status.pause.take();
        return pass.events.extend(
            resumed
                .map(|_| Event::normal("Resumed", "The Rollout is no longer paused.".to_owned())),
        );
    }
    let signed = rollout.metadata.annotation(kind.annotation());
    let unseen = rollout.status.observed_generation + 1..=rollout.metadata.generation;
    let signed = signed.filter(|it| {
        it.parse()
            .is_ok_and(|generation: i64| unseen.contains(&generation))
    });
    if status
        .pause
        .as_ref()
        .is_some_and(|known| signed.is_none_or(|it| it == known.target))
    {
        return;
    }
    let target = signed.map_or_else(|| rollout.metadata.generation.to_string(), String::from);
    let step = status.release.as_ref().map_or(0, |it| it.step);
    let signal = read(rollout, kind, &target, step, pass.now);
    pass.events.push(announce(&signal, ""));
    if let Some(release) = &mut status.release {
        push(&mut release.signals, signal.clone());
    }
    status.pause = Some(signal);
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
        SignalKind::Paused => format!("The Rollout is paused{by}."),
        SignalKind::Aborted => format!("The release of revision {revision} is aborted{by}."),
        SignalKind::Retried => format!("The verdict on revision {revision} is overridden{by}."),
        SignalKind::Rechecked => {
            format!("The verdict on revision {revision} is lifted{by}, and it is judged afresh.")
        }
    };
    Event::normal(signal.action.name(), message)
}
