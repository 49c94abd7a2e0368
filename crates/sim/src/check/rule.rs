//! The rules, and how one is found broken.

use std::fmt;

use strum::VariantArray;

#[derive(Debug, Clone, Copy, PartialEq, Eq, VariantArray)]
pub enum Rule {
    /// No pod is replaced beyond the current step.
    Step,
    /// The nodes that run an unreleased revision are no more than its steps allow, whoever made their pods.
    Reach,
    /// No write takes a pod off its node, unless the user has allowed that.
    Placement,
    /// No step begins before its gate opens, and an approval opens only its own gate.
    Gate,
    /// Only a revision that was seen running in full, or was released, skips the gates as a rollback.
    Rollback,
    /// A gate opens, and a deadline falls, only on a view that is fresh.
    Freshness,
    /// The deadline comes no later than it should.
    Deadline,
    /// With no hold in force, the spec is what the user last asked for.
    Spec,
    /// A Rollout that does not rule touches only what it has borrowed.
    Rival,
    /// Pods are replaced only inside a window.
    Window,
    /// No write takes availability past the workload's budget or the step's.
    Budget,
    /// No ready pod goes against a PodDisruptionBudget.
    Disruption,
    /// Under `prepareNode`, a working agent goes only from a node that is empty.
    Drain,
    /// No pod is replaced while the workload in `spec.after` is releasing or has failed.
    Order,
    /// A pod reads its own revision's config, whose snapshot lasts while it is in use.
    Config,
    /// New config is released only with the template that the user's manifest has.
    Pair,
    /// The new pods get their step's share of the requests, and no share is left without a pod.
    Traffic,
    /// What Tranche did to another object is undone.
    Undo,
    /// The user's server-side apply meets no conflict with Tranche.
    Conflict,
    /// Each write carries a `resourceVersion`, and each delete a UID.
    Precondition,
    /// A surge never leaves a node without a ready pod.
    Surge,
    /// A lent pod is never leaked.
    Lending,
    /// Only a finished release or `spec.disabled` ends the hold.
    Hold,
    /// A release that has failed stops and stays stopped, and no other does.
    Verdict,
    /// A template that was rolled back or aborted reaches no further pod until a person says so.
    Guard,
    /// No success is reported that the pods do not bear out.
    Success,
    /// Nothing is written when nothing has changed.
    Quiet,
    /// Nothing falls due but at an event or at the planned wake-up.
    Wake,
    /// A release that is not moving says why.
    Explanation,
    /// Once the faults stop, the release ends.
    Ending,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Violation {
    pub rule: Rule,
    pub detail: String,
}

impl fmt::Display for Violation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?} rule broken: {}", self.rule, self.detail)
    }
}

impl std::error::Error for Violation {}

pub type Checked = Result<(), Violation>;

macro_rules! require {
    ($rule:ident, $holds:expr, $($detail:tt)+) => {
        let holds: bool = $holds;
        if !holds {
            return Err($crate::check::rule::Violation {
                rule: $crate::check::rule::Rule::$rule,
                detail: format!($($detail)+),
            });
        }
    };
}
pub(crate) use require;
