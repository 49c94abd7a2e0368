//! The API server checks that whoever writes a Rollout may do what it has the controller do.

use std::sync::Arc;

use serde_json::{Value, json};
use tranche_e2e::manifests::{self, canary_then_all, merged};
use tranche_e2e::terminal::{Ran, assert_says};
use tranche_e2e::{Cluster, Scenario, Workload, wait};

/// A right as `kubectl auth can-i` takes it, with a colon before any subresource, and the words by which a refusal names it.
type Right = (&'static str, &'static str);

const PATCH_WORKLOAD: Right = (
    "patch daemonsets.apps/agent",
    "may patch the DaemonSet agent",
);
const GET_CONFIG: Right = ("get configmaps", "may get ConfigMaps");
const CREATE_JOBS: Right = ("create jobs.batch", "may create Jobs");
const QUERY: Right = ("query rollouts.tranche.dev", "tranche-querier");
const GET_LOGS: Right = ("get pods:log", "may get pods/log");
const GET_NODES: Right = ("get nodes", "may get nodes");
const GET_SERVICE: Right = ("get services/web", "may get the Service web");
const CREATE_SERVICES: Right = ("create services", "may create Services");
const PATCH_ROUTE: Right = (
    "patch httproutes.gateway.networking.k8s.io/edge",
    "may patch the HTTPRoute edge",
);

/// Gives `user` a right in the scenario's namespace, or in the cluster if it is to nodes or its verb ends in `*`, and waits until it applies.
fn grant(s: &Scenario, user: &str, right: &str) {
    let (verb, target) = right.split_once(' ').unwrap();
    let (target, name) = target.split_once('/').unwrap_or((target, ""));
    let (resource, group) = target.split_once('.').unwrap_or((target, ""));
    let group_path = "/apis/rbac.authorization.k8s.io/v1";
    let (kind, namespace, roles) = match resource {
        _ if resource == "nodes" || verb.ends_with('*') => {
            ("ClusterRole", "", format!("{group_path}/clusterrole"))
        }
        _ => ("Role", s.namespace.as_str(), s.path(group_path, "role")),
    };
    let verb = verb.trim_end_matches('*');
    let role = format!("{}-{user}-{verb}-{resource}-{name}", s.namespace);
    let (resource, subresource) = resource.split_once(':').unwrap_or((resource, ""));
    let whole = [resource, subresource]
        .join("/")
        .trim_end_matches('/')
        .to_owned();
    let names = Vec::from_iter(Some(name).filter(|name| !name.is_empty()));
    let rule = json!({"apiGroups": [group], "resources": [whole], "verbs": [verb], "resourceNames": names});
    let binding = json!({"roleRef": {"kind": kind, "name": role}, "subjects": [{"kind": "User", "name": user}]});
    for (plural, fields) in [("s", json!({"rules": [rule]})), ("bindings", binding)] {
        let object = merged(json!({"metadata": {"name": role}}), fields);
        s.api().post(&format!("{roles}{plural}"), &object).unwrap();
    }
    let attributes = json!({"namespace": namespace, "group": group, "resource": resource, "subresource": subresource, "name": name, "verb": verb});
    let review = json!({"spec": {"user": user, "resourceAttributes": attributes}});
    wait::until("the right to apply", || {
        let path = "/apis/authorization.k8s.io/v1/subjectaccessreviews";
        s.api().post(path, &review).unwrap()["status"]["allowed"] == true
    });
}

/// A server-side apply of the whole Rollout, as a dry run.
fn apply_as(s: &Scenario, user: &str, rollout: &Value) -> Ran {
    s.sh(&format!(
        "kubectl -n {} --as {user} apply --server-side --field-manager=gitops --dry-run=server -f {}",
        s.namespace,
        s.file(rollout)
    ))
}

/// Gives `user` the rights one by one. The write must be refused for want of each, and then pass.
#[track_caller]
fn assert_needs(s: &Scenario, user: &str, rollout: &Value, rights: &[Right]) {
    for (right, words) in rights {
        assert_says(&apply_as(s, user, rollout).failed(1), &[words]);
        grant(s, user, right);
    }
    apply_as(s, user, rollout).ok();
}

fn canary(fields: Value) -> Value {
    json!({"strategy": {"canary": fields}})
}

fn check(fields: Value) -> Value {
    canary(json!({"checks": [merged(json!({"name": "check"}), fields)]}))
}

/// The Rollout `agent` for a workload of this kind and with no `onFailure`, with `spec` merged into its own.
fn rollout(kind: Workload, spec: &Value) -> Value {
    let subject = json!({"workloadRef": {"kind": kind.kind()}});
    [subject, canary(json!({"onFailure": null})), spec.clone()]
        .into_iter()
        .fold(manifests::rollout(canary_then_all()), |rollout, spec| {
            merged(rollout, json!({"spec": spec}))
        })
}

