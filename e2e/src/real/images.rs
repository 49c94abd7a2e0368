//! What the real nodes' registry holds.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::{Value, json};

use super::sandbox::SYSTEM_PATH;
use crate::control_plane::ControlPlane;
use crate::manifests::{APP, PROBE};
use crate::manifests::{V1, V2, V3};
use crate::{paths, process};

/// It exits at once.
pub const CRASHING: &str = "registry.example/agent:crashing";
/// It turns ready, and exits after 30 s.
pub const CRASHING_LATE: &str = "registry.example/agent:crashing-late";
/// It is ready, and takes its node's CNI settings away. Any of [`V1`] to [`V3`] puts them back.
pub const BREAKING_THE_NETWORK: &str = "registry.example/agent:breaking-the-network";
/// It is ready and so is its node, but a new pod there gets no network. Any of [`V1`] to [`V3`] mends that.
pub const BREAKING_NEW_PODS: &str = "registry.example/agent:breaking-new-pods";
/// Debian's node_exporter. `Cluster::push_node_exporter` pushes it, and the variable `MODE` gives it a fault.
pub const NODE_EXPORTER: &str = "registry.example/node-exporter:1.5";
pub const CONTROLLER: &str = "registry.example.com/tranche-controller";
pub const POLICY: &str = "registry.example.com/tranche-policy";
pub(super) const PAUSE: &str = "registry.example/pause:1";

/// The tag of the controller's image and of the module.
pub const VERSION: &str = env!("CARGO_PKG_VERSION");

/// Pushes the built module and the built image with this tag.
pub(super) fn push_product(plane: &ControlPlane, tag: &str) {
    run(script(plane, "push-policy.sh")
        .arg(paths::module())
        .env("POLICY_REF", format!("{POLICY}:{tag}")));
    push(plane, &paths::image(), &format!("{CONTROLLER}:{tag}"));
}

pub(super) fn push_all(plane: &ControlPlane) {
    push_product(plane, VERSION);

    lay_out_agent(&plane.scratch.path("agent")).expect("lay out the agent's files");
    let pause = json!({"Entrypoint": ["/bin/busybox", "sleep", "2147483647"], "User": "65535"});
    let images: [(&[&str], Value); 7] = [
        (&[PAUSE, APP], pause),
        (&[PROBE], json!({"Entrypoint": ["/bin/busybox", "true"]})),
        (&[BREAKING_NEW_PODS], agent("breaking-new-pods")),
        (&[V1, V2, V3], agent("working")),
        (&[CRASHING], agent("crashing")),
        (&[CRASHING_LATE], agent("crashing-late")),
        (&[BREAKING_THE_NETWORK], agent("breaking-the-network")),
    ];
    for (names, settings) in images {
        let archive = pack(plane, &settings);
        names.iter().for_each(|name| push(plane, &archive, name));
    }
}

/// Pushes a working agent with a layer of its own, and gives that layer's size in bytes, or a little more.
pub(super) fn push_new_agent(plane: &ControlPlane, name: &str) -> u64 {
    plane.scratch.write("agent/name", name);
    let archive = pack(plane, &agent("working"));
    push(plane, &archive, name);
    fs::metadata(archive).expect("an image's archive").len()
}

pub(crate) fn push_node_exporter(plane: &ControlPlane) {
    let program = paths::node_tool("usr/bin/prometheus-node-exporter");
    let root = plane.scratch.path("node-exporter");
    lay_out_agent(&root).expect("lay out the agent's files");
    let libraries =
        process::run(Command::new("ldd").arg(&program)).expect("list node_exporter's libraries");
    let libraries = libraries
        .split_whitespace()
        .filter(|it| it.starts_with('/'))
        .map(|it| (it.into(), &it[1..]));
    let own = [
        (program, "bin/node_exporter"),
        (
            paths::repository("e2e/fixtures/node-exporter.sh"),
            "bin/agent",
        ),
    ];
    for (from, to) in libraries.chain(own) {
        let to = root.join(to);
        fs::create_dir_all(to.with_file_name(""))
            .and_then(|()| fs::copy(from, to))
            .expect("copy a file of the image");
    }
    push(
        plane,
        &pack_folder(plane, "node-exporter", &agent("working")),
        NODE_EXPORTER,
    );
}

fn agent(mode: &str) -> Value {
    json!({"Entrypoint": ["/bin/agent"], "Env": ["PATH=/bin", format!("MODE={mode}")]})
}

fn pack(plane: &ControlPlane, settings: &Value) -> PathBuf {
    pack_folder(plane, "agent", settings)
}

fn pack_folder(plane: &ControlPlane, folder: &str, settings: &Value) -> PathBuf {
    let archive = plane.scratch.path("agent.tar");
    run(script(plane, "oci-image.sh")
        .arg(plane.scratch.path(folder))
        .args([&settings.to_string(), VERSION])
        .arg(&archive));
    archive
}

fn push(plane: &ControlPlane, archive: &Path, name: &str) {
    run(script(plane, "push-image.sh")
        .arg(archive)
        .env("IMAGE_REF", name));
}

fn script(plane: &ControlPlane, name: &str) -> Command {
    let tools = paths::tool("oras").with_file_name("");
    let mut script = plane.command(&paths::repository(&format!("scripts/{name}")));
    script
        .env("PATH", format!("{SYSTEM_PATH}:{}", tools.display()))
        .env("PLAIN_HTTP", "1");
    script
}

fn run(command: &mut Command) {
    process::run(command).expect("push to the registry");
}

fn lay_out_agent(root: &Path) -> std::io::Result<()> {
    let bin = root.join("bin");
    fs::create_dir_all(&bin)?;
    fs::copy(paths::node_tool("busybox"), bin.join("busybox"))?;
    fs::copy(
        paths::repository("e2e/fixtures/real-agent.sh"),
        bin.join("agent"),
    )?;
    // This build of its shell finds the other applets by itself.
    symlink("busybox", bin.join("sh"))
}
