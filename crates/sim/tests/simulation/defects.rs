//! The checker can fail. For each rule, the planner or the policy is broken on purpose, and that rule fires.

use jiff::Timestamp;
use serde_json::{Value, json};
use strum::VariantArray;
use tranche_api::{Canary, Pause, Phase, Rollout, Span, Spec, Status, Step};
use tranche_planner::decision::action::Action;
use tranche_planner::plan::{self, Plan};
use tranche_planner::traffic::write::Change;
use tranche_planner::view::input::{ConfigView, View};
use tranche_protocol::amount::Amount::Percent;
use tranche_protocol::names;
use tranche_sim::check::Rule;
use tranche_sim::model::Product;
use tranche_sim::search::outcome;

/// The planner takes the Rollout's spec to be other than it is.
macro_rules! misreading {
    ($edit:expr) => {
        Product {
            planner: |rollout, status, view, now| misread(rollout, status, &view, now, $edit),
            ..Product::REAL
        }
    };
}

/// The planner is shown something other than what the worker knows.
macro_rules! misled {
    ($($field:ident: $value:expr),+) => {
        Product { planner: |rollout, status, view, now| plan::plan(rollout, status, &View { $($field: $value,)+ ..view }, now), ..Product::REAL }
    };
}

/// The planner's plan is edited before it is carried out.
macro_rules! misplanning {
    ($edit:expr) => {
        Product {
            planner: |rollout, status, view, now| misplan(rollout, status, &view, now, $edit),
            ..Product::REAL
        }
    };
}

fn misread(
    rollout: &Rollout,
    status: &Status,
    view: &View<'_>,
    now: Timestamp,
    edit: fn(&mut Spec),
) -> Plan {
    let mut rollout = rollout.clone();
    edit(&mut rollout.spec);
    plan::plan(&rollout, status, view, now)
}

