//! What staged config adds around a managed workload: it holds a release up, stamps, and tidies.

use jiff::Timestamp;
use tranche_api::{Phase, Rollout, Status};

use super::review::{Review, State};
use super::{drafts, drive, report};
use crate::decision::contribution::{ConfigStaged, Decision, Event, StatusSummary};
use crate::lifecycle::managed::{self, ConfigWait};
use crate::view::input::{ConfigView, Fleet, View};

pub(crate) fn decide(
    rollout: &Rollout,
    view: &View<'_>,
    fleet: &Fleet<'_>,
    now: Timestamp,
    status: &mut Status,
    events: &mut Vec<Event>,
) -> Decision {
    let manage = |wait, status: &mut Status, events: &mut Vec<Event>| {
        managed::decide(rollout, view, fleet, wait, now, status, events)
    };
    let (workload, asked) = (fleet.workload, rollout.spec.stage_config.is_some());
    let installed = !matches!(view.config, ConfigView::NotInstalled);
    let leaving = !workload.stamp.is_empty() || status.config.is_some() && workload.hold.is_some();

    let config_maps = match &view.config {
        _ if !(asked && installed || leaving) => {
            status.config = None;
            return Decision {
                config_staged: not_staged(asked),
                ..manage(ConfigWait::None, status, events)
            };
        }
        ConfigView::Listing => {
            return Decision {
                config_staged: ConfigStaged::AsStored,
                ..manage(ConfigWait::Draft, status, events)
            };
        }
        ConfigView::Unreadable => return unreadable(manage(ConfigWait::Draft, status, events)),
        ConfigView::Known(config_maps) => Some(config_maps),
        ConfigView::NotInstalled => None,
    };
    let mut config = status.config.take().unwrap_or_default();

    let review = Review::new(
        rollout,
        fleet,
        config_maps,
        now,
        status,
        &mut config,
        events,
    );
    let wait = match (review.state, review.unstaged.is_empty()) {
        (State::Draft, _) => ConfigWait::Draft,
        (_, false) => ConfigWait::UnstagedPods,
        _ => ConfigWait::None,
    };
    let mut decision = manage(wait, status, events);
    drafts::note_proven(status, &mut config);
    drive::drive(&review, view, now, status, &mut config, &mut decision);
    report::report(&review, now, status, &mut decision);
    if !(asked && installed) && workload.stamp.is_empty() {
        decision.config_staged = not_staged(asked);
    }
    status.config = Some(config);
    decision
}

/// Notes that the Rollout asked for staging before the chart allowed it. Only its condition tells so, and
/// the first pass after the upgrade overwrites that.
pub(crate) fn note_new_support(view: &View<'_>, status: &mut Status) {
    let was_lacking = status
        .condition("ConfigStaged")
        .is_some_and(|it| it.reason == "NotInstalled");
    if was_lacking && !matches!(view.config, ConfigView::NotInstalled) {
        status.config.get_or_insert_default().predates_support = true;
    }
}

fn not_staged(asked: bool) -> ConfigStaged {
    let message = "Config is not staged. Set the chart value stageConfig.enabled.";
    match asked {
        true => ConfigStaged::Is(false, "NotInstalled", message.into()),
        false => ConfigStaged::Absent,
    }
}

fn unreadable(mut decision: Decision) -> Decision {
    const REASON: &str = "ConfigUnreadable";
    let message = "The controller cannot list the ConfigMaps, so nothing is released. See kubectl tranche doctor, and its log.";
    if !matches!(decision.summary.phase, Phase::RollingBack | Phase::Degraded) {
        decision.summary = StatusSummary::new(Phase::Progressing, REASON, message.into());
    }
    decision.config_staged = ConfigStaged::Is(false, REASON, message.into());
    decision
}
