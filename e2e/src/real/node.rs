//! One real node: namespaces of its own, with containerd and a kubelet in them.

use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Mutex;

use super::sandbox::{NAMESPACES, SYSTEM_PATH, Sandbox};
use super::settings;
use crate::control_plane::ControlPlane;
use crate::manifests::FLEET;
use crate::nodes::FLEET_LABEL;
use crate::process::{self, Process};
use crate::{network, paths};

// Fields drop in order, so the namespaces go last.
pub struct Node {
    kubelet: Mutex<Option<Process>>,
    kubelet_command: Command,
    _containerd: Process,
    folder: PathBuf,
    _namespaces: Process,
}

impl Node {
    pub(super) fn start(
        _: &Sandbox,
        plane: &ControlPlane,
        name: &str,
        index: usize,
        count: usize,
    ) -> Self {
        let folder = plane.scratch.path(name);
        let write = |file: &str, contents: String| {
            let path = folder.join(file);
            fs::create_dir_all(path.parent().expect("a folder")).expect("make a node's folder");
            fs::write(&path, contents).expect("write a node's settings");
            path
        };
        let cni = settings::CNI_FOLDER.trim_start_matches("/var/");
        write(
            &format!("{cni}/10-bridge.conflist"),
            settings::cni(index).to_string(),
        );
        let slow = format!("{}:{}", network::REGISTRIES[0], network::SLOW_PORT);
        for host in network::REGISTRIES.into_iter().chain([slow.as_str()]) {
            write(
                &format!("registries/{host}/hosts.toml"),
                settings::registry(host),
            );
        }
        let namespaces = make_namespaces(name, &folder);
        let holder = namespaces.id();
        connect(holder, index, count);

        let mut containerd = inside(holder, paths::node_tool("usr/bin/containerd"));
        let config = settings::containerd(&folder.join("registries"));
        containerd
            // For the files of `kubectl exec`, which would go to the read-only /tmp.
            .env("XDG_RUNTIME_DIR", "/run")
            .arg("--config")
            .arg(write("containerd.toml", config));
        let mut containerd = Process::start(&containerd, &folder.join("containerd.log"));
        let socket = format!("/proc/{holder}/root{}", settings::SOCKET);
        containerd.await_ready(|| Path::new(&socket).exists());

        let mut kubelet_command = inside(holder, paths::tool("kubelet"));
        kubelet_command
            .arg("--config")
            .arg(write("kubelet.json", settings::kubelet().to_string()))
            .arg("--kubeconfig")
            .arg(&plane.kubeconfig)
            .arg(format!("--node-ip={}", network::node(index)))
            .arg(format!("--node-labels={FLEET_LABEL}={FLEET}"));
        let node = Self {
            kubelet: Mutex::default(),
            kubelet_command,
            _containerd: containerd,
            folder,
            _namespaces: namespaces,
        };
        node.start_kubelet();
        node
    }

    pub fn start_kubelet(&self) {
        let kubelet = Process::start(&self.kubelet_command, &self.folder.join("kubelet.log"));
        *self.kubelet.lock().unwrap() = Some(kubelet);
    }

    /// `kill -9`. Its containers run on, and the Node looks Ready for most of a minute.
    pub fn kill_kubelet(&self) {
        *self.kubelet.lock().unwrap() = None;
    }

    /// The last lines of its kubelet's log and of containerd's.
    pub(crate) fn logs(&self) -> String {
        ["kubelet.log", "containerd.log"]
            .map(|log| self.folder.join(log))
            .map(|log| format!("{}:\n{}\n", log.display(), process::tail(&log, "")))
            .concat()
    }
}

fn make_namespaces(name: &str, folder: &Path) -> Process {
    let mut unshare = Command::new("unshare");
    unshare
        .args(NAMESPACES)
        .args(["/bin/sh", "-c", include_str!("node.sh"), "node", name])
        .arg(folder)
        .env("PATH", SYSTEM_PATH);
    let mut namespaces = Process::start(&unshare, &folder.join("namespaces.log"));
    namespaces.await_ready(|| folder.join("ready").exists());
    namespaces
}

/// Links the node to the bridge, and routes each node's pods by way of that node.
fn connect(holder: u32, index: usize, count: usize) {
    let ip = |mut ip: Command, line: String| process::run(ip.args(line.split(' '))).expect(&line);
    let to_pods = |of| format!("route add {} via {}", network::pods(of), network::node(of));
    for line in [
        format!("link add node{index} type veth peer name eth0 netns {holder}"),
        format!("link set node{index} master bridge0 up"),
        to_pods(index),
    ] {
        ip(Command::new("ip"), line);
    }
    let own = [
        format!("address add {}/24 dev eth0", network::node(index)),
        "link set eth0 up".into(),
        format!("route add {} via {}", network::API_SERVER, network::GATEWAY),
    ];
    let others = (0..count).filter(|other| *other != index).map(to_pods);
    for line in own.into_iter().chain(others) {
        ip(inside(holder, "ip"), line);
    }
}

/// A program in the namespaces that `holder` made. It dies with the `nsenter` that starts it.
fn inside(holder: u32, program: impl AsRef<OsStr>) -> Command {
    let folders =
        ["usr/bin", "crun/bin"].map(|folder| paths::node_tool(folder).display().to_string());
    let mut command = Command::new("nsenter");
    command
        .arg(format!("--target={holder}"))
        .args(["--net", "--mount", "--uts", "--ipc"])
        .arg(format!("--pid=/proc/{holder}/ns/pid_for_children"))
        .args(["setpriv", "--pdeathsig=KILL"])
        .arg(program)
        .env("PATH", format!("{}:{SYSTEM_PATH}", folders.join(":")));
    command
}
