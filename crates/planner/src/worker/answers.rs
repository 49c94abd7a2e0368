//! The latest answer to each request that a check or a node hook still makes.

use std::collections::BTreeSet;

use crate::checks::answer::{CheckAnswer, CheckResult};
use crate::checks::request::CheckRequest;

#[derive(Default)]
pub(super) struct Answers {
    rounds: BTreeSet<String>,
    latest: Vec<CheckAnswer>,
    /// Whether a Job of this release has been refused. The flag stays set after the request ends, and is
    /// cleared between releases.
    pub job_was_refused: bool,
}

impl Answers {
    pub fn all(&self) -> &[CheckAnswer] {
        &self.latest
    }

    /// Keeps only the answers to these requests, so that a request which returns after a pause finds no old answer.
    pub fn keep_for(&mut self, questions: &[CheckRequest]) {
        self.rounds = questions.iter().map(|it| it.round.clone()).collect();
        self.latest.retain(|it| self.rounds.contains(&it.round));
    }

    /// Stores the answer if its request is still being made, and returns whether it was stored.
    pub fn take_in(&mut self, answer: CheckAnswer) -> bool {
        let asked = self.rounds.contains(&answer.round);
        self.job_was_refused |= asked && matches!(answer.result, CheckResult::Refused(_));
        self.latest.retain(|it| it.round != answer.round);
        self.latest.extend(asked.then_some(answer));
        asked
    }
}
