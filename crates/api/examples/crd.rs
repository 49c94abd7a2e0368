//! Writes the CustomResourceDefinitions to a folder of the chart.

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let folder = std::path::PathBuf::from(std::env::args_os().nth(1).ok_or("give the folder")?);
    for (file, definition) in tranche_api::crd::files() {
        let yaml = serde_saphyr::to_string(&definition)?;
        std::fs::write(
            folder.join(file),
            format!("# Generated from the Rust types by `make crd`.\n{yaml}"),
        )?;
    }
    Ok(())
}
