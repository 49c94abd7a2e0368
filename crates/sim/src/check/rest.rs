//! What must hold when nothing is happening.

use tranche_api::{Kind, Outcome, Phase, Reason, Rollout, Status};
use tranche_planner::objects::{NetworkObject, Pod};
use tranche_planner::plan::Plan;
use tranche_planner::traffic::objects::NetworkKind;
use tranche_planner::view::cluster_rules::FreezeState;
use tranche_protocol::names;
use tranche_protocol::stamp::{self, Stamp};

use super::exemptions::Exemption;
use super::knowledge::{self, share};
use super::rule::{Checked, require};
use super::windows;
use crate::model::{
    Api, BUDGET, BudgetSpec, PREDECESSOR, RESTART, SERVICE, SETTINGS, Second, restart_of, timestamp,
};

/// `plan` is from a pass that nothing called for.
pub(super) fn check_sleep(api: &Api, plan: &Plan) -> Checked {
    require!(
        Wake,
        plan.actions.is_empty() && !plan.needs_fresh_view,
        "the controller sleeps through {:?}",
        plan.actions
    );
    let stored = api.rollout.as_ref().map(|rollout| &rollout.status);
    require!(
        Wake,
        stored == Some(&plan.status),
        "the controller sleeps through a change from {stored:?} to {:?}",
        plan.status
    );
    Ok(())
}

pub(super) fn check_spec(api: &Api) -> Checked {
    if api.workload.as_ref().is_some_and(|it| it.hold.is_none()) {
        let (mut stored, mut asked) = (
            api.object["spec"].clone(),
            api.asked_spec(&api.manifest, api.form),
        );
        stored["template"] = stamp::put(stored["template"].take(), &Stamp::new());
        // The second writer's annotation is no part of the user's manifest.
        if let Some(restart) = restart_of(&api.object) {
            asked["template"]["metadata"]["annotations"][RESTART] = restart.into();
        }
        require!(
            Spec,
            stored == asked,
            "the spec is {stored}, and the user asked for {asked}"
        );
    }
    Ok(())
}

/// A tool that waits on the workload itself is told of a hold, and is not kept waiting for nothing.
pub(super) fn check_condition(api: &Api) -> Checked {
    let rollout = api
        .rollout
        .as_ref()
        .filter(|it| it.metadata.deletion_timestamp.is_none() && !it.spec.disabled);
    if let Some((workload, _)) = api.workload.as_ref().zip(rollout) {
        let (is_held, is_said) = (workload.hold.is_some(), !workload.conditions.is_empty());
        require!(
            Success,
            is_held == is_said || is_said && workload.guard.is_some(),
            "the workload's conditions are {:?}, and held is {is_held}",
            workload.conditions
        );
    }
    Ok(())
}

pub(super) fn check_success(api: &Api) -> Checked {
    let healthy = api
        .rollout
        .as_ref()
        .filter(|it| it.status.phase == Some(Phase::Healthy));
    let Some(status) = healthy.map(|rollout| &rollout.status) else {
        return Ok(());
    };
    require!(
        Success,
        api.workload.as_ref().is_some_and(|it| it.hold.is_none()),
        "a workload that is held or missing is Healthy"
    );
    let is_up = |pod: &&Pod| {
        pod.node
            .as_ref()
            .is_none_or(|name| api.nodes.get(name).is_some_and(knowledge::is_up))
    };
    let is_wanted = |pod: &&Pod| {
        api.form.kind != Kind::StatefulSet || api.form.index(&pod.name) < Some(api.form.replicas)
    };
    let pods: Vec<_> = api
        .all_pods()
        .filter(|pod| !pod.terminating)
        .filter(is_up)
        .filter(is_wanted)
        .collect();
    require!(
        Success,
        pods.is_empty() || pods.iter().any(|pod| pod.ready_since.is_some()),
        "Healthy, with no pod ready"
    );
    let target = &api.revision;
    let released = status
        .last_release
        .iter()
        .any(|it| it.revision == *target && it.outcome != Outcome::HandedBack);
    let rolls =
        api.manifest.rolling_update.is_some() && !api.form.paused && api.form.partition == 0;
    let old = pods.iter().find(|pod| pod.revision != *target);
    require!(
        Success,
        released || !rolls || old.is_none(),
        "Healthy, while Kubernetes has yet to give {target} to {old:?}"
    );
    Ok(())
}

/// Whether the pod is available by every clock.
pub(super) fn is_available(api: &Api, pod: &Pod, slack: Second) -> bool {
    let min_ready = api.manifest.min_ready.seconds as Second;
    let aged = |since| since <= timestamp(api.now - min_ready - slack);
    !pod.terminating && pod.ready_since.is_some_and(aged)
}

