//! Asks the endpoint of an HTTP check, with bounds on the time and on the size of its answer.

use std::time::Duration;

use http_body_util::{BodyExt, Limited};
use tokio::time::timeout;
use tranche_planner::checks::answer::CheckResult;
use tranche_planner::checks::http::{self, Call};

use crate::http_client::{post, root_cause};
use crate::settings::CheckSettings;

const REQUEST_TIMEOUT: Duration = Duration::from_secs(10);
const LARGEST_ANSWER: usize = 64 * 1024;

pub async fn call(
    settings: &CheckSettings,
    Call {
        endpoint: name,
        body,
    }: &Call,
) -> Result<CheckResult, String> {
    let known = settings.endpoints.0.iter().find(|it| it.name == *name);
    let endpoint = known.ok_or_else(|| {
        format!("there is no endpoint {name}; add it to the chart value endpoints")
    })?;
    let exchange = async {
        let folder = settings.endpoint_folder.join(name);
        let (head, body) = post(&folder, endpoint.url.as_deref(), body)
            .await?
            .into_parts();
        let body = Limited::new(body, LARGEST_ANSWER).collect().await;
        let body = body.map_err(|error| {
            anyhow::anyhow!("its answer cannot be read: {}", root_cause(&*error))
        })?;
        anyhow::Ok(http::read(head.status.as_u16(), &body.to_bytes()))
    };
    match timeout(REQUEST_TIMEOUT, exchange).await {
        Ok(result) => result.map_err(|error| format!("endpoint {name}: {error:#}")),
        Err(_) => Err(format!(
            "endpoint {name} did not answer in {REQUEST_TIMEOUT:?}"
        )),
    }
}
