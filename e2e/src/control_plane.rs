//! etcd, kube-apiserver and kube-controller-manager, on loopback or in a sandbox.

use std::net::{SocketAddr, TcpStream};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Mutex;

use serde_json::{Value, json};

use crate::api::{self, Api, text};
use crate::pki::Pki;
use crate::process::{self, Process};
use crate::real::sandbox::Sandbox;
use crate::scratch::Scratch;
use crate::{network, paths, ports};

const CONTROLLERS: &str = "daemonset,deployment,replicaset,statefulset,garbagecollector,podgc,namespace,serviceaccount,resourcequota,job,disruption,endpointslice";
/// Turns on a pod field that is newer than the types that Tranche is built with.
const FEATURE_GATES: &str = "--feature-gates=ContainerStopSignals=true";
/// The gates of workloads, pods, watches and admission that are off in this release, and on by 1.37.
const LATER_GATES: [&str; 13] = [
    "ClearingNominatedNodeNameAfterBinding",
    "ConcurrentWatchObjectDecode",
    "ContainerRestartRules",
    "DeploymentReplicaSetTerminatingReplicas",
    "EnvFiles",
    "HostnameOverride",
    "ImageVolume",
    "MaxUnavailableStatefulSet",
    "NominatedNodeNameForExpectation",
    "PodTopologyLabelsAdmission",
    "ResourceHealthStatus",
    "StrictIPCIDRValidation",
    "WatchListClient",
];

#[derive(Clone, Copy, PartialEq, Eq)]
enum Kubelets {
    Simulated,
    Real,
}

#[derive(Clone, Copy)]
pub enum Version {
    Current,
    /// The current release, with the feature gates that later ones turn on. `LATER_GATES=1` makes every cluster so.
    Later,
    /// The oldest that the chart allows.
    Oldest,
}

impl Version {
    fn command(self, server: &str) -> Command {
        let is_later = matches!(self, Self::Later) || std::env::var_os("LATER_GATES").is_some();
        let later = LATER_GATES.iter().filter(|_| is_later);
        let gates = later.fold(FEATURE_GATES.to_owned(), |all, gate| {
            format!("{all},{gate}=true")
        });
        let (program, gates) = match self {
            Self::Current | Self::Later => (paths::tool(server), Some(gates)),
            Self::Oldest => (paths::oldest_tool(server), None),
        };
        let mut command = Command::new(program);
        command.args(gates);
        command
    }
}

// Fields drop in order: clients before their servers, and the files last.
pub struct ControlPlane {
    pub api: Api,
    /// The administrator's.
    pub kubeconfig: PathBuf,
    pub pki: Pki,
    pub address: SocketAddr,
    kubelets: Kubelets,
    version: Version,
    etcd_address: SocketAddr,
    manager: Mutex<Option<Process>>,
    api_server: Mutex<Option<Process>>,
    api_server_command: Command,
    etcd: Process,
    pub scratch: Scratch,
}

impl ControlPlane {
    /// Starts etcd and the API server, on loopback.
    pub fn start(version: Version) -> Self {
        Self::start_at(ports::free(), Kubelets::Simulated, version)
    }

    /// Likewise, where real nodes and their pods look for it.
    pub fn start_for_real_nodes(_: &Sandbox) -> Self {
        Self::start_at(
            (network::API_SERVER, 443).into(),
            Kubelets::Real,
            Version::Current,
        )
    }

    fn start_at(address: SocketAddr, kubelets: Kubelets, version: Version) -> Self {
        let scratch = Scratch::new();
        let pki = Pki::generate(&scratch).expect("make certificates");
        let etcd_address = ports::free();
        let token: String = std::iter::repeat_with(fastrand::alphanumeric)
            .take(32)
            .collect();
        let tokens = scratch.write(
            "tokens.csv",
            format!("{token},admin,admin,system:masters\n"),
        );
        let kubeconfig = scratch.write("admin.kubeconfig", kubeconfig(address, &pki, &token));
        let plane = Self {
            api: Api::connect(&kubeconfig),
            kubeconfig,
            address,
            kubelets,
            version,
            etcd_address,
            manager: Mutex::new(None),
            api_server: Mutex::new(None),
            api_server_command: api_server(address, etcd_address, &pki, &tokens, kubelets, version),
            etcd: start_etcd(etcd_address, &scratch),
            pki,
            scratch,
        };
        plane.restart_api_server();
        plane
    }

