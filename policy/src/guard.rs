//! Keeps a template that was rolled back from being applied again.
//!
//! | The write's template, while a guard stands  | Result                                                       |
//! | ------------------------------------------- | ------------------------------------------------------------ |
//! | the stored one, or that restarted           | the guard stays, and notes if the source looks fixed         |
//! | the removed one                             | the stored one stays, with a warning                         |
//! | the removed one, with other annotations     | the same, but a failure gets up to three more canaries first |
//! | the stored one, with an annotation patched  | the guard stays, and the hold table decides                  |
//! | any other, other config, or one from `undo` | the guard goes, and the hold table decides                   |
//!
//! A server-side apply of another template also loses the fields that only the revert still owns.

use serde_json::Value;
use tranche_protocol::guard::Guard;
use tranche_protocol::names::{
    GUARD, HELD_HISTORY_LIMIT, HOLD, LAST_APPLIED, REVERT_MANAGER, SNAPSHOTS, UNDO_MANAGER,
};
use tranche_protocol::template::Template;
use tranche_protocol::writers::Habit;

use crate::decision::Refusal;
use crate::kind::definition::Kind;
use crate::request::Request;
use crate::workload::{TEMPLATE, Workload};

/// Settles the guard, before the templates are compared for a hold. Returns a warning for the writer.
pub fn apply(request: &mut Request, dropped_the_stamp: bool) -> Result<Option<String>, Refusal> {
    let (Some(old), new) = (&request.old, &mut request.new) else {
        return Ok(None);
    };
    let manager = request.manager.as_deref().unwrap_or_default();
    let stored = old.annotation(GUARD)?;
    if Habit::EditsAnnotationsOnPurpose.is_of(manager) && stored != new.annotation(GUARD)? {
        return Ok(None);
    }
    let is_unchanged = || new.same_template(old);
    let Some(mut guard) = stored.as_deref().and_then(Guard::parse) else {
        let kept = stored.is_some() && is_unchanged()?;
        return new
            .set_annotation(GUARD, stored.filter(|_| kept))
            .map(|()| None);
    };
    let sender = request.manager.as_ref().or(request.user.as_ref());
    let is_from_a_manifest = dropped_the_stamp
        || sender.is_some() && guard.sender.as_ref() == sender
        || sends_a_manifest(old, new, manager)?;
    if is_unchanged()? {
        // Flux's helm-controller corrects drift with a patch of what its dry run changed. If that dry run was kept out,
        // the patch has the guard's note of it, and no template.
        let written = new.annotation(GUARD)?.as_deref().and_then(Guard::parse);
        if written
            .is_some_and(|it| it != guard && it.reapplied && it.generation == guard.generation)
        {
            return Ok(None);
        }
        // A write that drops the label may come here again, with its template already kept out and its guard put back.
        if is_from_a_manifest && (new.has_label()? || new.annotation(GUARD)?.is_none()) {
            guard.note_reverted();
        }
        return store(new, stored, &guard).map(|()| None);
    }

    let (written, before) = (template(new)?, template(old)?);
    if written.as_authored() == before.as_authored() {
        let stamp = ["spec", "template", "metadata", "annotations", SNAPSHOTS];
        // Turning staging on or off changes no content.
        let stamps = old.get::<String>(&stamp)?.zip(new.get::<String>(&stamp)?);
        let same_config = stamps.is_none_or(|(stored, written)| stored == written);
        // A whole manifest drops the annotation of an earlier restart.
        if same_config && is_from_a_manifest {
            guard.note_reverted();
            return store(new, stored, &guard).map(|()| None);
        }
        return new
            .set_annotation(GUARD, stored.filter(|_| same_config))
            .map(|()| None);
    }
    // An applier can drop only its own fields, and those that the revert brought back are not its own yet.
    let awaits_handover = old.has_writer(REVERT_MANAGER, "Update");
    let meant =
        match new.has_writer(REVERT_MANAGER, "Update") && new.takes_template_from(old, manager) {
            true => new.template_without_fields_of(REVERT_MANAGER)?,
            false => None,
        };
    let sends_differences =
        Habit::SendsOnlyDifferences.is_of(manager) && !new.has_writer(manager, "Apply");
    let is_kept_out = ![REVERT_MANAGER, UNDO_MANAGER].contains(&manager)
        && (guard.keeps_out(&written, &before, awaits_handover || sends_differences)
            || meant
                .iter()
                .any(|it| guard.keeps_out(&Template::new(it.clone()), &before, false)));
    if !is_kept_out {
        let is_a_restart = !is_from_a_manifest
            && written.essence() == before.essence()
            && !guard.has_the_essence_of(&written);
        if let Some(template) = meant {
            new.overwrite(TEMPLATE, template)?;
        }
        return new
            .set_annotation(GUARD, stored.filter(|_| is_a_restart))
            .map(|()| None);
    }

    let sent_at = sends_differences.then(|| new.updated_at(manager)).flatten();
    new.keep_template(old)?;
    keep_last_applied(old, new)?;
    if Habit::ResendsHeldValues.is_of(manager) && old.annotation(HOLD)?.is_none() {
        drop_held_values(request.kind, old, new)?;
    }
    // A restart of the stable template can look like a change of annotations that was stopped. It is no resend of that.
    if is_from_a_manifest || guard.names(&written) || written.essence() != before.essence() {
        guard.note_annotations(&written);
        guard.note_reapplied(sender.map_or("", String::as_str), sent_at);
    }
    store(new, stored, &guard)?;
    let what = if guard.aborted {
        "was aborted"
    } else {
        "failed"
    };
    Ok(Some(format!(
        "this pod template {what} and was rolled back, so the stored one is kept. Apply a fix of the template or of its staged config. To try it again as it is, run {}",
        request.command("recheck")
    )))
}

