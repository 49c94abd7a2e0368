//! A template that was rolled back stays out, until a person says otherwise.

use std::collections::BTreeSet;

use tranche_api::{Kind, Rollout};
use tranche_planner::decision::action::Action;
use tranche_planner::objects::{Shape, Workload};
use tranche_protocol::names;

use super::exemptions::Exemption;
use super::rule::{Checked, require};
use crate::model::{Api, Deed, Image, Moment};

#[derive(Default)]
pub(super) struct Guard {
    /// The revision that the last revert removed, while nothing has lifted its guard.
    kept_out: Option<String>,
    /// Every revision that was ever reverted, with whether a person did it.
    pub reverted: BTreeSet<(String, bool)>,
    /// The template's revision and a StatefulSet's current one, as of the last moment.
    current: Option<String>,
    template: String,
    /// Whether the user has had a partition since a revert that left neither a guard nor a verdict.
    is_left_alone: bool,
    /// Whether `kept_out` had a verdict at the last moment.
    has_verdict: bool,
    /// Whether a person asked for the revert that removed `kept_out`, and that revert changed the image.
    was_image_aborted: bool,
    /// Whether a guard was lifted with no template put back, and the user's tool has not changed the image since.
    pub awaits_its_writer: bool,
}

impl Guard {
    pub fn note_revert(&mut self, aborted: bool, api: &Api) {
        self.reverted.insert((self.template.clone(), aborted));
        let (from, to) = (
            Image::split(&self.template).0,
            Image::split(&api.revision).0,
        );
        // Taking back a restart may leave the guard on an earlier change, which then still has to stay out.
        let guarded = api
            .workload
            .iter()
            .flat_map(|it| &it.guard)
            .map(|it| &it.revision)
            .next();
        let kept_out = self.kept_out.as_ref().map(|it| api.templates[it].digest());
        if self.template.contains('~')
            && from == to
            && kept_out.is_some()
            && kept_out.as_ref() == guarded
        {
            return;
        }
        self.kept_out = Some(self.template.clone());
        (self.is_left_alone, self.has_verdict) = (false, false);
        self.was_image_aborted = aborted && from != to;
    }

    /// It reverts nothing, and is about the release in the status, whose template may since have been replaced.
    pub fn note_abort_of_a_first_install(&mut self, api: &Api) {
        let releases = api.rollout.iter().flat_map(|it| &it.status.release);
        self.reverted
            .extend(releases.map(|it| (it.revision.clone(), true)));
    }

    /// Other config makes another revision, which lifts the guard.
    pub fn note_stamp(&mut self) {
        self.kept_out = None;
    }

    /// For a user's write. With no label, no policy sees it. A restart lifts no guard on another image.
    pub fn check_write(
        &mut self,
        before: Option<&Workload>,
        api: &Api,
        is_a_restart: bool,
    ) -> Checked {
        let protected = before
            .zip(api.workload.as_deref())
            .is_some_and(|(before, after)| {
                before.uid == after.uid && before.label.is_some() && after.label.is_some()
            });
        let template = &api.revision;
        let image = |revision: &str| Image::split(revision).0.to_owned();
        let is_another_image = image(template) != image(&self.template);
        self.awaits_its_writer &= !is_another_image;
        // An abort stands against the same image with any other annotations too.
        let is_back = |kept_out: &String| {
            kept_out == template
                || self.was_image_aborted && is_another_image && image(kept_out) == image(template)
        };
        require!(
            Guard,
            !protected || !self.kept_out.as_ref().is_some_and(is_back),
            "{template} is back after its rollback"
        );
        self.kept_out.take_if(|it| {
            !protected
                || *template != self.template && (!is_a_restart || image(it) == image(template))
        });
        Ok(())
    }

