//! How the API server answers each of the controller's requests.

use serde_json::{Value, json};
use tranche_api::Rollout;
use tranche_planner::decision::action::{Action, Resize};
use tranche_planner::decision::patch;
use tranche_planner::decision::request_error::RequestError;
use tranche_planner::objects::{Pod, Revision, Shape, Size, Workload, ownership};
use tranche_planner::worker::{Reply, Request, Versions};
use tranche_protocol::guard::Guard;
use tranche_protocol::names;
use tranche_protocol::template::Template;

use super::admission::{Refused, Sender};
use super::api::Api;
use super::manifest::Image;
use super::{config, history, workload};

type Answer = Result<Reply, RequestError>;

impl From<Refused> for RequestError {
    fn from(Refused(why): Refused) -> Self {
        Self::Refused(why)
    }
}

/// `rollout` and `seen` are as the controller knows them, and give the preconditions.
pub(super) fn serve(
    api: &mut Api,
    request: &Request,
    rollout: &Rollout,
    seen: Option<&Workload>,
) -> Answer {
    match request {
        Request::Perform(action) => perform(api, action, rollout, seen),
        Request::AddFinalizer => patch_rollout(api, rollout, |it| {
            it.metadata.finalizers.push(names::FINALIZER.into())
        }),
        Request::StoreStatus(status) => {
            patch_rollout(api, rollout, |it| it.status.clone_from(status))
        }
        Request::ReadRollout => {
            let live = api.rollouts.get(&rollout.metadata.name);
            live.cloned().map(Reply::Rollout).ok_or(RequestError::Stale)
        }
        Request::ListVersions(_) => Ok(Reply::Versions {
            pods: Versions::of(api.version, api.all_pods()).into(),
            revisions: Versions::of(api.version, api.revisions.iter()).into(),
        }),
        Request::Confirm => confirm(api, seen).map(|()| Reply::Confirmed),
        // The world has no second workload.
        Request::ConfirmIdle(_) => Err(RequestError::Stale),
    }
}

fn perform(api: &mut Api, action: &Action, rollout: &Rollout, seen: Option<&Workload>) -> Answer {
    let planned = || seen.ok_or(RequestError::Stale);
    match action {
        Action::Delete(pod) => {
            if pod.lent_to.is_some() {
                same_pod(api, pod)?;
            }
            if let Some(live) = live_pod(api, pod) {
                api.delete_pod(live);
            }
            Ok(Reply::Pod(Box::new(pod.clone().deleted())))
        }
        Action::Lend(pod) => set_borrower(api, pod, Some(rollout.metadata.uid.clone())),
        Action::HandBack(pod) => set_borrower(api, pod, None),
        Action::Label => {
            patch_workload(api, &patch::label(planned()?, Some(&rollout.metadata.name)))
        }
        Action::LiftGuard => patch_workload(api, &patch::lift_guard(planned()?)),
        Action::RetryPods(at) => patch_workload(api, &patch::retry_pods(planned()?, *at)),
        Action::Unlabel => patch_workload(api, &patch::label(planned()?, None)),
        Action::KeepHistory => patch_workload(api, &patch::revisit(planned()?)),
        Action::Restore => patch_workload(api, &patch::release(planned()?)),
        Action::Partition(to) => patch_workload(api, &patch::partition(planned()?, *to)),
        Action::KeepOld(_) | Action::Route(_) => unreachable!("the world has no CloneSet or route"),
        Action::SetCurrentRevision(name) => set_current_revision(api, planned()?, name),
        Action::Revert(stable) => confirm(api, seen).and_then(|()| revert(api, stable, false)),
        Action::TransferFields => {
            api.workload
                .as_ref()
                .filter(|live| live.owes_handover)
                .ok_or(RequestError::Stale)?;
            workload::patch(api, &ownership::handover(&api.object), names::MANAGER)?;
            written(api)
        }
        Action::Record(_) => record(api, planned()?),
        Action::Resize(resize) => set_size(api, resize),
        Action::Snapshot { name, source } => {
            config::snapshot(api, planned()?, name, source.as_deref()).map(Reply::Snapshot)
        }
        Action::DeleteSnapshot(snapshot) => {
            config::delete(api, snapshot).map(|()| Reply::Confirmed)
        }
        Action::Stamp(stamp) => {
            config::confirm(api, stamp)?;
            patch_workload(api, &patch::stamp(planned()?, stamp))
        }
        Action::Unstamp => patch_workload(api, &patch::unstamp(planned()?)),
        Action::DeleteRevision(draft) => {
            api.revisions
                .iter()
                .find(|live| *live == draft)
                .ok_or(RequestError::Stale)?;
            api.remove_revision(draft.name.clone());
            Ok(Reply::Confirmed)
        }
        Action::ReplaceUnstaged(_) if api.policy_down => {
            Err(RequestError::Refused("the policy server is down".into()))
        }
        Action::ReplaceUnstaged(pod) => perform(api, &Action::Delete(pod.clone()), rollout, seen),
        Action::Finalize => patch_rollout(api, rollout, |it| it.metadata.finalizers.clear()),
    }
}

