use serde_json::Value;
use tranche_api::crd;

const FOLDER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../charts/tranche/crds");

#[test]
fn the_charts_crds_are_what_the_types_generate() {
    for (file, definition) in crd::files() {
        let stored = std::fs::read_to_string(format!("{FOLDER}/{file}")).unwrap();
        assert!(
            serde_saphyr::from_str::<Value>(&stored).unwrap() == definition,
            "{file} has drifted from the Rust types: run `make crd`"
        );
    }
}

#[test]
fn every_field_has_a_description() {
    fn check(schema: &Value, path: &str) {
        for (name, field) in schema["properties"].as_object().into_iter().flatten() {
            let path = format!("{path}.{name}");
            assert!(
                field["description"].is_string() || path == ".metadata",
                "{path} has no description"
            );
            check(field.get("items").unwrap_or(field), &path);
        }
    }
    let definition = crd::definition();
    let schema = &definition["spec"]["versions"][0]["schema"]["openAPIV3Schema"];
    assert!(schema["properties"]["spec"]["properties"].is_object());
    check(schema, "");
}
