//! The settings of a node's programs, with all that would touch the machine turned off.

use std::path::Path;

use serde_json::{Value, json};

use super::images;
use crate::{network, paths};

pub const SOCKET: &str = "/run/containerd/containerd.sock";
pub const CNI_FOLDER: &str = "/var/lib/cni/net.d";

pub fn kubelet() -> Value {
    json!({
        "apiVersion": "kubelet.config.k8s.io/v1beta1",
        "kind": "KubeletConfiguration",
        "containerRuntimeEndpoint": format!("unix://{SOCKET}"),
        // Only the sandbox can reach it.
        "authentication": {"anonymous": {"enabled": true}, "webhook": {"enabled": false}},
        "authorization": {"mode": "AlwaysAllow"},
        "cgroupsPerQOS": false,
        "enforceNodeAllocatable": [],
        "protectKernelDefaults": true,
        "oomScoreAdj": 0,
        "maxOpenFiles": 20000,
        "failSwapOn": false,
        "makeIPTablesUtilChains": false,
        "resolvConf": "",
        "clusterDNS": [network::API_SERVER],
        "volumePluginDir": "/var/lib/kubelet/volumeplugins",
        "imageGCHighThresholdPercent": 100,
        "evictionHard": {"memory.available": "1Mi"},
    })
}

pub fn containerd(registries: &Path) -> String {
    let plugins = paths::node_tool("usr/lib/cni");
    let runtime = paths::repository("e2e/src/real/crun.sh");
    let pause = images::PAUSE;
    format!(
        r#"version = 2
disabled_plugins = [
  "io.containerd.monitor.v1.cgroups", "io.containerd.internal.v1.opt",
  "io.containerd.snapshotter.v1.aufs", "io.containerd.snapshotter.v1.btrfs",
  "io.containerd.snapshotter.v1.devmapper", "io.containerd.snapshotter.v1.zfs",
]
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "{pause}"
disable_cgroup = true
disable_apparmor = true
restrict_oom_score_adj = true
cni = {{bin_dir = {plugins:?}, conf_dir = "{CNI_FOLDER}"}}
registry = {{config_path = {registries:?}}}
[plugins."io.containerd.grpc.v1.cri".containerd.runtimes.runc]
runtime_type = "io.containerd.runc.v2"
options = {{BinaryName = {runtime:?}}}
"#
    )
}

/// containerd's `hosts.toml` for a registry without TLS.
pub fn registry(host: &str) -> String {
    format!("server = \"http://{host}\"\n[host.\"http://{host}\"]\n")
}

pub fn cni(index: usize) -> Value {
    json!({"cniVersion": "1.0.0", "name": "pods", "plugins": [{
        "type": "bridge",
        "bridge": "cni0",
        "isGateway": true,
        "ipam": {"type": "host-local", "subnet": network::pods(index), "routes": [{"dst": network::ALL}]},
    }]})
}
