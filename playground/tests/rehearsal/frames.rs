//! Whatever the page says of a frame agrees with its map.

use tranche_playground::{
    Act, Cell, EXAMPLES, Fault, Frame, Intervention, Recording, Release, Switch,
};

use crate::support::{Page, example, last};

/// The two numbers of the first "N of M" that `after` follows.
fn share(text: &str, after: &str) -> Option<(usize, usize)> {
    let mut words = text.split_once(after)?.0.split_whitespace().rev();
    let (whole, _, part) = (words.next()?, words.next()?, words.next()?);
    Some((part.parse().ok()?, whole.parse().ok()?))
}

/// The number in the first "step N".
fn step_in(text: &str) -> Option<usize> {
    let text = text.to_lowercase();
    let mut numbers = text.split("step ").skip(1);
    numbers.find_map(|it| it.split(|c: char| !c.is_ascii_digit()).next()?.parse().ok())
}

/// The page with every gate approved, a minute after it is reached.
fn approved(mut page: Page) -> Release {
    loop {
        let release = page.release();
        let gate = last(&release.tranche);
        if !gate.awaits_approval {
            return release;
        }
        page.request.interventions.push(Intervention {
            at: gate.at as u32 + 60,
            act: Act::Approve,
        });
    }
}

/// Says how many messages had a count to compare.
fn assert_agreement(release: &Release) -> usize {
    let mut compared = 0;
    for recording in [&release.tranche, &release.native] {
        for frame in &recording.frames {
            assert_eq!(frame.cells.len(), release.places.len());
            assert_census(frame);
            let updated = frame.count(Cell::New) + frame.count(Cell::Erring);
            match share(&frame.headline, &format!(" {} updated", release.unit)) {
                Some(said) => assert_headline(frame, said),
                None => assert_ending(frame, recording, release.unit),
            }
            assert_eq!(
                frame.headline.contains("approval"),
                frame.message.contains("approval"),
                "{frame:?}"
            );
            for text in [&frame.headline, &frame.message] {
                if let Some(said) = step_in(text) {
                    assert_eq!(Some(said), frame.step, "{frame:?}");
                }
            }
            for (words, on_map) in [
                (" new pods are available", updated),
                (
                    " stable pods are available",
                    frame.count(Cell::Old) + frame.count(Cell::OldErring),
                ),
            ] {
                if let Some((said, _)) = share(&frame.message, words) {
                    let is_of_some_nodes = frame.message.contains("on the nodes that match");
                    assert!(
                        said == on_map || is_of_some_nodes && said < on_map,
                        "{frame:?}"
                    );
                    compared += 1;
                }
            }
            assert_named_places_are_unsettled(release, frame);
            assert!(!frame.message.contains("2027-"), "{frame:?}");
        }
    }
    compared
}

/// A failing pod or a node that is down may have the change or not, and the map does not say which.
fn assert_headline(frame: &Frame, (updated, whole): (usize, usize)) {
    let [new, erring, old_erring, failing, down] = [
        Cell::New,
        Cell::Erring,
        Cell::OldErring,
        Cell::Failing,
        Cell::Down,
    ]
    .map(|it| frame.count(it));
    assert_eq!(whole, frame.nodes);
    assert!(
        (new + erring..=new + erring + failing + down).contains(&updated),
        "{frame:?}"
    );
    for (count, words) in [
        (failing, "failing"),
        (erring + old_erring, "serving errors"),
        (down, "down"),
    ] {
        assert_eq!(
            frame.headline.contains(&format!(" {count} {words}")),
            count > 0,
            "{frame:?}"
        );
    }
    assert!(
        !frame.headline.contains("Preparing")
            || 2 * failing < frame.nodes
            || frame.message.contains("ConfigMap"),
        "{frame:?}"
    );
}

fn assert_census(frame: &Frame) {
    let parts = frame.census.split(", ").filter_map(|it| it.split_once(' '));
    let said: Vec<_> = parts
        .map(|(count, name)| (count.parse().unwrap(), name))
        .collect();
    let drawn = Cell::NAMED.map(|(cell, name)| (frame.places(cell).len(), name));
    assert_eq!(
        said,
        Vec::from_iter(drawn.into_iter().filter(|(count, _)| *count > 0))
    );
}

fn assert_ending(frame: &Frame, recording: &Recording, unit: &str) {
    assert_eq!(frame.headline, recording.ending);
    let sum = |frame: &Frame, cells: &[Cell]| cells.iter().map(|it| frame.count(*it)).sum();
    let most = |cells: &[Cell]| -> usize {
        let sums = recording.frames.iter().map(|frame| sum(frame, cells));
        sums.max().unwrap()
    };
    let (reached, whole) = share(&frame.headline, &format!(" {unit}. ")).unwrap();
    let changed = [Cell::New, Cell::Erring, Cell::OldErring, Cell::Failing];
    // Live config also reaches pods that come to no harm, and those look as they did.
    let touched = match frame.headline.starts_with("The live config") {
        true => frame.cells.len(),
        false => most(&[&changed[..], &[Cell::Replacing, Cell::Down]].concat()),
    };
    assert_eq!(whole, frame.nodes);
    assert!((most(&changed)..=touched).contains(&reached), "{frame:?}");

    let erring: usize = sum(frame, &[Cell::Erring, Cell::OldErring]);
    assert!(
        erring == 0
            || frame.without_pod == 0
            || frame.headline.contains(&format!(" {erring} serve")),
        "{frame:?}"
    );

    let last_sentence = frame.headline.rsplit(". ").next().unwrap();
    let mut words = last_sentence.split([' ', '.']);
    let said = words.find_map(|it| it.parse().ok()).unwrap_or(0);
    let unwell: &[Cell] = match last_sentence.contains("fail") {
        true => &[Cell::Failing, Cell::Erring, Cell::OldErring],
        false => &[Cell::Failing, Cell::Down, Cell::Replacing],
    };
    assert_eq!(said, sum(frame, unwell), "{frame:?}");
}

