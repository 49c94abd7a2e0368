//! One instant query, with bounds on its time and size.

mod answer;
mod error;
mod service;

use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::time::Duration;

use anyhow::Context as _;
use http::header::{AUTHORIZATION, CONTENT_TYPE, HOST};
use http::{HeaderValue, Request, Uri};
use http_body_util::{BodyExt, LengthLimitError, Limited};
use kube::{Client, Config};
use tokio::time::timeout;

pub use self::error::Error;
use self::error::LARGEST_ANSWER;
use crate::http_client::{authorities, root_cause};
use crate::settings::PrometheusSettings;

pub struct Prometheus {
    server: Option<Server>,
    token_file: Option<PathBuf>,
    seconds: u64,
}

struct Server {
    config: Config,
    /// `kube`'s client is an HTTP client with a base URL and a CA, and follows no redirect.
    /// This one carries none of the cluster's credentials.
    client: Client,
    /// The cluster, if the URL's host is to be looked up there.
    cluster: Option<Client>,
    /// The Service's last known address, and a client for it.
    located: Mutex<Option<(String, Client)>>,
}

impl Server {
    async fn client(&self) -> anyhow::Result<Client> {
        let url = &self.config.cluster_url;
        let (Some(cluster), Some(authority)) = (&self.cluster, url.authority()) else {
            return Ok(self.client.clone());
        };
        let Some(address) = service::locate(cluster, authority.host()).await? else {
            return Ok(self.client.clone());
        };
        let mut located = self.located.lock().unwrap_or_else(|held| held.into_inner());
        if let Some((_, client)) = located.as_ref().filter(|(known, _)| *known == address) {
            return Ok(client.clone());
        }
        let host = if address.contains(':') {
            format!("[{address}]")
        } else {
            address.clone()
        };
        let port = authority
            .port()
            .map(|port| format!(":{port}"))
            .unwrap_or_default();
        let mut parts = url.clone().into_parts();
        parts.authority = Some(format!("{host}{port}").parse()?);
        let mut config = self.config.clone();
        config.cluster_url = Uri::from_parts(parts)?;
        config.tls_server_name = Some(authority.host().into());
        config.headers.push((HOST, authority.as_str().parse()?));
        Ok(located.insert((address, config.try_into()?)).1.clone())
    }
}

impl Prometheus {
    /// Whether the settings name one.
    pub fn is_set(&self) -> bool {
        self.server.is_some()
    }

    pub fn new(settings: &PrometheusSettings, cluster: &Client) -> anyhow::Result<Self> {
        let connect = |url| {
            let mut config = Config::new(url);
            config.default_retry = false;
            config.headers = settings.prometheus_header.clone();
            if let Some(path) = &settings.prometheus_ca_file {
                config.root_cert = Some(authorities(path)?);
            }
            anyhow::Ok(Server {
                client: config.clone().try_into()?,
                config,
                cluster: settings.prometheus_find_service.then(|| cluster.clone()),
                located: Mutex::default(),
            })
        };
        let server = settings
            .prometheus_url
            .clone()
            .map(connect)
            .transpose()
            .context("cannot set up the Prometheus client")?;
        let token_file = settings.prometheus_token_file.clone();
        token_file.as_deref().map(bearer).transpose()?;
        Ok(Self {
            server,
            token_file,
            seconds: settings.prometheus_timeout_seconds,
        })
    }

    pub async fn query(&self, query: &str) -> Result<f64, Error> {
        let server = self.server.as_ref().ok_or(Error::Unconfigured)?;
        // In the body, as a query that names thousands of nodes is too long for a URL.
        let form = form_urlencoded::Serializer::new(String::new())
            .append_pair("query", query)
            .append_pair("timeout", &self.seconds.to_string())
            .finish();
        let exchange = async {
            let mut request = Request::post("/api/v1/query")
                .header(CONTENT_TYPE, "application/x-www-form-urlencoded");
            if let Some(path) = &self.token_file {
                request = request.header(AUTHORIZATION, bearer(path)?);
            }
            let request = request
                .body(form.into_bytes().into())
                .map_err(|error| unreachable(&error))?;
            let client = server
                .client()
                .await
                .map_err(|error| unreachable(&*error))?;
            let (head, body) = client
                .send(request)
                .await
                .map_err(|error| unreachable(&error))?
                .into_parts();
            match Limited::new(body, LARGEST_ANSWER).collect().await {
                Ok(body) => answer::read(head.status, &body.to_bytes()),
                Err(error) if error.is::<LengthLimitError>() => Err(Error::Oversized),
                Err(error) => Err(unreachable(&*error)),
            }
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

fn unreachable(error: &dyn std::error::Error) -> Error {
    Error::Unreachable(root_cause(error))
}
