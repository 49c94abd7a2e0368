//! One instant query, with bounds on its time and size.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Context as _;
use http::header::{AUTHORIZATION, CONTENT_TYPE};
use http::{HeaderValue, Request, StatusCode};
use http_body_util::{BodyExt, LengthLimitError, Limited};
use kube::{Client, Config};
use serde::Deserialize;
use tokio::time::timeout;
use tranche_rollout::cluster::excerpt;

use crate::settings::PrometheusSettings;

/// One series is a few hundred bytes.
const LARGEST_ANSWER: usize = 256 * 1024;

/// Why a query gave no number.
#[derive(Debug, PartialEq, thiserror::Error)]
pub enum Error {
    #[error("the controller has no Prometheus address (TRANCHE_PROMETHEUS_URL)")]
    Unconfigured,
    #[error("the Prometheus token file is unusable: {0}")]
    Token(String),
    #[error("Prometheus is unreachable: {0}")]
    Unreachable(String),
    #[error("Prometheus timed out after {0}s")]
    Slow(u64),
    #[error("the answer is too large: over {} KiB", LARGEST_ANSWER / 1024)]
    Oversized,
    #[error("Prometheus answered {0}: {1}")]
    Refused(StatusCode, String),
    #[error("the answer is not a number or an instant vector")]
    Malformed,
    #[error("the answer may rest on partial data: {0}")]
    Partial(String),
    #[error("the answer is empty")]
    Empty,
    #[error("the answer has several series; aggregate it to one")]
    Several,
}

pub struct Prometheus {
    /// `kube`'s client is an HTTP client with a base URL and a CA, and follows no redirect.
    /// This one carries none of the cluster's credentials.
    client: Option<Client>,
    token_file: Option<PathBuf>,
    seconds: u64,
}

impl Prometheus {
    pub fn new(settings: &PrometheusSettings) -> anyhow::Result<Self> {
        let connect = |url| {
            let mut config = Config::new(url);
            config.default_retry = false;
            if let Some(path) = &settings.prometheus_ca_file {
                let text = std::fs::read(path)
                    .with_context(|| format!("cannot read {}", path.display()))?;
                let certificates: Vec<_> = pem::parse_many(text)?
                    .into_iter()
                    .map(pem::Pem::into_contents)
                    .collect();
                anyhow::ensure!(
                    !certificates.is_empty(),
                    "{} holds no certificate",
                    path.display()
                );
                config.root_cert = Some(certificates);
            }
            Ok(Client::try_from(config)?)
        };
        let client = settings
            .prometheus_url
            .clone()
            .map(connect)
            .transpose()
            .context("cannot set up the Prometheus client")?;
        let token_file = settings.prometheus_token_file.clone();
        token_file.as_deref().map(bearer).transpose()?;
        Ok(Self {
            client,
            token_file,
            seconds: settings.prometheus_timeout_seconds,
        })
    }