fn assert_named_places_are_unsettled(release: &Release, frame: &Frame) {
    let Some((_, awaited)) = frame.message.split_once("waiting for ") else {
        return;
    };
    for item in awaited.split_inclusive(')') {
        // After a surge the new pod is available while the old one is still on its way out.
        let wrong = match item.contains("(still terminating)") {
            true => Cell::Old,
            false => Cell::New,
        };
        for word in item.split([' ', ',', '.']).filter(|it| !it.is_empty()) {
            if let Some(place) = release.places.iter().position(|it| it.name == word) {
                assert!(!frame.places(wrong).contains(&place), "{word}: {frame:?}");
            }
        }
    }
}

#[test]
fn message_headline_counts_and_map_agree_in_every_frame_of_every_example() {
    let agree = |id| assert_agreement(&approved(example(id)));

    for id in EXAMPLES.map(|it| it.id) {
        assert!(agree(id) > 0, "{id}");
    }
}

#[test]
fn they_agree_under_every_switch_and_mishap() {
    for id in EXAMPLES
        .map(|it| it.id)
        .into_iter()
        .filter(|id| *id != "large-fleet")
    {
        for (choices, act) in (0..8).flat_map(|it| [(it, Act::KillNode), (it, Act::Burst)]) {
            let [staged, preflight, pinning] = [1, 2, 4].map(|bit| choices & bit != 0);
            let mut page = example(id);
            let rollout = Switch::StageConfig
                .set(&page.request.rollout, staged)
                .unwrap();
            // Pre-flight is for a DaemonSet only.
            let rollout = Switch::Preflight
                .set(&rollout, preflight && rollout.contains("DaemonSet"))
                .unwrap();
            (
                page.request.rollout,
                page.options.pinning,
                page.request.nodes,
            ) = (rollout, pinning, 12);
            page.request
                .interventions
                .push(Intervention { at: 40, act });

            assert_agreement(&approved(page));
        }
    }
}

#[test]
fn the_count_of_updated_nodes_does_not_fall_as_their_pods_fail() {
    let frames = example("broken-image").release().native.frames;
    assert!(frames.is_sorted_by_key(|it| it.updated));
    assert_eq!(frames.last().unwrap().updated, 60);
}

#[test]
fn live_config_that_takes_every_node_down_is_not_called_a_release() {
    let page = example("bad-config")
        .with(|it| it.rollout = Switch::StageConfig.set(&it.rollout, false).unwrap());
    let frames = page.release().tranche.frames;
    let headlines: Vec<_> = frames.iter().map(|it| &*it.headline).collect();
    assert!(
        headlines.contains(&"No release is under way: 60 of 60 nodes updated, 60 failing."),
        "{headlines:?}"
    );
}

#[test]
fn they_agree_whatever_goes_wrong_with_config_that_is_staged_or_live() {
    let checksum = "      annotations: {checksum: new}\n      labels:";
    for fault in [
        Fault::None,
        Fault::Crashes,
        Fault::CrashesLater,
        Fault::Errs,
    ] {
        for choices in 0..8 {
            let [staged, reloads, restarts] = [1, 2, 4].map(|bit| choices & bit != 0);
            let mut page = example("bad-config");
            (page.request.fault, page.options.reloads) = (fault, reloads);
            if !staged {
                page.request.rollout = page.request.rollout.replace("stageConfig: {}", "");
            }
            if restarts {
                page.options.next =
                    (page.options.next).map(|it| it.replace("      labels:", checksum));
            }

            let compared = assert_agreement(&approved(page));

            assert_eq!(compared > 0, staged || restarts, "{fault:?}, {choices}");
        }
    }
}

#[test]
fn they_agree_while_ready_pods_are_not_yet_available_and_during_a_surge() {
    for (old, new) in [
        ("  selector:", "  minReadySeconds: 30\n  selector:"),
        ("maxUnavailable: 10%", "maxUnavailable: 0, maxSurge: 10%"),
    ] {
        let release =
            approved(example("zones").with(|it| it.workload = it.workload.replace(old, new)));

        assert!(assert_agreement(&release) > 3);
        assert_eq!(last(&release.native).census, "60 new version");
    }
}

#[test]
fn a_pause_ends_at_the_time_that_its_message_gives() {
    let frames = example("broken-image")
        .with(|it| it.fault = Fault::None)
        .release()
        .tranche
        .frames;

    let pause = frames
        .iter()
        .position(|it| it.headline.starts_with("Paused at step 1"))
        .unwrap();
    let end = frames[pause + 1].at;
    assert_eq!(end, frames[pause].at + 300);
    assert!(
        frames[pause]
            .message
            .contains(&format!("{}m{}s", end / 60, end % 60)),
        "{:?}",
        frames[pause]
    );
}
