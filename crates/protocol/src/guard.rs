//! The guard that a revert leaves on a workload. While it stands, the policy answers a write of the
//! template that was removed by keeping the stored one.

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
    /// A digest of that template laid over the stable one, which is what a writer makes of it that
    /// does not know to remove the stable one's own fields.
    hybrid: String,
    /// For a CloneSet, a digest of it without its defaults.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    undefaulted: Option<String>,
    /// A digest of it exactly as it was stored, as a verdict has.
    pub revision: String,
    /// The workload's generation when it was removed.
    pub generation: i64,
    /// Whether a person asked for the revert.
    pub aborted: bool,
    /// Whether the policy has turned a write away since.
    pub reapplied: bool,
    /// Whether the last server-side apply since was of the stable template.
    pub reverted: bool,
}

impl Guard {
    /// `None` if the two differ in nothing that their author wrote, so that no apply could undo the revert.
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
            undefaulted: None,
            revision: removed.digest(),
            generation,
            aborted,
            reapplied: false,
            reverted: false,
        })
    }

    /// Has it know that template without its defaults too.
    pub fn ignoring_defaults(self, removed: &Template) -> Self {
        Self {
            undefaulted: undefaulted(removed),
            ..self
        }
    }

    /// Reads the annotation's value. One that cannot be read guards nothing.
    pub fn parse(annotation: &str) -> Option<Self> {
        serde_json::from_str::<Self>(annotation)
            .ok()
            .filter(|guard| guard.version == FORMAT)
    }

    pub fn annotation(&self) -> String {
        serde_json::to_string(self).unwrap_or_default()
    }

    /// Whether this is the template that was removed.
    pub fn names(&self, template: &Template) -> bool {
        template
            .as_authored()
            .is_some_and(|authored| authored.digest() == self.template)
            || self.undefaulted.is_some() && self.undefaulted == undefaulted(template)
    }

    /// Whether it is that template, with the fields left in that only the stable one has.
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
