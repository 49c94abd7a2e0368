//! An OpenID Connect issuer that, like Dex, takes each refresh token once.

use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};

use http::{Response, StatusCode};
use serde_json::json;

use crate::pki::Pki;
use crate::ports;
use crate::scratch::Scratch;
use crate::server::Server;

/// A token whose claims are `{"exp":1}`.
pub const EXPIRED: &str = "e30.eyJleHAiOjF9.e30";

pub struct Issuer {
    pub url: String,
    pub ca_file: PathBuf,
    _server: Server,
    _scratch: Scratch,
}

impl Issuer {
    /// One that gives out this ID token, once.
    pub fn start(id_token: String) -> Self {
        let (address, scratch) = (ports::free(), Scratch::new());
        let pki = Pki::generate(&scratch).expect("make certificates");
        let (url, used) = (format!("https://{address}"), AtomicBool::new(false));
        let discovery = json!({"token_endpoint": format!("{url}/token")});
        let server = Server::start(address, Some(&pki), move |request| {
            let (status, body) = match request.uri().path() {
                "/token" if used.swap(true, Ordering::Relaxed) => {
                    (StatusCode::BAD_REQUEST, json!({"error": "invalid_grant"}))
                }
                "/token" => (
                    StatusCode::OK,
                    json!({"access_token": "unused", "id_token": id_token, "refresh_token": "second"}),
                ),
                _ => (StatusCode::OK, discovery.clone()),
            };
            let response = Response::builder()
                .status(status)
                .header("content-type", "application/json");
            std::future::ready(response.body(body.to_string()).map_err(Into::into))
        });
        Self {
            url,
            ca_file: scratch.write("ca.crt", &pki.authority.0),
            _server: server.expect("serve the issuer"),
            _scratch: scratch,
        }
    }
}
