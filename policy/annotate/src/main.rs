//! Embeds `metadata.yml` in a policy module, as `kwctl annotate` does.

use std::{env, fs, path::PathBuf};

use anyhow::{Context, Result, bail};
use serde_json::{Map, Value};
use wasm_encoder::{CustomSection, Section};

/// The custom section in which Kubewarden looks for a module's metadata.
const METADATA_SECTION: &str = "io.kubewarden.metadata";

fn main() -> Result<()> {
    let arguments: Vec<PathBuf> = env::args_os().skip(1).map(PathBuf::from).collect();
    let [input, metadata, output] = arguments.as_slice() else {
        bail!("usage: tranche-annotate IN.wasm metadata.yml OUT.wasm");
    };
    let read = |path| fs::read(path).with_context(|| format!("cannot read {path:?}"));

    let mut fields: Map<String, Value> = serde_saphyr::from_slice(&read(metadata)?)
        .with_context(|| format!("{metadata:?} is not a YAML mapping"))?;
    fields.insert("protocolVersion".into(), "v1".into());

    let mut module = read(input)?;
    let section = CustomSection {
        name: METADATA_SECTION.into(),
        data: serde_json::to_vec(&fields)?.into(),
    };
    section.append_to(&mut module);

    if let Some(folder) = output.parent() {
        fs::create_dir_all(folder).with_context(|| format!("cannot create {folder:?}"))?;
    }
    fs::write(output, module).with_context(|| format!("cannot write {output:?}"))
}
