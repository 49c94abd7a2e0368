//! What the chart renders, and its installation.

use serde_json::{Value, json};

use crate::api::{Api, code, condition, path_of, text};
use crate::control_plane::ControlPlane;
use crate::{paths, process, wait};

pub const NAMESPACE: &str = "tranche-system";

pub struct Chart(Vec<Value>);

impl Chart {
    /// Renders the chart with `values`, each as `helm --set` takes it.
    pub fn render(plane: &ControlPlane, values: &[&str]) -> Self {
        let version = plane
            .api
            .get("/version")
            .expect("read the server's version");
        let mut helm = plane.command(&paths::tool("helm"));
        helm.args([
            "template",
            "tranche",
            "--include-crds",
            "--namespace",
            NAMESPACE,
        ])
        .arg(paths::repository("charts/tranche"))
        .arg(format!(
            "--set=policy.module=file://{}",
            paths::module().display()
        ))
        .arg(format!(
            "--kube-version={}.{}",
            text(&version["major"]),
            text(&version["minor"]).trim_end_matches('+')
        ))
        // On a busy machine, the default would let pods past the pod policy.
        .arg("--set=pinStable.timeoutSeconds=30")
        .args(values.iter().map(|value| format!("--set={value}")));
        let yaml = process::run(&mut helm).expect("render the chart");
        Self(serde_saphyr::from_multiple(&yaml).expect("read the rendered chart"))
    }

    pub fn of_kind<'a>(&'a self, kind: &'a str) -> impl Iterator<Item = &'a Value> {
        self.0.iter().filter(move |object| object["kind"] == kind)
    }

    pub fn policies(&self) -> Vec<Value> {
        self.of_kind("ClusterAdmissionPolicy").cloned().collect()
    }

    /// Stores every object. The Deployment's pod stays Pending, as no kubelet serves its namespace.
    pub fn install(&self, api: &Api) {
        store(
            api,
            &json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": NAMESPACE}}),
        );
        self.0.iter().for_each(|object| store(api, object));
    }
}

/// Applies an object, and for a CRD waits until it is served.
pub fn store(api: &Api, object: &Value) {
    let path = path_of(api, object);
    // An API server that has just started can time out on its first write of a custom resource.
    wait::value(&path, || match api.apply(&path, object) {
        Err(error) if code(&error) == Some(504) => None,
        outcome => Some(outcome.expect(&path)),
    });
    if object["kind"] == "CustomResourceDefinition" {
        wait::until(&path, || {
            api.get(&path)
                .is_ok_and(|crd| condition(&crd, "Established")["status"] == "True")
        });
    }
}
