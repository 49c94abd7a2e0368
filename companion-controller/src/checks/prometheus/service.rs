//! Finds a Service's address through the API server, for a pod that does not use the cluster's DNS.

use k8s_openapi::api::core::v1::Service;
use k8s_openapi::api::discovery::v1::EndpointSlice;
use kube::api::ListParams;
use kube::{Api, Client};
use reqwest::dns::{self, Addrs, Resolve, Resolving};

/// What a host name means to the cluster's DNS.
#[derive(Debug, PartialEq)]
struct Name<'a> {
    /// One pod of a headless Service.
    pod: Option<&'a str>,
    service: &'a str,
    namespace: &'a str,
}

fn parse<'a>(host: &'a str, own_namespace: &'a str) -> Option<Name<'a>> {
    let labels: Vec<_> = host
        .split('.')
        .take_while(|label| *label != "svc")
        .collect();
    let (pod, service, namespace) = match labels[..] {
        [service] => (None, service, own_namespace),
        [service, namespace] => (None, service, namespace),
        [pod, service, namespace] => (Some(pod), service, namespace),
        _ => return None,
    };
    Some(Name {
        pod,
        service,
        namespace,
    })
}

/// Looks a host up as a Service of this cluster, and then in DNS.
pub struct ServiceResolver(pub Client);

impl Resolve for ServiceResolver {
    fn resolve(&self, host: dns::Name) -> Resolving {
        let cluster = self.0.clone();
        Box::pin(async move {
            let address = locate(&cluster, host.as_str())
                .await?
                .unwrap_or_else(|| host.as_str().into());
            let addresses: Addrs = Box::new(tokio::net::lookup_host((address, 0)).await?);
            Ok(addresses)
        })
    }
}

/// What the cluster's DNS would give for `host`, if that names a Service with an address.
async fn locate(client: &Client, host: &str) -> kube::Result<Option<String>> {
    let Some(name) = parse(host, client.default_namespace()) else {
        return Ok(None);
    };
    let services = Api::<Service>::namespaced(client.clone(), name.namespace);
    let Some(spec) = services
        .get_opt(name.service)
        .await?
        .and_then(|service| service.spec)
    else {
        return Ok(None);
    };
    let address = spec.external_name.or(spec.cluster_ip);
    if name.pod.is_none() && address.as_deref() != Some("None") {
        return Ok(address);
    }
    let slices = Api::<EndpointSlice>::namespaced(client.clone(), name.namespace);
    let own = ListParams::default().labels(&format!("kubernetes.io/service-name={}", name.service));
    let endpoints = slices
        .list(&own)
        .await?
        .into_iter()
        .flat_map(|slice| slice.endpoints);
    Ok(endpoints
        .filter(|endpoint| name.pod.is_none() || endpoint.hostname.as_deref() == name.pod)
        .filter(|endpoint| endpoint.conditions.as_ref().and_then(|it| it.ready) != Some(false))
        .flat_map(|endpoint| endpoint.addresses)
        .next())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_host_is_read_as_by_a_pods_search_path() {
        let name = |pod, namespace| {
            Some(Name {
                pod,
                service: "query",
                namespace,
            })
        };
        for (host, expected) in [
            ("query", name(None, "own")),
            ("query.metrics", name(None, "metrics")),
            ("query.metrics.svc", name(None, "metrics")),
            ("query.metrics.svc.cluster.local.", name(None, "metrics")),
            (
                "query-0.query.metrics.svc",
                name(Some("query-0"), "metrics"),
            ),
            ("query.eu.metrics.example", None),
            ("10.0.0.1", None),
        ] {
            assert_eq!(parse(host, "own"), expected, "{host}");
        }
    }
}