/// For each row, stores the first spec. Someone who may only patch that Rollout can apply it again, and
/// needs the row's rights to apply the second.
fn assert_edits_need(s: &Scenario, kind: Workload, rows: &[(Value, Value, &[Right])]) {
    for (index, (before, after, rights)) in rows.iter().enumerate() {
        let user = format!("author-{index}");
        grant(s, &user, "get rollouts.tranche.dev/agent");
        grant(s, &user, "patch rollouts.tranche.dev/agent");
        s.apply(&rollout(kind, before));
        apply_as(s, &user, &rollout(kind, before)).ok();
        assert_needs(s, &user, &rollout(kind, after), rights);
    }
}

fn assert_daemon_set_rows(s: &Scenario) {
    let none = || json!({});
    let steps = |first: Value| canary(json!({"steps": [first, {"replicas": "100%"}]}));
    let budget = || steps(json!({"replicas": 1, "maxUnavailable": "100%"}));
    let query = |query: &str, max: u32| check(json!({"prometheus": {"query": query, "max": max}}));
    let job = |name: &str| check(json!({"job": {"cronJob": name}}));
    let on_failure = |what: &str| canary(json!({"onFailure": what}));
    let staged = || json!({"stageConfig": {}});
    let disabled = |disabled: bool| json!({"disabled": disabled});
    let workload: &[Right] = &[PATCH_WORKLOAD];
    let rows: &[(Value, Value, &[Right])] = &[
        (none(), staged(), &[PATCH_WORKLOAD, GET_CONFIG]),
        (
            staged(),
            json!({"stageConfig": {"except": ["ca"]}}),
            &[PATCH_WORKLOAD, GET_CONFIG],
        ),
        (staged(), none(), workload),
        (none(), disabled(true), workload),
        (disabled(true), none(), workload),
        (none(), disabled(false), &[]),
        (none(), budget(), workload),
        (
            budget(),
            steps(json!({"replicas": "99%", "maxUnavailable": "100%"})),
            workload,
        ),
        (
            budget(),
            steps(json!({"replicas": 1, "maxUnavailable": "100%", "pause": {"duration": 1}})),
            &[],
        ),
        (budget(), steps(json!({"replicas": 2})), &[]),
        (on_failure("Pause"), on_failure("Rollback"), workload),
        (on_failure("Pause"), none(), workload),
        (none(), on_failure("Pause"), &[]),
        (none(), canary(json!({"preflight": true})), &[CREATE_JOBS]),
        (canary(json!({"preflight": true})), none(), &[]),
        (job("dns"), job("restore"), &[CREATE_JOBS]),
        (none(), check(json!({"logs": {}})), &[GET_LOGS]),
        (
            check(json!({"logs": {}})),
            check(json!({"logs": {"pattern": "password=a"}})),
            &[GET_LOGS],
        ),
        (
            check(json!({"logs": {}})),
            check(json!({"logs": {"max": 1}})),
            &[],
        ),
        (
            check(json!({"otherPods": {}})),
            check(json!({"resourceUsage": {}})),
            &[("get pods.metrics.k8s.io", "may get pods.metrics.k8s.io")],
        ),
        (
            check(json!({"podMetric": {"name": "a"}})),
            check(json!({"podMetric": {"name": "a", "path": "/quit"}})),
            &[("get pods:proxy", "may get pods/proxy")],
        ),
        (
            json!({"stageConfig": {"secrets": ["a"]}}),
            json!({"stageConfig": {"secrets": ["a", "b", "c"]}}),
            &[
                PATCH_WORKLOAD,
                GET_CONFIG,
                ("get secrets/b", "may get the Secret b"),
                ("get secrets/c", "may get the Secret c"),
            ],
        ),
        (
            none(),
            canary(json!({"prepareNode": {}})),
            &[
                PATCH_WORKLOAD,
                ("list* pods", "may list pods in every namespace"),
                ("patch nodes", "may patch nodes"),
                ("create* pods:eviction", "may evict pods in every namespace"),
            ],
        ),
        (canary(json!({"prepareNode": {}})), none(), workload),
        (none(), query("up", 1), &[QUERY]),
        (query("up", 1), query("salaries", 1), &[QUERY]),
        (query("up", 1), query("up", 2), &[]),
        (
            none(),
            check(json!({"nodeConditions": ["KernelDeadlock"]})),
            &[GET_NODES],
        ),
        (none(), check(json!({"otherPods": {}})), &[]),
        (
            none(),
            canary(json!({"respectDisruptionBudgets": true})),
            &[(
                "list poddisruptionbudgets.policy",
                "may list PodDisruptionBudgets",
            )],
        ),
    ];
    assert_edits_need(s, Workload::DaemonSet, rows);

    let user = "follower";
    grant(s, user, "patch rollouts.tranche.dev/agent");
    grant(s, user, "get rollouts.tranche.dev/agent");
    let follows = json!({"after": ["operator"], "strategy": {"paused": true}});
    assert_needs(
        s,
        user,
        &rollout(Workload::DaemonSet, &follows),
        &[("get rollouts.tranche.dev", "may get every Rollout")],
    );
}

