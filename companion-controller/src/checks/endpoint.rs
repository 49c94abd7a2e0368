//! Asks the endpoint of an HTTP check, with bounds on the time and on the size of its answer.

use std::time::Duration;

use tokio::time::timeout;
use tranche_planner::checks::answer::CheckResult;
use tranche_planner::checks::http::{self, Call};

use crate::http_client;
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
        let response = http_client::post(&folder, endpoint.url.as_deref(), body).await?;
        let status = response.status().as_u16();
        match http_client::body(response, LARGEST_ANSWER).await {
            Ok(Some(body)) => anyhow::Ok(http::read(status, &body)),
            Ok(None) => anyhow::bail!(
                "its answer cannot be read: it is over the limit of {} KiB",
                LARGEST_ANSWER / 1024
            ),
            Err(why) => anyhow::bail!("its answer cannot be read: {why}"),
        }
    };
    match timeout(REQUEST_TIMEOUT, exchange).await {
        Ok(result) => result.map_err(|error| format!("endpoint {name}: {error:#}")),
        Err(_) => Err(format!(
            "endpoint {name} did not answer in {REQUEST_TIMEOUT:?}"
        )),
    }
}
