//! The manifests that `-f` names, and what the cluster would make of their template.

use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use kube::api::{Patch, PatchParams};
use serde_json::json;
use tranche_api::WorkloadRef;
use tranche_manifest::{LARGEST_FILE, Manifests};
use tranche_planner::objects::Workload;
use tranche_protocol::names;
use tranche_protocol::template::Template;

use crate::session::Session;

pub fn read(paths: &[PathBuf]) -> Result<Manifests> {
    add(paths, Manifests::default())
}

/// For files that are yet to be applied.
pub fn read_strictly(paths: &[PathBuf]) -> Result<Manifests> {
    let manifests = Manifests {
        strict: true,
        ..Manifests::default()
    };
    add(paths, manifests)
}

pub fn add(paths: &[PathBuf], mut manifests: Manifests) -> Result<Manifests> {
    for path in paths {
        for file in files_at(path).with_context(|| path.display().to_string())? {
            let earlier = manifests.warnings.len();
            read_file(&file, &mut manifests).with_context(|| file.display().to_string())?;
            for warning in &mut manifests.warnings[earlier..] {
                warning.message = format!("{}: {warning}", file.display());
                warning.line = None;
            }
        }
    }
    Ok(manifests)
}

/// As to `kubectl`, a folder stands for its own YAML and JSON files.
fn files_at(path: &Path) -> Result<Vec<PathBuf>> {
    if path == "-" || !path.is_dir() {
        return Ok(vec![path.into()]);
    }
    let mut files = path
        .read_dir()?
        .map(|entry| Ok(entry?.path()))
        .collect::<Result<Vec<_>>>()?;
    files.retain(|file| {
        !file.is_dir()
            && file
                .extension()
                .is_some_and(|it| it == "yaml" || it == "yml" || it == "json")
    });
    ensure!(
        !files.is_empty(),
        "the folder has no .yaml, .yml or .json file"
    );
    files.sort();
    Ok(files)
}

fn read_file(path: &Path, manifests: &mut Manifests) -> Result<()> {
    let source: Box<dyn Read> = if path == "-" {
        Box::new(std::io::stdin())
    } else {
        Box::new(std::fs::File::open(path)?)
    };
    let mut bytes = Vec::new();
    source
        .take(LARGEST_FILE as u64 + 1)
        .read_to_end(&mut bytes)?;
    // Growing may have left it twice as large as the file.
    bytes.shrink_to_fit();
    Ok(manifests.read(&bytes)?)
}

/// A written template with its defaults, which only the API server knows. It is a dry run, and by the
/// field manager that no guard stops.
pub async fn with_defaults(
    session: &Session,
    subject: &WorkloadRef,
    written: &Template,
) -> Result<Template> {
    let patch = json!([{"op": "replace", "path": "/spec/template", "value": written.to_value()?}]);
    let params = PatchParams {
        field_manager: Some(names::UNDO_MANAGER.into()),
        ..PatchParams::default().dry_run()
    };
    let after: Workload = session
        .workloads(subject)
        .patch_with(
            &subject.name,
            params,
            &Patch::Json(serde_json::from_value(patch)?),
        )
        .await?;
    Ok(after.template)
}