    pub async fn query(&self, query: &str) -> Result<f64, Error> {
        let client = self.client.as_ref().ok_or(Error::Unconfigured)?;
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
            let (head, body) = client
                .send(request)
                .await
                .map_err(|error| unreachable(&error))?
                .into_parts();
            match Limited::new(body, LARGEST_ANSWER).collect().await {
                Ok(body) => read(head.status, &body.to_bytes()),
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

/// Only the innermost error tells a refused connection from a bad name or certificate.
fn unreachable(mut error: &dyn std::error::Error) -> Error {
    while let Some(source) = error.source() {
        error = source;
    }
    Error::Unreachable(excerpt(&error.to_string()))
}

#[derive(Default, Deserialize)]
struct Answer {
    data: Option<Data>,
    error: Option<String>,
    /// Where Prometheus and Thanos tell of a store that did not answer, in no fixed words.
    warnings: Option<Vec<String>>,
    /// How a VictoriaMetrics cluster does.
    #[serde(rename = "isPartial")]
    is_partial: Option<bool>,
}

impl Answer {
    /// Why the number may leave some series out. Any warning but a hint counts: those of PromQL
    /// itself mostly say that samples were dropped.
    fn partial_because(&self) -> Option<&str> {
        let mut warnings = self.warnings.iter().flatten().map(String::as_str);
        let flagged = self.is_partial == Some(true);
        warnings
            .find(|warning| !is_hint(warning))
            .or(flagged.then_some("isPartial is true"))
    }
}

/// Prometheus lists hints under `infos`, but its older versions and Thanos mix them with the warnings.
/// Thanos puts its own words before one that it passes on from another querier.
fn is_hint(warning: &str) -> bool {
    warning.starts_with("PromQL info: ") || warning.contains("): PromQL info: ")
}

#[derive(Deserialize)]
#[serde(tag = "resultType", content = "result", rename_all = "lowercase")]
enum Data {
    Scalar(Point),
    Vector(Vec<Series>),
}

#[derive(Deserialize)]
struct Series {
    value: Point,
}

type Point = (serde::de::IgnoredAny, String);

fn read(status: StatusCode, body: &[u8]) -> Result<f64, Error> {
    let answer: Answer = serde_json::from_slice(body).unwrap_or_default();
    if !status.is_success() {
        return Err(Error::Refused(
            status,
            excerpt(answer.error.as_deref().unwrap_or("no reason given")),
        ));
    }
    if let Some(reason) = answer.partial_because() {
        return Err(Error::Partial(excerpt(reason)));
    }
    let number = |(_, text): &Point| text.parse().map_err(|_| Error::Malformed);
    match answer.data.ok_or(Error::Malformed)? {
        Data::Scalar(point) => number(&point),
        Data::Vector(series) => match series.as_slice() {
            [] => Err(Error::Empty),
            [only] => number(&only.value),
            _ => Err(Error::Several),
        },
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn answer(kind: &str, result: &str) -> Result<f64, Error> {
        let body =
            format!(r#"{{"status":"success","data":{{"resultType":"{kind}","result":{result}}}}}"#);
        read(StatusCode::OK, body.as_bytes())
    }

    #[test]
    fn a_warning_of_partial_data_is_an_error_and_a_hint_is_not() {
        let hint = "PromQL info: metric might not be a counter, name does not end in _total";
        let relayed = format!("remote query warning (querier:10901): {hint}");
        let store = "receive series from Addr: store:10901: rpc error: code = Unavailable";
        let dropped = "PromQL warning: encountered a mix of histograms and floats for aggregation";
        for (mut body, partial) in [
            (json!({"warnings": null, "isPartial": false}), None),
            (json!({"warnings": []}), None),
            (json!({"infos": [hint]}), None),
            (json!({"warnings": [hint, relayed]}), None),
            (json!({"warnings": [store]}), Some(store)),
            (json!({"warnings": [hint, store]}), Some(store)),
            (json!({"warnings": [dropped]}), Some(dropped)),
            (json!({"isPartial": true}), Some("isPartial is true")),
        ] {
            body["data"] = json!({"resultType": "scalar", "result": [1, "0"]});
            let expected = partial.map_or(Ok(0.0), |reason| Err(Error::Partial(reason.into())));
            let answer = read(StatusCode::OK, body.to_string().as_bytes());
            assert_eq!(answer, expected, "{body}");
        }
    }

    #[test]
    fn only_a_single_number_is_an_answer() {
        assert_eq!(answer("scalar", r#"[1.5,"2e-3"]"#), Ok(0.002));
        assert_eq!(
            answer("vector", r#"[{"metric":{},"value":[1,"+Inf"]}]"#),
            Ok(f64::INFINITY)
        );
        assert_eq!(answer("vector", "[]"), Err(Error::Empty));
        assert_eq!(
            answer("vector", r#"[{"value":[1,"0"]},{"value":[1,"0"]}]"#),
            Err(Error::Several)
        );
        assert_eq!(
            answer("matrix", r#"[{"values":[[1,"0"]]}]"#),
            Err(Error::Malformed)
        );
        assert_eq!(
            read(StatusCode::OK, b"<html>sign in</html>"),
            Err(Error::Malformed)
        );
    }
}
