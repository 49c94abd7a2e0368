//! What a check that reads pods asks of the controller.

use jiff::Timestamp;
use tranche_api::{Figure, Span};

use super::source::{Bounds, Source};

#[derive(Debug, Clone, PartialEq)]
pub struct SampledPod {
    pub name: String,
    pub uid: String,
    /// The pod's node, or the pod's own name for a workload that has replicas.
    pub slot: String,
    pub began: Timestamp,
    /// What the pod in this slot had before the release.
    pub before: Option<Figure>,
}

/// Asks for one figure from each of these old pods.
#[derive(Debug, Clone, PartialEq)]
pub struct BaselineRequest {
    pub source: Source,
    pub pods: Vec<SampledPod>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Comparison {
    /// Names the readings so far. They outlast a round, as a leak shows only over several steps.
    pub series: String,
    pub source: Source,
    pub bounds: Bounds,
    pub interval: Span,
    pub new: Vec<SampledPod>,
    pub stable: Vec<SampledPod>,
    /// Every figure of the baseline, including those of pods that are gone.
    pub baseline: Vec<Figure>,
    /// Whether the pods are each on a node of their own, where they may differ far more than replicas do.
    pub on_nodes: bool,
    /// How many times an even share of the requests each new pod gets under a traffic step. It is at least 1.
    pub load: f64,
    /// A pass needs enough readings of one new pod, and of each that began by this time.
    pub awaits_pods_until: Timestamp,
}

impl Comparison {
    pub fn sampled(&self) -> impl Iterator<Item = &SampledPod> {
        self.new.iter().chain(&self.stable)
    }

    /// The figure that `pod` would have if nothing had changed. A pod whose slot has no baseline gets the highest of
    /// any slot, or twice that on a node.
    pub(super) fn before(&self, pod: &SampledPod, of: impl Fn(&Figure) -> f64) -> Option<f64> {
        let highest = self.baseline.iter().map(&of).reduce(f64::max);
        let margin = if self.on_nodes { 2.0 } else { 1.0 };
        (pod.before.as_ref().map(of)).or(highest.map(|it| it * margin))
    }
}

/// A figure with three significant digits, for a verdict.
pub(super) fn rounded(figure: f64) -> String {
    let whole_digits = figure.abs().log10().floor().clamp(-4.0, 2.0);
    let scale = 10_f64.powf(2.0 - whole_digits);
    ((figure * scale).round() / scale + 0.0).to_string()
}

/// The end of a verdict: what the stable pods have, and what the same slots had before.
pub(super) fn against(stable: Option<String>, before: Option<String>) -> String {
    let stable = stable.map(|it| format!("{it} on the stable pods"));
    let before = before.map(|it| format!("{it} before the release"));
    let both: Vec<_> = stable.into_iter().chain(before).collect();
    match both.is_empty() {
        true => String::new(),
        false => format!(", against {}", both.join(" and ")),
    }
}
