//! Traefik, outside the cluster, as both a Gateway and an ingress-nginx.

use std::net::{SocketAddr, TcpStream};

use serde_json::json;

use super::route::install_gateway_api;
use crate::process::Process;
use crate::scenario::Scenario;
use crate::{chart, paths, ports};

pub struct Traefik {
    pub address: SocketAddr,
    _process: Process,
}

impl Traefik {
    /// It follows changes at its default pace, and tries no request twice.
    pub fn start(s: &Scenario) -> Self {
        let (api, address) = (s.api(), ports::free());
        install_gateway_api(api);
        let listener = json!({"name": "web", "protocol": "HTTP", "port": address.port(), "allowedRoutes": {"namespaces": {"from": "Same"}}});
        for object in [
            json!({"apiVersion": "gateway.networking.k8s.io/v1", "kind": "GatewayClass", "metadata": {"name": "traefik"}, "spec": {"controllerName": "traefik.io/gateway-controller"}}),
            json!({"apiVersion": "gateway.networking.k8s.io/v1", "kind": "Gateway", "metadata": {"name": "edge", "namespace": s.namespace}, "spec": {"gatewayClassName": "traefik", "listeners": [listener]}}),
            json!({"apiVersion": "networking.k8s.io/v1", "kind": "IngressClass", "metadata": {"name": "nginx"}, "spec": {"controller": "k8s.io/ingress-nginx"}}),
        ] {
            chart::store(api, &object);
        }
        let mut command = s
            .cluster()
            .command(&paths::node_tool("traefik/bin/traefik"));
        command
            .args([
                "--global.checkNewVersion=false",
                "--global.sendAnonymousUsage=false",
            ])
            .args([
                "--providers.kubernetesGateway",
                "--providers.kubernetesIngressNGINX",
            ])
            .arg("--providers.kubernetesIngressNGINX.proxyNextUpstream=off")
            .arg(format!("--entryPoints.web.address={address}"));
        let mut process = Process::start(&command, &s.cluster().file("traefik.log", ""));
        process.await_ready(|| TcpStream::connect(address).is_ok());
        Self {
            address,
            _process: process,
        }
    }
}
