//! The guard: an annotation that a revert leaves on a workload. While the guard is there, the policy
//! keeps the stored template if a write brings back the template that the revert removed.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::template::Template;

/// The only format of the annotation so far.
const FORMAT: u32 = 1;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Guard {
    version: u32,
    /// A digest of the template that was removed, [as its author wrote it](Template::as_authored).
    template: String,
    /// A digest of the removed template laid over the stable one. A writer produces this hybrid if it reapplies the
    /// removed template but does not know to delete the fields that only the stable template has.
    hybrid: String,
    /// A digest of the removed template without its default values. A guard of an earlier release may lack it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    undefaulted: Option<String>,
    /// A digest of the removed template exactly as it was stored. A verdict identifies its revision by the same digest.
    pub revision: String,
    /// The workload's generation just before the revert.
    pub generation: i64,
    /// Whether a person asked for the revert.
    pub aborted: bool,
    /// Whether the policy has kept the removed template out of a write since the revert. A server-side
    /// apply of the stable template clears it.
    pub reapplied: bool,
    /// Whether the user's source looks fixed: a server-side apply has sent the stable template since the
    /// revert, and the removed template has not been sent after that.
    pub reverted: bool,
}

impl Guard {
    /// A guard against `removed`. `None` if `removed` and `stable` differ in nothing that their author
    /// wrote, because then no apply could undo the revert.
    pub fn new(
        removed: &Template,
        stable: &Template,
        generation: i64,
        aborted: bool,
    ) -> Option<Self> {
        let (authored, stable) = (removed.as_authored()?, stable.as_authored()?);
        let mut hybrid = stable.fields();
        hybrid.extend(authored.fields());
        (authored != stable).then(|| Self {
            version: FORMAT,
            template: authored.digest(),
            hybrid: digest_of(hybrid),
            undefaulted: undefaulted(removed),
            revision: removed.digest(),
            generation,
            aborted,
            reapplied: false,
            reverted: false,
        })
    }

    /// Reads the annotation's value. An annotation that is malformed or has an unknown format guards nothing.
    pub fn parse(annotation: &str) -> Option<Self> {
        serde_json::from_str::<Self>(annotation)
            .ok()
            .filter(|guard| guard.version == FORMAT)
    }

    pub fn annotation(&self) -> String {
        serde_json::to_string(self).unwrap_or_default()
    }

    /// Whether `template` is the one that the revert removed.
    pub fn names(&self, template: &Template) -> bool {
        template
            .as_authored()
            .is_some_and(|authored| authored.digest() == self.template)
            || self.undefaulted.is_some() && self.undefaulted == undefaulted(template)
    }

    /// Whether `template` is the removed template plus the fields that only the stable template has.
    pub fn names_hybrid(&self, template: &Template) -> bool {
        template
            .as_authored()
            .is_some_and(|authored| digest_of(authored.fields()) == self.hybrid)
    }
}

fn undefaulted(template: &Template) -> Option<String> {
    Some(template.as_authored()?.without_defaults()?.digest())
}

fn digest_of(fields: Map<String, Value>) -> String {
    Template::new(fields.into()).digest()
}
