//! Benchmarks. Every time is a ratio to a baseline that is measured in turn with it.

mod admission;
mod at_a_gate;
mod cases;
mod commands;
mod config;
mod coverage;
mod features;
mod footprint;
mod kruise;
mod memory;
mod profile;
mod reach;
mod real_nodes;
mod report;
mod requests;
mod rest;
mod rig;
mod speed;
mod stopwatch;

use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::{env, fs, io};

use clap::{Parser, ValueEnum};

pub use self::cases::Case;
pub use self::footprint::peak;
use self::kruise::Kruise;
use self::report::{Figure, Measured};
use crate::paths;
use crate::real::contained_program;

const FOLDER: &str = "dist/bench";

/// Measures Tranche. Real nodes and OpenKruise need root, as they run in a sandbox.
#[derive(Parser)]
pub struct Options {
    /// The cases to run [default: all]
    cases: Vec<Case>,
    /// How often each side is timed
    #[arg(long, default_value_t = 5, value_parser = clap::value_parser!(u8).range(1..))]
    rounds: u8,
    /// The manager of OpenKruise Rollouts, to run as a third side
    #[arg(long, requires = "kruise_manifests")]
    kruise_manager: Option<PathBuf>,
    /// The folder config/default of its source
    #[arg(long, requires = "kruise_manager")]
    kruise_manifests: Option<PathBuf>,
    /// Runs just this case, in a sandbox, and prints its figures as JSON
    #[arg(long, hide = true)]
    contained: Option<Case>,
}

/// Prints each figure as a table row, and keeps it in `dist/bench/`.
pub fn run(options: &Options) -> io::Result<()> {
    let (rounds, kruise) = (options.rounds.into(), options.kruise()?);
    if let Some(case) = options.contained {
        contained_program(|sandbox| {
            let kruise =
                kruise.map(|[manager, manifests]| Kruise::new(sandbox, manager, manifests));
            let measured = case.measure(rounds, Some(sandbox), kruise.as_ref());
            println!("{}", serde_json::json!(measured));
            0
        });
    }
    let mut cases = options.cases.clone();
    if cases.is_empty() {
        let can_run = |case: &&Case| kruise.is_some() || **case != Case::KruiseMemory;
        cases.extend(Case::value_variants().iter().filter(can_run));
    }
    fs::create_dir_all(paths::repository(FOLDER))?;
    let mut is_in_table = false;
    for case in cases {
        let measured =
            match case == Case::RealNodes || kruise.is_some() && case.has_a_side_for_kruise() {
                true => measure_contained(case)?,
                false => case.measure(rounds, None, None),
            };
        match measured {
            Measured::Figures(figures) => {
                if !std::mem::replace(&mut is_in_table, true) {
                    println!(
                        "| Measure | Median | Range | Target | Detail |\n|---|---|---|---|---|"
                    );
                }
                figures.iter().for_each(|figure| println!("{figure}"));
                keep(case, &figures)?;
            }
            Measured::Table(table) => {
                is_in_table = false;
                println!("\n{table}");
                fs::write(paths::repository(FOLDER).join(case.name() + ".md"), table)?;
            }
        }
    }
    Ok(())
}

/// The plot and the profiles are of each case's latest run, so the cases can be run one by one.
fn keep(case: Case, figures: &[Figure]) -> io::Result<()> {
    let folder = paths::repository(FOLDER);
    let file = |case: Case| folder.join(case.name()).with_extension("json");
    fs::write(file(case), serde_json::to_vec(figures)?)?;
    let mut all = Vec::new();
    let files = Case::value_variants().iter().copied().map(file);
    for file in files.filter(|file| file.exists()) {
        all.extend(serde_json::from_slice::<Vec<Figure>>(&fs::read(file)?)?);
    }
    let profiles = String::from_iter(all.iter().map(|figure| figure.profile.as_str()));
    fs::write(folder.join("profile.md"), profiles)?;
    fs::write(folder.join("plot.svg"), report::plot(&all))
}

impl Options {
    fn kruise(&self) -> io::Result<Option<[PathBuf; 2]>> {
        let Some((manager, manifests)) = self
            .kruise_manager
            .as_ref()
            .zip(self.kruise_manifests.as_ref())
        else {
            return Ok(None);
        };
        Ok(Some([manager.canonicalize()?, manifests.canonicalize()?]))
    }
}

/// In a process of its own, as nothing can be written from a sandbox.
fn measure_contained(case: Case) -> io::Result<Measured> {
    let name = case.name();
    let output = Command::new(env::current_exe()?)
        .args(["--contained", &name])
        .args(env::args_os().skip(1))
        .stderr(Stdio::inherit())
        .output()?;
    match output.status.success() {
        true => Ok(serde_json::from_slice(&output.stdout)?),
        false => Err(io::Error::other(format!("{name} failed"))),
    }
}
