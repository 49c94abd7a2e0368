//! The controller's requests, and how the API server answers each.

use std::rc::Rc;

use tranche_rollout::api::{Rollout, Status};
use tranche_rollout::cluster::{Pod, Revision, Size, Template, Workload};
use tranche_rollout::names;
use tranche_rollout::plan::{Action, Resize};

use super::{Api, Image, history, hold};

#[derive(Debug)]
pub(super) enum Request {
    AddFinalizer,
    StoreStatus(Box<Status>),
    /// Reads whether the workload is still at the planned generation.
    Confirm,
    Perform(Box<Action>),
}

/// What a reply holds for the caches.
pub(super) enum Answer {
    Confirmed,
    Pod(Box<Pod>),
    Revision(Box<Revision>),
    Workload(Rc<Workload>),
    Rollout(Rc<Rollout>),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Failure {
    /// The object has changed or gone. Its watch will say how.
    Stale,
    Refused(&'static str),
    /// The write may have happened.
    Unknown,
}

impl From<hold::PolicyDown> for Failure {
    fn from(_: hold::PolicyDown) -> Self {
        Self::Refused("the policy server is down")
    }
}

/// `rollout` and `workload` are as the controller knows them, and give the preconditions.
pub(super) fn serve(
    api: &mut Api,
    request: &Request,
    rollout: &Rollout,
    workload: Option<&Workload>,
) -> Result<Answer, Failure> {
    let borrower = || Some(rollout.metadata.uid.clone());
    let action = match request {
        Request::Perform(action) => &**action,
        Request::AddFinalizer => {
            return patch_rollout(api, rollout, |rollout| {
                rollout.metadata.finalizers.push(names::FINALIZER.into());
            });
        }
        Request::StoreStatus(status) => {
            return patch_rollout(api, rollout, |rollout| rollout.status.clone_from(status));
        }
        Request::Confirm => return confirm(api, workload).map(|()| Answer::Confirmed),
    };
    match action {
        Action::Delete(pod) => {
            if pod.lent_to.is_some() {
                same_pod(api, pod)?;
            }
            if let Some(live) = live_pod(api, pod) {
                api.delete_pod(live);
            }
            Ok(Answer::Pod(Box::new(pod.clone().deleted())))
        }
        Action::Lend(pod) => set_borrower(api, pod, borrower()),
        Action::HandBack(pod) => set_borrower(api, pod, None),
        Action::Label => patch_workload(api, workload, |api, mut workload| {
            workload.label = Some(rollout.metadata.name.clone());
            api.put_workload(workload);
            Ok(())
        }),
        Action::Unlabel => patch_workload(api, workload, |api, mut workload| {
            workload.label.take_if(|_| workload.hold.is_none());
            api.put_workload(workload);
            Ok(())
        }),
        Action::Restore => patch_workload(api, workload, |api, _| Ok(hold::release(api)?)),
        Action::Revert(template) => {
            confirm(api, workload)?;
            revert(api, template)
        }
        Action::TransferFields => patch_workload(api, workload, |api, mut workload| {
            workload.owes_handover = false;
            api.put_workload(workload);
            Ok(())
        }),
        Action::Record(_) => record(api, workload.ok_or(Failure::Stale)?),
        Action::Resize(resize) => set_size(api, resize),
        Action::Partition(to) => patch_workload(api, workload, |api, workload| {
            Ok(hold::lower(api, workload, *to)?)
        }),
        Action::Finalize => {
            patch_rollout(api, rollout, |rollout| rollout.metadata.finalizers.clear())
        }
    }
}

fn confirm(api: &Api, seen: Option<&Workload>) -> Result<(), Failure> {
    let (live, seen) = api.workload.as_deref().zip(seen).ok_or(Failure::Stale)?;
    let same = live.uid == seen.uid && live.generation == seen.generation;
    same.then_some(()).ok_or(Failure::Stale)
}

fn image_of(api: &Api, template: &Template) -> Result<Image, Failure> {
    let image = api.images.values().find(|it| it.template() == *template);
    image
        .cloned()
        .ok_or(Failure::Refused("the template is invalid"))
}

/// Whatever hash was asked for, the ReplicaSet gets its image's name, as every revision here does.
fn record(api: &mut Api, seen: &Workload) -> Result<Answer, Failure> {
    let (hash, before) = (image_of(api, &seen.template)?.name, api.version);
    history::create(api, seen, &hash, Some(Size::default()));
    let created = api.revisions.iter().find(|set| set.version > before);
    let created = created.ok_or(Failure::Refused("the ReplicaSet already exists"))?;
    Ok(Answer::Revision(Box::new(created.clone())))
}

fn set_size(api: &mut Api, resize: &Resize) -> Result<Answer, Failure> {
    let live = |api: &Api| {
        api.revisions
            .iter()
            .find(|it| it.name == resize.name)
            .cloned()
    };
    let set = live(api).filter(|set| set.version == resize.version);
    let mut set = set.ok_or(Failure::Stale)?;
    let size = set.size.get_or_insert_default();
    (size.replicas, size.of_total) = (resize.replicas, Some(resize.total));
    api.put_revision(set);
    Ok(Answer::Revision(Box::new(live(api).ok_or(Failure::Stale)?)))
}

fn revert(api: &mut Api, template: &Template) -> Result<Answer, Failure> {
    hold::revert(api, image_of(api, template)?)?;
    let live = api.workload.clone();
    patch_workload(api, live.as_deref(), |api, mut workload| {
        workload.owes_handover = true;
        api.put_workload(workload);
        Ok(())
    })
}

/// The pod, if it has not changed since it was seen.
fn same_pod(api: &Api, seen: &Pod) -> Result<Pod, Failure> {
    let live = live_pod(api, seen).filter(|live| live.version == seen.version);
    live.ok_or(Failure::Stale)
}

fn live_pod(api: &Api, seen: &Pod) -> Option<Pod> {
    api.pod(seen.node.as_ref()?, &seen.uid).cloned()
}

fn set_borrower(api: &mut Api, seen: &Pod, lent_to: Option<String>) -> Result<Answer, Failure> {
    let live = same_pod(api, seen)?;
    api.put_pod(Pod { lent_to, ..live });
    let written = live_pod(api, seen).ok_or(Failure::Stale)?;
    Ok(Answer::Pod(Box::new(written.patched())))
}

fn patch_workload(
    api: &mut Api,
    seen: Option<&Workload>,
    write: impl FnOnce(&mut Api, Workload) -> Result<(), Failure>,
) -> Result<Answer, Failure> {
    let live = api.workload.as_deref();
    let live = live.filter(|live| seen.is_some_and(|seen| seen.version == live.version));
    write(api, live.ok_or(Failure::Stale)?.clone())?;
    let written = api.workload.clone();
    written.map(Answer::Workload).ok_or(Failure::Stale)
}

fn patch_rollout(
    api: &mut Api,
    seen: &Rollout,
    edit: impl FnOnce(&mut Rollout),
) -> Result<Answer, Failure> {
    let live = api.rollout.as_deref();
    let live = live.filter(|live| live.metadata.resource_version == seen.metadata.resource_version);
    let mut rollout = live.ok_or(Failure::Stale)?.clone();
    edit(&mut rollout);
    Ok(Answer::Rollout(api.put_rollout(rollout)))
}
