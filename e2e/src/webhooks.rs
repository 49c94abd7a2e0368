//! Webhooks behind TLS, with their Secrets as the kubelet would mount them.

use std::collections::BTreeMap;
use std::fs;
use std::net::SocketAddr;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use anyhow::Result;
use http::{Request, Response};
use hyper::body::Bytes;
use serde_json::Value;

use crate::pki::Pki;
use crate::scratch::Scratch;
use crate::server::Server;
use crate::{ports, wait};

/// A part of every URL.
pub const TOKEN: &str = "s3cret-token";
/// In place of an HTTP status: the request is never answered.
pub const SILENCE: u16 = 0;
/// How long an answer of 429 asks the client to wait.
pub const RETRY_AFTER: Duration = Duration::from_secs(3);

#[derive(Default)]
struct Webhook {
    status: u16,
    reply: String,
    /// The last request's header.
    authorization: Option<String>,
    /// Each body, with the status that it got.
    requests: Vec<(u16, Value)>,
    times: Vec<Instant>,
}

type Shared = Arc<Mutex<BTreeMap<String, Webhook>>>;

pub struct Webhooks {
    pub address: SocketAddr,
    webhooks: Shared,
    pki: Pki,
    _server: Server,
    scratch: Scratch,
}

impl Webhooks {
    pub fn start() -> Self {
        let (address, scratch, webhooks) = (ports::free(), Scratch::new(), Shared::default());
        let (pki, shared) = (
            Pki::generate(&scratch).expect("make certificates"),
            webhooks.clone(),
        );
        let server = Server::start(address, Some(&pki), move |request| {
            answer(shared.clone(), request)
        });
        Self {
            address,
            webhooks,
            pki,
            _server: server.expect("serve the webhooks"),
            scratch,
        }
    }

    /// The value of `TRANCHE_WEBHOOK_FOLDER`.
    pub fn folder(&self) -> String {
        self.scratch.path("secrets").display().to_string()
    }

    /// Makes a webhook's Secret, and has it answer with this status from now on.
    pub fn answer(&self, name: &str, status: u16) {
        self.webhooks
            .lock()
            .unwrap()
            .entry(name.into())
            .or_default()
            .status = status;
        let secret = self.scratch.path(&format!("secrets/{name}"));
        if !secret.exists() {
            fs::create_dir_all(&secret).expect("make a folder");
            fs::write(secret.join("ca.crt"), &self.pki.authority.0).expect("write a Secret");
            fs::write(
                secret.join("url"),
                format!("https://{}/{TOKEN}/{name}\n", self.address),
            )
            .expect("write a Secret");
        }
    }

    /// Adds a key to a webhook's Secret.
    pub fn add_key(&self, name: &str, key: &str, value: &str) {
        fs::write(self.scratch.path(&format!("secrets/{name}/{key}")), value)
            .expect("write a Secret");
    }

    /// When each request to a webhook came.
    pub fn times(&self, name: &str) -> Vec<Instant> {
        self.webhooks.lock().unwrap()[name].times.clone()
    }

    /// Has it answer 200 with this body from now on.
    pub fn reply(&self, name: &str, body: &str) {
        self.webhooks
            .lock()
            .unwrap()
            .entry(name.into())
            .or_default()
            .reply = body.into();
        self.answer(name, 200);
    }

    pub fn authorization(&self, name: &str) -> Option<String> {
        self.webhooks
            .lock()
            .unwrap()
            .get(name)?
            .authorization
            .clone()
    }

    /// The bodies that a webhook has answered with this status.
    pub fn bodies(&self, name: &str, status: u16) -> Vec<Value> {
        let webhooks = self.webhooks.lock().unwrap();
        let requests = webhooks
            .get(name)
            .into_iter()
            .flat_map(|webhook| &webhook.requests);
        requests
            .filter(|(given, _)| *given == status)
            .map(|(_, body)| body.clone())
            .collect()
    }

    /// Those bodies, once there are at least so many.
    #[track_caller]
    pub fn await_bodies(&self, name: &str, status: u16, count: usize) -> Vec<Value> {
        wait::value(&format!("{count} notices to {name}"), || {
            Some(self.bodies(name, status)).filter(|bodies| bodies.len() >= count)
        })
    }
}

async fn answer(webhooks: Shared, request: Request<Bytes>) -> Result<Response<String>> {
    let name = request.uri().path().rsplit('/').next().unwrap_or_default();
    let (status, reply) = {
        let mut webhooks = webhooks.lock().unwrap();
        let webhook = webhooks.entry(name.into()).or_default();
        webhook
            .requests
            .push((webhook.status, serde_json::from_slice(request.body())?));
        webhook.times.push(Instant::now());
        webhook.authorization = request
            .headers()
            .get("authorization")
            .and_then(|it| it.to_str().ok())
            .map(String::from);
        (webhook.status, webhook.reply.clone())
    };
    if status == SILENCE {
        std::future::pending::<()>().await;
    }
    let response = Response::builder().status(status);
    Ok(match status {
        429 => response
            .header("retry-after", RETRY_AFTER.as_secs())
            .body(reply)?,
        _ => response.body(reply)?,
    })
}
