//! What the page calls. Everything crosses as JSON, and a `Result` as `{"Ok": …}` or `{"Err": problem}`.

use serde_json::json;
use wasm_bindgen::prelude::{JsError, wasm_bindgen};

use crate::{Cell, EXAMPLES, Field, LARGEST_MANIFEST, LARGEST_NODE_LIST, Switch, node_list};

/// The examples, the names of the cells, and the sizes past which a file is not worth reading.
#[wasm_bindgen]
pub fn catalogue() -> String {
    json!({
        "examples": EXAMPLES,
        "cells": Cell::NAMED.map(|(cell, name)| (cell.letter(), name)),
        "largestManifest": LARGEST_MANIFEST,
        "largestNodeList": LARGEST_NODE_LIST,
    })
    .to_string()
}

#[wasm_bindgen]
pub fn answer(request: &str, options: &str, nodes: Option<String>) -> Result<String, JsError> {
    let (request, options) = (
        serde_json::from_str(request)?,
        serde_json::from_str(options)?,
    );
    let answer = crate::answer(&request, &options, nodes.as_deref().map(str::as_bytes));
    Ok(serde_json::to_string(&answer)?)
}

#[wasm_bindgen(js_name = setSwitch)]
pub fn set_switch(rollout: &str, switch: &str, on: bool) -> Result<String, JsError> {
    let switch: Switch = serde_json::from_value(switch.into())?;
    Ok(json!(switch.set(rollout, on)).to_string())
}

#[wasm_bindgen(js_name = abridgeNodes)]
pub fn abridge_nodes(file: &[u8]) -> String {
    json!(node_list::abridge(file)).to_string()
}

/// A file's text.
#[wasm_bindgen]
pub fn decode(file: &[u8]) -> String {
    let text =
        tranche_manifest::decode(file).map_err(|error| Field::Workload.problem(error.message));
    json!(text).to_string()
}
