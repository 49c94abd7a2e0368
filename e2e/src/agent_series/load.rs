//! The load on one node. All of it is assumed.

use std::f64::consts::TAU;

use fastrand::Rng;

pub struct Load {
    random: Rng,
    /// How busy this node is against the others.
    weight: f64,
    /// The logarithm of a factor that wanders by about 10%, and forgets its past in five minutes.
    wander: f64,
    /// For how many more seconds the node has three times its load.
    burst: u64,
    /// The fleet's own: where its wave begins, and when its requests fail ten times as often for three minutes.
    phase: f64,
    incident: u64,
}

impl Load {
    pub fn new(seed: u64, node: u64) -> Self {
        let (mut fleet, mut random) = (Rng::with_seed(seed), Rng::with_seed(seed << 8 | node));
        Self {
            weight: (0.5 * normal(&mut random)).exp(),
            wander: 0.1 * normal(&mut random),
            burst: 0,
            phase: fleet.f64() * TAU,
            incident: fleet.u64(900..3600),
            random,
        }
    }

    /// Moves on by one second.
    pub fn advance(&mut self) {
        let pull = 1.0 / 300.0_f64;
        self.wander += 0.1 * (2.0 * pull).sqrt() * normal(&mut self.random) - pull * self.wander;
        self.burst = match self.burst {
            0 if self.random.u32(..900) == 0 => self.random.u64(15..=60),
            left => left.saturating_sub(1),
        };
    }

    /// This second's requests, each as whether it is to fail. `rates` are an average node's good and bad ones.
    pub fn requests(&mut self, second: u64, [good, bad]: [f64; 2]) -> Vec<bool> {
        let wave = 1.0 + 0.4 * (self.phase + TAU * second as f64 / 1020.0).sin();
        let burst = if self.burst > 0 { 3.0 } else { 1.0 };
        let load = self.weight * wave * self.wander.exp() * burst;
        let in_incident = (self.incident..self.incident + 180).contains(&second);
        let bad = if in_incident { 10.0 * bad } else { bad };
        let mut requests = vec![false; self.poisson(load * good)];
        requests.extend(vec![true; self.poisson(load * bad)]);
        requests
    }

    fn poisson(&mut self, mean: f64) -> usize {
        let mut time = 0.0;
        let arrivals = std::iter::repeat_with(|| {
            time -= (1.0 - self.random.f64()).ln();
            time
        });
        arrivals.take_while(|time| *time < mean).count()
    }
}

fn normal(random: &mut Rng) -> f64 {
    (-2.0 * (1.0 - random.f64()).ln()).sqrt() * (TAU * random.f64()).cos()
}
