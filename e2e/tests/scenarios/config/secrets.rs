//! A Secret is staged by name, in the namespaces that the chart lists, and nothing tells of its content.

use http::Method;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use tranche_e2e::api::{condition, text};
use tranche_e2e::manifests::{V1, canary_then_all};
use tranche_e2e::scenario::config::{secret, settings};
use tranche_e2e::terminal::assert_says;
use tranche_e2e::{Scenario, wait};

use super::list;

/// The agent mounts the Secret `settings`, and takes its variables from a ConfigMap of the same name.
fn agent(s: &Scenario) -> Value {
    let mut agent = s.agent_reading_secret(V1, "settings");
    agent["spec"]["template"]["spec"]["containers"][0]["envFrom"] =
        json!([{"configMapRef": {"name": "settings"}}]);
    agent
}

fn allow_secrets(s: &Scenario, allowed: bool) {
    let (values, env): (&[_], &[_]) = match allowed {
        true => (
            &["stageConfig.secretNamespaces={fleet}"],
            &[("TRANCHE_SECRET_NAMESPACES", "fleet")],
        ),
        false => (&[], &[]),
    };
    s.cluster().install_chart(values);
    wait::until("the controller's rights", || {
        !allowed || may(s, "list secrets -n fleet")
    });
    s.cluster()
        .start_controller(&[env, &[("TRANCHE_LOG_LEVEL", "debug")]].concat());
}

fn may(s: &Scenario, what: &str) -> bool {
    s.sh(&format!(
        "kubectl auth can-i {what} --as system:serviceaccount:tranche-system:tranche-controller"
    ))
    .code
        == 0
}

fn snapshots(s: &Scenario) -> Vec<Value> {
    s.api()
        .list(&s.path("/api/v1", "secrets?labelSelector=tranche.dev/snapshot"))
}

#[test]
fn a_staged_secret_is_released_and_rolled_back_and_nothing_tells_of_its_content() {
    let s = Scenario::exclusive(3);
    s.apply(&secret("settings", "hunter1"));
    s.set_config("one");
    s.apply(&agent(&s));
    s.protect(canary_then_all());
    s.stage_config(json!({}));
    s.judge_by(json!({"onFailure": "Rollback"}));

    s.patch_rollout(json!({"spec": {"stageConfig": {"secrets": ["settings"]}}}));
    assert_says(
        &s.await_config("SecretsNotAllowed"),
        &["stageConfig.secretNamespaces"],
    );
    assert_eq!(
        condition(&s.rollout(), "Supported")["reason"],
        "SecretsNotAllowed"
    );
    assert!(!may(&s, "get secrets -n fleet"));

    s.release_to_gate(|| allow_secrets(&s, true));
    s.approve();
    s.await_config("Staged");
    s.await_healthy();
    assert!(!may(&s, "get secrets -n default"));

    let plan = |value| {
        let file = s.file(&list(&[
            agent(&s),
            secret("settings", value),
            settings("settings", "one"),
        ]));
        s.tranche(&format!("plan agent -f {file} -o json")).json()
    };
    assert_eq!(plan("hunter1")["upgrade"]["startsRelease"], false);
    let planned = plan("hunter2");
    assert_eq!(planned["upgrade"]["staged"], json!(["the Secret settings"]));
    assert_eq!(planned["upgrade"]["atOnce"], json!([]));

    s.apply(&secret("settings", "hunter2"));
    s.tranche("wait agent --until-paused --timeout 60s").ok();
    s.await_readers(&[("hunter1", 2), ("hunter2", 1)]);
    let said = [
        "status agent",
        "history agent",
        "history agent --revision 4",
    ]
    .map(|verb| s.tranche(verb).ok());
    assert_says(&said[0], &["Config changed: the Secret settings"]);
    assert_says(&said[2], &["The Secret settings has changed"]);
    let at_the_gate = s.rollout();

    s.apply(&secret("settings", "bad"));
    s.await_rolled_back();
    s.await_readers(&[("hunter1", 3)]);
    assert_says(
        &s.await_config("ConfigNotReleased"),
        &["The Secret settings still has"],
    );

    let everything = s.sh("kubectl -n fleet get rollouts,daemonsets,controllerrevisions,pods,configmaps,events -o json").ok();
    let names = Vec::from_iter(
        snapshots(&s)
            .into_iter()
            .map(|mut it| it["metadata"].take()),
    );
    let told = json!([said, planned, at_the_gate, everything, names]).to_string();
    for value in ["hunter1", "hunter2"] {
        let data = secret("settings", value)["data"].take();
        let digests = [
            value.into(),
            data.to_string(),
            json!([data, {}]).to_string(),
        ]
        .map(|it| format!("{:.10x}", Sha256::digest(it)));
        for leak in digests
            .iter()
            .map(String::as_str)
            .chain([value, text(&data["level"])])
        {
            assert!(!told.contains(leak), "{leak}");
            assert_eq!(s.cluster().controller_log(leak), "");
        }
    }

    // The controller may write nothing but snapshots.
    let token = json!({"metadata": {"name": "token", "labels": {"tranche.dev/snapshot": "x"}, "annotations": {"kubernetes.io/service-account.name": "default"}}, "type": "kubernetes.io/service-account-token"});
    for (method, path, body, words) in [
        (
            Method::DELETE,
            "secrets/settings",
            json!({}),
            "may write only",
        ),
        (
            Method::POST,
            "secrets",
            secret("other", "x"),
            "may write only",
        ),
        (Method::POST, "secrets", token, "only an Opaque Secret"),
    ] {
        let request = http::Request::builder()
            .method(method)
            .uri(s.path("/api/v1", path));
        let request = request
            .header("content-type", "application/json")
            .body(body.to_string().into_bytes())
            .unwrap();
        let refusal = s
            .cluster()
            .as_controller(async |client| client.request_text(request).await);
        assert_says(&refusal.unwrap_err().to_string(), &[words]);
    }
    s.cluster().audit.excuse_refusals();

    // With the namespace taken off the list, the pods go back to the live Secret in steps.
    s.apply(&secret("settings", "hunter1"));
    s.await_config("Staged");
    s.release_to_gate(|| allow_secrets(&s, false));
    s.approve();
    s.await_healthy();
    assert!(s.pods().iter().all(|pod| {
        pod["spec"]["volumes"]
            .to_string()
            .contains(r#""secretName":"settings""#)
    }));

    s.excuse_release();
    s.api().delete(&s.workload_path()).unwrap();
    wait::until("the snapshots and the key to go with the workload", || {
        snapshots(&s).is_empty()
    });
}
