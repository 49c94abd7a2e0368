//! The new pods get no more requests than their step allows, no share is left without a pod, and the route is restored.

use tranche_api::{Kind, Reason, Rollout, Stage, Step, TrafficRouting};
use tranche_planner::decision::action::Action;
use tranche_planner::objects::Pod;
use tranche_planner::traffic::objects::NetworkKind;
use tranche_protocol::names;

use super::exemptions::Exemption;
use super::knowledge::{Knowledge, share};
use super::ledger::Life;
use super::record::Record;
use super::rest::is_available;
use super::rule::{Checked, require};
use crate::model::{Api, Backend, Deed, Moment, SERVICE, Second};

#[derive(Default)]
pub(super) struct Traffic {
    /// Whether a Rollout lost its finalizer while it divided the route, and nobody has freed the route since.
    pub is_abandoned: bool,
    /// The percentage that was reserved for the revision being released, as of the last write.
    reserved: u64,

    /// When the controller last wrote a Service or a route.
    routed_at: Option<Second>,
}

/// The percentage of requests that goes to this revision alone, while another Service has the rest.
fn reserved_for(api: &Api, revision: &str) -> u64 {
    let canaries = canaries(api).filter(|it| api.network.pin(it.service) == Some(revision));
    canaries.map(|it| it.percent).sum()
}

fn canaries(api: &Api) -> impl Iterator<Item = Backend<'_>> {
    api.network
        .backends()
        .into_iter()
        .filter(|it| it.service.ends_with("canary"))
}

fn percent(step: &Step) -> u64 {
    step.traffic.map_or(0, |it| share(it, 100) as u64)
}

impl Traffic {
    fn is_exempt(&self, api: &Api) -> bool {
        api.network.authored.is_none() || Exemption::FinalizerStripped.applies(self.is_abandoned)
    }

    /// Whether the controller may still be waiting for the proxy to follow its last write.
    pub fn is_in_grace(&self, api: &Api, slack: Second) -> bool {
        let mut routed = api
            .rollouts
            .values()
            .flat_map(|it| &it.spec.strategy.canary.traffic_routings);
        let lasts = |it: &TrafficRouting| {
            self.routed_at >= Some(api.now - slack - it.grace().seconds as Second)
        };
        Exemption::ProxyFollowsLate.applies(routed.any(lasts))
    }

    pub fn absorb(&mut self, api: &Api, moment: &Moment) {
        if api.network.authored.is_none() || moment.writes.is_empty() {
            return;
        }
        if let Some(
            Deed::Performed(Action::Route(_)) | Deed::PerformedByRival(Action::Route(_), _),
        ) = moment.deed
        {
            self.routed_at = Some(api.now);
        }

        let mut releases = api.rollout.iter().flat_map(|it| &it.status.release);
        self.reserved = releases
            .next()
            .map_or(0, |it| reserved_for(api, &it.revision));
    }

    /// For each of the controller's writes.
    pub fn check(
        &self,
        known: Knowledge<'_>,
        record: Option<&Record>,
        api: &Api,
        action: &Action,
    ) -> Checked {
        if self.is_exempt(api) {
            return Ok(());
        }
        let Action::Route(_) = action else {
            return check_last_pod(known, api, action);
        };
        for Backend { service, .. } in api.network.backends() {
            require!(
                Traffic,
                api.network.get(NetworkKind::Service, service).is_some(),
                "the route leads to {service}, which does not exist"
            );
        }
        let reserved = record.map_or(0, |it| reserved_for(api, &it.release.revision));
        if let Some(record) = record.filter(|it| !it.release.rollback && reserved > self.reserved) {
            let most = (1..=record.release.step)
                .map(|number| percent(known.step(number)))
                .max();
            let is_alone = known.may_run_alone(&record.release.revision);

            require!(
                Traffic,
                is_alone || Some(reserved) <= most,
                "the new pods get {reserved}%, and step {} allows {most:?}",
                record.release.step
            );
        }
        Ok(())
    }

