//! The client for every server other than the cluster's: Prometheus, webhooks and endpoints.

use std::path::Path;
use std::time::Duration;

use anyhow::Context;
use http::header::{AUTHORIZATION, RETRY_AFTER};
use http::{HeaderMap, HeaderName, HeaderValue};
use http_body_util::{BodyExt, LengthLimitError, Limited};
use hyper::body::Bytes;
use jiff::Timestamp;
use jiff::fmt::rfc2822;
use reqwest::{Body, Certificate, Client, ClientBuilder, Proxy, Response, Url, redirect};
use serde_json::Value;
use tranche_protocol::text::excerpt;

/// A client that follows no redirect. It trusts the authorities in `ca_file`, or else the system's.
/// It goes through the proxy in `HTTPS_PROXY` or `HTTP_PROXY`, but for the hosts in `NO_PROXY`.
pub fn builder(ca_file: Option<&Path>) -> anyhow::Result<ClientBuilder> {
    let builder = Client::builder()
        .user_agent("tranche")
        .redirect(redirect::Policy::none());
    let Some(path) = ca_file else {
        return Ok(builder);
    };
    let text = std::fs::read(path).with_context(|| format!("cannot read {}", path.display()))?;
    let authorities = Certificate::from_pem_bundle(&text)?;
    anyhow::ensure!(
        !authorities.is_empty(),
        "{} holds no certificate",
        path.display()
    );
    Ok(builder.tls_certs_only(authorities))
}

/// Posts to `url`, or else to the one in the Secret that is mounted at `folder`. That Secret may also have a
/// `token`, `headers`, a `proxy` and a `ca.crt`. It is read each time, so that it can be made or changed later. No error has the URL in it.
pub async fn post(folder: &Path, url: Option<&str>, body: &Value) -> anyhow::Result<Response> {
    let key = |name| {
        std::fs::read_to_string(folder.join(name))
            .with_context(|| format!("cannot read the key {name} of its Secret"))
    };
    let url = url.map_or_else(|| key("url"), |url| Ok(url.into()))?;
    let url: Url = url.trim().parse().context("it has no valid URL")?;
    let ca_file = Some(folder.join("ca.crt")).filter(|path| path.exists());
    let mut client = builder(ca_file.as_deref())?;
    if folder.join("proxy").exists() {
        let proxy = Proxy::all(key("proxy")?.trim()).ok();
        client = client.proxy(proxy.context("the key proxy of its Secret is no URL")?);
    }
    let mut request = client.build()?.post(url).json(body);
    if folder.join("headers").exists() {
        request = request.headers(headers_in(&folder.join("headers"))?);
    }
    if folder.join("token").exists() {
        let token = HeaderValue::try_from(format!("Bearer {}", key("token")?.trim()));
        let token = token.context("the key token of its Secret holds more than a token")?;
        // Unlike `bearer_auth`, this replaces the header that a password in the URL has made.
        request = request.headers(HeaderMap::from_iter([(AUTHORIZATION, token)]));
    }
    let response = request.send().await;
    response
        .map_err(|error| anyhow::anyhow!("it is unreachable: {}", root_cause(&error.without_url())))
}

pub fn header(line: &str) -> anyhow::Result<(HeaderName, HeaderValue)> {
    let (name, value) = line.split_once(':').context("write it as NAME: VALUE")?;
    Ok((name.trim().parse()?, value.trim().parse()?))
}

/// The headers in a file that has one on each line. No error has a value in it.
pub fn headers_in(path: &Path) -> anyhow::Result<HeaderMap> {
    let text =
        std::fs::read_to_string(path).context("cannot read the key headers of its Secret")?;
    let lines = text.lines().filter(|line| !line.trim().is_empty());
    lines
        .map(header)
        .collect::<anyhow::Result<_>>()
        .context("a line in the key headers of its Secret is no header")
}

/// How long the response asks a client to wait, in seconds or until a date.
pub fn retry_after(response: &Response) -> Option<Duration> {
    let text = response.headers().get(RETRY_AFTER)?.to_str().ok()?;
    let until = || {
        rfc2822::parse(text)
            .ok()?
            .timestamp()
            .duration_since(Timestamp::now())
            .try_into()
            .ok()
    };
    text.parse().map(Duration::from_secs).ok().or_else(until)
}

/// The body of a response, or `None` if it has more than `most` bytes.
pub async fn body(response: Response, most: usize) -> Result<Option<Bytes>, String> {
    match Limited::new(Body::from(response), most).collect().await {
        Ok(body) => Ok(Some(body.to_bytes())),
        Err(error) if error.is::<LengthLimitError>() => Ok(None),
        Err(error) => Err(root_cause(&*error)),
    }
}

/// Only the innermost error tells a refused connection from a bad name or certificate.
pub fn root_cause(mut error: &dyn std::error::Error) -> String {
    while let Some(source) = error.source() {
        error = source;
    }
    excerpt(&error.to_string())
}
