//! A Prometheus behind TLS and a bearer token, which misbehaves when a query asks it to.

use std::net::SocketAddr;

use anyhow::Result;
use http::header::AUTHORIZATION;
use http::{Request, Response, StatusCode};
use hyper::body::Bytes;
use serde_json::json;

use crate::manifests::merged;
use crate::pki::{Pki, SERVICE};
use crate::ports;
use crate::scratch::Scratch;
use crate::server::Server;

/// A query that is never answered.
pub const SLOW: &str = "slow";
/// A query whose answer is a valid 0, in a megabyte. Any other query's answer is a plain 0.
pub const OVERSIZED: &str = "oversized";
/// A query whose 0 comes with a warning that a store did not answer, as from Thanos.
pub const PARTIAL: &str = "partial";
/// A query whose 0 is marked `isPartial`, as from VictoriaMetrics.
pub const MARKED_PARTIAL: &str = "marked";
/// A query whose 0 comes with a hint, among both the warnings and the infos.
pub const HINTED: &str = "hinted";
/// A query that, as Mimir does, is answered only under `/prometheus` and for the tenant [`TENANT`].
pub const PER_TENANT: &str = "tenant";
pub const TENANT: &str = "team-a|team-b";
/// The token that it accepts.
pub const TOKEN: &str = "open-sesame";

pub struct Mock {
    address: SocketAddr,
    /// The file with the authority that signed its certificate.
    pub ca_file: String,
    _server: Server,
    _scratch: Scratch,
}

impl Mock {
    pub fn start() -> Self {
        let (address, scratch) = (ports::free(), Scratch::new());
        let pki = Pki::generate(&scratch).expect("make certificates");
        Self {
            address,
            ca_file: scratch
                .write("ca.crt", &pki.authority.0)
                .display()
                .to_string(),
            _server: Server::start(address, Some(&pki), answer).expect("serve the mock"),
            _scratch: scratch,
        }
    }

    /// Its address by the name of the Service `metrics` in the namespace `fleet`.
    pub fn service_url(&self) -> String {
        format!("https://{SERVICE}:{}", self.address.port())
    }

    pub fn url(&self) -> String {
        format!("https://{}", self.address)
    }
}

fn names_tenant(request: &Request<Bytes>) -> bool {
    let tenant = request.headers().get("X-Scope-OrgID");
    request.uri().path() == "/prometheus/api/v1/query"
        && tenant.is_some_and(|given| given == TENANT)
}

async fn answer(request: Request<Bytes>) -> Result<Response<String>> {
    let credentials = request.headers().get(AUTHORIZATION);
    if credentials.is_none_or(|given| *given != format!("Bearer {TOKEN}")) {
        return Ok(Response::builder()
            .status(StatusCode::UNAUTHORIZED)
            .body(String::new())?);
    }
    let mut fields = str::from_utf8(request.body())?.split('&');
    let hint = "PromQL info: metric might not be a counter";
    let extra = match fields.find_map(|field| field.strip_prefix("query=")) {
        Some(PER_TENANT) if !names_tenant(&request) => {
            return Ok(Response::builder()
                .status(StatusCode::UNAUTHORIZED)
                .body(String::new())?);
        }
        Some(SLOW) => std::future::pending().await,
        Some(OVERSIZED) => json!({"padding": " ".repeat(1 << 20)}),
        Some(PARTIAL) => json!({"warnings": ["receive series from store-1: connection refused"]}),
        Some(MARKED_PARTIAL) => json!({"isPartial": true}),
        Some(HINTED) => json!({"warnings": [hint], "infos": [hint]}),
        _ => json!({}),
    };
    let zero = json!({"status": "success", "data": {"resultType": "scalar", "result": [1, "0"]}});
    Ok(Response::new(merged(zero, extra).to_string()))
}
