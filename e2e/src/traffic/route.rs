//! A workload's Service, and the routes that lead to it.

use serde_json::{Value, json};

use crate::api::Api;
use crate::chart;

pub const HOST: &str = "agent.example";

pub const PORT: u16 = 9879;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Route {
    Gateway,
    Ingress,
}

pub fn service() -> Value {
    json!({"apiVersion": "v1", "kind": "Service", "metadata": {"name": "agent"}, "spec": {
        "selector": {"app.kubernetes.io/name": "agent"},
        "ports": [{"name": "http", "port": 80, "targetPort": PORT}],
    }})
}

impl Route {
    /// The route `agent`, which leads to the Service of that name.
    pub fn manifest(self) -> Value {
        match self {
            Self::Gateway => {
                json!({"apiVersion": "gateway.networking.k8s.io/v1", "kind": "HTTPRoute", "metadata": {"name": "agent"}, "spec": {
                    "parentRefs": [{"name": "edge"}],
                    "hostnames": [HOST],
                    "rules": [{"backendRefs": [{"name": "agent", "port": 80}]}],
                }})
            }
            Self::Ingress => {
                json!({"apiVersion": "networking.k8s.io/v1", "kind": "Ingress", "metadata": {"name": "agent"}, "spec": {
                    "ingressClassName": "nginx",
                    "rules": [{"host": HOST, "http": {"paths": [
                        {"path": "/", "pathType": "Prefix", "backend": {"service": {"name": "agent", "port": {"number": 80}}}},
                    ]}}],
                }})
            }
        }
    }

    /// The entry of `trafficRoutings` for it.
    pub fn routing(self) -> Value {
        match self {
            Self::Gateway => json!({"service": "agent", "gateway": {"httpRouteName": "agent"}}),
            Self::Ingress => json!({"service": "agent", "ingress": {"name": "agent"}}),
        }
    }

    /// Its API group's path, and its resource.
    pub fn resource(self) -> (&'static str, &'static str) {
        match self {
            Self::Gateway => ("/apis/gateway.networking.k8s.io/v1", "httproutes"),
            Self::Ingress => ("/apis/networking.k8s.io/v1", "ingresses"),
        }
    }
}

/// Serves the kinds of the Gateway API that Traefik watches. Only an HTTPRoute has a schema. `GATEWAY_API_CRDS` may name
/// a file with the real CRDs to serve instead.
pub(crate) fn install_gateway_api(api: &Api) {
    if let Some(file) = std::env::var_os("GATEWAY_API_CRDS") {
        let text = std::fs::read_to_string(file).expect("read GATEWAY_API_CRDS");
        let crds: Vec<Value> = serde_saphyr::from_multiple(&text).expect("read the CRDs");
        return crds.iter().for_each(|crd| chart::store(api, crd));
    }
    let any = json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true});
    let route: Value = serde_saphyr::from_str(include_str!("../../fixtures/http-route.yaml"))
        .expect("read the HTTPRoute's schema");
    for (kind, plural, version, spec) in [
        ("HTTPRoute", "httproutes", "v1", &route),
        ("GatewayClass", "gatewayclasses", "v1", &any),
        ("Gateway", "gateways", "v1", &any),
        ("GRPCRoute", "grpcroutes", "v1", &any),
        ("TLSRoute", "tlsroutes", "v1", &any),
        ("BackendTLSPolicy", "backendtlspolicies", "v1", &any),
        ("ReferenceGrant", "referencegrants", "v1beta1", &any),
    ] {
        let schema = json!({"openAPIV3Schema": {"type": "object", "properties": {"spec": spec, "status": any}}});
        chart::store(
            api,
            &json!({
                "apiVersion": "apiextensions.k8s.io/v1",
                "kind": "CustomResourceDefinition",
                "metadata": {"name": format!("{plural}.gateway.networking.k8s.io"), "annotations": {"api-approved.kubernetes.io": "unapproved, for tests"}},
                "spec": {
                    "group": "gateway.networking.k8s.io",
                    "scope": if kind == "GatewayClass" { "Cluster" } else { "Namespaced" },
                    "names": {"kind": kind, "plural": plural},
                    "versions": [{"name": version, "served": true, "storage": true, "subresources": {"status": {}}, "schema": schema}],
                },
            }),
        );
    }
}
