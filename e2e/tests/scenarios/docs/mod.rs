//! The manual says what the product does.

mod examples;
mod generated;
mod pages;

use std::fs;

use serde_json::Value;
use tranche_e2e::paths;

fn read(path: &str) -> String {
    fs::read_to_string(paths::repository(path)).unwrap()
}

fn rollout_schema() -> Value {
    let crds =
        serde_saphyr::from_multiple::<Value>(&read("charts/tranche/crds/rollouts.yaml")).unwrap();
    let rollout = crds
        .iter()
        .find(|crd| crd["spec"]["names"]["kind"] == "Rollout");
    rollout.unwrap()["spec"]["versions"][0]["schema"]["openAPIV3Schema"].clone()
}
