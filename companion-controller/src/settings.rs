use std::net::SocketAddr;
use std::path::PathBuf;

use http::{HeaderName, HeaderValue};
use serde::Deserialize;
use tranche_api::Kind;
use tranche_planner::report::policy_account::Account;

/// Releases template changes in steps. The cluster comes from KUBECONFIG, or from the pod.
#[derive(Debug, clap::Parser)]
#[command(version)]
pub struct Settings {
    /// Address for metrics and probes. [::] takes IPv4 too
    #[arg(long, env = "TRANCHE_LISTEN", default_value = "[::]:9478")]
    pub listen: SocketAddr,
    /// The kinds of workload to manage
    #[arg(
        long,
        env = "TRANCHE_KINDS",
        value_delimiter = ',',
        default_value = "DaemonSet,Deployment,StatefulSet"
    )]
    pub kinds: Vec<Kind>,
    /// Stage the ConfigMaps of Rollouts that ask for it. It needs the pod policy, and access to ConfigMaps
    #[arg(long, env = "TRANCHE_STAGE_CONFIG")]
    pub stage_config: bool,
    /// The namespaces in which Secrets may be staged too. It needs access to their Secrets
    #[arg(long, env = "TRANCHE_SECRET_NAMESPACES", value_delimiter = ',')]
    pub secret_namespaces: Vec<String>,
    /// Route traffic for Rollouts that ask for it. It needs the route policy, and access to Services and routes
    #[arg(long, env = "TRANCHE_TRAFFIC")]
    pub traffic: bool,
    /// The PolicyServer that runs the policy
    #[arg(long, env = "TRANCHE_POLICY_SERVER", default_value = "default")]
    pub policy_server: String,
    /// The ServiceAccount that is given the policy's read access, as NAMESPACE/NAME. A DaemonSet's Rollout
    /// reports it if the PolicyServer has another
    #[arg(long, env = "TRANCHE_POLICY_ACCOUNT")]
    pub policy_account: Option<Account>,
    /// Give back every node that a Rollout has cordoned, and exit. The chart runs this as it is uninstalled
    #[arg(long, env = "TRANCHE_UNCORDON")]
    pub uncordon: bool,
    /// Speak HTTP/1 to the API server, for one that takes fewer than 100 streams on a connection
    #[arg(long, env = "TRANCHE_HTTP1")]
    pub http1: bool,
    /// error, warn, info or debug
    #[arg(long, env = "TRANCHE_LOG_LEVEL", default_value = "info")]
    pub log_level: tracing::Level,
    /// Namespace of the Lease that elects the leader [default: the client's own]
    #[arg(long, env = "TRANCHE_LEASE_NAMESPACE")]
    pub lease_namespace: Option<String>,
    /// How long a silent leader keeps the Lease
    #[arg(long, env = "TRANCHE_LEASE_SECONDS", default_value_t = 15, value_parser = clap::value_parser!(u64).range(2..=3600))]
    pub lease_seconds: u64,
    #[command(flatten)]
    pub prometheus: PrometheusSettings,
    #[command(flatten)]
    pub notices: NoticeSettings,
    #[command(flatten)]
    pub checks: CheckSettings,
    #[command(flatten)]
    pub coverage: CoverageSettings,
}

/// What a ClusterRolloutPolicy can protect.
#[derive(Debug, Clone, clap::Args)]
pub struct CoverageSettings {
    /// Keep the Rollouts that ClusterRolloutPolicies ask for. It needs access to those, to namespaces, and to write Rollouts
    #[arg(long, env = "TRANCHE_CLUSTER_POLICIES")]
    pub cluster_policies: bool,
    /// Let a ClusterRolloutPolicy stage first installs. It needs the policies for new DaemonSets and for pods
    #[arg(long, env = "TRANCHE_FIRST_INSTALLS")]
    pub first_installs: bool,
    /// Kubewarden's own namespace, where it calls no policy
    #[arg(
        long,
        env = "TRANCHE_KUBEWARDEN_NAMESPACE",
        default_value = "kubewarden"
    )]
    pub kubewarden_namespace: String,
    /// The other namespaces that the policy is not called for
    #[arg(long, env = "TRANCHE_EXCLUDED_NAMESPACES", value_delimiter = ',')]
    pub excluded_namespaces: Vec<String>,
}

