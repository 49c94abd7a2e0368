//! Posting to a webhook, with bounds on the time and on the attempts. Its URL is a secret, and is in no
//! error or log.

use std::path::Path;
use std::time::Duration;

use anyhow::Context as _;
use http::header::{CONTENT_TYPE, USER_AGENT};
use http::{Request, StatusCode, Uri};
use hyper_util::client::legacy::Client;
use hyper_util::rt::TokioExecutor;
use kube::Config;
use kube::client::ConfigExt;
use serde_json::Value;
use tokio::time::{sleep, timeout};
use tracing::warn;

use crate::http_client::{authorities, root_cause};
use crate::metrics::METRICS;
use crate::settings::NoticeSettings;

const PATIENCE: Duration = Duration::from_secs(10);
const LONGEST_WAIT: Duration = Duration::from_secs(300);

/// Tries until the webhook has taken `body`. Else it says why the last attempt failed.
pub async fn deliver(settings: &NoticeSettings, name: &str, body: &Value) -> Result<(), String> {
    let folder = settings.webhook_folder.join(name);
    let (mut attempts, mut wait) = (1, Duration::from_secs(1));
    loop {
        let (why, may_pass) = match timeout(PATIENCE, post(&folder, body)).await {
            Ok(Ok(status)) if status.is_success() => {
                count("ok");
                return Ok(());
            }
            Ok(Ok(status)) => (format!("it answered {status}"), may_pass(status)),
            Ok(Err(error)) => (format!("{error:#}"), true),
            Err(_) => (format!("it did not answer in {PATIENCE:?}"), true),
        };
        warn!(
            webhook = name,
            attempts,
            error = why,
            "cannot send a notice"
        );
        if !may_pass || attempts >= settings.notice_attempts {
            count("dropped");
            return Err(format!("{why}, at attempt {attempts}"));
        }
        count("retried");
        sleep(wait).await;
        (attempts, wait) = (attempts + 1, LONGEST_WAIT.min(2 * wait));
    }
}

fn count(result: &'static str) {
    METRICS.notices.get_or_create(&[("result", result)]).inc();
}

fn may_pass(status: StatusCode) -> bool {
    status.is_server_error()
        || [StatusCode::REQUEST_TIMEOUT, StatusCode::TOO_MANY_REQUESTS].contains(&status)
}

/// The Secret is read each time, so that it can be made or changed later. No redirect is followed.
async fn post(folder: &Path, body: &Value) -> anyhow::Result<StatusCode> {
    let url = std::fs::read_to_string(folder.join("url"))
        .context("cannot read the key url of its Secret")?;
    let url: Uri = url.trim().parse().context("its Secret holds no URL")?;
    let (mut config, ca) = (Config::new(url.clone()), folder.join("ca.crt"));
    config.root_cert = ca.exists().then(|| authorities(&ca)).transpose()?;
    // `kube`'s own client would put the URL in its trace.
    let client = Client::builder(TokioExecutor::new()).build(config.rustls_https_connector()?);
    let request = Request::post(url)
        .header(CONTENT_TYPE, "application/json")
        .header(USER_AGENT, "tranche");
    let response = client.request(request.body(body.to_string())?).await;
    Ok(response
        .map_err(|error| anyhow::anyhow!("it is unreachable: {}", root_cause(&error)))?
        .status())
}