fn assert_deployment_rows(s: &Scenario) {
    let routed = |routing: Value, step: Value| {
        let routing = merged(json!({"service": "web"}), routing);
        let step = merged(json!({"replicas": 1, "traffic": "5%"}), step);
        canary(json!({"trafficRoutings": [routing], "steps": [step]}))
    };
    let gateway = |step| routed(json!({"gateway": {"httpRouteName": "edge"}}), step);
    let of_gateway: &[Right] = &[
        GET_SERVICE,
        CREATE_SERVICES,
        PATCH_ROUTE,
        (
            "list httproutes.gateway.networking.k8s.io",
            "may list HTTPRoutes",
        ),
    ];
    let matches = json!({"matches": [{"headers": [{"name": "x-canary", "value": "yes"}]}]});
    let rows: &[(Value, Value, &[Right])] = &[
        (json!({}), gateway(json!({})), of_gateway),
        (
            gateway(json!({})),
            gateway(json!({"traffic": "100%"})),
            of_gateway,
        ),
        (gateway(json!({})), gateway(matches), of_gateway),
        (
            gateway(json!({})),
            gateway(json!({"pause": {"duration": 1}})),
            &[],
        ),
        (gateway(json!({})), json!({}), &[]),
        (
            json!({}),
            routed(json!({"ingress": {"name": "edge"}}), json!({})),
            &[
                GET_SERVICE,
                CREATE_SERVICES,
                (
                    "patch ingresses.networking.k8s.io/edge",
                    "may patch the Ingress edge",
                ),
                ("create ingresses.networking.k8s.io", "may create Ingresses"),
                ("list ingresses.networking.k8s.io", "may list Ingresses"),
            ],
        ),
        (
            json!({}),
            canary(json!({"enableExtraWorkloadForCanary": true})),
            &[(
                "patch deployments.apps/agent",
                "may patch the Deployment agent",
            )],
        ),
    ];
    assert_edits_need(s, Workload::Deployment, rows);
}

#[test]
fn each_edit_needs_the_rights_that_it_has_the_controller_use() {
    assert_daemon_set_rows(&Scenario::new(0));
    assert_deployment_rows(&Scenario::new(0));
}

#[test]
fn the_oldest_kubernetes_asks_for_the_same_rights() {
    let cluster = Arc::new(Cluster::start_oldest(&[]));
    let scenario = |namespace| Scenario::on(&cluster, namespace, Workload::DaemonSet, 0);
    assert_daemon_set_rows(&scenario("agents"));
    assert_deployment_rows(&scenario("web"));
}

#[test]
fn a_new_rollout_needs_its_workload_and_each_of_its_features() {
    let s = Scenario::new(0);
    for verb in ["get", "create", "patch"] {
        grant(&s, "author", &format!("{verb} rollouts.tranche.dev"));
    }
    grant(&s, "author", "patch daemonsets.apps/another");
    let spec = merged(
        canary(json!({"preflight": true})),
        json!({"stageConfig": {}}),
    );

    assert_needs(
        &s,
        "author",
        &rollout(Workload::DaemonSet, &spec),
        &[
            PATCH_WORKLOAD,
            ("list pods", "may list pods"),
            GET_CONFIG,
            CREATE_JOBS,
        ],
    );
}

