//! One instant query, with bounds on its time and size.

mod answer;
mod error;
mod service;

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Context;
use http::header::AUTHORIZATION;
use http::{HeaderMap, HeaderValue};
use tokio::time::timeout;

use self::error::{Error, LARGEST_ANSWER};
use self::service::ServiceResolver;
use crate::http_client::{self, root_cause};
use crate::settings::PrometheusSettings;
use reqwest::Url;

pub struct Prometheus {
    /// The URL of its query API, and a client that carries none of the cluster's credentials.
    server: Option<(Url, reqwest::Client)>,
    headers: HeaderMap,
    headers_file: Option<PathBuf>,
    token_file: Option<PathBuf>,
    seconds: u64,
}

impl Prometheus {
    pub fn new(settings: &PrometheusSettings, cluster: &kube::Client) -> anyhow::Result<Self> {
        let connect = |url: &http::Uri| {
            let mut builder = http_client::builder(settings.prometheus_ca_file.as_deref())?;
            if settings.prometheus_find_service {
                // With no idle connection, each query finds the Service at its present address.
                builder = builder
                    .no_proxy()
                    .dns_resolver(ServiceResolver(cluster.clone()))
                    .pool_max_idle_per_host(0);
            }
            let mut url: Url = url.to_string().parse()?;
            url.set_path(&format!(
                "{}/api/v1/query",
                url.path().trim_end_matches('/')
            ));
            anyhow::Ok((url, builder.build()?))
        };
        let server = settings.prometheus_url.as_ref().map(connect).transpose();
        let token_file = settings.prometheus_token_file.clone();
        token_file.as_deref().map(bearer).transpose()?;
        Ok(Self {
            server: server.context("cannot set up the Prometheus client")?,
            headers: settings.prometheus_header.iter().cloned().collect(),
            headers_file: settings.prometheus_headers_file.clone(),
            token_file,
            seconds: settings.prometheus_timeout_seconds,
        })
    }

    /// Whether the settings name one.
    pub fn is_set(&self) -> bool {
        self.server.is_some()
    }

    pub(super) async fn query(&self, query: &str) -> Result<f64, Error> {
        let (url, client) = self.server.as_ref().ok_or(Error::Unconfigured)?;
        let mut headers = self.headers.clone();
        if let Some(path) = &self.headers_file {
            headers.extend(
                http_client::headers_in(path)
                    .map_err(|error| Error::Headers(format!("{error:#}")))?,
            );
        }
        if let Some(path) = &self.token_file {
            headers.insert(AUTHORIZATION, bearer(path)?);
        }
        // The query goes in the body, as one that names thousands of nodes is too long for a URL.
        let form = [("query", query), ("timeout", &self.seconds.to_string())];
        let request = client.post(url.clone()).form(&form).headers(headers);
        let exchange = async {
            let response = request
                .send()
                .await
                .map_err(|error| Error::Unreachable(root_cause(&error.without_url())))?;
            let status = response.status();
            let body = http_client::body(response, LARGEST_ANSWER)
                .await
                .map_err(Error::Unreachable)?;
            answer::read(status, &body.ok_or(Error::Oversized)?)
        };
        timeout(Duration::from_secs(self.seconds), exchange)
            .await
            .unwrap_or(Err(Error::Slow(self.seconds)))
    }
}

/// The token as it is now, without the newline that a file usually ends in.
fn bearer(path: &Path) -> Result<HeaderValue, Error> {
    let token = std::fs::read_to_string(path).map_err(|error| Error::Token(error.to_string()))?;
    let mut header = HeaderValue::try_from(format!("Bearer {}", token.trim()))
        .map_err(|_| Error::Token("it holds more than a token".into()))?;
    header.set_sensitive(true);
    Ok(header)
}