/// What pre-flight and the checks may use, beside Prometheus.
#[derive(Debug, Clone, clap::Args)]
pub struct CheckSettings {
    /// Run the Jobs of pre-flight and of Job checks. It needs access to Jobs and CronJobs
    #[arg(long, env = "TRANCHE_JOBS")]
    pub jobs: bool,
    /// Save the last lines of a failed release's logs. It needs access to pods' logs and to SavedLogs
    #[arg(long, env = "TRANCHE_SAVE_LOGS")]
    pub save_logs: bool,
    /// Cordon and drain nodes for Rollouts that have prepareNode. It needs the rights to patch nodes and to evict pods
    #[arg(long, env = "TRANCHE_PREPARE_NODE")]
    pub prepare_node: bool,
    /// Count log lines for the checks that ask for it. It needs access to pods' logs
    #[arg(long, env = "TRANCHE_LOG_CHECKS")]
    pub log_checks: bool,
    /// The endpoints of HTTP checks, as [{"name": "slo", "url": "http://slo.monitoring/check"}]
    #[arg(long, env = "TRANCHE_ENDPOINTS", default_value = "[]", value_parser = |text: &str| serde_json::from_str::<Endpoints>(text))]
    pub endpoints: Endpoints,
    /// May hold a folder for each endpoint, with any of the files url, token, headers, proxy and ca.crt
    #[arg(
        long,
        env = "TRANCHE_ENDPOINT_FOLDER",
        default_value = "/etc/endpoints"
    )]
    pub endpoint_folder: PathBuf,
}

#[derive(Debug, Clone, Deserialize)]
pub struct Endpoints(pub Vec<Endpoint>);

#[derive(Debug, Clone, Deserialize)]
pub struct Endpoint {
    pub name: String,
    pub url: Option<String>,
}

/// Where notices are sent. A Rollout can only choose among the names.
#[derive(Debug, Clone, clap::Args)]
pub struct NoticeSettings {
    /// The webhooks, as [{"name": "ops", "format": "slack", "default": true}]. The other format is json
    #[arg(long, env = "TRANCHE_WEBHOOKS", default_value = "[]", value_parser = |text: &str| serde_json::from_str::<Webhooks>(text))]
    pub webhooks: Webhooks,
    /// Holds a folder for each webhook, with a file named url, and perhaps headers, proxy and ca.crt
    #[arg(long, env = "TRANCHE_WEBHOOK_FOLDER", default_value = "/etc/webhooks")]
    pub webhook_folder: PathBuf,
    /// How often a notice is tried
    #[arg(long, env = "TRANCHE_NOTICE_ATTEMPTS", default_value_t = 10, value_parser = clap::value_parser!(u32).range(1..=100))]
    pub notice_attempts: u32,
    /// What notices call this cluster
    #[arg(long, env = "TRANCHE_CLUSTER_NAME", default_value = "")]
    pub cluster_name: String,
}

#[derive(Debug, Clone, Deserialize)]
pub struct Webhooks(pub Vec<Webhook>);

#[derive(Debug, Clone, Deserialize)]
pub struct Webhook {
    pub name: String,
    pub format: Format,
    /// Whether a Rollout that does not choose has it.
    pub default: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Format {
    Slack,
    Json,
}

/// Where checks are sent. No Rollout has a say in this.
#[derive(Debug, Clone, clap::Args)]
pub struct PrometheusSettings {
    /// The Prometheus that checks ask, such as http://prometheus.monitoring:9090
    #[arg(long, env = "TRANCHE_PROMETHEUS_URL")]
    pub prometheus_url: Option<http::Uri>,
    /// A file with its bearer token, which is read again as it changes
    #[arg(long, env = "TRANCHE_PROMETHEUS_TOKEN_FILE")]
    pub prometheus_token_file: Option<PathBuf>,
    /// A PEM file with its certificate authority [default: the system's]
    #[arg(long, env = "TRANCHE_PROMETHEUS_CA_FILE")]
    pub prometheus_ca_file: Option<PathBuf>,
    /// A header for each query, as "X-Scope-OrgID: team". The variable takes one on each line
    #[arg(long, env = "TRANCHE_PROMETHEUS_HEADERS", value_delimiter = '\n', value_parser = crate::http_client::header)]
    pub prometheus_header: Vec<(HeaderName, HeaderValue)>,
    /// A file with more such headers, one on each line, which is read again as it changes
    #[arg(long, env = "TRANCHE_PROMETHEUS_HEADERS_FILE")]
    pub prometheus_headers_file: Option<PathBuf>,
    /// Look up the URL's host as a Service through the API server, before asking DNS
    #[arg(long, env = "TRANCHE_PROMETHEUS_FIND_SERVICE")]
    pub prometheus_find_service: bool,
    /// How long one query may take
    #[arg(long, env = "TRANCHE_PROMETHEUS_TIMEOUT_SECONDS", default_value_t = 10, value_parser = clap::value_parser!(u64).range(1..=300))]
    pub prometheus_timeout_seconds: u64,
}
