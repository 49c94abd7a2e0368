//! Random sequences of writes, against a model that only tracks what the user asked for.
//!
//! `TRANCHE_SEED=N` runs one seed.

use fastrand::Rng;
use serde_json::{Value, json};

use crate::support::*;

const SEEDS: u64 = 100;
const WRITES: usize = 25;

#[derive(Clone, Copy)]
enum Kind {
    DaemonSet,
    Deployment,
    StatefulSet,
}

cases!(restores_the_last_requested_spec {
    a_daemon_set_gets_its_last_requested_spec_back_and_a_second_pass_changes_nothing: Kind::DaemonSet;
    a_deployment_gets_its_last_requested_spec_back_and_a_second_pass_changes_nothing: Kind::Deployment;
    a_stateful_set_gets_its_last_requested_spec_back_and_a_second_pass_changes_nothing: Kind::StatefulSet;
});

fn restores_the_last_requested_spec(kind: Kind) {
    let seeds = match std::env::var("TRANCHE_SEED") {
        Ok(seed) => vec![seed.parse().expect("TRANCHE_SEED must be a number")],
        Err(_) => Vec::from_iter(0..SEEDS),
    };
    for seed in seeds {
        let outcome = std::panic::catch_unwind(|| run(kind, &mut Rng::with_seed(seed)));
        assert!(outcome.is_ok(), "failed with TRANCHE_SEED={seed}");
    }
}

fn run(kind: Kind, rng: &mut Rng) {
    let stored = match kind {
        Kind::DaemonSet => idle(),
        Kind::Deployment => idle_deployment().with(PAUSED, false),
        Kind::StatefulSet => idle_stateful_set(),
    };
    let stored = stored.with(HISTORY_LIMIT, 10);
    let mut cluster = Cluster {
        kind,
        requested: stored["spec"].clone(),
        stored,
        held: false,
        lowered_to: None,
    };
    for _ in 0..WRITES {
        match rng.u8(..11) {
            0 => cluster.release(),
            1 => cluster.export(),
            2 => cluster.try_an_invalid_budget(),
            3 => cluster.lower_the_partition(rng.i64(0..10)),
            4..7 => cluster.apply_manifest(rng),
            _ => cluster.edit_in_place(rng),
        }
    }
    cluster.release();
}

struct Cluster {
    kind: Kind,
    stored: Value,
    /// The spec that the user last asked for, as far as a hold can see.
    requested: Value,
    held: bool,
    /// Where a StatefulSet's release has come to.
    lowered_to: Option<i64>,
}

impl Cluster {
    /// A whole manifest replaces the object, and knows nothing of the hold.
    fn apply_manifest(&mut self, rng: &mut Rng) {
        let mut new = self.stored.clone().with("/spec", self.requested.clone());
        new["metadata"]["annotations"] = json!({"team": "nodes"});
        self.write(vary(self.kind, new, rng));
    }

    /// The stored object is read, changed and sent back, at times with a stale marker.
    fn edit_in_place(&mut self, rng: &mut Rng) {
        let mut new = vary(self.kind, self.stored.clone(), rng);
        if rng.u8(..4) == 0 {
            new = new.with(RELEASE, format!("6f1c/{}", self.generation() - 1));
        }
        let loses_the_label = self.held && rng.bool();
        self.write(if loses_the_label {
            new.without(LABEL)
        } else {
            new
        });
    }

    fn try_an_invalid_budget(&self) {
        let rolls = self.requested["updateStrategy"]["type"] == "RollingUpdate";
        let (pointer, value, named) = match self.kind {
            _ if !self.held => return,
            Kind::Deployment => (DEPLOYMENT_STRATEGY, rolling(0, 0), "maxUnavailable"),
            _ if !rolls => return,
            Kind::DaemonSet => (LIMITS, json!({"maxUnavailable": 0}), "maxUnavailable"),
            Kind::StatefulSet => (PARTITION, json!(-1), "partition"),
        };
        let new = self.stored.clone().with(pointer, value);
        assert_refused(review(&update(&self.stored, &new)), named);
    }

    /// Only a held StatefulSet heeds the marker.
    fn lower_the_partition(&mut self, to: i64) {
        let marker = format!("6f1c/{}/{to}", self.generation());
        let new = self.stored.clone().with(LOWER, marker);
        self.lowered_to = Some(to);
        self.store(stored(&update(&self.stored, &new)));
    }

    fn export(&self) {
        let copy = stored(&create(&self.stored));
        assert_eq!(copy["spec"], self.requested);
        assert_eq!(copy.pointer(HOLD), None);
    }

    fn release(&mut self) {
        let new = self
            .stored
            .clone()
            .with(RELEASE, format!("6f1c/{}", self.generation()));
        self.held = false;
        self.store(stored(&update(&self.stored, &new)));
    }

