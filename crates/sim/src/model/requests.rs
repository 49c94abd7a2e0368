//! How the API server answers each of the controller's requests.

use serde::Deserialize;
use serde_json::Value;
use tranche_api::{Rollout, Status};
use tranche_planner::decision::action::{Action, Resize};
use tranche_planner::decision::patch;
use tranche_planner::decision::request_error::RequestError;
use tranche_planner::objects::{Pod, Revision, Shape, Size, Workload, ownership};
use tranche_planner::worker::{Reply, Request, Versions};
use tranche_protocol::names;
use tranche_protocol::progress::Progress;
use tranche_protocol::stamp::{self, Stamp};

use super::admission::Refused;
use super::api::Api;
use super::clock::Second;
use super::preconditions::{UNCONDITIONAL, require_version};
use super::{config, cordons, history, routes, workload};

type Answer = Result<Reply, RequestError>;

impl From<Refused> for RequestError {
    fn from(Refused(why): Refused) -> Self {
        Self::Refused(why)
    }
}

/// `rollout` and `seen` are as the controller knows them, and its clock is `skew` ahead. The preconditions are those
/// in the bodies that the real controller sends.
pub(super) fn serve(
    api: &mut Api,
    request: &Request,
    rollout: &Rollout,
    seen: Option<&Workload>,
    skew: Second,
) -> Answer {
    match request {
        Request::Perform(action) => perform(api, action, rollout, seen, skew),
        Request::AddFinalizer => {
            patch_rollout(api, rollout, &patch::finalizer(rollout, true), |it| {
                it.metadata.finalizers.push(names::FINALIZER.into())
            })
        }
        Request::StoreStatus(status) => {
            // Only the precondition is read from this body, and a status is slow to encode.
            patch_rollout(
                api,
                rollout,
                &patch::status(rollout, &Status::default()),
                |it| it.status.clone_from(status),
            )
        }
        Request::ReadRollout => {
            let live = api.rollouts.get(&rollout.metadata.name);
            live.cloned().map(Reply::Rollout).ok_or(RequestError::Stale)
        }
        Request::ListVersions(_) => Ok(Reply::Versions {
            pods: Versions::of(api.version, api.listed_pods()).into(),
            revisions: Versions::of(api.version, api.revisions.iter()).into(),
        }),
        Request::Confirm => confirm(api, seen).map(|()| Reply::Confirmed),
        Request::ConfirmIdle(_) if api.predecessor.is_held => Err(RequestError::Stale),
        Request::ConfirmIdle(_) => Ok(Reply::Confirmed),
    }
}

