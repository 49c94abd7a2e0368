//! Finds the cluster, and the proxy to reach it through, as `kubectl` does.

use http::Uri;
use hyper_util::client::proxy::matcher::Matcher;
use kube::Config;
use kube::config::{KubeConfigOptions, Kubeconfig, KubeconfigError};

/// Loopback addresses, for which `HTTPS_PROXY` is ignored.
const LOOPBACK: &str = "localhost,127.0.0.0/8,::1";

/// The client configuration for `context` in `kubeconfig`, which default to the current context and the default
/// kubeconfig. If neither is given and the default kubeconfig cannot be used, falls back to the pod's service account.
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

/// The `proxy-url` of the context's cluster. It is read here because `kube` does not distinguish it from
/// `HTTPS_PROXY`, and ignores `NO_PROXY`.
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

/// Whether `server` bypasses `HTTPS_PROXY`: it is a loopback address, or it matches `no_proxy` by Go's rules.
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

/// Gives a proxy URL a scheme that `kube` knows. No scheme means `http`. `socks5h` becomes `socks5`,
/// which is equivalent because a SOCKS proxy is always sent the server's host name.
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