    /// Kills the API server if it runs, and waits until a new one is ready.
    pub fn restart_api_server(&self) {
        let mut server = self.api_server.lock().unwrap();
        *server = None;
        let log = self.scratch.path("kube-apiserver.log");
        server
            .insert(Process::start(&self.api_server_command, &log))
            .await_ready(|| self.api.is_ready());
    }

    /// Call this once the CRDs exist: the garbage collector is slow to notice later ones.
    pub fn start_manager(&self) {
        let mut command = self.version.command("kube-controller-manager");
        command
            .arg(flag("kubeconfig", &self.kubeconfig))
            .args(["--secure-port=0", "--leader-elect=false"])
            .args(["--kube-api-qps=500", "--kube-api-burst=1000"]);
        match self.kubelets {
            Kubelets::Simulated => command.arg(format!("--controllers={CONTROLLERS}")),
            Kubelets::Real => command
                .arg(flag(
                    "root-ca-file",
                    &self.scratch.write("ca.crt", &self.pki.authority.0),
                ))
                .arg(flag("service-account-private-key-file", &self.pki.key))
                .arg(flag("flex-volume-plugin-dir", &self.scratch.path("flex"))),
        };
        let log = self.scratch.path("kube-controller-manager.log");
        let account = "/api/v1/namespaces/default/serviceaccounts/default";
        let mut manager = self.manager.lock().unwrap();
        manager
            .insert(Process::start(&command, &log))
            .await_ready(|| self.api.get(account).is_ok());
    }

    pub fn stop_manager(&self) {
        *self.manager.lock().unwrap() = None;
    }

    /// Writes a namespaced object to etcd, as restoring a backup does, and checks that it is served.
    /// Through the API it would pass admission, and get a new UID, generation and `managedFields`.
    pub fn restore(&self, object: &Value) {
        let (metadata, version) = (&object["metadata"], text(&object["apiVersion"]));
        let (namespace, name) = (text(&metadata["namespace"]), text(&metadata["name"]));
        let path = api::path_of(&self.api, object);
        let plural = path.rsplit('/').nth(1).expect("a resource in the path");
        // Only custom resources have their group in the key.
        let folder = match (plural, version.split_once('/')) {
            ("services", _) => "services/specs".into(),
            ("ingresses", _) => "ingress".into(),
            ("rollouts" | "httproutes", Some((group, _))) => format!("{group}/{plural}"),
            _ => plural.into(),
        };
        let mut put = self.command(&paths::tool("etcdctl"));
        put.arg(format!("--endpoints=http://{}", self.etcd_address))
            .args(["put", &format!("/registry/{folder}/{namespace}/{name}")])
            .arg(object.to_string());
        process::run(&mut put).expect("write to etcd");
        self.api.get(&path).expect(&path);
    }

    /// One of the files under `/proc`, for each server that runs.
    pub fn process_files(&self, name: &str) -> Vec<(&'static str, String)> {
        let api_server = self.api_server.lock().unwrap();
        let manager = self.manager.lock().unwrap();
        [
            ("etcd", Some(&self.etcd)),
            ("API server", api_server.as_ref()),
            ("controller manager", manager.as_ref()),
        ]
        .into_iter()
        .filter_map(|(server, process)| Some((server, process?.process_file(name))))
        .collect()
    }

    /// Writes a kubeconfig with the rights of a ServiceAccount.
    pub fn kubeconfig_of(&self, namespace: &str, account: &str) -> PathBuf {
        let path = format!("/api/v1/namespaces/{namespace}/serviceaccounts/{account}/token");
        let granted = self.api.post(
            &path,
            &json!({"spec": {"expirationSeconds": 7 * 24 * 3600}}),
        );
        let granted = granted.expect("get a ServiceAccount's token");
        let config = kubeconfig(self.address, &self.pki, text(&granted["status"]["token"]));
        let path = self.kubeconfig_path(account);
        std::fs::write(&path, config).expect("write a kubeconfig");
        path
    }

