//! An installation to upgrade from, which needs no earlier source.
//!
//! It is today's chart, image and module under the version number [`VERSION`], with that version's
//! default values. So it shows what Helm and the kubelets do in an upgrade, and nothing of what an
//! earlier controller stores. The recordings in `e2e/fixtures/` show that.

use std::fs;

use serde_json::{Value, json};

use super::images;
use crate::cluster::Cluster;
use crate::manifests::merged;
use crate::paths;
use crate::terminal::quoted;

pub const VERSION: &str = "0.1.0";

/// Pushes the image and the module under [`VERSION`], and installs the chart as that version.
pub fn install(cluster: &Cluster) {
    images::push_product(cluster.plane(), VERSION);
    let chart = cluster.plane().scratch.path("earlier-chart");
    let copy = format!("'{}'", chart.display());
    cluster
        .sh(&format!("cp -R {} {copy}", quoted("charts/tranche")))
        .ok();
    let off = json!({"enabled": false});
    for (file, patch) in [
        (
            "Chart.yaml",
            json!({"version": VERSION, "appVersion": VERSION}),
        ),
        (
            "values.yaml",
            json!({"pinStable": off, "stageConfig": off, "jobs": off, "policy": {"refuseUnheld": false}}),
        ),
    ] {
        let yaml = fs::read_to_string(paths::repository("charts/tranche").join(file)).expect(file);
        let today: Value = serde_saphyr::from_str(&yaml).expect(file);
        fs::write(chart.join(file), merged(today, patch).to_string()).expect(file);
    }
    cluster.helm_install_from(&copy, VERSION, &[]);
}
