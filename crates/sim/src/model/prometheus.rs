//! The controller's questions to Prometheus. Whatever a query says, it asks for [`Api::error_rate`].

use tranche_planner::decision::contribution::MetricQuery;
use tranche_planner::view::input::Sample;

use super::{Api, Second, timestamp};

const LATENCY: Second = 1;

struct Question {
    query: MetricQuery,
    due: Second,
    /// Whether asking again would only repeat a harmless answer, which would never let the world rest.
    dormant: bool,
}

#[derive(Default)]
pub(super) struct Questions {
    questions: Vec<Question>,
    pub samples: Vec<Sample>,
}

impl Questions {
    /// Makes these the questions that are asked.
    pub fn ask(&mut self, queries: Vec<MetricQuery>, now: Second) {
        self.samples
            .retain(|sample| queries.iter().any(|it| it.is_answered_by(sample)));
        let asked = std::mem::take(&mut self.questions);
        for query in queries {
            let known = asked
                .iter()
                .find(|known| known.query.check == query.check && known.query.round == query.round);
            let (due, dormant) =
                known.map_or((now + LATENCY, false), |known| (known.due, known.dormant));
            self.questions.push(Question {
                query,
                due,
                dormant,
            });
        }
    }

    /// The answer may have changed.
    pub fn stir(&mut self) {
        for question in &mut self.questions {
            question.dormant = false;
        }
    }

    pub fn next_due(&self) -> Option<Second> {
        let awake = self.questions.iter().filter(|question| !question.dormant);
        awake.map(|question| question.due).min()
    }

    /// Says whether there was an answer.
    pub fn take_in(&mut self, api: &Api, skew: Second) -> bool {
        let answered = self.next_due().is_some_and(|due| due <= api.now);
        for question in &mut self.questions {
            if question.dormant || question.due > api.now {
                continue;
            }
            let (query, rate) = (&question.query, api.error_rate());
            question.due = api.now + query.interval.seconds as Second;
            question.dormant = rate.is_none_or(|rate| rate == 0.0);
            self.samples.retain(|sample| sample.check != query.check);
            self.samples.push(Sample {
                check: query.check.clone(),
                round: query.round.clone(),
                taken: timestamp(api.now + skew),
                value: rate.ok_or_else(|| "Prometheus is down".into()),
            });
        }
        answered
    }
}
