//! Reads the one number out of a query's answer.

use http::StatusCode;
use serde::Deserialize;
use tranche_protocol::text::excerpt;

use super::error::Error;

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

pub fn read(status: StatusCode, body: &[u8]) -> Result<f64, Error> {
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
