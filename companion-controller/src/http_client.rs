//! What the clients of servers other than the cluster's have in common.

use std::path::Path;

use anyhow::Context as _;
use http::header::{AUTHORIZATION, CONTENT_TYPE, USER_AGENT};
use http::{Request, Response, Uri};
use hyper::body::Incoming;
use hyper_util::client::legacy::Client;
use hyper_util::rt::TokioExecutor;
use kube::Config;
use kube::client::ConfigExt;
use serde_json::Value;
use tranche_protocol::text::excerpt;

/// Posts to `url`, or else to the one in the Secret that is mounted at `folder`. That may have a `token`
/// and a `ca.crt` too, and is read each time, so that it can be made or changed later. No redirect is
/// followed, and no error has the URL in it.
pub async fn post(
    folder: &Path,
    url: Option<&str>,
    body: &Value,
) -> anyhow::Result<Response<Incoming>> {
    let key = |name| {
        std::fs::read_to_string(folder.join(name))
            .with_context(|| format!("cannot read the key {name} of its Secret"))
    };
    let url = url.map_or_else(|| key("url"), |url| Ok(url.into()))?;
    let url: Uri = url.trim().parse().context("it has no valid URL")?;
    let (mut config, ca) = (Config::new(url.clone()), folder.join("ca.crt"));
    config.root_cert = ca.exists().then(|| authorities(&ca)).transpose()?;
    // `kube`'s own client would put the URL in its trace.
    let client = Client::builder(TokioExecutor::new()).build(config.rustls_https_connector()?);
    let mut request = Request::post(url)
        .header(CONTENT_TYPE, "application/json")
        .header(USER_AGENT, "tranche");
    if folder.join("token").exists() {
        request = request.header(AUTHORIZATION, format!("Bearer {}", key("token")?.trim()));
    }
    let response = client.request(request.body(body.to_string())?).await;
    response.map_err(|error| anyhow::anyhow!("it is unreachable: {}", root_cause(&error)))
}

/// The certificates in a PEM file.
pub fn authorities(path: &Path) -> anyhow::Result<Vec<Vec<u8>>> {
    let text = std::fs::read(path).with_context(|| format!("cannot read {}", path.display()))?;
    let certificates: Vec<_> = pem::parse_many(text)?
        .into_iter()
        .map(pem::Pem::into_contents)
        .collect();
    anyhow::ensure!(
        !certificates.is_empty(),
        "{} holds no certificate",
        path.display()
    );
    Ok(certificates)
}

/// Only the innermost error tells a refused connection from a bad name or certificate.
pub fn root_cause(mut error: &dyn std::error::Error) -> String {
    while let Some(source) = error.source() {
        error = source;
    }
    excerpt(&error.to_string())
}
