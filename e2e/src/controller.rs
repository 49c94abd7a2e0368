//! Tranche's controller, run as the chart's Deployment would run it.

use std::io::{Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::path::PathBuf;
use std::process::{Command, ExitStatus};

use serde_json::Value;

use crate::api::{items, text};
use crate::chart::{self, Chart};
use crate::control_plane::ControlPlane;
use crate::process::Process;
use crate::{paths, ports};

/// What it takes to start a replica.
pub(crate) struct Deployment {
    container: Value,
    pub kubeconfig: PathBuf,
    pub log: PathBuf,
}

impl Deployment {
    pub fn new(plane: &ControlPlane, chart: &Chart) -> Self {
        let deployment = chart
            .of_kind("Deployment")
            .next()
            .expect("a Deployment in the chart");
        let pod = &deployment["spec"]["template"]["spec"];
        Self {
            container: pod["containers"][0].clone(),
            kubeconfig: plane.kubeconfig_of(chart::NAMESPACE, text(&pod["serviceAccountName"])),
            log: plane.scratch.path("tranche-controller.log"),
        }
    }

    /// Starts a replica, and waits until its liveness probe passes.
    pub fn start(&self, extra_env: &[(&str, &str)]) -> Replica {
        let address = ports::free();
        let env = items(&self.container["env"]).iter().map(|variable| {
            let value = variable["value"]
                .as_str()
                .expect("a literal env value in the chart");
            (text(&variable["name"]), value)
        });
        // Few enough for a scenario to run out of, unless the controller raises the limit.
        let mut command = Command::new("/bin/sh");
        command
            .args(["-c", r#"ulimit -Sn 64 && exec "$0" "$@""#])
            .arg(paths::product("tranche-controller"))
            .args(items(&self.container["args"]).iter().map(text))
            .envs(env)
            .env("KUBECONFIG", &self.kubeconfig)
            .envs(extra_env.iter().copied())
            .env("TRANCHE_LISTEN", address.to_string());
        let path = |probe: &str| text(&self.container[probe]["httpGet"]["path"]).to_owned();
        Launch {
            command,
            log: self.log.clone(),
            address,
            liveness_path: path("livenessProbe"),
            readiness_path: path("readinessProbe"),
        }
        .start()
    }
}

/// A replica that is not running. It keeps its address, and so its claim to the Lease, as a
/// container does that the kubelet restarts.
pub struct Launch {
    command: Command,
    log: PathBuf,
    address: SocketAddr,
    liveness_path: String,
    readiness_path: String,
}

impl Launch {
    /// Starts it, and waits until its liveness probe passes.
    pub fn start(self) -> Replica {
        let mut process = Process::start(&self.command, &self.log);
        process.await_ready(|| status(self.address, &self.liveness_path) == Some(200));
        Replica {
            process,
            launch: self,
        }
    }
}

/// One controller process. Dropping it is `kill -9`.
pub struct Replica {
    process: Process,
    launch: Launch,
}

impl Replica {
    /// Where it serves metrics and probes.
    pub fn address(&self) -> SocketAddr {
        self.launch.address
    }

    /// Whether the chart's readiness probe passes.
    pub fn is_ready(&self) -> bool {
        self.status(&self.launch.readiness_path) == Some(200)
    }

    /// The HTTP status that it gives for `path`, if it answers.
    pub fn status(&self, path: &str) -> Option<u16> {
        status(self.launch.address, path)
    }

    pub(crate) fn process_file(&self, name: &str) -> String {
        self.process.process_file(name)
    }

    /// How many sockets it has open, the few that are no connection included.
    pub fn sockets(&self) -> usize {
        let files =
            std::fs::read_dir(format!("/proc/{}/fd", self.process.id())).expect("list open files");
        let targets = files.filter_map(|file| std::fs::read_link(file.ok()?.path()).ok());
        targets
            .filter(|target| target.to_string_lossy().starts_with("socket:"))
            .count()
    }

    pub fn exited(&mut self) -> Option<ExitStatus> {
        self.process.exited()
    }

    /// `kill -9`, with the means to start it again.
    pub fn kill(self) -> Launch {
        self.launch
    }

    /// Stops it where it is, as a paused machine would be.
    pub fn freeze(&mut self) {
        self.process.signal("STOP");
    }

    pub fn thaw(&mut self) {
        self.process.signal("CONT");
    }

    /// Sends SIGTERM, and waits for the exit.
    pub fn terminate(self) -> ExitStatus {
        self.process.terminate()
    }
}

fn status(address: SocketAddr, path: &str) -> Option<u16> {
    let mut stream = TcpStream::connect(address).ok()?;
    stream
        .set_read_timeout(Some(std::time::Duration::from_secs(5)))
        .ok()?;
    write!(stream, "GET {path} HTTP/1.0\r\n\r\n").ok()?;
    let mut response = String::new();
    stream.read_to_string(&mut response).ok()?;
    response.split(' ').nth(1)?.parse().ok()
}
