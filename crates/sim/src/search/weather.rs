//! Random delays, lost replies, crashes and skew.

use std::collections::BTreeSet;

use fastrand::Rng;

use super::draw::one_of;
use crate::model::{Conditions, Delay, Reply, Second};

/// Each history has its own mix, as a bug often needs one watch to be late and another on time.
pub struct Weather {
    rng: Rng,
    /// Whether watches lag and requests fail.
    pub stormy: bool,
    pub most_skew: Second,
    /// The faults that have struck so far.
    pub faults: BTreeSet<&'static str>,
    /// The longest lag of each watch.
    lags: [Second; 6],
    /// The longest that Kubernetes' controllers, and a request, take.
    sloth: Second,
    latency: Second,
    pod_start: Second,
    /// Of a hundred requests, how many fail.
    failures: u32,
    many_releases: bool,
}

impl Weather {
    pub fn draw(mut rng: Rng) -> Self {
        Self {
            stormy: false,
            most_skew: one_of(&mut rng, &[0, 0, 0, 5]),
            faults: BTreeSet::new(),
            lags: [(); 6].map(|()| one_of(&mut rng, &[0, 0, 3, 40])),
            sloth: one_of(&mut rng, &[0, 1, 10]),
            latency: one_of(&mut rng, &[0, 0, 2]),
            pod_start: one_of(&mut rng, &[1, 5, 20]),
            failures: one_of(&mut rng, &[0, 5, 25]),
            many_releases: rng.bool(),
            rng,
        }
    }
}

impl Conditions for Weather {
    fn delay(&mut self, delay: Delay) -> Second {
        let longest = match delay {
            Delay::PodStart => self.pod_start,
            _ if !self.stormy => 0,
            Delay::Watch(watch) => self.lags[watch as usize],
            Delay::Request => self.latency,
            Delay::Native => self.sloth,
            Delay::PodStop => self.pod_start,
            Delay::Restart | Delay::Collect | Delay::Taint => 20,
        };
        // A controller whose Rollout is gone unseen lends a pod again each time that the garbage
        // collector frees it. Time has to pass for it to find out.
        let shortest = Second::from(delay == Delay::Collect);
        self.rng.i64(shortest..=longest.max(shortest))
    }

    fn reply(&mut self) -> Reply {
        if !self.stormy || self.rng.u32(..100) >= self.failures {
            return Reply::Given;
        }
        let faults = [
            (Reply::Refused, "refused request"),
            (Reply::NeverArrived, "lost request"),
            (Reply::Lost, "lost reply"),
            (Reply::Crash, "crash after a request"),
        ];
        let (reply, name) = one_of(&mut self.rng, &faults);
        self.faults.insert(name);
        reply
    }

    fn has_many_releases(&self) -> bool {
        self.many_releases
    }

    fn skew(&mut self) -> Second {
        let skew = self.rng.i64(-self.most_skew..=self.most_skew);
        self.faults.extend((skew != 0).then_some("clock skew"));
        skew
    }
}
