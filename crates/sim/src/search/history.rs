//! One seed's fleet, and the run of disturbances that it meets.

use fastrand::Rng;
use tranche_api::{Kind, PrepareMode, Spec};

use tranche_planner::traffic::objects::NetworkKind;

use super::draw;
use super::weather::Weather;
use tranche_protocol::config_source::ConfigKind;

use crate::check::{Checked, Trial};
use crate::model::{Bystander, Event, Form, Manifest, Product, World, Writer};

/// Seeds take turns among these.
pub(super) const KINDS: [Kind; 3] = [Kind::DaemonSet, Kind::Deployment, Kind::StatefulSet];

/// Of this many seeds, one of each kind has a large fleet.
pub(super) const LARGE_EVERY: u64 = 2500;

/// What a history uses beside the steps.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Features {
    pub stages_config: bool,
    pub config_kind: ConfigKind,
    /// The kind of route whose requests the steps divide.
    pub route: Option<NetworkKind>,
    pub has_budget: bool,
    pub prepare_mode: Option<PrepareMode>,
    pub has_predecessor: bool,
    pub writer: Writer,
    pub bystander: Option<Bystander>,
}

pub(super) struct History {
    pub(super) rng: Rng,
    pub(super) features: Features,
    pub(super) large: bool,
    pub(super) trial: Trial<Weather>,
    /// What the user keeps in Git, and applies again after deleting it.
    pub(super) manifest: Manifest,
    pub(super) form: Form,
    pub(super) spec: Spec,
    /// The names of gates, releases and verdicts that the user has seen, oldest first.
    pub(super) approvals: Vec<(&'static str, String)>,
    pub(super) nodes_made: usize,
    pub(super) images_made: usize,
    pub(super) edits_made: usize,
    /// Every value that the ConfigMap has had.
    pub(super) config_values: Vec<String>,
}

impl History {
    pub(crate) fn new(seed: u64, product: Product) -> Self {
        let mut rng = Rng::with_seed(seed);
        let weather = Weather::draw(rng.fork());
        let kind = KINDS[(seed % KINDS.len() as u64) as usize];
        let skew = weather.most_skew;
        let mut history = Self {
            large: seed % LARGE_EVERY < KINDS.len() as u64,
            trial: Trial::of(World::new(weather).with_product(product), skew),
            manifest: draw::manifest(&mut rng, kind),
            form: draw::form(&mut rng, kind),
            spec: draw::spec(&mut rng, kind),
            approvals: Vec::new(),
            nodes_made: 0,
            images_made: 0,
            edits_made: 0,
            config_values: Vec::new(),
            features: Features::default(),
            rng,
        };
        if history.large {
            draw::enlarge(&mut history.manifest, &mut history.form, &mut history.spec);
        }
        history
    }

    /// Counts steps rather than seconds, so that a disturbance often lands between two writes.
    pub(crate) fn pass_time(&mut self) -> Checked {
        let limit = self.trial.world.now() + self.rng.i64(1..=200);
        let most = draw::one_of(&mut self.rng, &[4, 20, 60, 150]);
        for _ in 0..self.rng.u32(..most) {
            if !self.trial.step(limit)? {
                break;
            }
        }
        Ok(())
    }

    pub(crate) fn application(&self) -> Event {
        Event::ApplyAs(self.manifest.clone(), self.form)
    }

    pub(crate) fn apply_manifest(&mut self) -> Checked {
        self.trial.apply(self.application())
    }

    pub(crate) fn apply_spec(&mut self) -> Checked {
        let spec = Box::new(self.spec.clone());
        self.trial.apply(Event::ApplyRollout(spec))
    }
}
