//! Prints the CustomResourceDefinition for the chart.

fn main() -> Result<(), Box<dyn std::error::Error>> {
    println!("# Generated from the Rust types by `make crd`.");
    print!(
        "{}",
        serde_saphyr::to_string(&tranche_api::crd::definition())?
    );
    Ok(())
}