    /// Where [`Self::kubeconfig_of`] writes it.
    pub fn kubeconfig_path(&self, account: &str) -> PathBuf {
        self.scratch.path(&format!("{account}.kubeconfig"))
    }

    /// A client program that knows this cluster and nothing of the user's own settings.
    pub fn command(&self, program: &Path) -> Command {
        let mut command = Command::new(program);
        command
            .env_clear()
            .envs(process::go_settings())
            .env("KUBECONFIG", &self.kubeconfig)
            .env("HOME", self.scratch.path(""))
            .env("TMPDIR", self.scratch.path(""));
        command
    }
}

fn start_etcd(address: SocketAddr, scratch: &Scratch) -> Process {
    let (client, peer) = (
        format!("http://{address}"),
        format!("http://{}", ports::free()),
    );
    let mut command = Command::new(paths::etcd());
    command
        .args([
            "--data-dir=etcd",
            "--unsafe-no-fsync",
            "--logger=zap",
            "--log-level=warn",
        ])
        // A lone member elects itself, but only after this timeout.
        .args(["--heartbeat-interval=20", "--election-timeout=100"])
        .args([
            "--listen-client-urls",
            &client,
            "--advertise-client-urls",
            &client,
        ])
        .args([
            "--listen-peer-urls",
            &peer,
            "--initial-advertise-peer-urls",
            &peer,
        ])
        .arg(format!("--initial-cluster=default={peer}"));
    let mut etcd = Process::start(&command, &scratch.path("etcd.log"));
    etcd.await_ready(|| TcpStream::connect(address).is_ok());
    etcd
}

fn api_server(
    address: SocketAddr,
    etcd: SocketAddr,
    pki: &Pki,
    tokens: &Path,
    kubelets: Kubelets,
    version: Version,
) -> Command {
    let mut command = version.command("kube-apiserver");
    command
        .arg(format!("--etcd-servers=http://{etcd}"))
        .arg(format!("--secure-port={}", address.port()))
        .arg(format!("--bind-address={}", address.ip()))
        .arg(format!("--advertise-address={}", address.ip()))
        .arg("--endpoint-reconciler-type=none")
        .arg(format!("--service-cluster-ip-range={}", network::SERVICES))
        .arg(flag("tls-cert-file", &pki.certificate))
        .arg(flag("tls-private-key-file", &pki.key))
        .arg(flag("token-auth-file", tokens))
        .args(["--authorization-mode=RBAC", "--anonymous-auth=false"])
        .arg("--service-account-issuer=https://kubernetes.default.svc")
        .arg(flag("service-account-key-file", &pki.certificate))
        .arg(flag("service-account-signing-key-file", &pki.key))
        .arg(flag(
            "audit-policy-file",
            &paths::repository("e2e/fixtures/audit.yaml"),
        ))
        // The log must never be rotated, and a size of 0 can mean 100 MB.
        .args(["--audit-log-path=audit.log", "--audit-log-maxsize=1000000"])
        .arg("--allow-privileged")
        // Trades memory for start-up time.
        .env("GOGC", "400");
    match kubelets {
        // No node lifecycle controller runs to take the not-ready taint off a new node.
        Kubelets::Simulated => command.arg("--disable-admission-plugins=TaintNodesByCondition"),
        // With no DNS or kube-proxy, it reaches a node or a webhook's pod by its address.
        Kubelets::Real => command.args([
            "--kubelet-preferred-address-types=InternalIP",
            "--enable-aggregator-routing",
            &flag(
                "admission-control-config-file",
                &paths::repository("e2e/fixtures/admission.yaml"),
            ),
        ]),
    };
    command
}

fn flag(name: &str, path: &Path) -> String {
    format!("--{name}={}", path.display())
}

fn kubeconfig(server: SocketAddr, pki: &Pki, token: &str) -> String {
    json!({
        "apiVersion": "v1",
        "kind": "Config",
        "clusters": [{"name": "local", "cluster": {
            "server": format!("https://{server}"),
            "certificate-authority-data": pki.authority,
        }}],
        "users": [{"name": "local", "user": {"token": token}}],
        "contexts": [{"name": "local", "context": {"cluster": "local", "user": "local"}}],
        "current-context": "local",
    })
    .to_string()
}