pub(super) fn check_loans(api: &Api, slack: Second) -> Checked {
    let workload = api.workload.as_ref();
    for (name, pods) in &api.pods {
        for lent in pods
            .iter()
            .filter(|it| it.lent_to.is_some() && !it.terminating)
        {
            let held = workload
                .is_some_and(|it| it.hold.is_some() && lent.owner.as_ref() == Some(&it.uid));
            let replaced = || {
                let mut others = pods.iter().filter(|pod| pod.uid != lent.uid);
                others.any(|pod| is_available(api, pod, slack) && !pod.reads_live_config())
            };
            let node = api.nodes.get(name).filter(|node| !node.cordoned);
            require!(
                Lending,
                held && node.is_some_and(|node| !node.ready || !replaced()),
                "{} on {name} stays lent for nothing",
                lent.name
            );
        }
    }
    Ok(())
}

pub(super) fn check_explanation(api: &Api, slack: Second, is_in_grace: bool) -> Checked {
    let held = api.workload.as_ref().is_some_and(|it| it.hold.is_some());
    let Some(rollout) = api.rollout.as_ref().filter(|_| held) else {
        return Ok(());
    };
    let Status {
        phase,
        message,
        blockers,
        release,
        ..
    } = &rollout.status;
    let is_troubled = |name: &String| {
        let settled = matches!(api.pods_on(name), [pod] if pod.lent_to.is_none() && is_available(api, pod, slack));
        api.nodes.get(name).is_some_and(|it| !it.ready || !settled)
    };
    let is_down = |name: &String| {
        let mut namesakes = api.all_pods().filter(|pod| pod.name == *name);
        !namesakes.any(|pod| is_available(api, pod, slack))
    };
    let (is_troubled, all_troubled): (&dyn Fn(&String) -> bool, _) = match api.form.kind {
        Kind::DaemonSet => (&is_troubled, api.nodes.keys().all(is_troubled)),
        _ => (&is_down, api.all_pods().all(|pod| is_down(&pod.name))),
    };
    let names_the_cause = blockers
        .iter()
        .any(|blocker| is_troubled(&blocker.name) && message.contains(&blocker.name));
    let at_gate = release.as_ref().is_some_and(|it| it.gate.is_some());
    let mut checks = rollout.spec.strategy.canary.checks.iter();
    let names_a_check = checks.any(|check| {
        [' ', ':']
            .iter()
            .any(|end| message.contains(&format!("check {}{end}", check.name)))
    });
    let explained = match phase {
        _ if let Some(is_so) = names_another_object(api, rollout, is_in_grace) => is_so,
        Some(Phase::Paused) if rollout.spec.strategy.paused || api.form.paused => {
            message.contains("paused")
        }
        Some(Phase::Paused) if message.contains("outside its windows") => {
            windows::may_be(false, rollout, api.now, slack)
        }
        Some(Phase::Paused) => at_gate && (message.contains("approv") || message.contains("until")),
        Some(Phase::Degraded)
            if at_gate
                && ["tranche abort", "tranche approve"]
                    .iter()
                    .all(|it| message.contains(it)) =>
        {
            true
        }
        Some(Phase::Degraded) if blockers.iter().any(|it| message.contains(&it.name)) => true,
        Some(Phase::Degraded) => {
            names_a_check
                || ["failed before", "no progress"]
                    .iter()
                    .any(|it| message.contains(it))
        }
        _ => names_the_cause || names_a_check && (api.prometheus_down || all_troubled),
    };
    require!(
        Explanation,
        explained,
        "the release stands still, and says {phase:?}: {message}"
    );
    Ok(())
}

/// If the status says that another object holds the release up, whether that is so and the message names it.
fn names_another_object(api: &Api, rollout: &Rollout, is_in_grace: bool) -> Option<bool> {
    let (message, predecessor) = (&rollout.status.message, &api.predecessor);
    let (is_so, name) = match rollout.status.reason()? {
        Reason::AwaitingPredecessor => (
            predecessor.is_held || message.contains("for a change"),
            PREDECESSOR,
        ),
        Reason::PredecessorFailed => (
            predecessor
                .rollout
                .iter()
                .any(|it| !it.status.failed_revisions.is_empty()),
            PREDECESSOR,
        ),
        Reason::DisruptionBudget => (
            api.disruption_budget
                .iter()
                .any(|(spec, _)| may_allow_nothing(api, *spec)),
            BUDGET,
        ),
        Reason::StagingConfig if message.contains("to exist") => {
            (api.config.value(SETTINGS).is_none(), SETTINGS)
        }
        Reason::StagingConfig => (
            rollout.status.config.iter().any(|it| it.pending.is_some()),
            api.config.kind.name(),
        ),
        _ if message.contains("The pod policy did not answer") => {
            let named = |pod: &Pod| pod.reads_live_config() && message.contains(&pod.name);
            (api.all_pods().any(named), "")
        }
        Reason::AwaitingUncordon => (
            api.nodes
                .values()
                .any(|it| it.unschedulable && message.contains(&it.name)),
            "uncordoned",
        ),
        Reason::DrainBlocked => (
            rollout
                .status
                .release
                .iter()
                .any(|it| !it.slots.undrained.is_empty()),
            "shop/app",
        ),
        _ if let Some(it) = rollout
            .status
            .blockers
            .iter()
            .find(|it| it.reason.contains("drain")) =>
        {
            (
                api.tenants.has_a_pod_on(&it.name, api.now) || it.reason == "draining",
                &*it.name,
            )
        }
        Reason::Frozen => (
            matches!(api.rules.freeze, FreezeState::Frozen(_)),
            "unfreeze",
        ),
        Reason::Queued => (
            api.rules.limit_of(rollout).is_some(),
            "maxConcurrentReleases",
        ),
        Reason::NameTaken => {
            let mut services = api.network.of_kind(NetworkKind::Service);
            let is_anothers = |it: &NetworkObject| {
                it.labels
                    .get(names::TRAFFIC)
                    .is_some_and(|of| *of != rollout.metadata.name)
            };
            (services.any(is_anothers), SERVICE)
        }
        _ if message.contains("giving the proxy") => (is_in_grace, ""),
        _ => return None,
    };
    Some(is_so && message.contains(name))
}

