//! The guard: an annotation that a revert leaves on a workload. While the guard is there, the policy
//! keeps the stored template if a write brings back the template that the revert removed.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::stamp::{self, Stamp};
use crate::template::Template;

/// The only format of the annotation so far.
const FORMAT: u32 = 1;

/// After so many returns of the removed template, its source is no longer taken for fixed. Two writers that disagree
/// would otherwise rewrite the guard in turns for ever.
const MOST_RETURNS: u32 = 5;

/// Longer annotations of a template are not remembered, so that the guard stays small.
const LONGEST_ANNOTATIONS: usize = 16 * 1024;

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
    /// The digests of `template` and of `hybrid` again, each of the [essence](Template::essence) alone. A guard of an
    /// earlier release lacks them.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    essence: Option<[String; 2]>,
    /// A digest of the removed template exactly as it was stored. A verdict identifies its revision by the same digest.
    pub revision: String,
    /// The workload's generation just before the revert.
    pub generation: i64,
    /// Whether a person asked for the revert.
    pub aborted: bool,
    /// Whether the removed template was itself the work of a revert, whose guard still stood.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub follows_a_revert: bool,
    /// Whether the change has failed so often that new annotations no longer earn it another canary.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub spent: bool,
    /// Whether the policy has kept the removed template out of a write, and has not seen the stable one sent since.
    pub reapplied: bool,
    /// Whether the user's source looks fixed: the stable template has been sent since the revert, and the removed one
    /// has not been sent after that.
    pub reverted: bool,
    /// How often the removed template has been sent after the source looked fixed.
    #[serde(default)]
    returns: u32,
    /// The field manager, or else the user, whose write was first kept out. Each of its writes has the template that it wants.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sender: Option<String>,
    /// When a writer that [sends only differences](crate::writers::Habit) last sent the removed template.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sent_at: Option<String>,
    /// The annotations that the removed template was last sent with, if they are not its own.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    annotations: Option<Value>,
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
        let essences = authored.essence().zip(stable.essence());
        (authored != stable).then(|| Self {
            version: FORMAT,
            template: authored.digest(),
            hybrid: hybrid(&authored, &stable),
            essence: essences
                .map(|(removed, stable)| [removed.digest(), hybrid(&removed, &stable)]),
            undefaulted: undefaulted(removed),
            revision: removed.digest(),
            generation,
            aborted,
            follows_a_revert: false,
            spent: false,
            reapplied: false,
            reverted: false,
            returns: 0,
            sender: None,
            sent_at: None,
            annotations: None,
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

    /// Whether the guard stands against `template`, in place of the `stored` one. With `may_have_leftovers`, its writer
    /// cannot have meant the fields that only the stable template has.
    pub fn keeps_out(
        &self,
        template: &Template,
        stored: &Template,
        may_have_leftovers: bool,
    ) -> bool {
        // If the change was only to annotations and has been reverted, the next such change is another one.
        let is_over = || self.reverted && self.has_the_essence_of(stored);
        let is_hybrid = |template: &Template, hybrid: &str| {
            may_have_leftovers && digest_of(template.fields()) == hybrid
        };
        let has_only_new_annotations = || {
            let essence = self.essence.as_ref().zip(template.essence());
            essence.is_some_and(|([removed, hybrid], it)| {
                it.digest() == *removed || is_hybrid(&it, hybrid)
            })
        };
        self.names(template)
            || template
                .as_authored()
                .is_some_and(|it| is_hybrid(&it, &self.hybrid))
            || (self.aborted || self.spent) && has_only_new_annotations() && !is_over()
    }

    /// Whether `template` differs from the removed one only in its annotations, if at all.
    pub fn has_the_essence_of(&self, template: &Template) -> bool {
        let essence = self.essence.as_ref().zip(template.essence());
        essence.is_some_and(|([removed, _], it)| it.digest() == *removed)
    }

    /// Notes that `sender` has sent the removed template.
    pub fn note_reapplied(&mut self, sender: &str, sent_at: Option<String>) {
        self.returns = self.returns.saturating_add(self.reverted.into());
        (self.reapplied, self.reverted) = (true, false);
        self.sender.get_or_insert_with(|| sender.into());
        self.sent_at = sent_at.or(self.sent_at.take());
    }

    /// Remembers the annotations of a template that is kept out, such as the checksum of mended config.
    pub fn note_annotations(&mut self, template: &Template) {
        let authored = template.as_authored().filter(|_| !self.names(template));
        let annotations = authored.map(|it| it.outline()["metadata"]["annotations"].take());
        self.annotations =
            annotations.filter(|it| it.is_object() && it.to_string().len() <= LONGEST_ANNOTATIONS);
    }

    /// The `removed` template as it was last sent, with this stamp.
    pub fn as_last_sent(&self, mut removed: Value, stamp: &Stamp) -> Value {
        if let (Some(Value::Object(metadata)), Some(annotations)) =
            (removed.get_mut("metadata"), &self.annotations)
        {
            metadata.insert("annotations".into(), annotations.clone());
        }
        stamp::put(removed, stamp)
    }

    /// Whether the removed template has been sent again, and a revert of its source would have been noticed since. An
    /// earlier release noticed only a server-side apply, and recorded no sender.
    pub fn is_resent(&self) -> bool {
        self.reapplied && self.sender.is_some()
    }

    /// Whether the removed template can be taken for the one at the user's source. That is not so if a revert had put it
    /// there, or if an earlier release set this guard and may have missed a fix of the source.
    pub fn may_be_wanted(&self) -> bool {
        self.is_resent() || self.essence.is_some() && !self.follows_a_revert
    }

    /// Notes that the stable template has been sent.
    pub fn note_reverted(&mut self) {
        if self.returns < MOST_RETURNS {
            (self.reapplied, self.reverted) = (false, true);
        }
    }
}

fn hybrid(removed: &Template, stable: &Template) -> String {
    let mut fields = stable.fields();
    fields.extend(removed.fields());
    digest_of(fields)
}

fn undefaulted(template: &Template) -> Option<String> {
    Some(template.as_authored()?.without_defaults()?.digest())
}

fn digest_of(fields: Map<String, Value>) -> String {
    Template::new(fields.into()).digest()
}
