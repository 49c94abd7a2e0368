//! What checks ask: a real Prometheus, and a mock for what the real one cannot be made to do.

pub mod mock;

use std::net::{SocketAddr, TcpStream};
use std::process::Command;
use std::sync::{Arc, Mutex};

use http::{Request, Response};
use serde_json::{Value, json};

use crate::process::Process;
use crate::runtime::block_on;
use crate::scratch::Scratch;
use crate::server::Server;
use crate::{paths, ports, wait};

/// A real Prometheus, and the endpoint that it scrapes. Dropping it takes both down.
pub struct Prometheus {
    address: SocketAddr,
    metrics: Arc<Mutex<String>>,
    _process: Process,
    _endpoint: Server,
    _scratch: Scratch,
}

impl Prometheus {
    pub fn start() -> Self {
        Self::scraping(&[])
    }

    /// One that scrapes these too.
    pub fn scraping(others: &[SocketAddr]) -> Self {
        let (address, target, scratch) = (ports::free(), ports::free(), Scratch::new());
        let metrics = Arc::<Mutex<String>>::default();
        let page = metrics.clone();
        let endpoint = Server::start(target, None, move |_| {
            std::future::ready(Ok(Response::new(page.lock().unwrap().clone())))
        });
        let targets = [&[target], others].concat();
        let job = json!({"job_name": "agents", "scrape_interval": "1s", "static_configs": [{"targets": targets}]});
        scratch.write(
            "prometheus.yml",
            json!({"scrape_configs": [job]}).to_string(),
        );
        let mut command = Command::new(paths::tool("prometheus"));
        command.arg(format!("--web.listen-address={address}"));
        let mut process = Process::start(&command, &scratch.path("prometheus.log"));
        process.await_ready(|| TcpStream::connect(address).is_ok());
        Self {
            address,
            metrics,
            _process: process,
            _endpoint: endpoint.expect("serve metrics"),
            _scratch: scratch,
        }
    }

    pub fn url(&self) -> String {
        format!("http://{}", self.address)
    }

    /// Makes these the values of `agent_errors`, by node, and waits until they have been scraped.
    pub fn report_errors(&self, errors: &[(&str, u32)]) {
        let lines = errors
            .iter()
            .map(|(node, count)| format!("agent_errors{{node=\"{node}\"}} {count}\n"));
        self.report(lines);
    }

    /// Likewise for any samples, each a line of the text format.
    pub fn report(&self, lines: impl Iterator<Item = String>) {
        let edition = fastrand::u32(..);
        *self.metrics.lock().unwrap() = lines.chain([format!("edition {edition}\n")]).collect();
        wait::until("Prometheus to scrape", || {
            self.latest("edition") == Some(edition.to_string())
        });
    }

    fn latest(&self, metric: &str) -> Option<String> {
        let series = self.query(metric).ok()?;
        series.first()?["value"][1].as_str().map(Into::into)
    }

    /// The series that an expression gives now.
    pub fn query(&self, expression: &str) -> anyhow::Result<Vec<Value>> {
        let encoded: String = expression
            .bytes()
            .map(|byte| format!("%{byte:02X}"))
            .collect();
        let request = Request::get(format!("/api/v1/query?query={encoded}")).body(vec![])?;
        let config = kube::Config::new(self.url().parse()?);
        let answer: Value =
            block_on(async { kube::Client::try_from(config)?.request(request).await })?;
        Ok(crate::api::items(&answer["data"]["result"]).to_vec())
    }
}