    fn write(&mut self, new: Value) {
        let mut requested = new["spec"].clone();
        let overridden: &[&str] = match self.kind {
            Kind::DaemonSet => &["/updateStrategy/type"],
            Kind::Deployment => &["/paused", "/strategy"],
            Kind::StatefulSet => &["/updateStrategy"],
        };
        for field in [overridden, &["/revisionHistoryLimit"]].concat() {
            if self.held && requested.pointer(field) == self.stored["spec"].pointer(field) {
                requested = requested.with(field, self.requested.pointer(field).cloned());
            }
        }
        if requested["template"] != self.requested["template"] {
            self.lowered_to = None;
        }
        let was_held = self.held;
        self.held |= requested["template"] != self.requested["template"];
        self.requested = requested;

        let output = stored(&update(&self.stored, &new));
        if !was_held {
            assert_eq!(stored(&update(&self.stored, &output)), output);
        }
        self.store(output);
    }

    fn store(&mut self, mut output: Value) {
        leaves_alone(update(&output, &output));
        assert_eq!(output["spec"], self.expected_spec());
        self.lowered_to = output.pointer(PARTITION).and_then(Value::as_i64);
        assert_eq!(output.pointer(HOLD).is_some(), self.held);
        assert_eq!(output.pointer(LABEL), Some(&json!("agent")));
        assert_eq!(output.pointer(RELEASE), None);
        assert_eq!(output.pointer(LOWER), None);

        let changed = output["spec"] != self.stored["spec"];
        output["metadata"]["generation"] = (self.generation() + i64::from(changed)).into();
        self.stored = output;
    }

    fn expected_spec(&self) -> Value {
        let mut spec = self.requested.clone();
        if self.held && spec["revisionHistoryLimit"].as_i64() < Some(10) {
            spec["revisionHistoryLimit"] = HELD_LIMIT.into();
        }
        match self.kind {
            _ if !self.held => {}
            Kind::DaemonSet => spec["updateStrategy"]["type"] = "OnDelete".into(),
            Kind::Deployment => {
                spec["paused"] = true.into();
                spec["strategy"] = json!({"type": "Recreate"});
            }
            Kind::StatefulSet if spec["updateStrategy"]["type"] == "OnDelete" => {}
            Kind::StatefulSet => {
                let partition = &mut spec["updateStrategy"]["rollingUpdate"]["partition"];
                let reached = self.lowered_to.unwrap_or(i32::MAX.into());
                *partition = reached.max(partition.as_i64().unwrap_or(0)).into();
            }
        }
        spec
    }

    fn generation(&self) -> i64 {
        self.stored["metadata"]["generation"].as_i64().unwrap()
    }
}

/// Changes some fields, or none.
fn vary(kind: Kind, mut object: Value, rng: &mut Rng) -> Value {
    let mut edits = vec![
        (IMAGE, json!(format!("agent:{}", rng.u8(..3)))),
        (
            "/spec/template/spec/fieldFromTheFuture",
            json!({"level": rng.u8(..2)}),
        ),
        ("/spec/minReadySeconds", json!(rng.u8(..))),
        (HISTORY_LIMIT, json!(rng.choice([0, 2, 9, 10, 11]))),
    ];
    edits.extend(strategy_edits(kind, rng));
    for (pointer, value) in edits {
        if rng.u8(..4) == 0 {
            object = object.with(pointer, value);
        }
    }
    object
}

fn strategy_edits(kind: Kind, rng: &mut Rng) -> [(&'static str, Value); 2] {
    let (count, share) = (rng.u8(1..), format!("{}%", rng.u8(1..=100)));
    match kind {
        Kind::DaemonSet => {
            let limits = [
                json!({"maxUnavailable": count}),
                json!({"maxUnavailable": share}),
                json!({"maxUnavailable": 0, "maxSurge": count}),
            ];
            [
                (TYPE, json!(rng.choice(["RollingUpdate", "OnDelete"]))),
                (LIMITS, json!(rng.choice(limits))),
            ]
        }
        Kind::Deployment => {
            let strategies = [
                rolling(count, 0),
                rolling(0, share),
                json!({"type": "Recreate"}),
            ];
            [
                (PAUSED, json!(rng.bool())),
                (DEPLOYMENT_STRATEGY, json!(rng.choice(strategies))),
            ]
        }
        Kind::StatefulSet => {
            let strategies = [
                json!({"type": "RollingUpdate", "rollingUpdate": {"partition": count % 10}}),
                json!({"type": "RollingUpdate"}),
                json!({"type": "OnDelete"}),
            ];
            [
                ("/spec/replicas", json!(count)),
                (STRATEGY, json!(rng.choice(strategies))),
            ]
        }
    }
}
