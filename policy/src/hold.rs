//! The hold table, for every kind.
//!
//! | Stored object  | Request                           | Result                                     |
//! | -------------- | --------------------------------- | ------------------------------------------ |
//! | none           | any                               | held only by `first_install.rs`            |
//! | not held       | template unchanged                | untouched                                  |
//! | not held       | only lacks the label              | label kept, unless the writer opts out     |
//! | not held       | template changed, either labelled | held, with the overridden fields saved     |
//! | none, not held | carries a hold annotation         | first stripped and, in held form, restored |
//! | held           | valid marker, template unchanged  | restored, and no longer held               |
//! | held           | partition marker, likewise        | still held, at that partition              |
//! | held           | any other                         | still held, with a changed field saved     |
//!
//! A stored object is held if it has the hold annotation, whatever its label says.

use tranche_protocol::hold::HoldError;
use tranche_protocol::names::{HOLD, PODS_RETRIED_AT, RELEASE_MARKER};
use tranche_protocol::writers::Habit;

use crate::decision::Refusal;
use crate::history_limit::SavedHistoryLimit;
use crate::kind::definition::{HeldWrite, Kind};
use crate::markers::{self, Markers};
use crate::opt_out;
use crate::request::Request;
use crate::saved_strategy::SavedStrategy;
use crate::workload::Workload;

/// Edits the request's object as the table says. Returns the warnings for the writer.
pub fn apply(request: &mut Request, markers: &Markers) -> Result<Vec<String>, Refusal> {
    let mut write = Write {
        kind: request.kind,
        history_limit_is_fixed: request.history_limit_is_fixed,
        new: &mut request.new,
        warnings: Vec::new(),
    };
    match &request.old {
        None => write.undo_copied_hold()?,
        Some(old) => match old.annotation(HOLD)? {
            None => write.update_unheld(old, request.manager.as_deref())?,
            Some(annotation) => write.update_held(old, annotation, markers)?,
        },
    }
    let (mut warnings, manager) = (
        write.warnings,
        request.manager.as_deref().unwrap_or_default(),
    );
    if Habit::SkipsPausedDeployments.is_of(manager)
        && request.new.has(&["spec", "paused"], true)
        && request.new.annotation(HOLD)?.is_some()
    {
        warnings.push(format!("Tranche is releasing this Deployment in steps, and Helm does not wait for that. To learn how it ends, run {}", request.command("wait")));
    }
    Ok(warnings)
}

/// Holds a workload that is being created, for its first install.
pub fn from_creation(request: &mut Request) -> Result<(), Refusal> {
    let (kind, new) = (request.kind, &mut request.new);
    let mut saved = SavedStrategy::read(kind.overridden_paths(), new)?;
    saved.first_install = true;
    let mut write = Write {
        kind,
        history_limit_is_fixed: false,
        new,
        warnings: Vec::new(),
    };
    write.save(saved, None)
}

struct Write<'w, 'a> {
    kind: &'static Kind,
    history_limit_is_fixed: bool,
    new: &'w mut Workload<'a>,
    warnings: Vec<String>,
}

