//! Posting to a webhook, with bounds on the time and on the attempts. Its URL is a secret, and is in no
//! error or log.

use std::time::Duration;

use http::StatusCode;
use serde_json::Value;
use tokio::time::{sleep, timeout};
use tracing::warn;

use crate::http_client::{post, retry_after};
use crate::metrics::METRICS;
use crate::settings::NoticeSettings;

const ATTEMPT_TIMEOUT: Duration = Duration::from_secs(10);
const LONGEST_WAIT: Duration = Duration::from_secs(300);
/// The most of a `Retry-After` that is heeded.
const LONGEST_ASKED_WAIT: Duration = Duration::from_secs(3600);

/// Tries until the webhook has taken `body`. Else it says why the last attempt failed.
pub async fn deliver(settings: &NoticeSettings, name: &str, body: &Value) -> Result<(), String> {
    let folder = settings.webhook_folder.join(name);
    let (mut attempts, mut wait) = (1, Duration::from_secs(1));
    loop {
        let (why, may_pass) = match timeout(ATTEMPT_TIMEOUT, post(&folder, None, body)).await {
            Ok(Ok(reply)) if reply.status().is_success() => {
                count("ok");
                return Ok(());
            }
            Ok(Ok(reply)) => {
                wait = wait.max(
                    retry_after(&reply)
                        .unwrap_or_default()
                        .min(LONGEST_ASKED_WAIT),
                );
                (
                    format!("it answered {}", reply.status()),
                    may_pass(reply.status()),
                )
            }
            Ok(Err(error)) => (format!("{error:#}"), true),
            Err(_) => (format!("it did not answer in {ATTEMPT_TIMEOUT:?}"), true),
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
