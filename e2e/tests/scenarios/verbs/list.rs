use serde_json::json;
use tranche_e2e::Scenario;
use tranche_e2e::manifests::{V2, canary_then_all};
use tranche_e2e::terminal::assert_says;

#[test]
fn list_shows_one_namespace_or_all_of_them() {
    let (s, elsewhere) = (Scenario::new(3), Scenario::new(0));
    s.install(&json!({}), canary_then_all());
    s.set_image(V2);
    s.await_gate(1);
    s.await_status("every pod to be ready", |it| it["readyReplicas"] == 3);
    let row = "agent DaemonSet/agent Paused:AwaitingApproval";

    let own = s.tranche("list").ok();
    assert_says(
        &own,
        &[
            &format!("NAME WORKLOAD STATE SINCE READY UPDATED STEP NOTES {row}"),
            "3/3 1/3 1/2 waits for an approval",
        ],
    );
    assert_eq!(own.lines().count(), 2);
    assert_eq!(
        s.tranche("list -o json").json()[0]["status"]["phase"],
        "Paused"
    );

    let none = elsewhere.tranche("list");
    assert_says(&none.stderr, &["No Rollouts in namespace"]);
    assert_eq!(none.ok(), "");
    assert_says(
        &elsewhere.tranche("list -A").ok(),
        &["NAMESPACE NAME", &format!("{} {row}", s.namespace)],
    );
}

#[test]
fn list_takes_several_contexts_and_names_one_that_does_not_answer() {
    let s = Scenario::new(1);
    s.install(&json!({}), canary_then_all());
    let kubeconfig = s.write("contexts", &s.sh("kubectl config view --raw").ok());
    let [cluster, user] = ["clusters", "users"].map(|it| {
        s.sh(&format!(
            "kubectl config view -o jsonpath='{{.{it}[0].name}}'"
        ))
        .ok()
    });
    for (context, cluster) in [
        ("eu", &*cluster),
        ("us", &cluster),
        ("gone", "no-such-cluster"),
    ] {
        s.sh(&format!("kubectl config --kubeconfig {kubeconfig} set-context {context} --cluster {cluster} --user {user}")).ok();
    }
    let run = |args: &str| s.tranche(&format!("{args} --kubeconfig {kubeconfig}"));
    let rows = [
        "CONTEXT NAME",
        "eu agent DaemonSet/agent Healthy",
        "us agent DaemonSet/agent Healthy",
    ];

    assert_says(&run("list --context eu --context us").ok(), &rows);
    assert_eq!(
        run("list --context eu --context us -o json").json()[1]["context"],
        "us"
    );

    let all = run("list --all-contexts");
    assert_says(&all.stdout, &rows[1..]);
    assert_says(&all.failed(1), &["context gone"]);

    assert_says(
        &run("pause agent --context eu --context us").failed(1),
        &["only list takes several"],
    );
    let hint = format!(
        "`kubectl tranche undo agent -n {} --kubeconfig {kubeconfig} --context us`",
        s.namespace
    );
    assert_says(&run("abort agent --context us").failed(1), &[&hint]);
}
