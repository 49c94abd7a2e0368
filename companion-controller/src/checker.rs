//! Asks one Rollout's checks at their intervals, beside its passes.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use tokio::sync::{mpsc, watch};
use tokio::task::JoinSet;
use tokio::time::sleep;
use tranche_rollout::plan::MetricQuery;
use tranche_rollout::snapshot::Sample;

use crate::prometheus::Prometheus;

pub struct Checker {
    prometheus: Arc<Prometheus>,
    /// Each running question, by check and round. Dropping an entry ends its task.
    asking: HashMap<(String, String), (watch::Sender<MetricQuery>, JoinSet<()>)>,
    answers: (mpsc::Sender<Sample>, mpsc::Receiver<Sample>),
    samples: Vec<Sample>,
}

impl Checker {
    pub fn new(prometheus: Arc<Prometheus>) -> Self {
        Self {
            prometheus,
            asking: HashMap::new(),
            answers: mpsc::channel(1),
            samples: Vec::new(),
        }
    }

    /// The latest answer to each check.
    pub fn samples(&self) -> &[Sample] {
        &self.samples
    }

    /// Makes these the questions that are asked.
    pub fn ask(&mut self, queries: Vec<MetricQuery>) {
        let mut asked = std::mem::take(&mut self.asking);
        for query in queries {
            let key = (query.check.clone(), query.round.clone());
            let running = asked.remove(&key).unwrap_or_else(|| {
                let (question, mut task) = (watch::Sender::new(query.clone()), JoinSet::new());
                task.spawn(repeat(
                    self.prometheus.clone(),
                    question.subscribe(),
                    self.answers.0.clone(),
                ));
                (question, task)
            });
            running.0.send_replace(query);
            self.asking.insert(key, running);
        }
    }

    /// Takes in the next answer. If cancelled, it has taken nothing.
    pub async fn advance(&mut self) {
        if let Some(sample) = self.answers.1.recv().await {
            self.samples.retain(|earlier| earlier.check != sample.check);
            self.samples.push(sample);
        }
    }
}

async fn repeat(
    prometheus: Arc<Prometheus>,
    question: watch::Receiver<MetricQuery>,
    answers: mpsc::Sender<Sample>,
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
        if answers
            .send(Sample {
                check,
                round,
                taken: Timestamp::now(),
                value,
            })
            .await
            .is_err()
        {
            return;
        }
        sleep(Duration::from_secs(interval.seconds)).await;
    }
}