    /// For a cluster in which nothing is happening.
    pub fn check_rest(&self, api: &Api, slack: Second) -> Checked {
        if self.is_exempt(api) || self.is_in_grace(api, slack) {
            return Ok(());
        }
        let is_held = api.workload.iter().any(|it| it.hold.is_some());
        let Some(rollout) = api
            .rollout
            .as_ref()
            .filter(|it| is_held && !it.spec.disabled)
        else {
            return check_restored(api);
        };
        let is_own = |pod: &&Pod| {
            pod.owner
                .iter()
                .zip(&api.workload)
                .any(|(owner, it)| owner.starts_with(&it.uid))
        };
        let is_wanted = |pod: &&Pod| {
            api.form.kind != Kind::StatefulSet
                || api.form.index(&pod.name) < Some(api.form.replicas)
        };
        let available: Vec<_> = api
            .all_pods()
            .filter(is_own)
            .filter(is_wanted)
            .filter(|pod| is_available(api, pod, slack))
            .collect();
        let reaches = |backend: &Backend<'_>, pod: &Pod| api.network.reaches(backend.service, pod);
        let backends = api.network.backends();
        for backend in backends.iter().filter(|_| !available.is_empty()) {
            require!(
                Traffic,
                api.all_pods().any(|pod| reaches(backend, pod)),
                "{backend:?} has no ready pod, although others are available"
            );
        }
        let Some(release) = rollout.status.release.as_ref().filter(|it| !it.rollback) else {
            return Ok(());
        };
        let (new, old): (Vec<&Pod>, Vec<&Pod>) = available
            .iter()
            .partition(|pod| pod.revision == release.revision);
        if new.is_empty() || old.is_empty() || rollout.status.traffic.is_none() {
            return Ok(());
        }
        if rollout
            .status
            .failed_revisions
            .iter()
            .any(|it| it.revision == release.revision)
        {
            let reached = backends
                .iter()
                .find(|it| new.iter().any(|pod| reaches(it, pod)));
            require!(
                Traffic,
                reached.is_none(),
                "{reached:?} still leads to the revision that has failed"
            );
        } else if let Some(step) =
            step_at_its_gate(rollout).filter(|it| it.traffic.is_some() && it.matches().is_empty())
        {
            let reserved = reserved_for(api, &release.revision);
            require!(
                Traffic,
                reserved == percent(step),
                "the new pods get {reserved}% at the gate of a step of {}%",
                percent(step)
            );
        }
        Ok(())
    }
}

/// The step whose gate the release stands at, waiting for a person.
fn step_at_its_gate(rollout: &Rollout) -> Option<&Step> {
    let release = rollout.status.release.as_ref()?;
    let is_waiting = release.stage != Stage::Replacing
        && rollout.status.reason() == Some(Reason::AwaitingApproval);
    rollout
        .spec
        .strategy
        .canary
        .steps
        .get(release.step.checked_sub(1)?)
        .filter(|_| is_waiting)
}

/// The controller takes away no Service's last pod while the route leads there, and other pods could serve.
fn check_last_pod(known: Knowledge<'_>, api: &Api, action: &Action) -> Checked {
    let goes = |life: &&Life| match action {
        Action::Delete(pod) => life.uid == pod.uid,
        Action::Resize(resize) => {
            resize.replicas == 0
                && known
                    .ledger
                    .sets
                    .get(&resize.name)
                    .is_some_and(|set| set.revision == life.revision)
        }
        Action::Partition(to) => {
            life.revision != known.pass.target && known.pass.form.index(&life.name) >= Some(*to)
        }
        _ => false,
    };
    let (going, staying): (Vec<_>, Vec<_>) = known.replicas().partition(goes);
    if known.pass.seen.desired == 0 || !staying.iter().any(|life| known.is_surely_available(life)) {
        return Ok(());
    }
    for backend in api.network.backends() {
        let Some(pin) = api.network.pin(backend.service) else {
            continue;
        };
        let loses = going
            .iter()
            .any(|life| life.revision == pin && known.is_surely_available(life));
        let keeps = staying
            .iter()
            .any(|life| life.revision == pin && life.timeline.may(|it| it.ready_at.is_some()));
        require!(
            Traffic,
            !loses || keeps,
            "{} takes the last pod of {backend:?}",
            action.name()
        );
    }
    Ok(())
}

fn check_restored(api: &Api) -> Checked {
    let added: Vec<_> = api
        .network
        .objects
        .keys()
        .filter(|it| it.name != SERVICE)
        .collect();
    require!(Undo, added.is_empty(), "{added:?} are left behind");
    if let Some((kind, spec)) = &api.network.authored {
        let route = api.network.get(*kind, SERVICE);
        require!(
            Undo,
            route
                .is_some_and(|it| it.spec == *spec && !it.annotations.contains_key(names::TRAFFIC)),
            "the route is left as {route:?}"
        );
    }
    Ok(())
}
