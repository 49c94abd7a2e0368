//! One frame of `status`. Its size does not grow with the fleet.

use anstyle::{AnsiColor, Style};
use jiff::Timestamp;
use tranche_api::{
    Condition, FailedRevision, Overview, Phase, Release, Rollout, Span, Stage, Status, Step,
};

use super::census::Census;
use super::changes;
use crate::terminal::{age, field, plain};

const BAR: usize = 20;
const MOST_STEPS: usize = 9;
const MOST_ROWS: usize = 6;

/// `stale` says why the status cannot be trusted.
pub fn frame(rollout: &Rollout, census: &Census, stale: Option<&str>, now: Timestamp) -> String {
    let Rollout {
        metadata,
        spec,
        status,
    } = rollout;
    let mut lines = vec![field(
        "Rollout",
        &format!(
            "{}/{} ({})",
            metadata.namespace, metadata.name, spec.workload_ref
        ),
    )];
    let Some((phase, overview)) = status.phase.zip(Overview::of(spec, status, now)) else {
        lines.push(field(
            "State",
            "not reported yet; `kubectl tranche doctor` checks the controller",
        ));
        return lines.join("\n");
    };
    if let Some(stale) = stale {
        lines.push(field("Stale", stale));
        lines.push(field("Last state", &overview.state));
        lines.extend((phase != Phase::Healthy).then(|| field("Last said", &status.message)));
    } else {
        let style = match phase == Phase::Healthy && overview.state != "Healthy" {
            true => style(Phase::Paused),
            false => style(phase),
        };
        let since = overview
            .since
            .map(|since| format!(", for {}", age(since, now)));
        lines.push(format!(
            "{:<11}{style}{}{style:#}{}",
            "State",
            overview.state,
            since.unwrap_or_default()
        ));
        lines.push(field("Message", &status.message));
    }
    if spec.strategy.paused {
        let pause = status.pause.as_ref().map(|it| {
            let by = it.by.as_ref().map(|name| format!(" by {name}"));
            format!("Paused{} {} ago. ", by.unwrap_or_default(), age(it.at, now))
        });
        let resume = rollout.command("resume");
        lines.push(field(
            "Pause",
            &format!(
                "{}No release moves until you run {resume}.",
                pause.unwrap_or_default()
            ),
        ));
    }
    if rollout.is_promoted() {
        lines.push(field(
            "Promoted",
            "This release passes its remaining gates.",
        ));
    }
    for (kind, title) in [
        ("Guarded", "Guard"),
        ("Protected", "Protected"),
        ("ConfigStaged", "Config"),
        ("Notifying", "Notices"),
        ("Supported", "Setup"),
    ] {
        let is_worth_a_line = |it: &&Condition| match kind {
            "Supported" => it.status == "False",
            "ConfigStaged" => stale.is_some() || !status.message.contains(&it.message),
            _ => true,
        };
        if let Some(condition) = status.condition(kind).filter(is_worth_a_line) {
            let said = match (kind, condition.status.as_str()) {
                ("Protected", "True") => "True".into(),
                ("Protected", other) => format!("{other}: {}", condition.message),
                _ => condition.message.clone(),
            };
            lines.push(field(title, &said));
        }
    }
    lines.extend(status.overdue_notices(now).map(|it| field("Notices", &it)));
    let updated = match status.release.iter().any(|release| release.rollback) {
        true => "stable",
        false => "updated",
    };
    let (done, total) = (status.updated_available_replicas, status.replicas);
    let failing =
        (status.failing_replicas > 0).then(|| format!(", {} failing", status.failing_replicas));
    let ready = format!(
        "{}/{total} ready{}",
        status.ready_replicas,
        failing.unwrap_or_default()
    );
    lines.extend(status.overview.as_ref().map(|_| field("Pods", &ready)));
    if status.release.is_some() || status.updated_replicas < total {
        let progress = format!(
            "{} {}/{total} {updated}, {done} of them available",
            bar(done, total),
            status.updated_replicas
        );
        lines.push(field("Progress", &progress));
    }
    lines.extend(
        status
            .traffic
            .iter()
            .map(|it| field("Traffic", &format!("The new pods get {}.", it.canary))),
    );
    let mut section = |title: &str, rows: Vec<String>| {
        lines.extend(
            rows.iter()
                .enumerate()
                .map(|(index, row)| field(if index == 0 { title } else { "" }, row)),
        );
    };
    section("Changed", first(census.changes.iter().cloned()));
    section(
        "Steps",
        steps(&spec.strategy.canary.steps, status.release.as_ref(), now),
    );
    section("Checks", checks(status));
    section(
        "Revisions",
        first(census.revisions.iter().map(|(hash, count)| {
            format!(
                "{hash:<11} {:<7} {:>5} pods, {} ready",
                role(status, hash),
                count.pods,
                count.ready
            )
        })),
    );
    section(
        "Images",
        first(
            census
                .images
                .iter()
                .map(|(hash, images)| format!("{}: {}", role(status, hash), some(images.iter()))),
        ),
    );
    section(
        "Canary",
        Vec::from_iter((!census.canary_nodes.is_empty()).then(|| some(census.canary_nodes.iter()))),
    );
    let width = census.zones.keys().map(String::len).max().unwrap_or(0);
    section(
        "Zones",
        first(census.zones.iter().map(|(zone, count)| {
            format!(
                "{zone:<width$} {:>5}/{} {updated}, {} ready",
                count.updated, count.pods, count.ready
            )
        })),
    );
    section(
        "Blocking",
        first(status.blockers.iter().map(ToString::to_string)),
    );
    section("See also", further_reading(rollout, census));
    lines.join("\n")
}

