//! What pinning, staged config and pre-flight each prevent.

use tranche_playground::{Act, Cell, Fault, Intervention, Switch};

use crate::support::{Page, example, last};

fn without(switch: Switch, page: Page) -> Page {
    page.with(|it| it.rollout = switch.set(&it.rollout, false).unwrap())
}

fn ending(page: &Page) -> String {
    page.release().tranche.ending
}

#[test]
fn staged_config_stops_a_bad_config_map_at_one_node() {
    let staged = example("bad-config").pausing();
    assert_eq!(
        ending(&staged),
        "Stopped at 1 of 60 nodes. 1 has no ready pod."
    );
    assert_eq!(staged.release().native.totals.most_without_pod, 60);

    let live = without(Switch::StageConfig, staged);
    assert_eq!(
        ending(&live),
        "The live config reached 60 of 60 nodes. 60 have no ready pod."
    );
}

#[test]
fn with_a_checksum_only_staged_config_protects_the_pods_that_start_later() {
    let annotated = "      labels: {app: logs}\n      annotations: {checksum/config: b}\n";
    let burst = Intervention {
        at: 100,
        act: Act::Burst,
    };
    let page = example("bad-config")
        .pausing()
        .with(|it| it.interventions.push(burst))
        .with_options(|it| {
            it.next = it
                .next
                .take()
                .map(|it| it.replace("      labels: {app: logs}\n", annotated));
            (it.reloads, it.pinning) = (false, true);
        });

    let failing = |page: &Page| last(&page.release().tranche).count(Cell::Failing);
    assert_eq!(failing(&page), 1);
    assert_eq!(failing(&without(Switch::StageConfig, page)), 1 + 6);
}

#[test]
fn staged_config_is_released_and_rolled_back_for_every_kind() {
    for kind in ["DaemonSet", "Deployment", "StatefulSet"] {
        let rewrite = |text: &str| match kind {
            "DaemonSet" => text.to_owned(),
            _ => text.replace("DaemonSet", kind).replace(
                "  updateStrategy:\n    rollingUpdate: {maxUnavailable: 10%}",
                "  replicas: 60",
            ),
        };
        let page = without(Switch::Preflight, example("bad-config"))
            .with(|it| (it.workload, it.rollout) = (rewrite(&it.workload), rewrite(&it.rollout)))
            .with_options(|it| it.next = it.next.as_deref().map(rewrite));

        let good = page
            .clone()
            .with(|it| it.fault = Fault::None)
            .release()
            .tranche;
        assert_eq!(last(&good).census, "60 new version", "{kind}");
        let back = page.release().tranche;
        assert!(
            back.ending.starts_with("Rolled back after 1 of 60"),
            "{kind}: {}",
            back.ending
        );
        assert_eq!(last(&back).census, "60 old version", "{kind}");
    }
}

#[test]
fn pinning_gives_a_burst_the_old_image() {
    let pinned = example("burst").pausing();
    assert_eq!(
        ending(&pinned),
        "Stopped at 1 of 66 nodes. 1 has no ready pod."
    );

    let unpinned = pinned.with_options(|it| it.pinning = false);
    assert_eq!(
        ending(&unpinned),
        "Stopped at 7 of 66 nodes. 7 have no ready pod."
    );
}

#[test]
fn preflight_keeps_every_pod_from_a_mistyped_image() {
    let tried = example("mistyped-image").pausing();
    assert_eq!(
        ending(&tried),
        "Stopped at 0 of 60 nodes. All have a ready pod."
    );

    let untried = without(Switch::Preflight, tried);
    assert_eq!(
        ending(&untried),
        "Stopped at 1 of 60 nodes. 1 has no ready pod."
    );
}

#[test]
fn a_switch_edits_only_its_own_lines_and_keeps_the_comments() {
    let offered = example("bad-config")
        .answer()
        .survey
        .workloads
        .remove(0)
        .rollout;
    let plain = example("zones").request.rollout;
    for (switch, setting) in [
        (Switch::StageConfig, "stageConfig: {}"),
        (Switch::Preflight, "preflight: true"),
    ] {
        let off = switch.set(&offered, false).unwrap();
        assert_eq!(off.replace("# ", ""), offered.replace("# ", ""));
        assert_ne!(off, offered);
        assert_eq!(switch.set(&off, true).unwrap(), offered);

        let added = switch.set(&plain, true).unwrap();
        let others = added.lines().filter(|line| line.trim() != setting);
        assert_eq!(Vec::from_iter(others), Vec::from_iter(plain.lines()));
        assert!(added.contains(setting));
    }
}

#[test]
fn a_switch_works_on_json_too() {
    let page = example("zones").with(|it| {
        let json = serde_saphyr::from_str::<serde_json::Value>(&it.rollout)
            .unwrap()
            .to_string();
        it.rollout = Switch::Preflight.set(&json, true).unwrap();
    });

    assert!(page.answer().survey.switches.unwrap().preflight);
}

#[test]
fn a_setting_of_several_lines_comes_back_as_it_was() {
    let setting = "  stageConfig: # all but one\n    except:\n      # It reloads this.\n      - logs\n  # The steps:\n";
    let written = example("bad-config").request.rollout;
    let written = written.replace("  stageConfig: {}\n", setting);

    for written in [written.replace('\n', "\r\n"), written] {
        let off = Switch::StageConfig.set(&written, false).unwrap();
        let page = example("bad-config").with(|it| it.rollout.clone_from(&off));

        assert!(!page.answer().survey.switches.unwrap().stage_config);
        assert_eq!(Switch::StageConfig.set(&off, true).unwrap(), written);
    }
}

#[test]
fn the_switches_are_known_whatever_else_has_a_problem() {
    let page = example("bad-config").with(|it| (it.nodes, it.workload) = (0, "[".into()));

    assert!(page.answer().survey.switches.unwrap().stage_config);
}

#[test]
fn live_config_that_no_pod_has_read_is_not_called_harmless() {
    let page = without(Switch::StageConfig, example("bad-config"));
    let release = page.with_options(|it| it.reloads = false).release();

    for ending in [release.tranche.ending, release.native.ending] {
        assert!(ending.starts_with("The config is live"), "{ending}");
    }
}

#[test]
fn an_image_that_cannot_be_pulled_is_rehearsed_beside_a_change_of_config() {
    let page = without(Switch::Preflight, example("bad-config").pausing())
        .with(|it| it.fault = Fault::NeverPulls);
    assert!(page.problem().message.contains("no image is pulled"));

    let page =
        page.with_options(|it| it.next = it.next.take().map(|it| it.replace("logs:1", "lgos:2")));
    assert!(ending(&page).starts_with("Stopped at 1 of 60"));
    let tried = page.with(|it| it.rollout = Switch::Preflight.set(&it.rollout, true).unwrap());
    assert!(ending(&tried).starts_with("Stopped at 0 of 60"));
}
