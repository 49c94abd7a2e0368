//! Finding the cluster, and the way to it, as `kubectl` does.

use http::Uri;
use hyper_util::client::proxy::matcher::Matcher;
use kube::Config;
use kube::config::{KubeConfigOptions, Kubeconfig, KubeconfigError};

/// No proxy from the environment is used for these.
const LOOPBACK: &str = "localhost,127.0.0.0/8,::1";

/// The cluster of a kubeconfig's context. Without either, that of `KUBECONFIG` or of this pod.
pub async fn configure(
    kubeconfig: Option<Kubeconfig>,
    context: Option<String>,
) -> Result<Config, KubeconfigError> {
    let from = |kubeconfig: Result<Kubeconfig, KubeconfigError>| async {
        let (kubeconfig, context) = (kubeconfig?, context.clone());
        let own_proxy = proxy_url(&kubeconfig, context.as_ref());
        let options = KubeConfigOptions {
            context,
            ..KubeConfigOptions::default()
        };
        let mut config = Config::from_custom_kubeconfig(kubeconfig, &options).await?;
        let proxy = own_proxy.or_else(|| {
            let is_direct = is_direct(
                &config.cluster_url,
                &variable("NO_PROXY").unwrap_or_default(),
            );
            variable("HTTPS_PROXY").filter(|_| !is_direct)
        });
        let proxy = proxy
            .map(|proxy| with_known_scheme(&proxy).parse())
            .transpose();
        config.proxy_url = proxy.map_err(KubeconfigError::ParseProxyUrl)?;
        Ok::<_, KubeconfigError>(config)
    };
    let is_named = kubeconfig.is_some() || context.is_some();
    let mut config = match from(kubeconfig.map_or_else(Kubeconfig::read, Ok)).await {
        Err(error) if !is_named => Config::incluster().map_err(|_| error)?,
        config => config?,
    };
    config.read_timeout = Some(crate::reflector::LONGEST_SILENCE);
    Ok(config)
}

/// `kube` does not tell a cluster's own `proxy-url` from `HTTPS_PROXY`, and knows no `NO_PROXY`.
fn proxy_url(kubeconfig: &Kubeconfig, context: Option<&String>) -> Option<String> {
    let name = context.or(kubeconfig.current_context.as_ref())?;
    let context = kubeconfig
        .contexts
        .iter()
        .find(|context| context.name == *name)?;
    let name = &context.context.as_ref()?.cluster;
    let cluster = kubeconfig
        .clusters
        .iter()
        .find(|cluster| cluster.name == *name)?;
    cluster
        .cluster
        .as_ref()?
        .proxy_url
        .clone()
        .filter(|url| !url.is_empty())
}

fn variable(name: &str) -> Option<String> {
    let read = |name: String| std::env::var(name).ok().filter(|value| !value.is_empty());
    read(name.into()).or_else(|| read(name.to_lowercase()))
}

/// Whether `NO_PROXY`, as Go reads it, keeps this server from `HTTPS_PROXY`.
fn is_direct(server: &Uri, no_proxy: &str) -> bool {
    let port = format!(":{}", server.port_u16().unwrap_or(443));
    let hosts = no_proxy.split(',').map(|entry| {
        let host = entry.trim().trim_start_matches("*.");
        host.strip_suffix(&port)
            .unwrap_or(host)
            .trim_matches(['[', ']'])
    });
    let hosts: Vec<_> = hosts.chain([LOOPBACK]).collect();
    let matcher = Matcher::builder()
        .https("proxy")
        .no(hosts.join(","))
        .build_lossy();
    hosts.contains(&"*") || matcher.intercept(server).is_none()
}

/// A SOCKS proxy is always given the server's name, so `socks5h` is the same as `socks5`.
fn with_known_scheme(proxy: &str) -> String {
    match proxy.split_once("://") {
        None => format!("http://{proxy}"),
        Some(("socks5h", rest)) => format!("socks5://{rest}"),
        Some(_) => proxy.into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_proxy_takes_names_domains_networks_and_ports() {
        for (server, no_proxy, direct) in [
            ("https://api.example", "", false),
            ("https://api.example", "other.example, api.example", true),
            ("https://api.example", ".example", true),
            ("https://api.example", "*.example", true),
            ("https://api.example", "pi.example", false),
            ("https://api.example", "api.example:443", true),
            ("https://api.example:6443", "api.example:443", false),
            ("https://10.0.0.1:6443", "10.0.0.0/8", true),
            ("https://10.0.0.1:6443", "10.0.0.1:6443", true),
            ("https://10.0.0.1:6443", "*", true),
            ("https://10.0.0.1:6443", "192.168.0.0/16", false),
            ("https://[fd00::1]:6443", "[fd00::1]:6443", true),
            ("https://127.0.0.2:6443", "", true),
            ("https://localhost:6443", "", true),
            ("https://[::1]:6443", "", true),
        ] {
            let verdict = is_direct(&server.parse().unwrap(), no_proxy);
            assert_eq!(verdict, direct, "{server} with {no_proxy}");
        }
    }
}
