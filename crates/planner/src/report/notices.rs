//! What the webhooks are to be told. A notice is stored with the change that it tells of, and stays in
//! the status until each of its webhooks has had it, or has been given up on.

use tranche_api::{Notice, NoticeEvent, Outcome, PastOutcome, Phase, Reason, Rollout, Status};
use tranche_protocol::text::digest;

use crate::decision::event::Event;
use crate::pass::Pass;
use crate::release::begin_end;
use crate::view::input::{View, Webhooks};

/// Past so many, the oldest are dropped.
const MOST: usize = 20;

pub(crate) fn update(pass: &mut Pass<'_>) {
    let (rollout, now, status, events) =
        (pass.rollout, pass.now, &mut pass.status, &mut pass.events);
    let none = Webhooks::default();
    let webhooks = pass.view.webhooks.unwrap_or(&none);
    // Only the summary of a damaged status is written, so no notice could be stored.
    if rollout.status.unreadable.is_some() {
        return;
    }
    let to = webhooks.chosen_by(&rollout.spec);
    if !to.is_empty() {
        for news in [
            ended(rollout, pass.view, status),
            recreated(rollout, status),
            replaced(status, events),
            failed(rollout, status, events),
            waiting(status),
        ]
        .into_iter()
        .flatten()
        {
            let News {
                event,
                revision,
                images,
                message,
            } = news;
            let meta = &rollout.metadata;
            let message = match event {
                NoticeEvent::Failed | NoticeEvent::RolledBack => format!(
                    "{message} To see what changed, run {}.",
                    rollout.command("status")
                ),
                NoticeEvent::AwaitingApproval | NoticeEvent::Completed | NoticeEvent::Replaced => {
                    message
                }
            };
            let id = digest(&format!("{}/{}/{event:?}", meta.uid, meta.resource_version));
            status.notices.push(Notice {
                id,
                event,
                at: now,
                revision,
                images,
                message,
                to: to.clone(),
            });
        }
    }
    status.notices.retain_mut(|Notice { id, to, .. }| {
        to.retain(|name| {
            webhooks.installed.contains_key(name)
                && !webhooks.done.contains(&(id.clone(), name.clone()))
        });
        !to.is_empty()
    });
    let excess = status.notices.len().saturating_sub(MOST);
    events.extend(status.notices.drain(..excess).map(|notice| {
        let message = format!(
            "Too many notices wait, so {} was not told of {:?}.",
            notice.to.join(", "),
            notice.event
        );
        Event::warning("NoticeDropped", message)
    }));
}

struct News {
    event: NoticeEvent,
    revision: String,
    images: Vec<String>,
    message: String,
}

fn ended(rollout: &Rollout, view: &View<'_>, status: &Status) -> Option<News> {
    let was_in_flight = rollout.status.release.as_ref()?;
    let past = status
        .history
        .first()
        .filter(|past| past.id == was_in_flight.id)?;
    let (event, message) = match past.outcome {
        PastOutcome::Completed => (
            NoticeEvent::Completed,
            format!("Revision {} is released.", past.revision),
        ),
        PastOutcome::RolledBack => {
            let verdict = view
                .fleet
                .as_ref()
                .and_then(|fleet| begin_end::cause_of_last_rollback(fleet.workload, status));
            let why = verdict
                .map(|verdict| format!(" {}", verdict.sentence()))
                .unwrap_or_default();
            let config = status
                .condition("ConfigStaged")
                .filter(|it| it.reason.parse() == Ok(Reason::ConfigNotReleased))
                .map(|it| format!(" {}", it.message))
                .unwrap_or_default();
            (
                NoticeEvent::RolledBack,
                format!(
                    "The pods are back on the stable revision {}.{why}{config}",
                    past.revision
                ),
            )
        }
        _ => return None,
    };
    Some(News {
        event,
        revision: past.revision.clone(),
        images: past.images.clone(),
        message,
    })
}

/// A `Recreate` is handed back when it is approved, and is complete once it is seen running.
fn recreated(rollout: &Rollout, status: &Status) -> Option<News> {
    let last = status
        .last_release
        .as_ref()
        .filter(|last| last.approved && last.outcome == Outcome::HandedBack)?;
    let runs = |status: &Status| status.proven_stable() == Some(&last.revision);
    let past = status
        .history
        .first()
        .filter(|past| past.id == last.id && runs(status) && !runs(&rollout.status))?;
    Some(News {
        event: NoticeEvent::Completed,
        revision: past.revision.clone(),
        images: past.images.clone(),
        message: format!("Revision {} is released.", past.revision),
    })
}

/// A DaemonSet that was renamed, or deleted and created again.
fn replaced(status: &Status, events: &[Event]) -> Option<News> {
    let event = events.iter().find(|event| event.reason == "Replaced")?;
    Some(News {
        message: event.message.clone(),
        ..as_it_stands(NoticeEvent::Replaced, status)
    })
}

/// A verdict, or any other stop that needs someone. A Rollout often arrives before its workload.
fn failed(rollout: &Rollout, status: &Status, events: &[Event]) -> Option<News> {
    let judged = events
        .iter()
        .any(|event| matches!(event.reason, "ReleaseFailed" | "ReleaseRefused"));
    let stopped = status.phase == Some(Phase::Degraded)
        && rollout.status.phase != status.phase
        && status.reason() != Some(Reason::WorkloadMissing);
    (judged || stopped).then(|| as_it_stands(NoticeEvent::Failed, status))
}

fn waiting(status: &mut Status) -> Option<News> {
    if !status.awaits_approval() {
        return None;
    }
    let release = status
        .release
        .as_mut()
        .filter(|release| release.notified_gate != release.gate)?;
    release.notified_gate.clone_from(&release.gate);
    Some(as_it_stands(NoticeEvent::AwaitingApproval, status))
}

fn as_it_stands(event: NoticeEvent, status: &Status) -> News {
    News {
        event,
        revision: status.update_revision.clone().unwrap_or_default(),
        images: status
            .release
            .iter()
            .flat_map(|release| release.images.clone())
            .collect(),
        message: status.message.clone(),
    }
}