fn confirm(api: &Api, seen: Option<&Workload>) -> Result<(), RequestError> {
    let (live, seen) = api
        .workload
        .as_deref()
        .zip(seen)
        .ok_or(RequestError::Stale)?;
    seen.is_at(&live.uid, live.generation, live.hold.is_some())
        .then_some(())
        .ok_or(RequestError::Stale)
}

fn image_of(api: &Api, template: &Template) -> Result<Image, RequestError> {
    let stamped = api
        .config
        .revision_of(template)
        .and_then(|name| api.images.get(name));
    stamped
        .or_else(|| api.images.values().find(|it| it.template() == *template))
        .cloned()
        .ok_or_else(|| RequestError::Refused("the template is invalid".into()))
}

/// Whatever hash was asked for, the ReplicaSet gets its image's name, as every revision here does.
fn record(api: &mut Api, seen: &Workload) -> Answer {
    let (hash, before) = (image_of(api, &seen.template)?.name, api.version);
    history::create(api, seen, &hash, Some(Size::default()));
    let created = api.revisions.iter().find(|set| set.version > before);
    let created = created.ok_or(RequestError::NameTaken)?;
    Ok(Reply::Revision(Box::new(created.clone())))
}

fn set_size(api: &mut Api, resize: &Resize) -> Answer {
    let live = |api: &Api| {
        api.revisions
            .iter()
            .find(|it| it.name == resize.name)
            .cloned()
    };
    let set = live(api).filter(|set| set.version == resize.version);
    let mut set = set.ok_or(RequestError::Stale)?;
    let size = set.size.get_or_insert_default();
    (size.replicas, size.of_total) = (resize.replicas, Some(resize.total));
    api.put_revision(set);
    Ok(Reply::Revision(Box::new(
        live(api).ok_or(RequestError::Stale)?,
    )))
}

/// The pod, if it has not changed since it was seen.
fn same_pod(api: &Api, seen: &Pod) -> Result<Pod, RequestError> {
    let live = live_pod(api, seen).filter(|live| live.version == seen.version);
    live.ok_or(RequestError::Stale)
}

fn live_pod(api: &Api, seen: &Pod) -> Option<Pod> {
    match &seen.node {
        Some(node) => api.pod(node, &seen.uid),
        None => api.all_pods().find(|pod| pod.uid == seen.uid),
    }
    .cloned()
}

fn set_borrower(api: &mut Api, seen: &Pod, lent_to: Option<String>) -> Answer {
    let live = same_pod(api, seen)?;
    api.put_pod(Pod { lent_to, ..live });
    let written = live_pod(api, seen).ok_or(RequestError::Stale)?;
    Ok(Reply::Pod(Box::new(written.patched())))
}

pub(super) fn revert(api: &mut Api, stable: &Revision, aborted: bool) -> Answer {
    api.revisions
        .iter()
        .find(|live| live.name == stable.name)
        .ok_or(RequestError::Stale)?;
    let image = image_of(api, &stable.template)?;
    let mut object = api.object.clone();
    object["spec"]["template"] = stable.template.to_value().unwrap_or_default();
    object["metadata"]["managedFields"] =
        json!([{"manager": names::REVERT_MANAGER, "operation": "Update"}]);
    let held = api
        .workload
        .as_ref()
        .filter(|live| live.hold.is_some())
        .ok_or(RequestError::Stale)?;
    if let Some(guard) = Guard::new(&held.template, &stable.template, held.generation, aborted) {
        object["metadata"]["annotations"][names::GUARD] = guard.annotation().into();
    }
    workload::write(
        api,
        object,
        Sender {
            manager: names::REVERT_MANAGER,
            whole: false,
        },
    )?;
    api.manifest.image = image;
    written(api)
}

fn set_current_revision(api: &mut Api, seen: &Workload, name: &str) -> Answer {
    let live = api
        .workload
        .as_deref()
        .filter(|live| live.version == seen.version);
    let mut live = live.cloned().ok_or(RequestError::Stale)?;
    if let Shape::StatefulSet(ordinals) = &mut live.shape {
        ordinals.current = name.rsplit('-').next().unwrap_or_default().into();
    }
    api.put_workload(live);
    written(api)
}

fn patch_workload(api: &mut Api, patch: &Value) -> Answer {
    let version = api.workload.as_ref().map(|live| live.version.to_string());
    if patch["metadata"]["resourceVersion"].as_str() != version.as_deref() {
        return Err(RequestError::Stale);
    }
    workload::patch(api, patch, names::MANAGER)?;
    written(api)
}

fn written(api: &Api) -> Answer {
    let live = api.workload.as_deref().ok_or(RequestError::Stale)?;
    Ok(Reply::Workload(Box::new(live.clone())))
}

fn patch_rollout(api: &mut Api, seen: &Rollout, edit: impl FnOnce(&mut Rollout)) -> Answer {
    let live = api.rollouts.get(&seen.metadata.name);
    let live = live.filter(|live| live.metadata.resource_version == seen.metadata.resource_version);
    let mut rollout = Rollout::clone(live.ok_or(RequestError::Stale)?);
    edit(&mut rollout);
    Ok(Reply::Rollout(api.put_rollout(rollout)))
}
