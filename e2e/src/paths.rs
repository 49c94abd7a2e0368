//! Where the tools and the built product are. A missing one is a failure, never a skip.

use std::env;
use std::path::{Path, PathBuf};

/// A path in the repository.
pub fn repository(path: &str) -> PathBuf {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).parent();
    root.expect("a workspace above this crate").join(path)
}

/// A program from conda-forge.
pub fn tool(name: &str) -> PathBuf {
    existing(repository(".tools/env/bin").join(name), "make tools")
}

/// conda-forge's etcd, or the one that `TRANCHE_E2E_ETCD` names.
pub fn etcd() -> PathBuf {
    env::var_os("TRANCHE_E2E_ETCD").map_or_else(|| tool("etcd"), PathBuf::from)
}

/// A server of the oldest Kubernetes that the chart allows.
pub fn oldest_tool(name: &str) -> PathBuf {
    existing(repository(".tools/env-oldest/bin").join(name), "make tools")
}

/// A program from Debian.
pub fn debian_tool(name: &str) -> PathBuf {
    existing(repository(".tools/debian/bin").join(name), "make tools")
}

/// A file that only real nodes need.
pub fn node_tool(path: &str) -> PathBuf {
    existing(repository(".tools/nodes").join(path), "make test-nodes")
}

/// The controller's image, as an OCI archive.
pub fn image() -> PathBuf {
    existing(repository("dist/tranche-controller.oci.tar"), "make image")
}

/// One of Tranche's programs: the dev build, or the one in the folder `TRANCHE_E2E_BIN_DIR`.
pub fn product(name: &str) -> PathBuf {
    let folder = env::var("TRANCHE_E2E_BIN_DIR").unwrap_or_else(|_| {
        let target = env::var("CARGO_TARGET_DIR").unwrap_or_else(|_| "target".into());
        format!("{target}/debug")
    });
    existing(repository(&folder).join(name), "make dev")
}

/// The annotated policy module.
pub fn module() -> PathBuf {
    existing(tranche_policy_host::module_path(), "make policy")
}

fn existing(path: PathBuf, remedy: &str) -> PathBuf {
    assert!(
        path.exists(),
        "{} is missing: run `{remedy}`",
        path.display()
    );
    path
}
