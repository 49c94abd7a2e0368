//! The ways in which users' tools write a workload.

use serde_json::{Value, json};
use tranche_protocol::{names, stamp};

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Writer {
    /// `kubectl apply`, which keeps its manifest in an annotation.
    #[default]
    ClientSide,
    /// Helm 4, Flux or `kubectl apply --server-side`.
    ServerSide,
    /// Helm 3, which sends only what differs, and writes the ConfigMap just before the workload.
    Helm,
    /// An operator that replaces the whole spec, as OpenTelemetry's does.
    ReplacesTheSpec,
    /// An operator that edits the live object, if that differs or it has just written its ConfigMap, as CrowdStrike's does.
    EditsInPlace,
    /// An operator that sends the whole object, and only when its own manifest changes, as Datadog's does.
    OnItsOwnChange,
}

impl Writer {
    pub(super) fn manager(self) -> &'static str {
        match self {
            Self::ClientSide | Self::ServerSide => "user",
            Self::Helm => "helm",
            Self::ReplacesTheSpec | Self::EditsInPlace | Self::OnItsOwnChange => "operator",
        }
    }

    /// Whether it writes again whenever the live workload has changed.
    pub fn watches(self) -> bool {
        matches!(self, Self::ReplacesTheSpec | Self::EditsInPlace)
    }

    /// Whether it applies its manifest after each edit of the ConfigMap.
    pub fn writes_both(self) -> bool {
        self == Self::Helm || self.watches()
    }

    /// Puts `spec` into the live `object`. A server-side apply is the API server's to merge.
    pub(super) fn write(self, object: &mut Value, mut spec: Value) {
        if self == Self::ClientSide {
            let manifest = json!({"spec": {"template": spec["template"]}});
            object["metadata"]["annotations"][names::LAST_APPLIED] = format!("{manifest}\n").into();
        }
        if matches!(self, Self::ClientSide | Self::Helm | Self::EditsInPlace) {
            spec["template"] = stamp::put(
                spec["template"].take(),
                &stamp::read(&object["spec"]["template"]),
            );
            if let Some(restart) = restart_of(object) {
                spec["template"]["metadata"]["annotations"][RESTART] = restart.into();
            }
        }
        object["spec"] = spec;
    }
}

/// A second writer, which has no manifest of the workload.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Bystander {
    /// Restarts the pods by patching an annotation of the template.
    Reloader,
    /// Restarts the pods by applying that annotation server-side.
    RestartingApplier,
    /// Applies an annotation of the workload itself server-side.
    AnnotatingApplier,
}

impl Bystander {
    pub const ALL: [Self; 3] = [
        Self::Reloader,
        Self::RestartingApplier,
        Self::AnnotatingApplier,
    ];
}

/// The annotation that a [`Bystander`] writes.
pub const RESTART: &str = "reloaded";

/// The value of that annotation in a workload's template.
pub fn restart_of(workload: &Value) -> Option<&str> {
    workload["spec"]["template"]["metadata"]["annotations"][RESTART].as_str()
}