    /// `rollout` and `workload` are as the controller saw them.
    pub fn check_lift(&mut self, rollout: &Rollout, workload: &Workload, api: &Api) -> Checked {
        // A revert of config alone leaves an earlier guard standing, so the guard says which template it is against.
        let Some(template) = workload.guard.as_ref().map(|it| &it.revision) else {
            return Ok(());
        };
        self.kept_out
            .take_if(|revision| api.templates[revision].digest() == *template);
        let named = |id: &str| {
            [names::RETRIED, names::RECHECKED]
                .iter()
                .any(|key| rollout.metadata.annotation(key) == Some(id))
        };
        // The verdict may have been stored in this very pass.
        let mut statuses = api
            .rollout
            .iter()
            .map(|stored| &stored.status)
            .chain([&rollout.status]);

        let asked = statuses.any(|status| {
            status
                .failed_revisions
                .iter()
                .any(|it| it.template == *template && named(&it.id))
        });
        require!(
            Guard,
            asked || rollout.spec.disabled || rollout.metadata.deletion_timestamp.is_some(),
            "the guard against {template} is lifted unasked"
        );
        Ok(())
    }

    /// Kubernetes may have made it a StatefulSet's current revision, which takes a write of its own to undo.
    pub fn check_rest(&self, api: &Api) -> Checked {
        let knows_stable = api
            .rollout
            .iter()
            .any(|it| it.status.proven_stable().is_some());

        let current = current_revision(api)
            .filter(|_| knows_stable && !Exemption::OwnPartition.applies(self.is_left_alone));
        require!(
            Guard,
            current.is_none() || current != self.kept_out.as_ref(),
            "{current:?} was rolled back, and the next pod below the partition would get it"
        );
        Ok(())
    }

    /// A ReplicaSet keeps up its own size, which the rules for a Deployment bound.
    ///
    /// `seen` is the workload as the controller's last pass had it.
    pub fn check_pods(&mut self, api: &Api, moment: &Moment, seen: &Workload) -> Checked {
        self.template.clone_from(&api.revision);
        let mut verdicts = api
            .rollout
            .iter()
            .flat_map(|it| &it.status.failed_revisions);
        let verdict = verdicts.find(|it| Some(&it.revision) == self.kept_out.as_ref());
        let is_unguarded = api.workload.iter().all(|it| it.guard.is_none());
        let has_its_guard = || {
            let kept_out = self.kept_out.as_ref().map(|it| api.templates[it].digest());
            api.workload
                .iter()
                .flat_map(|it| &it.guard)
                .any(|it| Some(&it.revision) == kept_out.as_ref())
        };
        self.is_left_alone |= api.form.partition > 0 && verdict.is_none() && !has_its_guard();
        // A revert of config alone has no guard to lift. It ends as a guard does: with its verdict, or with its Rollout.
        let is_lifted = verdict.is_none() && self.has_verdict;
        self.has_verdict = verdict.is_some();
        self.kept_out
            .take_if(|_| is_unguarded && (is_lifted || api.rollout.is_none()));
        let current = std::mem::replace(&mut self.current, current_revision(api).cloned());
        let is_in_a_batch_from_before = |revision: &String| {
            matches!(moment.deed, Some(Deed::Performed(Action::Ungate(_))))
                && seen.template == api.templates[revision]
        };
        for write in &moment.writes {
            if let Some(pod) = write.new_pod()
                && api.form.kind != Kind::Deployment
                && !Exemption::ChangeNotYetSeen.applies(is_in_a_batch_from_before(&pod.revision))
                && !Exemption::ChangeNotYetSeen.applies(current.as_ref() == Some(&pod.revision))
            {
                require!(
                    Guard,
                    self.kept_out.as_ref() != Some(&pod.revision),
                    "{} gets {}, which was rolled back",
                    pod.name,
                    pod.revision
                );
            }
        }
        Ok(())
    }
}

fn current_revision(api: &Api) -> Option<&String> {
    match &api.workload.as_ref()?.shape {
        Shape::StatefulSet(ordinals) => Some(&ordinals.current),
        _ => None,
    }
}
