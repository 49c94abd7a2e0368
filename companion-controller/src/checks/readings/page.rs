//! Reads one metric from a pod's own page. No error has any of the page's text.

use std::sync::LazyLock;

use reqwest::Client;
use tranche_client::metrics_page;
use tranche_planner::checks::readings::series::Reading;
use tranche_planner::checks::readings::source::Metric;
use tranche_planner::objects::ReadablePod;

use crate::http_client::{self, root_cause};

const LARGEST_PAGE: usize = 16 << 20;
/// The most that is kept of a page. Only the lines that have the metric's name are kept.
const MOST_KEPT: usize = 512 << 10;

/// It speaks plain HTTP, so it needs no authorities. A pod is read too rarely for its connection to be worth keeping.
static CLIENT: LazyLock<Result<Client, String>> = LazyLock::new(|| {
    let builder = http_client::builder(None).map_err(|error| error.to_string())?;
    let builder = builder.tls_certs_only([]).pool_max_idle_per_host(0);
    builder.build().map_err(|error| root_cause(&error))
});

pub async fn read(pod: &ReadablePod, metric: &Metric) -> Result<Reading, String> {
    let (address, _) = pod.endpoint(&metric.port)?;
    let unreachable = |error: reqwest::Error| {
        format!(
            "the controller cannot reach its port {}: {}",
            metric.port,
            root_cause(&error.without_url())
        )
    };
    let request = CLIENT
        .as_ref()?
        .get(format!("http://{address}{}", metric.path));
    let request = request.header("accept", "text/plain;version=0.0.4");
    let mut response = request.send().await.map_err(unreachable)?;
    if response.status() != 200 {
        return Err(format!(
            "its {} answered {}",
            metric.path,
            response.status().as_u16()
        ));
    }
    let (mut kept, mut unread, mut size) = (String::new(), Vec::new(), 0);
    while let Some(chunk) = response.chunk().await.map_err(unreachable)? {
        size += chunk.len();
        unread.extend(&chunk);
        let whole = unread
            .iter()
            .rposition(|byte| *byte == b'\n')
            .map_or(0, |end| end + 1);
        let lines = String::from_utf8_lossy(&unread[..whole]);
        kept.extend(
            lines
                .split_inclusive('\n')
                .filter(|line| line.contains(&metric.name)),
        );
        unread.drain(..whole);
        if size > LARGEST_PAGE || kept.len() + unread.len() > MOST_KEPT {
            let (page, own) = (LARGEST_PAGE >> 20, MOST_KEPT >> 10);
            return Err(format!(
                "its page is over {page} MiB, or has over {own} KiB about {}",
                metric.name
            ));
        }
    }
    kept += &String::from_utf8_lossy(&unread);
    metrics_page::sum(&kept, &metric.name, &metric.labels)
}
