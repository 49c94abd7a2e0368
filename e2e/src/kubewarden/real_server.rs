//! Kubewarden's own policy-server, offline and on loopback.

use std::fs;
use std::net::TcpStream;
use std::process::Command;

use serde_json::{Map, Value, json};

use super::site::{Site, id};
use crate::api::items;
use crate::process::Process;
use crate::{paths, ports};

pub fn start(binary: &str, site: &Site, policies: &[Value]) -> Process {
    let entries: Map<_, _> = policies
        .iter()
        .map(|policy| (id(policy), entry(&policy["spec"])))
        .collect();
    fs::write(site.folder.join("policies.yml"), json!(entries).to_string())
        .expect("write policies.yml");
    fs::write(site.folder.join("trust.json"), "{}").expect("write the trust configuration");

    let mut command = Command::new(paths::repository(binary));
    command
        .args([
            "--addr=127.0.0.1",
            "--policies=policies.yml",
            "--sigstore-trust-config=trust.json",
        ])
        .arg(format!("--port={}", site.address.port()))
        .arg(format!("--readiness-probe-port={}", ports::free().port()))
        .arg("--cert-file")
        .arg(&site.pki.certificate)
        .arg("--key-file")
        .arg(&site.pki.key)
        .env("KUBECONFIG", &site.kubeconfig)
        .env("HOME", &site.folder);
    let mut server = Process::start(&command, &site.folder.join("policy-server.log"));
    server.await_ready(|| TcpStream::connect(site.address).is_ok());
    server
}

fn entry(spec: &Value) -> Value {
    json!({
        "module": spec["module"],
        "policyMode": spec["mode"],
        "allowedToMutate": spec["mutating"],
        "settings": spec["settings"],
        "contextAwareResources": items(&spec["contextAwareResources"]),
        // Kubewarden's controller restricts only namespaced policies.
        "hostCapabilities": ["*"],
    })
}
