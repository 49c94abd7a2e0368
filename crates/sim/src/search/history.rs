//! One seed's fleet, and the run of disturbances that it meets.

use fastrand::Rng;
use tranche_api::{Kind, Spec};

use super::draw;
use super::weather::Weather;
use crate::check::{Checked, Trial};
use crate::model::{Event, Form, Manifest};

/// Seeds take turns among these.
pub(super) const KINDS: [Kind; 3] = [Kind::DaemonSet, Kind::Deployment, Kind::StatefulSet];

/// Of this many seeds, one of each kind has a large fleet.
pub(super) const LARGE_EVERY: u64 = 2500;

/// Added to a seed, this gives the same history with no abort, recheck, window, pre-flight or applier.
pub const UNSTEERED: u64 = 1 << 63;

pub(super) struct History {
    pub(super) rng: Rng,
    /// For aborts, rechecks and the applier.
    pub(super) steering: Option<Rng>,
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
}

impl History {
    pub(crate) fn new(seed: u64) -> Self {
        let (steered, seed) = (seed < UNSTEERED, seed % UNSTEERED);
        let mut rng = Rng::with_seed(seed);
        let weather = Weather::draw(rng.fork());
        let kind = KINDS[(seed % KINDS.len() as u64) as usize];
        let skew = weather.most_skew;
        let mut history = Self {
            large: seed % LARGE_EVERY < KINDS.len() as u64,
            trial: Trial::new(weather, skew),
            manifest: draw::manifest(&mut rng, kind),
            form: draw::form(&mut rng, kind),
            spec: draw::spec(&mut rng, kind),
            approvals: Vec::new(),
            nodes_made: 0,
            images_made: 0,
            steering: steered.then(|| Rng::with_seed(!seed)),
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
