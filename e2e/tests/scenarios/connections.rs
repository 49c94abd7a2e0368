//! The plugin and the controller reach a cluster in the ways that `kubectl` does.

use std::net::SocketAddr;

use serde_json::{Value, json};
use tranche_e2e::Scenario;
use tranche_e2e::api::text;
use tranche_e2e::forward_proxy::ForwardProxy;
use tranche_e2e::manifests::canary_then_all;
use tranche_e2e::oidc::{EXPIRED, Issuer};
use tranche_e2e::terminal::assert_says;

/// A kubeconfig for which the server is on this machine, but not by a loopback address, which no
/// client would ask a proxy for. And a proxy that leads there.
fn remote(s: &Scenario) -> (Value, ForwardProxy) {
    let mut kubeconfig = s.sh("kubectl config view --raw -o json").json();
    let cluster = &mut kubeconfig["clusters"][0]["cluster"];
    let server: SocketAddr = text(&cluster["server"])
        .trim_start_matches("https://")
        .parse()
        .unwrap();
    cluster["server"] = json!(format!("https://0.0.0.0:{}", server.port()));
    cluster["tls-server-name"] = json!("127.0.0.1");
    (kubeconfig, ForwardProxy::start(server))
}

#[test]
fn the_plugin_takes_the_proxy_that_kubectl_takes() {
    let s = Scenario::new(0);
    let (mut kubeconfig, proxy) = remote(&s);
    let at = |text: &str| text.replace('@', &proxy.address.to_string());

    for (variables, proxy_url, protocol) in [
        ("", "", None),
        ("HTTPS_PROXY=http://@", "", Some("http")),
        ("https_proxy=@", "", Some("http")),
        ("HTTPS_PROXY=socks5://@", "", Some("socks5")),
        ("HTTP_PROXY=http://@ ALL_PROXY=http://@", "", None),
        ("HTTPS_PROXY=http://@ NO_PROXY=.example", "", Some("http")),
        ("HTTPS_PROXY=http://@ NO_PROXY=.example,0.0.0.0/8", "", None),
        ("HTTPS_PROXY=http://@ no_proxy='*'", "", None),
        ("NO_PROXY='*'", "http://@", Some("http")),
        ("HTTPS_PROXY=http://@", "socks5://@", Some("socks5")),
    ] {
        kubeconfig["clusters"][0]["cluster"]["proxy-url"] = json!(at(proxy_url));
        let file = s.write("proxy.kubeconfig", &kubeconfig.to_string());
        for command in ["kubectl get rollouts", "kubectl-tranche list"] {
            s.sh(&format!("{} KUBECONFIG={file} {command}", at(variables)))
                .ok();
            assert_eq!(
                proxy.take_use(),
                protocol,
                "{variables} {proxy_url} {command}"
            );
        }
    }
    s.sh(&at("HTTPS_PROXY=http://@ kubectl-tranche list")).ok();
    assert_eq!(proxy.take_use(), None, "a server on loopback");
}

#[test]
fn the_controller_works_through_a_proxy() {
    let s = Scenario::exclusive(1);
    let (kubeconfig, proxy) = remote(&s);
    let file = s
        .cluster()
        .file("proxy.kubeconfig", &kubeconfig.to_string());
    s.cluster().take_controller().terminate();

    s.cluster().start_controller(&[
        ("KUBECONFIG", file.to_str().unwrap()),
        ("HTTPS_PROXY", &format!("http://{}", proxy.address)),
    ]);

    s.install(&json!({}), canary_then_all());
    assert_eq!(proxy.take_use(), Some("http"));
}

#[test]
fn an_expired_oidc_login_is_renewed_and_still_works_for_kubectl() {
    let s = Scenario::new(0);
    let kubectl = |args: &str| s.sh(&format!("kubectl -n {} {args}", s.namespace)).ok();
    kubectl("create role reader --verb=list --resource=rollouts");
    kubectl(&format!(
        "create rolebinding reader --role=reader --serviceaccount={}:default",
        s.namespace
    ));
    // The API server knows no issuer but itself.
    let issuer = Issuer::start(kubectl("create token default").trim().into());
    let mut kubeconfig = s.sh("kubectl config view --raw -o json").json();
    kubeconfig["users"][0]["user"] = json!({"auth-provider": {"name": "oidc", "config": {
        "idp-issuer-url": issuer.url,
        "idp-certificate-authority": issuer.ca_file,
        "client-id": "kubectl",
        "id-token": EXPIRED,
        "refresh-token": "first",
    }}});
    let file = s.write("oidc.kubeconfig", &kubeconfig.to_string());

    let list = s.tranche_line(&format!("list --kubeconfig {file}"));
    tranche_e2e::wait::until("the role to apply", || s.sh(&list).code == 0);

    kubectl(&format!("get rollouts --kubeconfig {file}"));
    assert_says(
        &s.sh(&format!("cat {file}")).ok(),
        &["refresh-token: second"],
    );
}
