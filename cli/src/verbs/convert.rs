//! Moving over from OpenKruise Rollouts.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Result, ensure};
use tranche_manifest::Manifests;
use tranche_manifest::kruise::{Conversion, convert};
use tranche_protocol::text::excerpt;

use crate::files;
use crate::terminal::say;

#[derive(clap::Args)]
pub struct Args {
    /// A file or folder with rollouts.kruise.io Rollouts; - is standard input. Other objects are passed over
    #[arg(short, long, required = true)]
    filename: Vec<PathBuf>,
}

/// A Rollout that would release in another way is not printed, so the output is safe to apply.
pub fn run(args: &Args) -> Result<ExitCode> {
    let manifests = Manifests {
        kruise: Some(Vec::new()),
        ..Manifests::default()
    };
    let found = files::add(&args.filename, manifests)?
        .kruise
        .unwrap_or_default();
    ensure!(
        !found.is_empty(),
        "the files have no Rollout of rollouts.kruise.io"
    );
    let mut code = ExitCode::SUCCESS;
    for kruise in &found {
        let Conversion {
            rollout,
            obstacles,
            dropped,
        } = convert(kruise);
        let name = excerpt(
            kruise["metadata"]["name"]
                .as_str()
                .unwrap_or("a Rollout with no name"),
        );
        for (what, fields) in [("left out", dropped), ("cannot be converted", obstacles)] {
            fields
                .iter()
                .for_each(|field| eprintln!("{name}: {what}: {}", excerpt(field)));
        }
        match rollout {
            Some(rollout) => say(&format!("---\n{}", serde_saphyr::to_string(&rollout)?))?,
            None => code = ExitCode::FAILURE,
        }
    }
    Ok(code)
}