/// Whether the budget has no pod to spare, or a pod is down that it may or may not have counted.
fn may_allow_nothing(api: &Api, budget: BudgetSpec) -> bool {
    let desired = api.workload.as_ref().map_or(0, |it| it.desired);
    // An ordinal that is being scaled away does not make up for one that is missing.
    let stays = |pod: &&Pod| {
        api.form.kind != Kind::StatefulSet
            || api.form.index(&pod.name).is_some_and(|it| it < desired)
    };
    let ready = api
        .all_pods()
        .filter(stays)
        .filter(|pod| pod.ready_since.is_some() && !pod.terminating)
        .count();
    ready < desired.max(api.all_pods().count())
        || ready <= budget.needs(api.form.kind, desired.max(ready))
}

/// A held Deployment follows its replicas, as Kubernetes no longer does that for it.
pub(super) fn check_size(api: &Api, slack: Second) -> Checked {
    let held = api.workload.as_ref().is_some_and(|it| it.hold.is_some());
    let release = api
        .rollout
        .as_ref()
        .and_then(|it| it.status.release.as_ref());
    let staged = api.form.kind == Kind::Deployment && api.manifest.rolling_update.is_some();
    if held
        && staged
        && api.refused.is_empty()
        && release.is_some()
        && api
            .all_pods()
            .all(|pod| is_available(api, pod, slack) && !pod.reads_live_config())
    {
        let (pods, replicas) = (api.all_pods().count(), api.form.replicas);
        let mut verdicts = api
            .rollout
            .iter()
            .flat_map(|it| &it.status.failed_revisions);
        let revision = release.map(|it| &it.revision);
        let failed = verdicts.any(|it| Some(&it.revision) == revision);
        let surge = match api.manifest.rolling_update {
            Some(budget) if Exemption::FailedDeploymentKeepsSurge.applies(failed) => {
                share(budget.max_surge, replicas).max(1)
            }
            _ => 0,
        };
        let adds_pods = api.rollout.iter().zip(release).any(|(rollout, release)| {
            let canary = &rollout.spec.strategy.canary;
            canary.enable_extra_workload_for_canary
                && !release.rollback
                && release.step <= canary.steps.len()
        });
        let added = api
            .all_pods()
            .filter(|pod| adds_pods && Some(&pod.revision) == revision)
            .count();
        require!(
            Budget,
            (replicas..=replicas + surge + added).contains(&pods),
            "the Deployment rests with {pods} pods of {replicas}"
        );
    }
    Ok(())
}

/// For a cluster that has been left in peace, with every node well and every gate approved.
pub(super) fn check_ending(api: &Api) -> Checked {
    let status = api.rollout.as_ref().map(|rollout| &rollout.status);
    let held = api.workload.as_ref().is_some_and(|it| it.hold.is_some());
    require!(
        Ending,
        !held && status.is_some_and(|it| it.phase == Some(Phase::Healthy) && it.release.is_none()),
        "the release never ends: {:?}",
        status.map(|status| &status.message)
    );
    let target = &api.revision;
    require!(Ending, api.gated.is_empty(), "a pod stays gated");
    let updated = api.all_pods().all(|pod| pod.revision == *target);
    let on_delete = api.manifest.rolling_update.is_none() && api.form.kind != Kind::Deployment;
    require!(
        Ending,
        updated || Exemption::OwnOnDelete.applies(on_delete),
        "not every pod runs {target}"
    );
    let stable = status.and_then(|status| status.stable_revision.as_ref());
    require!(
        Ending,
        !updated || api.all_pods().next().is_none() || stable == Some(target),
        "every pod runs {target}, but the stable revision is {stable:?}"
    );
    Ok(())
}
