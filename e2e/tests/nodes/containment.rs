//! The real nodes change nothing on the machine, and leave nothing on it.

use std::collections::BTreeSet;
use std::fs;
use std::io::{BufRead, BufReader};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use tranche_e2e::terminal::{Ran, assert_says};
use tranche_e2e::wait;

const PROGRAM: &str = env!("CARGO_BIN_EXE_tranche-nodes");

/// What a kubelet or containerd would change, if it could.
fn machine() -> String {
    let script = "cat /proc/mounts /proc/sys/kernel/hostname /proc/sys/kernel/panic /proc/sys/vm/overcommit_memory \
                  /proc/sys/net/ipv4/ip_forward; ls /sys/class/net /var/lib /var/log /run /dev/shm /etc /opt; \
                  find /sys/fs/cgroup -name '*k8s*' -o -name '*kube*'";
    Ran::of(Command::new("sh").args(["-c", script])).stdout
}

/// The parent, name and mount namespace of every process that has not exited.
fn processes() -> Vec<(u32, u32, String, PathBuf)> {
    let read = |folder: PathBuf| {
        let status = fs::read_to_string(folder.join("status")).ok()?;
        let field = |name: &str| {
            status
                .lines()
                .find_map(|line| Some(line.strip_prefix(name)?.trim()))
        };
        let namespace = folder.join("ns/mnt").read_link().ok()?;
        Some((
            field("Pid:")?.parse().ok()?,
            field("PPid:")?.parse().ok()?,
            field("Name:")?.into(),
            namespace,
        ))
    };
    let folders = fs::read_dir("/proc").unwrap().flatten();
    folders.filter_map(|entry| read(entry.path())).collect()
}

#[test]
fn ctrl_c_ends_every_process_and_leaves_the_machine_as_it_was() {
    let before = machine();
    let script = "kubectl run web --image registry.example/agent:1 --command -- sh -c 'sleep 3600' \
                  && kubectl wait pod/web --for=condition=Ready --timeout=200s && echo running && sleep 3600";
    // Tests that were started in the background inherit a shell's order to ignore the signal.
    let mut cluster = Command::new("env")
        .args(["--default-signal=INT", PROGRAM])
        .args(["--empty", "--nodes=1", script])
        .process_group(0)
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let mut lines = BufReader::new(cluster.stdout.take().unwrap())
        .lines()
        .map_while(Result::ok);
    assert!(lines.any(|line| line == "running"));
    let (all, mut family) = (processes(), BTreeSet::from([cluster.id()]));
    while let Some((child, ..)) = all
        .iter()
        .find(|(id, parent, ..)| family.contains(parent) && !family.contains(id))
    {
        family.insert(*child);
    }
    let started: Vec<_> = all.iter().filter(|(id, ..)| family.contains(id)).collect();
    let during = machine();

    Ran::of(Command::new("sh").args(["-c", &format!("kill -s INT -- -{}", cluster.id())])).ok();
    cluster.wait().unwrap();

    for program in ["etcd", "kubelet", "containerd", "containerd-shim"] {
        assert!(
            started.iter().any(|(_, _, name, _)| name == program),
            "{program}"
        );
    }
    wait::until("every process to end", || {
        processes()
            .iter()
            .all(|process| !started.contains(&process))
    });
    assert_eq!(during, before);
    assert_eq!(machine(), before);
}

#[test]
fn nothing_starts_outside_a_sandbox() {
    let said = Ran::of(
        Command::new(PROGRAM)
            .env("TRANCHE_E2E_CONTAINED", "1")
            .arg("true"),
    )
    .failed(101);

    assert_says(&said, &["not contained", "/ is writable"]);
}
