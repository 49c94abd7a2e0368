//! Runs many histories, or replays one.

use std::collections::BTreeMap;
use std::io::{Write, stdout};
use std::process::ExitCode;

use tranche_sim::other_pods::{Ending, HARMS, release};
use tranche_sim::recorded::{self, CASES, Recording};
use tranche_sim::search::{Findings, explore, replay};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const USAGE: &str = "usage: tranche-sim explore FIRST_SEED COUNT | tranche-sim replay SEED | tranche-sim other-pods FIRST_SEED COUNT | tranche-sim recorded FILE COUNT";

fn run(arguments: &[&str]) -> Result<(), Box<dyn std::error::Error>> {
    let number = |text: &str| text.parse::<u64>().map_err(|_| USAGE);
    let mut out = stdout().lock();
    match *arguments {
        ["explore", first, count] => {
            let (first, count) = (number(first)?, number(count)?);
            let seeds = first..first.saturating_add(count);
            let Findings { coverage, failures } = explore(seeds, |failure| eprintln!("{failure}"));
            for ((kind, what), histories) in coverage {
                writeln!(out, "{histories:>8} {kind}: {what}")?;
            }

            if !failures.is_empty() {
                return Err(
                    format!("{} of {count} histories broke a rule.", failures.len()).into(),
                );
            }
            writeln!(out, "{count} histories kept every rule.")?;
        }
        ["replay", seed] => {
            let (lines, outcome) = replay(number(seed)?);
            writeln!(out, "{}", lines.join("\n"))?;
            outcome?;
        }
        ["other-pods", first, count] => {
            let (first, count) = (number(first)?, number(count)?);
            for harm in HARMS.map(Some).into_iter().chain([None]) {
                let mut endings = BTreeMap::<_, u64>::new();
                // Good releases are what a rare mistake needs many of.
                for seed in
                    first..first.saturating_add(if harm.is_some() { count / 20 } else { count })
                {
                    let ending = match release(seed, harm) {
                        Ending::Stopped(verdict) if harm.is_none() => {
                            writeln!(out, "seed {seed}: {verdict}")?;
                            "Stopped".into()
                        }
                        Ending::Stopped(_) => "Stopped".into(),
                        other => format!("{other:?}"),
                    };
                    *endings.entry(ending).or_default() += 1;
                }
                writeln!(out, "harm {harm:?}: {endings:?}")?;
            }
        }
        ["recorded", file, count] => {
            let recording = Recording::parse(&std::fs::read_to_string(file)?)?;
            for (kind, harm) in CASES {
                let (mut stopped, mut example) = ([0; 2], String::new());
                for seed in 0..number(count)? {
                    if let recorded::Ending::Stopped { step, verdict } =
                        recording.release(seed, kind, harm)
                    {
                        stopped[step - 1] += 1;
                        example = verdict;
                    }
                }
                writeln!(
                    out,
                    "{kind:?}, harm {harm:?}: steps 1 and 2 stop {stopped:?} of {count}. {example}"
                )?;
            }
        }
        _ => return Err(USAGE.into()),
    }
    Ok(())
}

fn main() -> ExitCode {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    match run(&arguments.iter().map(String::as_str).collect::<Vec<_>>()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("{error}");
            ExitCode::FAILURE
        }
    }
}
