//! Namespaces that hold a whole cluster, and from which the machine cannot be changed or reached.
//!
//! A program enters them by running itself again. They end with it, however it ends, and take every
//! process, mount, link and file of the cluster with them.

use std::process::Command;
use std::{env, fs, thread};

use crate::network::{API_SERVER, GATEWAY, REGISTRIES};
use crate::terminal::Ran;

const INSIDE: &str = "TRANCHE_E2E_CONTAINED";
pub(super) const SYSTEM_PATH: &str = "/usr/sbin:/usr/bin:/sbin:/bin";
/// The arguments of `unshare`, for the cluster and for each node. Killing it kills all that is inside.
pub(super) const NAMESPACES: [&str; 9] = [
    "--net",
    "--mount",
    "--pid",
    "--uts",
    "--ipc",
    "--fork",
    "--kill-child",
    "--mount-proc",
    "--propagation=private",
];
/// A kubelet's back-off, or the minute that it takes to miss one, is longer than a simulated wait.
const PATIENCE_SECONDS: &str = "240";

/// Proof that this process is contained. No kubelet starts without it.
pub struct Sandbox(());

/// Runs the body of the calling test in a sandbox of its own.
pub fn contained(body: impl FnOnce(&Sandbox)) {
    if let Some(sandbox) = Sandbox::entered() {
        return body(&sandbox);
    }
    let thread = thread::current();
    let test = thread.name().expect("a test's thread");
    let ran = Ran::of(this_program().args(["--exact", test, "--nocapture"]));
    assert!(
        ran.code == 0 && ran.stdout.contains("test result: ok. 1 passed"),
        "{}{}",
        ran.stdout,
        ran.stderr
    );
}

/// Runs the body of `main` in a sandbox, on the same terminal, and exits as that does.
pub fn contained_program(body: impl FnOnce(&Sandbox) -> i32) -> ! {
    std::process::exit(match Sandbox::entered() {
        Some(sandbox) => body(&sandbox),
        None => {
            let status = this_program().args(env::args_os().skip(1)).status();
            status.expect("start setpriv").code().unwrap_or(1)
        }
    })
}

fn this_program() -> Command {
    let status = fs::read_to_string("/proc/self/status").expect("real nodes need Linux");
    assert!(
        status.contains("\nUid:\t0\t0\t"),
        "real nodes need root, to make namespaces and mounts of their own"
    );
    let mut command = Command::new("setpriv");
    command
        .args(["--pdeathsig=KILL", "unshare"])
        .args(NAMESPACES)
        .args(["/bin/sh", "-c", include_str!("contain.sh"), "contain"])
        .arg(env::current_exe().expect("this program's path"))
        .env_clear()
        .envs([(INSIDE, "1"), ("PATH", SYSTEM_PATH), ("TMPDIR", "/dev/shm")])
        .env("GATEWAY", GATEWAY.to_string())
        .env("API_SERVER", API_SERVER.to_string())
        .env("HOSTS", format!("{GATEWAY} {}", REGISTRIES.join(" ")))
        .env("PATIENCE_SECONDS", PATIENCE_SECONDS);
    for name in [
        "CARGO_TARGET_DIR",
        "GATEWAY_API_CRDS",
        "PATIENCE_SECONDS",
        "POLICY_SERVER",
        "RUST_BACKTRACE",
        "TERM",
        "TRANCHE_E2E_BIN_DIR",
        "TRANCHE_E2E_ETCD",
    ] {
        command.envs(env::var_os(name).map(|value| (name, value)));
    }
    command
}

impl Sandbox {
    /// The variable says only that this is the second run. The proof is what the kernel shows.
    fn entered() -> Option<Self> {
        env::var_os(INSIDE)?;
        let read = |path| fs::read_to_string(path).expect(path);
        let gaps = gaps(&read("/proc/self/mounts"), &read("/proc/net/dev"));
        assert!(gaps.is_empty(), "not contained: {}", gaps.join("; "));
        Some(Self(()))
    }
}

/// The ways in which a process with these mounts and links could change or reach the machine.
fn gaps(mounts: &str, links: &str) -> Vec<String> {
    // A later mount hides an earlier one at the same place.
    let mut writable = std::collections::BTreeMap::from([("/proc/sys", true)]);
    for line in mounts.lines() {
        if let [_, target, _, options, ..] = line.split(' ').collect::<Vec<_>>()[..] {
            writable.insert(target, options.split(',').any(|option| option == "rw"));
        }
    }
    let matters = |target: &str| matches!(target, "/" | "/proc/sys") || target.starts_with("/sys");
    let mounts = writable
        .into_iter()
        .filter(|(target, writable)| *writable && matters(target))
        .map(|(target, _)| format!("{target} is writable"));
    // Some kernels give every namespace a few tunnels, which are down and have carried nothing.
    let links = links
        .lines()
        .filter_map(|line| line.trim().split_once(':'))
        .filter(|(name, _)| !matches!(*name, "lo" | "bridge0"))
        .filter(|(_, counts)| counts.split_whitespace().any(|count| count != "0"))
        .map(|(name, _)| format!("the link {name} is in use"));
    mounts.chain(links).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    const MOUNTS: &str = "/dev/vda / ext4 ro,relatime 0 0
cgroup /sys/fs/cgroup/cpu cgroup ro,cpu 0 0
proc /proc/sys proc ro 0 0
proc /proc/sys/net proc rw 0 0
tmpfs /dev/shm tmpfs rw 0 0";
    const LINKS: &str = "Inter-| Receive\n lo: 5 1\n sit0: 0 0\n bridge0: 0 9";

    #[test]
    fn a_writable_machine_or_a_link_out_is_no_sandbox() {
        assert_eq!(gaps(MOUNTS, LINKS), [""; 0]);
        for (from, to, gap) in [
            ("ext4 ro", "ext4 rw", "/ is writable"),
            ("cgroup ro", "cgroup rw", "/sys/fs/cgroup/cpu is writable"),
            ("proc /proc/sys proc ro 0 0", "", "/proc/sys is writable"),
        ] {
            assert_eq!(gaps(&MOUNTS.replace(from, to), LINKS), [gap]);
        }
        let links = format!("{LINKS}\n eth0: 1500 3");
        assert_eq!(gaps(MOUNTS, &links), ["the link eth0 is in use"]);
    }
}
