//! The checks that read pods, on series from real agents.

use tranche_sim::recorded::{CASES, Ending, Harm, Recording};

#[test]
fn good_releases_complete_and_bad_ones_stop_by_the_second_step() {
    const RELEASES: usize = 200;
    for file in [
        "coredns-1",
        "node-exporter-1",
        "coredns-2",
        "node-exporter-2",
    ] {
        let path = format!("{}/recordings/{file}.csv", env!("CARGO_MANIFEST_DIR"));
        let recording = Recording::parse(&std::fs::read_to_string(path).unwrap()).unwrap();
        for (kind, harm) in CASES {
            let endings = (0..RELEASES as u64).map(|seed| recording.release(seed, kind, harm));
            let stopped = endings.filter(|it| *it != Ending::Completed).count();
            let expected = match harm {
                Harm::None => 0..=1,
                Harm::ErrorsTimes(..=2.0) | Harm::MibAMinute(..=1.0) => {
                    RELEASES * 6 / 10..=RELEASES
                }
                _ => RELEASES * 9 / 10..=RELEASES,
            };
            assert!(
                expected.contains(&stopped),
                "{file}, {kind:?}, {harm:?}: {stopped}"
            );
        }
    }
}
