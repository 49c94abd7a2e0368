//! Asks one Rollout's Prometheus checks at their intervals, beside its passes.

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use tokio::sync::{mpsc, watch};
use tokio::time::sleep;
use tranche_planner::decision::contribution::MetricQuery;
use tranche_planner::view::input::Sample;

use crate::prometheus::Prometheus;
use crate::tasks::Tasks;

pub struct Checker {
    prometheus: Arc<Prometheus>,
    asking: Tasks<MetricQuery>,
    /// Boxed, as a channel keeps room for 32 from the start, and most Rollouts have no checks.
    answers: (mpsc::Sender<Box<Sample>>, mpsc::Receiver<Box<Sample>>),
    samples: Vec<Sample>,
}

impl Checker {
    pub fn new(prometheus: Arc<Prometheus>) -> Self {
        Self {
            prometheus,
            asking: Tasks::default(),
            answers: mpsc::channel(1),
            samples: Vec::new(),
        }
    }

    /// The latest answer to each check.
    pub fn samples(&self) -> &[Sample] {
        &self.samples
    }

    /// Makes these the questions that are asked. An answer goes with its question, so that none is old
    /// when the question returns.
    pub fn ask(&mut self, queries: Vec<MetricQuery>) {
        self.samples
            .retain(|sample| queries.iter().any(|it| it.is_answered_by(sample)));
        let keyed = queries
            .into_iter()
            .map(|query| (format!("{}/{}", query.check, query.round), query));
        self.asking.keep(keyed, |query| {
            repeat(self.prometheus.clone(), query, self.answers.0.clone())
        });
    }

    /// Takes in the next answer. If cancelled, it has taken nothing.
    pub async fn advance(&mut self) {
        if let Some(sample) = self.answers.1.recv().await {
            self.samples.retain(|earlier| earlier.check != sample.check);
            self.samples.push(*sample);
        }
    }
}

async fn repeat(
    prometheus: Arc<Prometheus>,
    question: watch::Receiver<MetricQuery>,
    answers: mpsc::Sender<Box<Sample>>,
) {
    loop {
        let MetricQuery {
            check,
            round,
            query,
            interval,
        } = question.borrow().clone();
        let value = prometheus
            .query(&query)
            .await
            .map_err(|error| error.to_string());
        let sample = Sample {
            check,
            round,
            taken: Timestamp::now(),
            value,
        };
        if answers.send(sample.into()).await.is_err() {
            return;
        }
        sleep(Duration::from_secs(interval.seconds)).await;
    }
}
