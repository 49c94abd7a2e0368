//! The sandbox's addresses. One bridge joins the control plane and the nodes, and no route leads out.

use std::net::Ipv4Addr;

/// The control plane's end of the bridge, where the registry listens.
pub const GATEWAY: Ipv4Addr = Ipv4Addr::new(10, 77, 0, 1);
/// It is the `kubernetes` Service's own address, so pods reach it with no kube-proxy.
pub const API_SERVER: Ipv4Addr = Ipv4Addr::new(10, 79, 0, 1);
pub const SERVICES: &str = "10.79.0.0/24";
/// Every address of the cluster.
pub const ALL: &str = "10.76.0.0/14";
/// The names that the registry answers to.
pub const REGISTRIES: [&str; 2] = ["registry.example", "registry.example.com"];
/// Where the first of them is slow, in the benchmark.
pub const SLOW_PORT: u16 = 5000;

pub fn node(index: usize) -> String {
    format!("10.77.0.{}", 10 + index)
}

pub fn pods(index: usize) -> String {
    format!("10.78.{index}.0/24")
}