fn misplan(
    rollout: &Rollout,
    status: &Status,
    view: &View<'_>,
    now: Timestamp,
    edit: fn(&mut Plan, &View<'_>),
) -> Plan {
    let mut plan = plan::plan(rollout, status, view, now);
    edit(&mut plan, view);
    plan
}

fn canary(spec: &mut Spec) -> &mut Canary {
    &mut spec.strategy.canary
}

fn in_each_step(spec: &mut Spec, edit: fn(&mut Step)) {
    canary(spec).steps.iter_mut().for_each(edit);
}

fn forget(plan: &mut Plan, action: &str) {
    plan.actions.retain(|it| it.name() != action);
}

/// A product that breaks this rule.
fn defect(rule: Rule) -> Product {
    const NO_PAUSE: Option<Pause> = Some(Pause {
        duration: Some(Span::seconds(0)),
    });
    match rule {
        Rule::Step => misreading!(|spec| in_each_step(spec, |step| step.replicas = Percent(100))),
        Rule::Gate => misreading!(|spec| in_each_step(spec, |step| step.pause = NO_PAUSE)),
        Rule::Budget => {
            misreading!(|spec| in_each_step(spec, |step| step.max_unavailable = Some(Percent(100))))
        }
        Rule::Traffic => misreading!(|spec| in_each_step(spec, |step| step.traffic =
            step.traffic.and(Some(Percent(99))))),
        Rule::Deadline => {
            misreading!(|spec| canary(spec).progress_deadline_seconds = Some(100_000))
        }
        Rule::Verdict => misreading!(|spec| canary(spec).max_restarts = Some(100)),
        Rule::Disruption => misreading!(|spec| canary(spec).respect_disruption_budgets = false),
        Rule::Drain => misreading!(|spec| canary(spec).prepare_node = None),
        Rule::Window => misreading!(|spec| spec.strategy.windows.clear()),
        Rule::Order => misreading!(|spec| spec.after.clear()),
        Rule::Freshness => misled!(fresh: true),
        Rule::Rival => misled!(rival: None),
        Rule::Wake => misplanning!(|plan, _| plan.wake = None),
        Rule::Explanation => misplanning!(|plan, _| plan.status.message.clear()),
        Rule::Success => misplanning!(|plan, _| plan.status.phase = Some(Phase::Healthy)),
        Rule::Ending => misplanning!(|plan, _| plan.status.stable_revision = None),
        Rule::Lending => misplanning!(|plan, _| forget(plan, "hand_back")),
        Rule::Conflict => misplanning!(|plan, _| forget(plan, "hand_over")),
        Rule::Undo => misplanning!(|plan, _| {
            let deletes = |action: &Action| matches!(action, Action::Route(it) if matches!(it.change, Change::Delete { .. }));
            if plan.actions.iter().any(deletes) {
                (plan.actions, plan.status.traffic) = (Vec::new(), None);
            }
        }),
        Rule::Quiet => misplanning!(|plan, _| plan.actions.push(Action::Label)),
        Rule::Rollback => misplanning!(|plan, _| plan
            .status
            .release
            .iter_mut()
            .for_each(|it| it.rollback = true)),
        Rule::Reach => misplanning!(|plan, _| plan
            .status
            .release
            .iter_mut()
            .for_each(|it| it.slots.every_node = true)),
        Rule::Hold => misplanning!(|plan, _| {
            let is_at_a_gate = plan.status.release.iter().any(|it| it.gate.is_some());
            plan.actions.extend(is_at_a_gate.then_some(Action::Restore));
        }),
        Rule::Guard => misplanning!(|plan, view| {
            let is_guarded = view.fleet.iter().any(|it| it.workload.guard.is_some());
            plan.actions.extend(is_guarded.then_some(Action::LiftGuard));
        }),
        Rule::Pair => misplanning!(|plan, _| {
            for action in &mut plan.actions {
                if let Action::PutBack(_, stamp) = action {
                    *action = Action::Stamp(stamp.clone());
                }
            }
        }),
        Rule::Surge => misplanning!(|plan, _| {
            for action in &mut plan.actions {
                if let Action::Lend(pod) = action {
                    *action = Action::Delete(pod.clone());
                }
            }
        }),
        Rule::Config => misplanning!(|plan, view| {
            if let (ConfigView::Known(known), Some(_)) = (&view.config, &plan.status.release) {
                plan.actions.extend(
                    known
                        .snapshots
                        .iter()
                        .map(|it| Action::DeleteSnapshot((*it).clone())),
                );
            }
        }),
        Rule::Precondition => misplanning!(|plan, _| {
            for action in &mut plan.actions {
                if let Action::Route(write) = action
                    && let Change::Patch(patch) = &mut write.change
                {
                    patch["metadata"]["resourceVersion"] = Value::Null;
                }
            }
        }),
        // These two are the policy's to keep.
        Rule::Placement => Product {
            policy: |payload, read| match payload["settings"]["refuseNarrowing"] == true {
                true => json!({"accepted": true}),
                false => (Product::REAL.policy)(payload, read),
            },
            ..Product::REAL
        },
        Rule::Spec => Product {
            policy: |payload, read| {
                let mut decision = (Product::REAL.policy)(payload, read);
                if !payload["request"]["object"]["metadata"]["annotations"][names::RELEASE_MARKER]
                    .is_null()
                {
                    decision["mutated_object"]["spec"]["revisionHistoryLimit"] = 7.into();
                }
                decision
            },
            ..Product::REAL
        },
    }
}

#[test]
fn each_rule_fires_when_the_product_breaks_it() {
    // `histories.rs` shows that the real product passes with these seeds.
    let fires = |rule: Rule| {
        (3..2500).any(|seed| {
            outcome(seed, defect(rule))
                .is_err_and(|it| it.rule == rule && !it.detail.contains("panicked"))
        })
    };
    let silent: Vec<_> = Rule::VARIANTS
        .iter()
        .filter(|rule| !fires(**rule))
        .collect();
    assert!(silent.is_empty(), "{silent:?} never fired");
}
