use tranche_api::Phase;
use tranche_playground::{Act, Cell, Fault, Intervention, Recording};

use crate::support::{Page, example, last};

fn doing(page: Page, acts: &[(u32, Act)]) -> Page {
    let acts = acts.iter().map(|&(at, act)| Intervention { at, act });
    page.with(|it| it.interventions = acts.collect())
}

fn marks(recording: &Recording) -> Vec<(i64, &str)> {
    recording
        .marks
        .iter()
        .map(|it| (it.at, &*it.label))
        .collect()
}

#[test]
fn a_dead_node_and_a_burst_befall_both_fleets() {
    let good = example("broken-image").with(|it| it.fault = Fault::None);
    let release = doing(good, &[(30, Act::KillNode), (30, Act::Burst)]).release();

    assert_eq!(last(&release.tranche).phase, Some(Phase::Healthy));
    for recording in [&release.tranche, &release.native] {
        assert_eq!(recording.frames[0].places(Cell::Absent).len(), 6);
        assert_eq!(last(recording).places(Cell::Down), [59]);
        assert_eq!(last(recording).places(Cell::New).len(), 65);
        assert_eq!(
            marks(recording),
            [(30, "node-0059 is killed"), (30, "6 nodes join")]
        );
    }
}

#[test]
fn each_act_is_marked_once_at_its_time_with_what_came_of_it() {
    let acts = [(100, Act::Approve), (5, Act::Approve), (2, Act::KillNode)];

    let tranche = doing(example("zones"), &acts).release().tranche;

    let expected = [
        (2, "node-0059 is killed"),
        (5, "no gate waits for the approval"),
        (100, "step 1 is approved"),
    ];
    assert_eq!(marks(&tranche), expected);
}

#[test]
fn a_mishap_at_a_gate_adds_no_wait_to_the_total() {
    for id in ["zones", "deployment"] {
        let gate = last(&example(id).release().tranche).at as u32;
        for act in [Act::KillNode, Act::Burst] {
            let assumed = doing(example(id), &[(gate, act)]).release().tranche;
            let given = doing(example(id), &[(gate, act), (gate, Act::Approve)])
                .release()
                .tranche;

            assert_eq!(
                assumed.totals.duration, given.totals.duration,
                "{id} {act:?}"
            );
            assert_eq!(assumed.ending, given.ending);
        }
    }
}

#[test]
fn replicas_are_scaled_by_a_burst_and_leave_a_dead_node() {
    let native = |id, act| {
        let good = example(id).with(|it| it.fault = Fault::None);
        last(&doing(good, &[(400, act)]).release().native)
            .census
            .clone()
    };

    assert_eq!(native("deployment", Act::Burst), "11 new version");
    assert_eq!(native("stateful-set", Act::Burst), "8 new version");
    assert_eq!(native("deployment", Act::KillNode), "10 new version");
    assert_eq!(
        native("stateful-set", Act::KillNode),
        "6 new version, 1 node down"
    );
}
