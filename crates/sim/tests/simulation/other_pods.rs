use tranche_sim::other_pods::{Ending, HARMS, release};

#[test]
fn ordinary_failures_stop_under_one_good_release_in_a_thousand() {
    let endings = (0..2000).map(|seed| release(seed, None));
    let wrong: Vec<_> = endings
        .filter(|ending| *ending != Ending::Completed)
        .collect();
    assert!(wrong.len() <= 1, "{wrong:?}");
}

#[test]
fn ninety_nine_harmful_releases_in_a_hundred_stop_at_the_first_step_that_shows_it() {
    for harm in HARMS {
        // A release completes only if its harm never shows, at any step that has old pods left to protect.
        let endings = (0..300).map(|seed| release(seed, Some(harm)));
        let shown: Vec<_> = endings
            .filter(|it| *it != Ending::Completed)
            .take(200)
            .collect();
        let stopped = shown.iter().filter(|it| matches!(it, Ending::Stopped(_)));
        let stopped = stopped.count();
        assert!(stopped >= 198, "{harm:?}: {stopped} of {}", shown.len());
    }
}
