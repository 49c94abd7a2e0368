//! Figures, as table rows and as a plot.

use std::fmt;

use serde::{Deserialize, Serialize};

pub const RATIO: &str = "×";

/// What one case gives.
#[derive(Serialize, Deserialize)]
pub enum Measured {
    /// Rows of the table that the cases share.
    Figures(Vec<Figure>),
    /// A Markdown table of its own.
    Table(String),
}

impl From<Vec<Figure>> for Measured {
    fn from(figures: Vec<Figure>) -> Self {
        Self::Figures(figures)
    }
}

#[derive(Serialize, Deserialize)]
pub struct Figure {
    pub name: String,
    pub samples: Vec<f64>,
    pub unit: String,
    pub target: Option<f64>,
    pub detail: String,
    /// A table that shows where the time went, if there is one.
    pub profile: String,
}

pub fn median(samples: &[f64]) -> f64 {
    let mut sorted = samples.to_vec();
    sorted.sort_by(f64::total_cmp);
    f64::midpoint(sorted[(sorted.len() - 1) / 2], sorted[sorted.len() / 2])
}

impl Figure {
    pub fn new(name: &str, samples: Vec<f64>, unit: &str, target: Option<f64>) -> Self {
        Self {
            name: name.into(),
            samples,
            unit: unit.into(),
            target,
            detail: String::new(),
            profile: String::new(),
        }
    }

    /// Each measurement over the baseline that was taken beside it.
    pub fn ratio(
        name: &str,
        measured: &[f64],
        baseline: &[f64],
        unit: &str,
        target: impl Into<Option<f64>>,
    ) -> Self {
        let ratios = measured
            .iter()
            .zip(baseline)
            .map(|(measured, baseline)| measured / baseline)
            .collect();
        let detail = format!(
            "{:.2} against {:.2} {unit}",
            median(measured),
            median(baseline)
        );
        Self {
            detail,
            ..Self::new(name, ratios, RATIO, target.into())
        }
    }

    fn range(&self) -> (f64, f64) {
        self.samples
            .iter()
            .fold((f64::MAX, f64::MIN), |(low, high), sample| {
                (low.min(*sample), high.max(*sample))
            })
    }
}

impl fmt::Display for Figure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (median, (low, high), unit) = (median(&self.samples), self.range(), &self.unit);
        let digits = if median < 10.0 { 2 } else { 0 };
        let target = self
            .target
            .map(|target| {
                format!(
                    "{target}{unit}{}",
                    if median > target { ", missed" } else { "" }
                )
            })
            .unwrap_or_default();
        write!(
            f,
            "| {} | {median:.digits$}{unit} | {low:.digits$} to {high:.digits$} | {target} | {} |",
            self.name, self.detail
        )
    }
}

/// One bar per ratio, with its range as a line and its target as a tick.
pub fn plot(figures: &[Figure]) -> String {
    let ratios: Vec<_> = figures
        .iter()
        // Growth with ten times the work would flatten the other bars.
        .filter(|figure| figure.unit == RATIO && figure.target.is_none_or(|it| it < 10.0))
        .collect();
    let widest = ratios
        .iter()
        .map(|figure| figure.range().1)
        .fold(1.6, f64::max);
    let (x, height) = (
        |ratio: f64| 430.0 + ratio / widest * 300.0,
        30 * ratios.len() + 44,
    );
    let mut svg = format!(
        r##"<svg xmlns="http://www.w3.org/2000/svg" width="790" height="{height}" font-family="sans-serif" font-size="13"><rect width="100%" height="100%" fill="#fff"/>"##
    );
    for (index, figure) in ratios.iter().enumerate() {
        let (y, median, (low, high)) = (30 * index + 22, median(&figure.samples), figure.range());
        svg += &format!(
            "\n<text x=\"422\" y=\"{}\" text-anchor=\"end\">{}</text><path d=\"M430 {y}H{:.0}\" stroke=\"#8db4dd\" stroke-width=\"18\"/><path d=\"M{:.0} {y}H{:.0}\" stroke=\"#000\" stroke-width=\"2\"/><path d=\"M{:.0} {}v{}\" stroke=\"#c22\" stroke-width=\"2\"/><text x=\"742\" y=\"{0}\">{median:.2}×</text>",
            y + 4,
            figure.name,
            x(median),
            x(low),
            x(high),
            x(figure.target.unwrap_or(1.0)),
            y - 12,
            figure.target.map_or(0, |_| 24),
        );
    }
    svg + &format!(
        "\n<path d=\"M{:.0} 6V{}\" stroke=\"#555\" stroke-dasharray=\"3\"/><text x=\"395\" y=\"{}\" text-anchor=\"middle\">Bar: median. Black: range. Dashed: the baseline. Red: the target. Shorter is better.</text></svg>\n",
        x(1.0),
        height - 34,
        height - 12
    )
}
