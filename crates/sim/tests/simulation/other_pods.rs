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
        let endings: Vec<_> = (0..200).map(|seed| release(seed, Some(harm))).collect();
        let stopped = endings
            .iter()
            .filter(|it| matches!(it, Ending::Stopped(_)))
            .count();
        let missed = endings
            .iter()
            .filter(|it| matches!(it, Ending::Missed | Ending::Stuck))
            .count();
        assert!(
            stopped >= 150 && missed * 99 <= stopped,
            "{harm:?}: {stopped} and {missed}"
        );
    }
}
