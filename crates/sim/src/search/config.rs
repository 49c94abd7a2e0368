//! Histories in which config is edited too, with crashes, a full quota and a policy that is down.
//!
//! The first step is one pod and an approval. A value counts as released once a gate of a template
//! with that value has been approved.

use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;
use serde_json::json;
use tranche_api::{Kind, Phase, Span, Status};
use tranche_planner::objects::Budget;
use tranche_protocol::amount::Amount::Count;
use tranche_protocol::names;

use super::draw::one_of;
use super::weather::Weather;
use crate::check::Checked;
use crate::check::rule::require;
use crate::model::{
    Api, Behaviour, Change, Event, Form, Image, Manifest, Moment, SETTINGS, Second, Watch, World,
    node,
};
use crate::trace;

const PODS: usize = 5;

pub(super) struct ConfigHistory {
    rng: Rng,
    pub world: World<Weather>,
    pub form: Form,
    manifest: Manifest,
    released: BTreeSet<String>,
    /// The UID of every pod so far.
    pods: BTreeSet<String>,
    edits: usize,
    pub trace: Option<Vec<String>>,
    pub coverage: BTreeSet<&'static str>,
}

impl ConfigHistory {
    pub fn new(seed: u64, kind: Kind) -> Self {
        let mut rng = Rng::with_seed(seed);
        let surge = usize::from(kind != Kind::StatefulSet && rng.bool()) as u32;
        Self {
            world: World::new(Weather::draw(rng.fork())),
            form: Form {
                kind,
                replicas: PODS,
                parallel: rng.bool(),
                ..Form::default()
            },
            manifest: Manifest {
                image: Image::new("v0", Behaviour::Healthy),
                rolling_update: Some(Budget {
                    max_unavailable: Count(1 - surge),
                    max_surge: Count(surge),
                }),
                min_ready: Span::default(),
                history_limit: one_of(&mut rng, &[1, 10]),
            },
            released: ["c0".to_owned()].into(),
            pods: BTreeSet::new(),
            edits: 0,
            trace: None,
            coverage: BTreeSet::new(),
            rng,
        }
    }

    pub fn run(&mut self) -> Checked {
        for index in 0..PODS {
            self.apply(Event::Join(node(&format!("node-{index}"), &[])))?;
        }
        self.apply(Event::EditConfig("c0".into()))?;
        self.apply(Event::ApplyAs(self.manifest.clone(), self.form))?;
        self.wait(3600)?;
        let spec = json!({
            "workloadRef": {"apiVersion": "apps/v1", "kind": self.form.kind, "name": "agent"},
            "stageConfig": {},
            "strategy": {"canary": {"steps": [{"replicas": 1}], "onFailure": one_of(&mut self.rng, &["Pause", "Rollback"])}},
        });
        if let Ok(spec) = serde_json::from_value(spec) {
            self.apply(Event::ApplyRollout(spec))?;
        }
        self.finish()?;
        self.world.conditions.stormy = true;
        for _ in 0..self.rng.usize(5..25) {
            self.disturb()?;
            let pause = one_of(&mut self.rng, &[0, 2, 6, 30, 200]);
            self.wait(pause)?;
        }
        self.world.conditions.stormy = false;
        self.apply(Event::PolicyUp(true))?;
        self.apply(Event::ConfigQuotaFull(false))?;
        self.wait(3600)?;
        self.edit("c")?;
        self.push("v")?;
        self.finish()
    }

    fn disturb(&mut self) -> Checked {
        let down = self.world.api().policy_down;
        match self.rng.usize(..14) {
            0..=2 => self.edit("c"),
            3 | 4 => self.edit("bad"),
            5 => {
                let earlier = self.rng.choice(Vec::from_iter(self.released.clone()));
                self.apply(Event::EditConfig(earlier.unwrap_or_default()))
            }
            6 => self.push("v"),
            7 => self.apply(Event::Replace(self.manifest.clone(), self.form)),
            8 | 9 => self.approve(),
            10 => self.apply(Event::KillController),
            11 => self.apply(Event::PolicyUp(down)),
            12 => self.apply(Event::ConfigQuotaFull(!self.world.api().config.full)),
            _ => self.apply(Event::Silence(Watch::Revisions)),
        }
    }

    fn edit(&mut self, prefix: &str) -> Checked {
        self.edits += 1;
        self.apply(Event::EditConfig(format!("{prefix}{}", self.edits)))
    }

    fn push(&mut self, prefix: &str) -> Checked {
        self.edits += 1;
        self.manifest.image.name = format!("{prefix}{}", self.edits);
        self.apply(Event::ApplyAs(self.manifest.clone(), self.form))
    }

    fn status(&self) -> Option<&Status> {
        self.world
            .api()
            .rollout
            .as_ref()
            .map(|rollout| &rollout.status)
    }

