//! Child processes that cannot outlive this one.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::Write;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::Duration;

use crate::wait;

/// A running server. It is killed on drop, and when this process ends in any way.
pub struct Process {
    supervisor: Child,
    log: PathBuf,
}

impl Process {
    /// Starts `command` with only the environment set on it, appending its output to `log`.
    pub fn start(command: &Command, log: &Path) -> Self {
        let output = File::options().create(true).append(true).open(log);
        let output = output.expect("open a log");
        let supervisor = Command::new("/bin/sh")
            .args(["-c", include_str!("supervise.sh"), "supervise"])
            .arg(command.get_program())
            .args(command.get_args())
            .env_clear()
            .envs(go_settings())
            .envs(
                command
                    .get_envs()
                    .filter_map(|(name, value)| Some((name, value?))),
            )
            .current_dir(log.parent().expect("a log in a folder"))
            // Out of reach of Ctrl-C, which would end the supervisor before it had done its job.
            .process_group(0)
            .stdin(Stdio::piped())
            .stdout(output.try_clone().expect("share a log"))
            .stderr(output)
            .spawn()
            .expect("start /bin/sh");
        Self {
            supervisor,
            log: log.into(),
        }
    }

    /// Waits until the server is `ready`, and fails at once with its log if it exits instead.
    pub fn await_ready(&mut self, mut ready: impl FnMut() -> bool) {
        wait::until(
            &format!("the server that writes {}", self.log.display()),
            || {
                if let Some(status) = self.exited() {
                    panic!("a server ended with {status}:\n{}", tail(&self.log, ""));
                }
                ready()
            },
        );
    }

    /// Sends a signal, named as `kill -s` takes it.
    pub fn signal(&mut self, name: &str) {
        let signals = self
            .supervisor
            .stdin
            .as_mut()
            .expect("a supervisor's input");
        writeln!(signals, "{name}").expect("signal a running process");
    }

    /// Sends SIGTERM, and waits for the exit.
    pub fn terminate(mut self) -> ExitStatus {
        self.signal("TERM");
        wait::value("an exit after SIGTERM", || self.exited())
    }

    /// The server's process ID.
    pub fn id(&self) -> u32 {
        let parent = format!("PPid:\t{}\n", self.supervisor.id());
        // The supervisor's other child is a shell.
        let is_server = |id: &u32| {
            fs::read_to_string(format!("/proc/{id}/status"))
                .is_ok_and(|status| status.contains(&parent) && !status.starts_with("Name:\tsh\n"))
        };
        let processes = fs::read_dir("/proc").expect("list processes");
        let mut ids = processes.filter_map(|entry| entry.ok()?.file_name().to_str()?.parse().ok());
        ids.find(is_server).expect("a running server")
    }

    /// One of the server's files under `/proc`.
    pub fn process_file(&self, name: &str) -> String {
        fs::read_to_string(format!("/proc/{}/{name}", self.id())).expect("read a process's file")
    }

    pub fn exited(&mut self) -> Option<ExitStatus> {
        self.supervisor.try_wait().expect("look at a child")
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        // `wait` closes the supervisor's input first.
        let _killed = self.supervisor.wait();
    }
}

/// What a process has used.
#[derive(Clone, Copy, Default)]
pub struct Usage {
    pub cpu: Duration,
    /// Its resident set, in bytes.
    pub memory: u64,
}

impl Usage {
    pub fn of(id: u32) -> Option<Self> {
        let read = |file: &str| fs::read_to_string(format!("/proc/{id}/{file}")).ok();
        let stat = read("stat")?;
        // After the name come the state and ten more fields, and then the user's and the system's ticks of 10 ms.
        let ticks = stat.rsplit_once(") ")?.1.split(' ').skip(11).take(2);
        let ticks: u64 = ticks.filter_map(|it| it.parse::<u64>().ok()).sum();
        let pages: u64 = read("statm")?.split(' ').nth(1)?.parse().ok()?;
        Some(Self {
            cpu: Duration::from_millis(10 * ticks),
            memory: 4096 * pages,
        })
    }
}

/// The last lines of a log that contain `topic`.
pub fn tail(log: &Path, topic: &str) -> String {
    let text = fs::read_to_string(log).unwrap_or_default();
    let lines: Vec<_> = text.lines().filter(|line| line.contains(topic)).collect();
    lines[lines.len().saturating_sub(20)..].join("\n")
}

/// Runs a command to its end. Gives its output, or its error output if it fails.
pub fn run(command: &mut Command) -> Result<String, String> {
    let output = command.output();
    let output = output.unwrap_or_else(|error| panic!("cannot run {command:?}: {error}"));
    if output.status.success() {
        Ok(String::from_utf8_lossy(&output.stdout).into())
    } else {
        Err(String::from_utf8_lossy(&output.stderr).into())
    }
}

/// The settings of Go's runtime that the Makefile gives the tests.
pub(crate) fn go_settings() -> impl Iterator<Item = (&'static str, OsString)> {
    let names = ["GOMAXPROCS", "GOGC"].into_iter();
    names.filter_map(|name| Some((name, std::env::var_os(name)?)))
}
