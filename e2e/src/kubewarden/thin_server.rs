//! The policy module behind HTTPS, answering AdmissionReviews as Kubewarden's server does.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use anyhow::{Context, Result, ensure};
use http::{Request, Response, StatusCode};
use hyper::body::Bytes;
use k8s_openapi::ByteString;
use serde_json::{Value, json};
use tokio::task::spawn_blocking;
use tranche_policy_host::Policy;

use super::lookups::Lookups;
use super::site::{Site, id};
use crate::api::{Api, text};
use crate::server::Server;

/// The largest request that Kubewarden's server reads.
const BODY_LIMIT: usize = 2 << 20;

/// The module that a policy names, compiled once per process.
fn module(spec: &Value) -> Arc<Policy> {
    static COMPILED: Mutex<BTreeMap<String, Arc<Policy>>> = Mutex::new(BTreeMap::new());
    let path = text(&spec["module"]).trim_start_matches("file://");
    let mut compiled = COMPILED.lock().unwrap();
    compiled
        .entry(path.into())
        .or_insert_with(|| Arc::new(Policy::load(path).expect("load the policy")))
        .clone()
}

pub fn start(site: &Site, policies: Vec<Value>) -> Result<Server> {
    let api = Api::connect(&site.kubeconfig);
    for policy in &policies {
        let spec = &policy["spec"];
        let verdict = call("validate_settings", &spec["settings"], spec, &api)?;
        ensure!(
            verdict["valid"] == true,
            "the settings of {} are refused: {verdict}",
            id(policy)
        );
    }
    let policies: Arc<[Value]> = policies.into();
    Server::start(site.address, Some(&site.pki), move |request| {
        let (api, policies) = (api.clone(), policies.clone());
        async { spawn_blocking(move || answer(&request, &policies, &api)).await? }
    })
}

fn answer(request: &Request<Bytes>, policies: &[Value], api: &Api) -> Result<Response<String>> {
    if request.body().len() > BODY_LIMIT {
        return Ok(Response::builder()
            .status(StatusCode::PAYLOAD_TOO_LARGE)
            .body("length limit exceeded".into())?);
    }
    let wanted = request.uri().path().strip_prefix("/validate/");
    let policy = policies
        .iter()
        .find(|policy| Some(id(policy).as_str()) == wanted);
    let spec = &policy.context("no such policy")?["spec"];
    let review: Value = serde_json::from_slice(request.body())?;

    let mut response = decide(spec, &review["request"], api)
        .unwrap_or_else(|error| refusal(&json!(format!("{error:#}")), 500));
    if spec["mode"] == "monitor" {
        response = json!({"allowed": true});
    }
    response["uid"] = review["request"]["uid"].clone();
    let review = json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "response": response});
    Ok(Response::builder()
        .header("content-type", "application/json")
        .body(review.to_string())?)
}

fn decide(spec: &Value, request: &Value, api: &Api) -> Result<Value> {
    let verdict = call(
        "validate",
        &json!({"request": request, "settings": spec["settings"]}),
        spec,
        api,
    )?;
    if verdict["accepted"] != true {
        return Ok(refusal(
            &verdict["message"],
            verdict["code"].as_u64().unwrap_or(400),
        ));
    }
    let mut response = json!({"allowed": true, "warnings": verdict["warnings"]});
    if !verdict["mutated_object"].is_null() {
        ensure!(
            spec["mutating"] == true,
            "the policy is not allowed to mutate"
        );
        let patch = json_patch::diff(&request["object"], &verdict["mutated_object"]);
        response["patchType"] = json!("JSONPatch");
        response["patch"] = json!(ByteString(serde_json::to_vec(&patch)?));
    }
    Ok(response)
}

fn refusal(message: &Value, code: u64) -> Value {
    json!({"allowed": false, "status": {"message": message, "code": code}})
}

fn call(operation: &str, payload: &Value, spec: &Value, api: &Api) -> Result<Value> {
    let lookups = Lookups::new(api, spec);
    let reply = module(spec).call_with(
        operation,
        payload.to_string().as_bytes(),
        move |binding, namespace, operation, payload| {
            lookups.answer([binding, namespace, operation], payload)
        },
    )?;
    Ok(serde_json::from_slice(&reply)?)
}
