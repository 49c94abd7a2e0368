//! The rules, and how one is found broken.

use std::fmt;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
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
    Budget,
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