/// Whether the write comes from a whole manifest, so that its template is the one that its writer wants. The chart's
/// match conditions look for the same signs.
fn sends_a_manifest(old: &Workload, new: &Workload, manager: &str) -> Result<bool, Refusal> {
    Ok(new.annotation(GUARD)?.is_none()
        || new.annotation(LAST_APPLIED)? != old.annotation(LAST_APPLIED)?
        || Habit::SendsOnlyDifferences.is_of(manager)
        || new.applies_template(manager))
}

/// A guard that has not changed keeps its text, which an earlier release may have written with fewer fields.
fn store(new: &mut Workload, stored: Option<String>, guard: &Guard) -> Result<(), Refusal> {
    let unchanged = stored.filter(|it| Guard::parse(it).as_ref() == Some(guard));
    new.set_annotation(GUARD, Some(unchanged.unwrap_or_else(|| guard.annotation())))
}

fn template(workload: &Workload) -> Result<Template, Refusal> {
    Ok(Template::new(workload.get(TEMPLATE)?.unwrap_or_default()))
}

/// With `RespectIgnoreDifferences`, Argo CD sends the overridden fields as it last saw them. It syncs
/// again and again during a rollback, and so would make the hold's values the user's once that ends.
fn drop_held_values(kind: &Kind, old: &Workload, new: &mut Workload) -> Result<(), Refusal> {
    const LIMIT: &[&str] = &["spec", "revisionHistoryLimit"];
    let limit = new.has(LIMIT, HELD_HISTORY_LIMIT).then_some(LIMIT);
    let looks_held = (kind.looks_held)(new);
    let mut paths = kind.overridden_paths().filter(|_| looks_held).chain(limit);
    paths.try_for_each(|path| new.set(path, old.get(path)?))
}

/// The next client-side apply removes only the fields that this annotation lists.
fn keep_last_applied(old: &Workload, new: &mut Workload) -> Result<(), Refusal> {
    let read = |workload: &Workload| {
        serde_json::from_str::<Value>(&workload.annotation(LAST_APPLIED).ok()??).ok()
    };
    if let (Some(stored), Some(mut sent)) = (read(old), read(new))
        && let Some(template) = sent.pointer_mut("/spec/template")
    {
        *template = stored["spec"]["template"].clone();
        new.overwrite(
            &["metadata", "annotations", LAST_APPLIED],
            sent.to_string().into(),
        )?;
    }
    Ok(())
}
