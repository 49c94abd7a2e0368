//! Pasting a whole chart.

use tranche_playground::{Fault, Field};

use crate::support::{Page, example};

const ARGO: &str = "apiVersion: argoproj.io/v1alpha1\nkind: Rollout\nmetadata: {name: web}\nspec: {strategy: {canary: {steps: [{setWeight: 20}]}}}\n";

fn sample(id: &str) -> String {
    example(id).request.workload
}

fn pasted(chart: String) -> Page {
    example("broken-image").with(|it| it.workload = chart)
}

/// As `helm upgrade --dry-run --debug` prints it.
fn with_helms_report(objects: &str) -> String {
    format!(
        "Release \"logs\" has been upgraded. Happy Helming!\nNAME: logs\nCOMPUTED VALUES:\nkind: DaemonSet\n\nHOOKS:\n---\n# Source: logs/templates/test.yaml\napiVersion: v1\nkind: Pod\nMANIFEST:\n---\n{objects}\nNOTES:\nTo begin: run this:\n---\n  $ kubectl: get\n"
    )
}

#[test]
fn each_workload_of_a_chart_is_offered_a_rollout_that_can_be_rehearsed() {
    let objects = [
        sample("deployment"),
        ARGO.into(),
        sample("stateful-set"),
        sample("bad-config"),
    ]
    .join("---\n");
    for chart in [
        with_helms_report(&objects),
        format!(
            "\u{feff}{}",
            with_helms_report(&objects).replace('\n', "\r\n")
        ),
        format!("Pulled: registry.example/logs:1\nDigest: sha256:0\n---\n{objects}"),
        objects,
    ] {
        let survey = pasted(chart.clone()).answer().survey;
        let titles: Vec<_> = survey.workloads.iter().map(|it| &it.title).collect();
        assert_eq!(
            titles,
            ["DaemonSet logs", "Deployment web", "StatefulSet db"]
        );
        assert_eq!(survey.picked, None);

        for (index, offer) in survey.workloads.into_iter().enumerate() {
            let page = pasted(chart.clone())
                .with(|it| (it.rollout, it.image) = (offer.rollout, offer.image))
                .with(|it| it.fault = Fault::None);
            assert_eq!(page.answer().survey.picked, Some(index));
            let lane = page.release().tranche;
            assert!(lane.frames.iter().all(|it| !it.awaits_approval));
            assert!(lane.ending.starts_with("Reached"), "{}", lane.ending);
        }
    }
}

fn with_its_offer(chart: String, fault: Fault) -> Page {
    let page = pasted(chart);
    let rollout = page.answer().survey.workloads.remove(0).rollout;
    page.with(|it| (it.rollout, it.fault) = (rollout, fault))
}

#[test]
fn a_release_that_fails_before_its_approval_assumes_none() {
    let page = with_its_offer(sample("broken-image"), Fault::CrashesLater);
    let first_waits = |it: &str| {
        it.replacen("pause: {duration: 10m}", "", 1)
            .replace("Rollback", "Pause")
    };
    let release = page
        .with(|it| it.rollout = first_waits(&it.rollout))
        .release();

    assert!(release.tranche.frames.iter().any(|it| it.awaits_approval));
    assert_eq!(release.tranche.totals.approvals_assumed, 0);
    assert!(release.tranche.ending.starts_with("Stopped at 1 of 60"));
}

#[test]
fn the_offered_check_of_other_pods_does_not_see_a_pod_that_only_serves_errors() {
    let page = with_its_offer(sample("broken-image"), Fault::Errs);

    assert!(page.request.rollout.contains("otherPods"));
    assert_eq!(page.release().tranche.totals.reached, 60);
}

#[test]
fn objects_after_helms_notes_are_read_and_a_mistyped_first_object_is_no_report() {
    let chart = with_helms_report(&sample("bad-config")) + "---\n" + &sample("deployment");
    assert_eq!(pasted(chart).answer().survey.workloads.len(), 2);

    let mistyped = sample("deployment").replace("apiVersion", "apiversion");
    let problem = pasted(format!("{mistyped}---\n{}", sample("bad-config"))).problem();
    assert!(problem.message.contains("write apps/v1"), "{problem:?}");
}

#[test]
fn an_unknown_field_in_the_second_rendering_alone_is_warned_of() {
    let odd = |chart: String| chart.replace("      volumes:", "      colour: red\n      volumes:");
    let page = example("bad-config").with_options(|it| it.next = it.next.take().map(odd));

    let warnings = page.rehearsal().warnings.join("\n");

    let start = "in the second rendering, line 30: spec.template.spec.colour";
    assert!(warnings.contains(start), "{warnings}");
}

#[test]
fn a_mistake_deep_in_a_chart_has_its_line_and_its_path() {
    let filler = "apiVersion: v1\nkind: Service\nspec:\n  template: {spec: 1}\n---\n".repeat(110);
    let chart = with_helms_report(&(filler + &sample("bad-config")));
    for (right, wrong, words) in [
        (
            "name: config, mountPath",
            "name: 5, mountPath",
            "containers[0].volumeMounts[0].name: expected a string, not 5",
        ),
        (
            "maxUnavailable",
            "maxUnavailble",
            "rollingUpdate.maxUnavailble: there is no such field; write maxUnavailable",
        ),
        ("kind: ConfigMap", "kind: Configmap", "write ConfigMap"),
    ] {
        let line = chart.lines().position(|line| line.contains(right)).unwrap() as u64 + 1;
        let broken = chart.replace(right, wrong);

        let problem = pasted(broken.clone()).problem();
        assert_eq!((problem.field, problem.line), (Field::Workload, Some(line)));
        assert!(problem.message.contains(words), "{problem:?}");
        let problem = example("bad-config")
            .with_options(|it| it.next = Some(broken))
            .problem();
        assert_eq!((problem.field, problem.line), (Field::Next, Some(line)));
    }
}

