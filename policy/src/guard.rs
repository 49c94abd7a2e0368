//! Keeps a template that was rolled back from being applied again.
//!
//! | The write's template, while a guard stands | Result                                     |
//! | ------------------------------------------ | ------------------------------------------ |
//! | unchanged, or only restarted               | the guard stays                            |
//! | unchanged, in a server-side apply of it    | the guard notes that the source is fixed   |
//! | the one that was rolled back               | the stored one stays, with a warning       |
//! | a hybrid of both, where that is no fix     | the same                                   |
//! | any other, or one from `undo`              | the guard goes, and the hold table decides |
//!
//! A server-side apply of another template also loses the fields that only the revert still owns.

use serde_json::Value;
use tranche_protocol::guard::Guard;
use tranche_protocol::names::{
    CONFIG_LABEL, GUARD, HELD_HISTORY_LIMIT, HOLD, LAST_APPLIED, MANAGER, REVERT_MANAGER,
    UNDO_MANAGER,
};
use tranche_protocol::template::Template;

use crate::decision::Refusal;
use crate::kind::definition::Kind;
use crate::request::Request;
use crate::workload::{TEMPLATE, Workload};

/// The writers whose edit of the annotation is meant. Any other has dropped it, or copied it from an old revision.
const EXPLICIT: [&str; 3] = [MANAGER, REVERT_MANAGER, "kubectl-annotate"];

/// Helm itself, and Flux's.
const HELM: [&str; 2] = ["helm", "helm-controller"];

const ARGO_CD: &str = "argocd-controller";

/// Settles the guard, before the templates are compared for a hold. Returns a warning for the writer.
pub fn apply(request: &mut Request) -> Result<Option<String>, Refusal> {
    let (Some(old), new) = (&request.old, &mut request.new) else {
        return Ok(None);
    };
    let (stored, manager) = (
        old.annotation(GUARD)?,
        request.manager.as_deref().unwrap_or_default(),
    );
    if EXPLICIT.contains(&manager) && stored != new.annotation(GUARD)? {
        return Ok(None);
    }
    if stored.is_none() || new.same_template(old)? {
        // A write that drops the label may come here again, with its template already kept out.
        let is_first_call = new.has_label()?;
        let guard = stored
            .as_deref()
            .and_then(Guard::parse)
            .filter(|_| is_first_call && new.applies_template(manager));
        let reverted = guard.map(|mut guard| {
            (guard.reapplied, guard.reverted) = (false, true);
            guard.annotation()
        });
        return new
            .set_annotation(GUARD, reverted.or(stored))
            .map(|()| None);
    }

    let written = template(new)?;
    if written.as_authored() == template(old)?.as_authored() {
        // Other config makes it another template, and may be the fix.
        let stamp = ["spec", "template", "metadata", "labels", CONFIG_LABEL];
        let same_config = old.get::<String>(&stamp)? == new.get(&stamp)?;
        return new
            .set_annotation(GUARD, stored.filter(|_| same_config))
            .map(|()| None);
    }
    // An applier can drop only its own fields, and those that the revert brought back are not its own yet.
    let meant =
        match new.has_writer(REVERT_MANAGER, "Update") && new.takes_template_from(old, manager) {
            true => new.template_without_fields_of(REVERT_MANAGER)?,
            false => None,
        };
    let keeps_out = |guard: &Guard| {
        ![REVERT_MANAGER, UNDO_MANAGER].contains(&manager)
            && (guard.names(&written)
                || meant
                    .iter()
                    .any(|it| guard.names(&Template::new(it.clone())))
                || leaves_fields_over(new, old, manager) && guard.names_hybrid(&written))
    };
    let Some(mut guard) = stored.as_deref().and_then(Guard::parse).filter(keeps_out) else {
        if let Some(template) = meant {
            new.overwrite(TEMPLATE, template)?;
        }
        return new.set_annotation(GUARD, None).map(|()| None);
    };

    new.keep_template(old)?;
    keep_last_applied(old, new)?;
    if manager == ARGO_CD && old.annotation(HOLD)?.is_none() {
        drop_held_values(request.kind, old, new)?;
    }
    (guard.reapplied, guard.reverted) = (true, false);
    new.set_annotation(GUARD, Some(guard.annotation()))?;
    let what = if guard.aborted {
        "was aborted"
    } else {
        "failed"
    };
    Ok(Some(format!(
        "this pod template {what} and was rolled back, so the stored one is kept. Apply a fix, or to release it again, run kubectl tranche recheck first"
    )))
}

fn template(workload: &Workload) -> Result<Template, Refusal> {
    Ok(Template::new(workload.get(TEMPLATE)?.unwrap_or_default()))
}

/// Whether the writer cannot know of the fields that the revert brought back. Nobody can until they
/// are handed over, and Helm's three-way patch never does. From any other writer, the hybrid is a fix
/// that puts those fields back.
fn leaves_fields_over(new: &Workload, old: &Workload, manager: &str) -> bool {
    old.has_writer(REVERT_MANAGER, "Update")
        || HELM.contains(&manager) && !new.has_writer(manager, "Apply")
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
