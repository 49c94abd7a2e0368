//! The fewest and the most nodes or replicas that a decision may have rested on.

use super::exemptions::{Exemption, Exemptions};

#[derive(Clone, Copy, Default)]
pub struct Sizes {
    pub least: usize,
    pub most: usize,
}

impl Sizes {
    pub fn exactly(size: usize) -> Self {
        Self {
            least: size,
            most: size,
        }
    }

    pub fn note(&mut self, size: usize, exemptions: Exemptions) {
        if !exemptions.grant(Exemption::Scaling) {
            *self = Self::exactly(size);
        }
        self.least = self.least.min(size);
        self.most = self.most.max(size);
    }
}
