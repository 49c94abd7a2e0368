//! The latest answer to each question that is being asked.

use std::collections::BTreeSet;

use crate::checks::answer::{CheckAnswer, CheckResult};
use crate::checks::request::CheckRequest;

#[derive(Default)]
pub(super) struct Answers {
    rounds: BTreeSet<String>,
    latest: Vec<CheckAnswer>,
    /// It outlasts the question, and is cleared between releases.
    pub job_was_refused: bool,
}

impl Answers {
    pub fn all(&self) -> &[CheckAnswer] {
        &self.latest
    }

    /// An answer goes with its question, so that none is old when the question returns after a pause.
    pub fn keep_for(&mut self, questions: &[CheckRequest]) {
        self.rounds = questions.iter().map(|it| it.round.clone()).collect();
        self.latest.retain(|it| self.rounds.contains(&it.round));
    }

    /// Says whether it was asked for.
    pub fn take_in(&mut self, answer: CheckAnswer) -> bool {
        let asked = self.rounds.contains(&answer.round);
        self.job_was_refused |= asked && matches!(answer.result, CheckResult::Refused(_));
        self.latest.retain(|it| it.round != answer.round);
        self.latest.extend(asked.then_some(answer));
        asked
    }
}