#[test]
fn a_rollout_in_another_namespace_is_refused_and_one_in_none_is_told_where_to_go() {
    let within = |text: &str, namespace: &str| {
        text.replace(
            "{name: agent}",
            &format!("{{name: agent, namespace: {namespace}}}"),
        )
    };
    let page = pasted(within(&sample("zones"), "logging"));
    assert!(page.rehearsal().notes[0].contains("Apply it in logging"));

    let answer = page
        .with(|it| it.rollout = within(&it.rollout, "other"))
        .answer();

    let problem = answer.outcome.unwrap_err();
    assert_eq!(
        (problem.field, problem.line, answer.survey.picked),
        (Field::Rollout, Some(3), None)
    );
    assert!(
        problem.message.contains("which is in \"logging\""),
        "{problem:?}"
    );
    assert!(
        answer.survey.workloads[0]
            .rollout
            .contains("namespace: \"logging\"")
    );
}

#[test]
fn a_second_rendering_must_change_something_that_the_pods_run_or_read() {
    let secret = |value| {
        format!(
            "{}---\n{{apiVersion: v1, kind: Secret, metadata: {{name: key}}, stringData: {{a: {value}}}}}",
            sample("bad-config")
        )
    };
    let page = |next: String| {
        example("bad-config")
            .with(|it| it.workload = secret("old"))
            .with_options(|it| it.next = Some(next))
    };

    assert!(
        page(secret("new"))
            .problem()
            .message
            .ends_with("takes effect at once: Secret key")
    );
    assert!(
        page(sample("zones"))
            .problem()
            .message
            .contains("has no DaemonSet logs")
    );
    let notes = page(secret("new").replace("logs:1", "logs:2"))
        .rehearsal()
        .notes;
    assert_eq!(
        notes.last().unwrap(),
        "These take effect at once, and are not rehearsed: Secret key."
    );
}

#[test]
fn made_up_nodes_fit_the_affinity_of_a_chart() {
    let affinity = "    spec:\n      affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [{matchExpressions: [{key: gpu, operator: In, values: [a]}]}]}}}\n";

    let release = pasted(sample("zones").replace("    spec:\n", affinity)).release();

    assert_eq!(release.places.len(), 60);
}

#[test]
fn a_mistake_is_marked_on_its_own_line() {
    let agent = format!("{}---\n{}", sample("stateful-set"), sample("broken-image"));
    for (right, wrong, on_the_line) in [
        (
            "          image: registry.example/agent:1",
            "\timage: registry.example/agent:1",
            "\timage",
        ),
        (
            "type: RollingUpdate",
            "type: Rollingupdate",
            "Rollingupdate",
        ),
        (
            "metadata: {name: agent}",
            "metadata: {labels: {no: name}}",
            "no: name",
        ),
        (
            "maxUnavailable: 10%",
            "maxUnavailable: 0",
            "maxUnavailable: 0",
        ),
    ] {
        let chart = agent.replace(right, wrong);
        let problem = pasted(chart.clone()).problem();
        assert_eq!(
            (problem.field, problem.line),
            (Field::Workload, line_with(&chart, on_the_line)),
            "{problem:?}"
        );
    }
    for (right, wrong, on_the_line) in [
        (
            "      onFailure",
            "      spreadBy: [zone]\n      onFailure",
            "spreadBy",
        ),
        (
            "        - replicas: 100%",
            "        - replicas: 100%\n          nodeSelector: {}",
            "nodeSelector",
        ),
        (
            "        - replicas: 100%",
            "        - replicas: 100%\n          traffic: 5%",
            "traffic",
        ),
    ] {
        let page = example("stateful-set").with(|it| it.rollout = it.rollout.replace(right, wrong));
        let problem = page.problem();
        assert_eq!(
            (problem.field, problem.line),
            (
                Field::Rollout,
                line_with(&page.request.rollout, on_the_line)
            ),
            "{problem:?}"
        );
    }
}

fn line_with(text: &str, words: &str) -> Option<u64> {
    (1..)
        .zip(text.lines())
        .find(|(_, line)| line.contains(words))
        .map(|(number, _)| number)
}

#[test]
fn a_chart_with_its_own_rollout_is_offered_that_one() {
    let own = example("zones").request.rollout;
    let offers = pasted(format!("{}---\n{own}", sample("zones")))
        .answer()
        .survey
        .workloads;
    assert!(
        offers[0].rollout.contains("nodeSelector") && !offers[0].rollout.contains("preflight"),
        "{}",
        offers[0].rollout
    );
}

#[test]
fn a_change_is_shown_line_by_line() {
    let with_variables = |count: usize| {
        let variables: String = (0..count)
            .map(|it| format!("            - {{name: V{it}, value: x}}\n"))
            .collect();
        sample("broken-image").replace(
            "          readinessProbe",
            &format!("          env:\n{variables}          readinessProbe"),
        )
    };
    let page = pasted(with_variables(100)).with_options(|it| it.next = Some(with_variables(101)));
    assert_eq!(
        page.rehearsal().admission.change[0].lines,
        [
            "  - name: V99",
            "    value: x",
            "+ - name: V100",
            "+   value: x"
        ]
    );

    let lines = example("bad-config")
        .rehearsal()
        .admission
        .change
        .remove(0)
        .lines;
    let changed: Vec<_> = lines
        .iter()
        .filter(|it| !it.starts_with(' '))
        .map(|it| it.replace(' ', ""))
        .collect();
    assert_eq!(changed, ["-output=forward", "+output=froward"]);
}