/// The commands that tell more of the latest change.
fn further_reading(rollout: &Rollout, census: &Census) -> Vec<String> {
    let has_failed =
        changes::subject(&rollout.status).is_some_and(|it| rollout.status.verdict_on(it).is_some());
    let logs = has_failed.then(|| format!("{} for its pods' last lines", rollout.command("logs")));
    let diff = census.changed_in.map(|number| {
        format!(
            "{} for its diff",
            rollout.command(&format!("history --revision {number}"))
        )
    });
    logs.into_iter().chain(diff).collect()
}

fn style(phase: Phase) -> Style {
    let colour = match phase {
        Phase::Healthy => AnsiColor::Green,
        Phase::Progressing | Phase::Disabled => AnsiColor::Cyan,
        Phase::Paused | Phase::RollingBack => AnsiColor::Yellow,
        Phase::Degraded => AnsiColor::Red,
    };
    colour.on_default().bold()
}

/// Never empty once one pod is done, and never full until all are.
fn bar(done: usize, total: usize) -> String {
    let filled = match done {
        _ if done >= total => BAR,
        0 => 0,
        _ => (done * BAR / total).clamp(1, BAR - 1),
    };
    format!("[{}{}]", "#".repeat(filled), ".".repeat(BAR - filled))
}

fn first(rows: impl ExactSizeIterator<Item = String>) -> Vec<String> {
    let more = rows.len().saturating_sub(MOST_ROWS);
    rows.take(MOST_ROWS)
        .chain((more > 0).then(|| format!("and {more} more")))
        .collect()
}

fn some<'a>(names: impl ExactSizeIterator<Item = &'a String>) -> String {
    first(names.cloned()).join(", ").replace(", and ", " and ")
}

fn role(status: &Status, hash: &str) -> &'static str {
    match hash {
        _ if status.stable_revision.as_deref() == Some(hash) => "stable",
        _ if status
            .verdict_on(hash)
            .is_some_and(FailedRevision::is_abort) =>
        {
            "aborted"
        }
        _ if status.verdict_on(hash).is_some() => "failed",
        _ if status.update_revision.as_deref() == Some(hash) => "new",
        _ => "old",
    }
}