fn perform(
    api: &mut Api,
    action: &Action,
    rollout: &Rollout,
    seen: Option<&Workload>,
    skew: Second,
) -> Answer {
    let planned = || seen.ok_or(RequestError::Stale);
    match action {
        Action::Delete(pod) => delete(api, pod),
        Action::Lend(pod) => set_borrower(api, pod, &patch::lend(pod, rollout)),
        Action::HandBack(pod) => set_borrower(api, pod, &patch::hand_back(pod)),
        Action::Ungate(pod) => {
            let live = live_pod(api, pod).ok_or(RequestError::Stale)?;
            require_version(api, &patch::ungate(pod), Some(live.version))?;
            api.ungate(live);
            Ok(Reply::Pod(Box::new(
                live_pod(api, pod).ok_or(RequestError::Stale)?.patched(),
            )))
        }
        Action::KeepRevision(stable) => {
            let live = |api: &Api| {
                api.revisions
                    .iter()
                    .find(|it| it.name == stable.name)
                    .cloned()
                    .ok_or(RequestError::Stale)
            };
            let mut kept = live(api)?;
            require_version(
                api,
                &patch::keep_revision(stable, rollout),
                Some(kept.version),
            )?;
            kept.kept_by.push(rollout.metadata.uid.clone());
            api.put_revision(kept);
            Ok(Reply::Revision(Box::new(live(api)?)))
        }
        Action::Label => {
            patch_workload(api, &patch::label(planned()?, Some(&rollout.metadata.name)))
        }
        Action::NoteReverted(guard) => {
            patch_workload(api, &patch::replace_guard(planned()?, guard))
        }
        Action::LiftGuard => patch_workload(api, &patch::lift_guard(planned()?)),
        Action::RetryPods(at) => patch_workload(api, &patch::retry_pods(planned()?, *at)),
        Action::Unlabel => patch_workload(api, &patch::label(planned()?, None)),
        Action::KeepHistory => patch_workload(api, &patch::revisit(planned()?)),
        Action::Restore => patch_workload(api, &patch::release(planned()?)),
        Action::Partition(to) => patch_workload(api, &patch::partition(planned()?, *to)),
        Action::KeepOld(_) => unreachable!("the world has no CloneSet"),
        Action::Route(write) => routes::perform(api, write, rollout, skew),
        Action::SetCurrentRevision(name) => set_current_revision(api, planned()?, name),
        Action::Revert(stable) => confirm(api, seen).and_then(|()| revert(api, stable, false)),
        Action::PutBack(stopped, stamp) => {
            confirm(api, seen)?;
            put_back(api, planned()?, stopped, stamp)
        }
        Action::SetProgress(progress) => set_progress(api, planned()?, *progress),
        Action::TransferFields => {
            match api.workload.as_ref().is_some_and(|live| live.owes_handover) {
                true => patch_workload(api, &ownership::handover(&live_object(api))),
                false => Err(RequestError::Stale),
            }
        }
        Action::Record(_) => record(api, planned()?),
        Action::Resize(resize) => set_size(api, resize),
        Action::Cordon(node, cordon) => cordons::apply(api, node, cordon, true),
        Action::Uncordon(node, cordon) => cordons::apply(api, node, cordon, false),
        Action::CreateSecretKey => config::create_key(api, planned()?).map(Reply::Snapshot),
        Action::Snapshot { name, source, .. } => {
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
        Action::ReplaceUnstaged(_) | Action::Withdraw(_) if api.policy_down => {
            Err(RequestError::Refused("the policy server is down".into()))
        }
        Action::ReplaceUnstaged(pod) | Action::Withdraw(pod) => delete(api, pod),
        Action::Finalize => patch_rollout(api, rollout, &patch::finalizer(rollout, false), |it| {
            it.metadata.finalizers.clear()
        }),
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

/// The workload as a read returns it.
fn live_object(api: &Api) -> Value {
    let mut object = api.object.clone();
    object["metadata"]["resourceVersion"] = api
        .workload
        .as_ref()
        .map(|it| it.version.to_string())
        .into();
    object
}

/// Whatever hash was asked for, the ReplicaSet gets the one that every revision of its template has here.
fn record(api: &mut Api, seen: &Workload) -> Answer {
    let (hash, before) = (
        api.revision_of(&seen.template).cloned().unwrap_or_default(),
        api.version,
    );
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
    let mut set = live(api).ok_or(RequestError::Stale)?;
    require_version(api, &patch::resize(resize), Some(set.version))?;
    let size = set.size.get_or_insert_default();
    (size.replicas, size.of_total) = (resize.replicas, Some(resize.total));
    api.put_revision(set);
    Ok(Reply::Revision(Box::new(
        live(api).ok_or(RequestError::Stale)?,
    )))
}

/// The pod that has the name of `seen`, which may be a later one.
fn live_pod(api: &Api, seen: &Pod) -> Option<Pod> {
    let on_its_node = seen.node.iter().flat_map(|node| api.pods_on(node));
    on_its_node
        .chain(api.listed_pods())
        .find(|pod| pod.name == seen.name)
        .cloned()
}

fn delete(api: &mut Api, seen: &Pod) -> Answer {
    let patch::Preconditions {
        uid,
        resource_version,
    } = patch::delete(seen);
    api.notes.extend(uid.is_none().then_some(UNCONDITIONAL));
    let is_meant = |live: &Pod| {
        uid.iter().all(|uid| *uid == live.uid)
            && resource_version
                .iter()
                .all(|it| it.parse() == Ok(live.version))
    };
    match live_pod(api, seen).filter(is_meant) {
        Some(live) => api.delete_pod(live),
        None if seen.lent_to.is_some() => return Err(RequestError::Stale),
        None => {}
    }
    Ok(Reply::Pod(Box::new(seen.clone().deleted())))
}

fn set_borrower(api: &mut Api, seen: &Pod, patch: &Value) -> Answer {
    let live = live_pod(api, seen).ok_or(RequestError::Stale)?;
    require_version(api, patch, Some(live.version))?;
    let mut owners = patch["metadata"]["ownerReferences"]
        .as_array()
        .into_iter()
        .flatten();
    let borrower = owners.find(|owner| owner["kind"] == "Rollout");
    let lent_to = borrower.and_then(|it| it["uid"].as_str()).map(Into::into);
    api.put_pod(Pod { lent_to, ..live });
    let written = live_pod(api, seen).ok_or(RequestError::Stale)?;
    Ok(Reply::Pod(Box::new(written.patched())))
}

pub(super) fn revert(api: &mut Api, stable: &Revision, aborted: bool) -> Answer {
    let held = api.workload.clone().filter(|live| live.hold.is_some());
    let held = held.ok_or(RequestError::Stale)?;
    let status = api
        .rollout
        .as_ref()
        .map(|it| it.status.clone())
        .unwrap_or_default();
    let guard = patch::set_guard(&held, &stable.template, aborted, &status);
    // The plugin has the partition raised again, so that no pod goes while it gets requests.
    let minds_traffic =
        aborted && status.traffic.is_some() && held.shape.partition().is_some() && !api.policy_down;
    let extra = guard
        .into_iter()
        .chain(minds_traffic.then(patch::call_policy));
    write_template(api, stable, &stable.stamp, names::REVERT_MANAGER, extra)
}

fn put_back(api: &mut Api, seen: &Workload, stopped: &Revision, stamp: &Stamp) -> Answer {
    if *stamp != stopped.stamp {
        config::confirm(api, stamp)?;
    }
    let live = api.workload.as_ref();
    live.filter(|it| it.guard == seen.guard && it.label.is_some())
        .ok_or(RequestError::Stale)?;
    write_template(
        api,
        stopped,
        stamp,
        names::UNDO_MANAGER,
        [patch::remove_guard()],
    )
}

fn write_template(
    api: &mut Api,
    revision: &Revision,
    stamp: &Stamp,
    manager: &str,
    extra: impl IntoIterator<Item = Value>,
) -> Answer {
    let mut recorded = api.revisions.iter();
    recorded
        .find(|live| live.name == revision.name)
        .ok_or(RequestError::Stale)?;
    let template = stamp::put(revision.template.to_value().unwrap_or_default(), stamp);
    let mut object = live_object(api);
    let mut operations =
        Vec::<Value>::deserialize(patch::revert(&object, &template, None)).unwrap_or_default();
    operations.extend(extra);
    let operations = Value::from(operations);
    require_version(
        api,
        &operations,
        api.workload.as_ref().map(|live| live.version),
    )?;
    let refused = |error: &dyn std::error::Error| RequestError::Refused(error.to_string());
    let operations = json_patch::Patch::deserialize(operations).map_err(|error| refused(&error))?;
    json_patch::patch(&mut object, &operations).map_err(|error| refused(&error))?;
    workload::update(api, object, manager)?;
    written(api)
}

fn set_progress(api: &mut Api, seen: &Workload, progress: Option<Progress>) -> Answer {
    let mut live = api
        .workload
        .as_deref()
        .cloned()
        .ok_or(RequestError::Stale)?;
    let patch = patch::progress(seen, progress);
    require_version(api, &patch, Some(live.version))?;
    live.conditions = Vec::deserialize(&patch["status"]["conditions"]).unwrap_or_default();
    api.put_workload(live);
    written(api)
}

fn set_current_revision(api: &mut Api, seen: &Workload, name: &str) -> Answer {
    let mut live = api
        .workload
        .as_deref()
        .cloned()
        .ok_or(RequestError::Stale)?;
    require_version(
        api,
        &patch::current_revision(seen, name),
        Some(live.version),
    )?;
    if let Shape::StatefulSet(ordinals) = &mut live.shape {
        ordinals.current = name.rsplit('-').next().unwrap_or_default().into();
    }
    api.put_workload(live);
    written(api)
}

fn patch_workload(api: &mut Api, patch: &Value) -> Answer {
    require_version(api, patch, api.workload.as_ref().map(|live| live.version))?;
    workload::patch(api, patch, names::MANAGER)?;
    written(api)
}

fn written(api: &Api) -> Answer {
    let live = api.workload.as_deref().ok_or(RequestError::Stale)?;
    Ok(Reply::Workload(Box::new(live.clone())))
}

fn patch_rollout(
    api: &mut Api,
    seen: &Rollout,
    patch: &Value,
    edit: impl FnOnce(&mut Rollout),
) -> Answer {
    let mut rollout = Rollout::clone(
        api.rollouts
            .get(&seen.metadata.name)
            .ok_or(RequestError::Stale)?,
    );
    require_version(api, patch, Some(rollout.metadata.resource_version))?;
    edit(&mut rollout);
    Ok(Reply::Rollout(api.put_rollout(rollout)))
}