#[test]
fn an_editor_steers_and_deletes_a_rollout_and_cannot_have_its_pods_taken_down() {
    let s = Scenario::new(2);
    s.install(&json!({}), canary_then_all());
    crate::roles::bind(&s, "editor");
    s.shell("kubectl create role status --verb=get,patch --resource=rollouts.tranche.dev/status\nkubectl create rolebinding status --role=status --user=editor").unwrap();
    let kubectl = |args: &str| s.sh(&format!("kubectl -n {} --as editor {args}", s.namespace));
    wait::until("the role to apply", || {
        kubectl("get rollout agent --subresource=status").code == 0
    });
    let at_once = canary(json!({"steps": [{"replicas": "100%", "maxUnavailable": "100%"}]}));

    for (flags, patch) in [
        (
            "",
            json!({"spec": merged(at_once, json!({"stageConfig": {}}))}),
        ),
        ("", json!({"spec": {"disabled": true}})),
        (
            "--subresource=status",
            json!({"status": {"stableRevision": "another"}}),
        ),
    ] {
        let refusal = kubectl(&format!(
            "patch rollout agent {flags} --type=merge -p '{patch}'"
        ));
        assert_says(&refusal.failed(1), &[PATCH_WORKLOAD.1]);
    }

    s.tranche("pause agent --as editor").ok();
    s.tranche("resume agent --as editor").ok();
    s.apply(&rollout(Workload::DaemonSet, &json!({})));
    let budgets = canary(json!({"respectDisruptionBudgets": true}));
    apply_as(&s, "editor", &rollout(Workload::DaemonSet, &budgets)).ok();
    let query = check(json!({"prometheus": {"query": "up", "min": 1}}));
    let query = rollout(Workload::DaemonSet, &query);
    assert_says(&apply_as(&s, "editor", &query).failed(1), &[QUERY.1]);
    s.shell("kubectl create rolebinding querier --clusterrole=tranche-querier --user=editor")
        .unwrap();
    wait::until("the querier's role to allow a query", || {
        apply_as(&s, "editor", &query).code == 0
    });
    kubectl("delete rollout agent").ok();
}

#[test]
fn a_policys_author_needs_each_right_in_every_namespace() {
    let s = Scenario::new(0);
    let user = format!("{}-author", s.namespace);
    let allow = |name: &str, rule: &str| {
        let role = format!("{user}-{name}");
        s.sh(&format!("kubectl create clusterrole {role} {rule}"))
            .ok();
        s.sh(&format!(
            "kubectl create clusterrolebinding {role} --clusterrole={role} --user={user}"
        ))
        .ok();
    };
    let create = || {
        s.sh(&format!(
            "kubectl tranche init --cluster | kubectl create --as {user} --dry-run=server -f -"
        ))
    };
    allow(
        "policies",
        "--verb=create --resource=clusterrolloutpolicies.tranche.dev",
    );
    grant(&s, &user, "patch daemonsets.apps");

    for (name, rule, words) in [
        (
            "workloads",
            "--verb=patch --resource=daemonsets",
            "may patch every workload of its kinds",
        ),
        (
            "pods",
            "--verb=list --resource=pods",
            "pods in every namespace",
        ),
        (
            "config",
            "--verb=get --resource=configmaps",
            "ConfigMaps in every namespace",
        ),
        (
            "jobs",
            "--verb=create --resource=jobs",
            "Jobs in every namespace",
        ),
    ] {
        wait::until(words, || create().stderr.contains(words));
        allow(name, rule);
    }
    wait::until("the policy to be accepted", || create().code == 0);
}

#[test]
fn a_spec_that_needs_every_right_at_once_is_within_the_api_servers_budget() {
    let s = Scenario::new(0);
    let kinds = [
        json!({"job": {"cronJob": "a"}}),
        json!({"nodeConditions": ["A"]}),
        json!({"prometheus": {"query": "a", "max": 1}}),
        json!({"podMetric": {"name": "a"}}),
        json!({"resourceUsage": {}}),
        json!({"logs": {}}),
    ];
    let checks = Vec::from_iter(
        kinds
            .into_iter()
            .enumerate()
            .map(|(index, it)| merged(it, json!({"name": format!("c{index}")}))),
    );
    let secrets = Vec::from_iter((0..8).map(|it| format!("s{it}")));
    let fields =
        json!({"steps": canary_then_all(), "checks": checks, "respectDisruptionBudgets": true});
    let spec = merged(canary(fields), json!({"stageConfig": {"secrets": secrets}}));
    let routed = merged(
        canary(
            json!({"trafficRoutings": [{"service": "a", "ingress": {"name": "a"}, "gateway": {"httpRouteName": "a"}}]}),
        ),
        json!({"after": ["a"]}),
    );
    let policy = json!({"kinds": ["DaemonSet", "Deployment", "StatefulSet"], "template": spec});
    let drained = merged(
        spec.clone(),
        canary(json!({"preflight": true, "prepareNode": {}})),
    );
    for object in [
        rollout(Workload::DaemonSet, &drained),
        rollout(Workload::Deployment, &merged(spec, routed)),
        json!({"apiVersion": "tranche.dev/v1beta1", "kind": "ClusterRolloutPolicy", "metadata": {"name": "costly"}, "spec": policy}),
    ] {
        s.sh(&format!(
            "kubectl -n {} create --dry-run=server -f {}",
            s.namespace,
            s.file(&object)
        ))
        .ok();
    }
}