fn steps(written: &[Step], release: Option<&Release>, now: Timestamp) -> Vec<String> {
    let Some(release) = release.filter(|release| !release.rollback) else {
        return Vec::new();
    };
    let row = |number: usize| {
        let step = written.get(number - 1).cloned().unwrap_or(Step::REST);
        let scope = step
            .node_selector
            .as_ref()
            .map(|selector| format!(" of {selector}"))
            .unwrap_or_default();
        let gate = match step.soak() {
            Some(soak) => format!(", then {soak}"),
            None if number < release.steps => ", then approval".into(),
            None => String::new(),
        };
        let state = match (
            number.cmp(&release.step),
            release.stage,
            release.pause_until,
        ) {
            (std::cmp::Ordering::Less, ..) => "done".into(),
            (std::cmp::Ordering::Greater, ..) => "to do".into(),
            (_, Stage::Gate, Some(until)) if now < until => {
                format!("> {} left", Span::between(now, until))
            }
            (_, Stage::Gate, _) => "> at gate".into(),
            _ => "> now".into(),
        };
        plain(&format!(
            "{number:>2}  {state:<15} {}{scope}{gate}",
            step.replicas
        ))
    };
    let from = release
        .step
        .saturating_sub(MOST_STEPS / 2)
        .clamp(1, release.steps.saturating_sub(MOST_STEPS - 1).max(1));
    (from..=release.steps).take(MOST_STEPS).map(row).collect()
}

fn checks(status: &Status) -> Vec<String> {
    let checks = status.release.iter().flat_map(|release| &release.checks);
    checks
        .map(|check| {
            format!(
                "{}: {:?}{}{}",
                check.name,
                check.result,
                if check.message.is_empty() { "" } else { ", " },
                check.message
            )
        })
        .collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::super::census::Count;
    use super::*;

    fn large() -> String {
        let node = "ip-10-123-123-123.eu-central-1.compute.internal";
        let blocker = json!({"name": node, "node": node, "pod": "agent-x2x7k", "reason": "ImagePullBackOff: \u{1b}[31mBack-off pulling image"});
        let rollout = json!({
            "metadata": {"name": "agent", "namespace": "agents"},
            "spec": {
                "workloadRef": {"apiVersion": "apps/v1", "kind": "DaemonSet", "name": "agent"},
                "strategy": {"canary": {"steps": vec![json!({"replicas": 1, "pause": {"duration": "10m"}}); 40]}},
            },
            "status": {
                "phase": "Paused", "message": node.repeat(4), "replicas": 5000, "updatedReplicas": 1, "updatedAvailableReplicas": 1,
                "blockers": vec![blocker; 10],
                "release": {"step": 20, "steps": 41, "stage": "Gate", "pauseUntil": "1970-01-01T00:01:30Z", "checks": [{"name": "errors", "result": "Passed"}]},
            },
        });
        let zones = (0..300)
            .map(|zone| {
                (
                    format!("zone-{zone}"),
                    Count {
                        pods: 17,
                        updated: 0,
                        ready: 17,
                    },
                )
            })
            .collect();
        let frame = frame(
            &serde_json::from_value(rollout).unwrap(),
            &Census {
                zones,
                ..Census::default()
            },
            None,
            Timestamp::UNIX_EPOCH,
        );
        frame
            .replace(&style(Phase::Paused).to_string(), "")
            .replace("\u{1b}[0m", "")
    }

    #[test]
    fn a_fleet_of_5000_fits_80_columns_and_one_screen() {
        let frame = large();
        assert!(
            frame.lines().all(|line| line.chars().count() <= 80),
            "{frame}"
        );
        assert!(frame.lines().count() <= 50, "{frame}");
        for expected in [
            "[#.....",
            "1/5000 updated",
            "20  > 1m30s left",
            "errors: Passed",
            "and 294 more",
            "agent-x2x7k",
        ] {
            assert!(frame.contains(expected), "{expected} is not in\n{frame}");
        }
    }

    #[test]
    fn text_from_the_cluster_cannot_steer_the_terminal() {
        assert!(!large().contains('\u{1b}'));
    }
}