    fn approve(&mut self) -> Checked {
        let release = self
            .status()
            .and_then(|status| status.release.as_ref())
            .filter(|it| !it.rollback);
        let Some((gate, revision)) =
            release.and_then(|it| Some((it.gate.clone()?, it.revision.clone())))
        else {
            return Ok(());
        };
        self.released
            .extend(revision.split_once('+').map(|(_, value)| value.to_owned()));
        self.apply(Event::Annotate(names::APPROVED, gate))
    }

    /// With no more than approvals, every pod comes to read a snapshot of the live value.
    fn finish(&mut self) -> Checked {
        for _ in 0..2 {
            self.wait(3600)?;
            self.approve()?;
        }
        self.wait(3600)?;
        let (api, status) = (self.world.api(), self.status());
        let staged = status.and_then(|status| status.condition("ConfigStaged"));
        require!(
            Ending,
            status.is_some_and(|it| it.phase == Some(Phase::Healthy))
                && staged.is_some_and(|it| it.status == "True"),
            "the config is never staged: {:?}",
            status.map(|status| &status.message)
        );
        let live = api.config.value(SETTINGS);
        let readers = readers(api);
        require!(
            Ending,
            live.and_then(|live| readers.get(&(&api.manifest.image.name, live))) == Some(&PODS),
            "the pods read {readers:?}, and not {live:?}"
        );
        let recorded = api
            .revisions
            .iter()
            .flat_map(|revision| revision.stamp.values());
        let named: BTreeSet<_> = recorded.map(String::as_str).chain([SETTINGS]).collect();
        require!(
            Ending,
            api.config.maps.keys().eq(named.iter().copied()),
            "there are {:?}, and the revisions name {named:?}",
            api.config.maps.keys()
        );
        let version = api.version;
        self.apply(Event::KillController)?;
        self.wait(3600)?;
        require!(
            Quiet,
            self.world.api().version == version,
            "a restart alone causes a write"
        );
        Ok(())
    }

    fn apply(&mut self, event: Event) -> Checked {
        if let Some(lines) = &mut self.trace {
            lines.push(trace::event(self.world.now(), &event));
        }
        let moment = self.world.apply(event);
        self.check(&moment)
    }

    fn wait(&mut self, seconds: Second) -> Checked {
        const MOST_STEPS: usize = 100_000;
        let until = self.world.now() + seconds;
        for _ in 0..MOST_STEPS {
            match self.world.step(until) {
                Some(moment) => self.check(&moment)?,
                None => return Ok(()),
            }
        }
        require!(
            Quiet,
            self.world.next_due().is_none_or(|due| due > until),
            "the cluster never comes to rest"
        );
        Ok(())
    }

    fn check(&mut self, moment: &Moment) -> Checked {
        if let Some(lines) = &mut self.trace {
            lines.extend(trace::moment(self.world.now(), moment));
        }
        self.coverage.extend(&moment.notes);
        if let Some(crate::model::Deed::Performed(action)) = &moment.deed {
            self.coverage.insert(action.name());
        }
        let api = self.world.api();
        // An abandoned revision's canary may stay while the next one's starts.
        for ((_, value), pods) in readers(api) {
            require!(
                Step,
                pods <= 1 || self.released.contains(value),
                "{pods} pods read {value}, which is not released"
            );
        }
        for write in &moment.writes {
            if let Change::Pod(pod) = &write.change
                && self.pods.insert(pod.uid.clone())
                && pod.stamp.is_some()
            {
                let reads_live = api
                    .config
                    .mounts
                    .get(&pod.uid)
                    .is_none_or(|name| name == SETTINGS);
                require!(
                    Step,
                    api.policy_down || !reads_live,
                    "{} reads the live value although the policy answers",
                    pod.name
                );
            }
        }
        let mounted = api
            .all_pods()
            .filter(|pod| !pod.terminating)
            .filter_map(|pod| api.config.mounts.get(&pod.uid));
        let named = api
            .workload
            .iter()
            .flat_map(|workload| workload.stamp.values());
        for name in mounted.chain(named) {
            require!(
                Spec,
                api.config.maps.contains_key(name),
                "the snapshot {name} is in use and does not exist"
            );
        }
        Ok(())
    }
}

/// How many pods of each revision read each value from a snapshot.
fn readers(api: &Api) -> BTreeMap<(&str, &str), usize> {
    let mut readers = BTreeMap::new();
    for pod in api.all_pods().filter(|pod| !pod.terminating) {
        let snapshot = api
            .config
            .mounts
            .get(&pod.uid)
            .filter(|name| *name != SETTINGS);
        if let Some(value) = snapshot.and_then(|name| api.config.value(name)) {
            *readers.entry((pod.revision.as_str(), value)).or_default() += 1;
        }
    }
    readers
}
