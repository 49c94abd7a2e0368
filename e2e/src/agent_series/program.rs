//! One real agent on loopback: how it is started, loaded and read.

use std::fs;
use std::io::{Read, Write};
use std::net::{Ipv4Addr, SocketAddr, TcpStream, UdpSocket};
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use crate::ports;
use crate::process::{Process, Usage};
use crate::scratch::Scratch;

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Program {
    NodeExporter,
    Coredns,
}

impl Program {
    /// The requests a second that succeed on an average node, and those that fail.
    pub(super) fn rates(self) -> [f64; 2] {
        match self {
            Self::NodeExporter => [0.1, 0.2],
            Self::Coredns => [10.0, 1.0],
        }
    }

    /// What the line of its error counter contains, and what an error's line in its log does.
    fn errors(self) -> [&'static str; 2] {
        match self {
            Self::NodeExporter => [
                r#"promhttp_metric_handler_errors_total{cause="gathering"}"#,
                "level=error",
            ],
            // CoreDNS 1.8.4 counts and logs a SERVFAIL as NOERROR, so a failed query is known by its zone.
            Self::Coredns => [r#"type="A",zone="bad.test."}"#, ".bad.test."],
        }
    }
}

pub(super) struct Agent {
    program: Program,
    metrics: SocketAddr,
    dns: SocketAddr,
    id: u32,
    _process: Process,
    scratch: Scratch,
}

impl Agent {
    pub fn start(program: Program, path: &Path) -> Self {
        let (scratch, metrics, dns) = (Scratch::new(), ports::free(), ports::free());
        let mut command = Command::new(path);
        match program {
            Program::NodeExporter => {
                // It clashes with the collector `time`, so a scrape of both is an error.
                scratch.write("clash.prom", "node_time_seconds 1\n");
                command.arg(format!("--web.listen-address={metrics}"));
                command.arg("--collector.textfile.directory=.");
            }
            Program::Coredns => {
                let settings = format!(
                    ".:{} {{\nbind {}\nprometheus {metrics}\nlog . {{\nclass error\n}}\ncache 30\n\
                     template IN A good.test {{\nanswer \"{{{{ .Name }}}} 30 IN A 192.0.2.1\"\n}}\n\
                     template IN A bad.test {{\nrcode SERVFAIL\n}}\n}}\n",
                    dns.port(),
                    dns.ip()
                );
                scratch.write("Corefile", settings);
            }
        }
        let mut process = Process::start(&command, &scratch.path("log"));
        process.await_ready(|| TcpStream::connect(metrics).is_ok());
        Self {
            program,
            metrics,
            dns,
            id: process.id(),
            _process: process,
            scratch,
        }
    }

    pub fn request(&self, fails: bool) {
        match (self.program, fails) {
            (Program::NodeExporter, true) => drop(self.scrape(&["textfile", "time"])),
            (Program::NodeExporter, false) => {
                self.scrape(&[
                    "cpu",
                    "meminfo",
                    "netdev",
                    "netstat",
                    "filesystem",
                    "vmstat",
                ]);
            }
            (Program::Coredns, _) => self.resolve(if fails { "bad" } else { "good" }),
        }
    }

    /// Its errors, error lines, milliseconds of CPU and KiB of memory, as fields of CSV.
    pub fn figures(&self) -> String {
        let [counter, word] = self.program.errors();
        let page = self.scrape(&["loadavg"]);
        let line = page.lines().find(|line| line.contains(counter));
        let errors = line.and_then(|line| line.rsplit(' ').next());
        let log = fs::read_to_string(self.scratch.path("log")).expect("read a log");
        let usage = Usage::of(self.id).expect("a running agent");
        format!(
            "{},{},{},{}",
            errors.unwrap_or("0"),
            log.lines().filter(|line| line.contains(word)).count(),
            usage.cpu.as_millis(),
            usage.memory / 1024
        )
    }

    fn scrape(&self, collectors: &[&str]) -> String {
        let query: Vec<_> = collectors
            .iter()
            .map(|it| format!("collect[]={it}"))
            .collect();
        let request = format!("GET /metrics?{} HTTP/1.0\r\n\r\n", query.join("&"));
        let (mut stream, mut page) = (
            TcpStream::connect(self.metrics).expect("reach an agent"),
            String::new(),
        );
        stream.write_all(request.as_bytes()).expect("ask an agent");
        stream.read_to_string(&mut page).expect("read an answer");
        page
    }

    /// Asks for one of 5,000 names, so that the cache fills as it would in use.
    fn resolve(&self, zone: &str) {
        let mut query = b"\0\x01\x01\0\0\x01\0\0\0\0\0\0".to_vec();
        for label in [&format!("n{}", fastrand::u32(..5000)), zone, "test", ""] {
            query.push(label.len() as u8);
            query.extend(label.bytes());
        }
        query.extend(b"\0\x01\0\x01");
        let socket = UdpSocket::bind((Ipv4Addr::LOCALHOST, 0)).expect("open a socket");
        socket
            .set_read_timeout(Some(Duration::from_secs(1)))
            .and_then(|()| socket.send_to(&query, self.dns))
            .expect("send a query");
        // A query that is lost is part of the noise.
        let _answered = socket.recv(&mut [0; 512]);
    }
}