impl<'a> Write<'_, 'a> {
    fn update_unheld(&mut self, old: &Workload<'a>, manager: Option<&str>) -> Result<(), Refusal> {
        self.undo_copied_hold()?;
        let opted_in = old.has_label()? || self.new.has_label()?;
        if !opted_in {
            return Ok(());
        }
        if self.new.same_template(old)? {
            if !self.new.has_label()? && !opt_out::is_intended(old, manager) {
                self.warnings.push(opt_out::warning());
                self.new.keep_label(old)?;
            }
            return Ok(());
        }
        self.warnings.extend((self.kind.warning)(old, self.new));
        let saved = SavedStrategy::read(self.kind.overridden_paths(), self.new)?;
        self.save(saved, None)?;
        self.new.keep_label(old)
    }

    fn update_held(
        &mut self,
        old: &Workload<'a>,
        annotation: String,
        markers: &Markers,
    ) -> Result<(), Refusal> {
        let same_template = self.new.same_template(old)?;
        if !same_template {
            self.warnings.extend((self.kind.warning)(old, self.new));
        }
        let release = match &markers.release {
            Some(marker) => self.accept_marker(old, marker, same_template)?,
            None => false,
        };
        let ongoing = same_template.then_some((old, markers));
        match SavedStrategy::parse(self.kind.overridden_paths(), &annotation) {
            Ok(mut saved) => {
                saved.update(old, self.new)?;
                if release {
                    return self.restore(saved);
                }
                self.save(saved, ongoing)?;
            }
            Err(error) if release => return self.release_as_written(error),
            Err(error) => {
                self.warnings
                    .push(Refusal::NothingToRestore(error).to_string());
                self.hold(annotation, None, ongoing)?;
            }
        }
        self.new.keep_label(old)
    }

    fn accept_marker(
        &mut self,
        old: &Workload,
        marker: &str,
        same_template: bool,
    ) -> Result<bool, Refusal> {
        let reason = if !same_template {
            "the same write changes the template"
        } else if marker != markers::valid_release(old)? {
            "its value must be the workload's current UID/GENERATION"
        } else {
            return Ok(true);
        };
        self.warnings.push(format!(
            "{RELEASE_MARKER} was ignored and the hold stays: {reason}"
        ));
        Ok(false)
    }

    /// A hold annotation that the stored object lacks came from an export or an undo.
    fn undo_copied_hold(&mut self) -> Result<(), Refusal> {
        let Some(annotation) = self.new.take_annotation(HOLD)? else {
            return Ok(());
        };
        if !(self.kind.looks_held)(self.new) {
            return Ok(());
        }
        match SavedStrategy::parse(self.kind.overridden_paths(), &annotation) {
            Ok(saved) => self.restore(saved),
            Err(error) => {
                self.warnings.push(format!(
                    "{error}. It was removed, and the strategy left as written"
                ));
                Ok(())
            }
        }
    }

    /// The way out of a hold that cannot be read. Removing the annotation beside a valid marker
    /// says that the request's strategy is meant, so nothing is guessed.
    fn release_as_written(&mut self, error: HoldError) -> Result<(), Refusal> {
        match self.new.annotation(HOLD)? {
            Some(_) => Err(Refusal::NothingToRestore(error)),
            None => Ok(()),
        }
    }

    fn save(
        &mut self,
        mut saved: SavedStrategy,
        ongoing: Option<(&Workload<'a>, &Markers)>,
    ) -> Result<(), Refusal> {
        (self.kind.check)(&mut saved, self.new)?;
        if self.history_limit_is_fixed {
            saved.history_limit = SavedHistoryLimit::NOT_OVERRIDDEN;
        }
        self.hold(saved.annotation(), Some(&saved), ongoing)
    }

    /// `ongoing` has the stored workload and the write's markers, unless the write begins a release.
    fn hold(
        &mut self,
        annotation: String,
        saved: Option<&SavedStrategy>,
        ongoing: Option<(&Workload<'a>, &Markers)>,
    ) -> Result<(), Refusal> {
        let write = HeldWrite {
            new: self.new,
            ongoing: ongoing.map(|(old, _)| old),
            partition: ongoing.and_then(|(old, markers)| markers.partition(old)),
            saved,
        };
        for (path, value) in self.kind.held_values(&write) {
            self.new.set(path, value)?;
        }
        if let Some(saved) = saved {
            saved.history_limit.raise(self.new)?;
        }
        self.new.set_annotation(HOLD, Some(annotation))
    }

    fn restore(&mut self, mut saved: SavedStrategy) -> Result<(), Refusal> {
        (self.kind.check)(&mut saved, self.new)?;
        saved.restore(self.new)?;
        self.new.set_annotation(PODS_RETRIED_AT, None)?;
        self.new.set_annotation(HOLD, None)
    }
}
