//! What the scheduler and a kubelet report of a pod.

use jiff::Timestamp;
use serde::Deserialize;
use tranche_protocol::text::{ends_of, excerpt};

use super::condition::{Condition, condition};

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub(super) struct Status {
    pub phase: String,
    pub reason: String,
    message: String,
    nominated_node_name: String,
    pub start_time: Option<Timestamp>,
    pub conditions: Vec<Condition>,
    init_container_statuses: Vec<Container>,
    container_statuses: Vec<Container>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct Container {
    name: String,
    restart_count: u32,
    #[serde(rename = "imageID")]
    image_id: String,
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
    started_at: Option<Timestamp>,
    finished_at: Option<Timestamp>,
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

    /// The most restarts of any container that has started and ended since an in-place update. The update
    /// itself adds one to `restartCount`, which is subtracted. `restartCount` also keeps the restarts from
    /// before the update, so a container that has not ended since is left out.
    pub fn restarts_since_update(&self, update: Timestamp) -> u32 {
        let has_ended_again = |container: &&Container| {
            container
                .last_state
                .terminated
                .iter()
                .any(|exit| exit.started_at >= Some(update))
        };
        let counts = self
            .containers()
            .filter(has_ended_again)
            .map(|it| it.restart_count.saturating_sub(1).max(1));
        counts.max().unwrap_or(0)
    }

    /// When the most recently restarted container ended.
    pub fn last_restart(&self) -> Option<Timestamp> {
        let exits = self
            .containers()
            .filter_map(|container| container.last_state.terminated.as_ref());
        exits.filter_map(|exit| exit.finished_at).max()
    }

    /// Whether the kubelet has got past the pull of each container's image.
    pub fn has_its_images(&self) -> bool {
        let past_the_pull = |container: &Container| {
            let State {
                waiting,
                terminated,
            } = &container.state;
            let refused = |it: &Detail| {
                it.reason.starts_with("CreateContainer") || it.reason == "RunContainerError"
            };
            let tried = |it: &Detail| it.reason != "ContainerStatusUnknown";
            !container.image_id.is_empty()
                || waiting.iter().any(refused)
                || terminated.iter().any(tried)
        };
        self.lists_containers() && self.containers().all(past_the_pull)
    }

    pub fn fault_reason(&self) -> Option<String> {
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
        self.waits()
            .find(|waiting| {
                !matches!(
                    waiting.reason.as_str(),
                    "" | "PodInitializing" | "ContainerCreating"
                )
            })
            .map(|waiting| match waiting.reason.as_str() {
                // Leave out the message, which can quote what the hook printed.
                "PostStartHookError" => waiting.reason.clone(),
                reason => explain(reason, &waiting.message),
            })
    }

    /// The reason and message of each container that is waiting because of an image error.
    pub fn pull_errors(&self) -> Vec<String> {
        let of_images = self
            .waits()
            .filter(|waiting| PULL_ERRORS.contains(&&*waiting.reason));
        of_images
            .map(|waiting| explain(&waiting.reason, &waiting.message))
            .collect()
    }

    /// The names of the containers that have exited with 0.
    pub fn succeeded(&self) -> Vec<String> {
        let has_succeeded =
            |it: &&Container| it.state.terminated.iter().any(|exit| exit.exit_code == 0);
        self.container_statuses
            .iter()
            .filter(has_succeeded)
            .map(|it| it.name.clone())
            .collect()
    }

    fn waits(&self) -> impl Iterator<Item = &Detail> {
        self.containers()
            .filter_map(|container| container.state.waiting.as_ref())
    }

    /// How the container with the most restarts last ended. For an init container that has since succeeded,
    /// this is its last failure.
    ///
    /// The termination message is left out. The container writes it, and it may be the tail of the log, but
    /// the returned text reaches people who may read neither.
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
            excerpt(&exit.reason)
        ))
    }
}

fn explain(reason: &str, message: &str) -> String {
    match message.trim() {
        "" => excerpt(reason),
        message => ends_of(&format!("{reason}: {message}")),
    }
}

/// The reasons of a container that waits for its image. Only CRI-O gives the last two.
pub(super) const PULL_ERRORS: [&str; 7] = [
    "ErrImageNeverPull",
    "InvalidImageName",
    "ErrImagePull",
    "ImagePullBackOff",
    "ImageInspectError",
    "RegistryUnavailable",
    "SignatureValidationFailed",
];

/// Whether containerd or CRI-O reports that there is no such image, or that its signature is refused. A denied pull, as
/// with expired credentials, does not count. The message of `ImagePullBackOff` repeats the last error.
pub(super) fn is_the_images_fault(fault_reason: &str) -> bool {
    [
        "code = NotFound",
        ": not found",
        "manifest unknown",
        "InvalidImageName",
        "SignatureValidationFailed",
    ]
    .iter()
    .any(|phrase| fault_reason.contains(phrase))
}
