//! What the scheduler and a kubelet report of a pod.

use serde::Deserialize;

use super::condition::{Condition, condition};
use crate::text::{ends_of, excerpt};

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub(super) struct Status {
    pub phase: String,
    reason: String,
    message: String,
    nominated_node_name: String,
    pub conditions: Vec<Condition>,
    init_container_statuses: Vec<Container>,
    container_statuses: Vec<Container>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct Container {
    name: String,
    restart_count: u32,
    state: State,
    last_state: State,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct State {
    waiting: Option<Detail>,
    terminated: Option<Detail>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct Detail {
    reason: String,
    message: String,
    exit_code: i32,
}

impl Status {
    fn containers(&self) -> impl Iterator<Item = &Container> {
        self.init_container_statuses
            .iter()
            .chain(&self.container_statuses)
    }

    pub fn lists_containers(&self) -> bool {
        self.containers().next().is_some()
    }

    pub fn restarts(&self) -> u32 {
        let counts = self.containers().map(|container| container.restart_count);
        counts.max().unwrap_or(0)
    }

    pub fn trouble(&self) -> Option<String> {
        if self.phase == "Failed" {
            let detail = format!("{} {}", self.reason, self.message);
            return Some(explain("Failed", &detail));
        }
        if let Some(unscheduled) = condition(&self.conditions, "PodScheduled", "False") {
            // The scheduler has found room, and the pods that make way get their whole grace period.
            if !self.nominated_node_name.is_empty() {
                return Some("waiting for preempted pods to stop".into());
            }
            return Some(explain(&unscheduled.reason, &unscheduled.message));
        }
        self.containers()
            .filter_map(|container| container.state.waiting.as_ref())
            .find(|waiting| {
                !matches!(
                    waiting.reason.as_str(),
                    "" | "PodInitializing" | "ContainerCreating"
                )
            })
            .map(|waiting| explain(&waiting.reason, &waiting.message))
    }

    /// Of the container that has restarted most. An init container that has since succeeded tells
    /// of its last failure.
    pub fn last_exit(&self) -> Option<String> {
        let exits = self.containers().filter_map(|container| {
            let failed = container
                .state
                .terminated
                .as_ref()
                .filter(|exit| exit.exit_code != 0);
            Some((
                container,
                failed.or(container.last_state.terminated.as_ref())?,
            ))
        });
        let (container, exit) = exits.max_by_key(|(container, _)| container.restart_count)?;
        Some(format!(
            "container {} exited with {}, {}",
            excerpt(&container.name),
            exit.exit_code,
            explain(&exit.reason, &exit.message)
        ))
    }
}

fn explain(reason: &str, message: &str) -> String {
    match message.trim() {
        "" => excerpt(reason),
        message => ends_of(&format!("{reason}: {message}")),
    }
}
