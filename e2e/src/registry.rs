//! A real OCI registry, without TLS.

use std::net::{SocketAddr, TcpStream};
use std::process::Command;
use std::sync::Mutex;

use serde_json::json;

use crate::process::Process;
use crate::scratch::Scratch;
use crate::{paths, ports};

pub struct Registry {
    pub address: SocketAddr,
    process: Mutex<Option<Process>>,
    scratch: Scratch,
}

impl Registry {
    /// On loopback.
    pub fn start() -> Self {
        Self::start_at(ports::free())
    }

    pub(crate) fn start_at(address: SocketAddr) -> Self {
        let registry = Self {
            address,
            process: Mutex::default(),
            scratch: Scratch::new(),
        };
        registry.resume();
        registry
    }

    /// Refuses connections until it is resumed, and keeps what it holds.
    pub fn stop(&self) {
        *self.process.lock().unwrap() = None;
    }

    pub fn resume(&self) {
        let settings = json!({
            "version": "0.1",
            "storage": {"filesystem": {"rootdirectory": self.scratch.path("storage")}},
            "http": {"addr": self.address},
        });
        let mut command = Command::new(paths::debian_tool("docker-registry"));
        command
            .arg("serve")
            .arg(self.scratch.write("registry.yml", settings.to_string()));
        let mut process = Process::start(&command, &self.scratch.path("registry.log"));
        process.await_ready(|| TcpStream::connect(self.address).is_ok());
        *self.process.lock().unwrap() = Some(process);
    }
}
