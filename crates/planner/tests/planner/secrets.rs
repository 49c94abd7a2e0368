//! Staging a Secret, and a ConfigMap that is read through the API.

use serde_json::{Value, json};
use tranche_planner::config::secret_key;
use tranche_planner::decision::action::Action;
use tranche_planner::objects::ConfigMap;
use tranche_planner::report::cautions::cautions;
use tranche_protocol::config_source::ConfigKind;
use tranche_protocol::stamp::{self, Stamp};
use tranche_protocol::template::Template;

use crate::config::{config_staged, hold, idle};
use crate::world::{World, from};

const PLAIN: &str = "plain-digest";

/// The idle world, whose template also mounts a Secret with the ConfigMap's name, and has this argument.
fn world(staging: Value, argument: &str) -> World {
    let mut world = idle();
    let volumes =
        json!([{"configMap": {"name": "settings"}}, {"secret": {"secretName": "settings"}}]);
    let template =
        json!({"metadata": {}, "spec": {"containers": [{"args": [argument]}], "volumes": volumes}});
    world.revisions.clear();
    world.push_template(
        "v1",
        Template::new(stamp::put(template, &world.workload.stamp)),
    );
    world.rollout.spec.stage_config = Some(from(staging));
    world.installed.secrets = true;
    add_secret(&mut world, "settings", None, PLAIN);
    world
}

fn add_secret(world: &mut World, name: &str, owner: Option<&str>, digest: &str) {
    world.config_maps.get_or_insert_default().push(ConfigMap {
        kind: ConfigKind::Secret,
        name: name.into(),
        owner: owner.map(Into::into),
        digest: digest.into(),
        ..ConfigMap::default()
    });
}

fn add_key(world: &mut World, key: &str) {
    let name = secret_key::name(&world.rollout.spec.workload_ref, "agent");
    add_secret(world, &name, Some("agent"), key);
}

/// Makes the snapshots that the planner asks for, and returns the stamp that it then writes.
fn next_stamp(world: &mut World) -> Option<Stamp> {
    for _ in 0..3 {
        for action in world.pass().actions {
            match action {
                Action::Snapshot {
                    name,
                    kind: ConfigKind::Secret,
                    ..
                } => add_secret(world, &name, Some("agent"), PLAIN),
                Action::Stamp(stamp) => return Some(stamp),
                _ => {}
            }
        }
        world.now += 5;
    }
    None
}

fn settle_on(world: &mut World, stamp: &Stamp) {
    let template = world.workload.template.stamped(stamp).unwrap();
    world.revisions.clear();
    world.push_template("v1", template);
    world.pass();
}

#[test]
fn a_secret_is_staged_only_by_name_and_only_where_the_chart_allows() {
    assert_eq!(next_stamp(&mut world(json!({}), "")), None);

    let mut world = world(json!({"secrets": ["settings"]}), "");
    world.installed.secrets = false;
    assert_eq!(next_stamp(&mut world), None);
    assert_eq!(config_staged(&world).0, "SecretsNotAllowed");
    assert!(
        world
            .rollout
            .status
            .condition("Supported")
            .unwrap()
            .message
            .contains("stageConfig.secretNamespaces")
    );
}

#[test]
fn a_secrets_snapshot_is_named_by_a_key_that_comes_first() {
    let stamps = ["one key", "another"].map(|key| {
        let mut world = world(json!({"secrets": ["settings"]}), "");
        assert_eq!(world.actions(), ["create_secret_key"]);
        add_key(&mut world, key);
        let stamp = next_stamp(&mut world).unwrap();
        assert!(
            !json!([stamp, world.rollout.status])
                .to_string()
                .contains(PLAIN)
        );
        stamp
    });
    assert_eq!(
        Vec::from_iter(stamps[0].keys()),
        ["secret/settings", "settings"]
    );
    assert_eq!(
        stamp::differences(&stamps[0], &stamps[1]),
        ["secret/settings"]
    );
}

#[test]
fn a_lost_key_loses_no_snapshot_and_an_unneeded_one_is_deleted() {
    let mut world = world(json!({"secrets": ["settings"]}), "");
    let unstaged = world.workload.stamp.clone();
    add_key(&mut world, "first");
    let first = next_stamp(&mut world).unwrap();
    settle_on(&mut world, &first);
    assert_eq!(config_staged(&world).0, "Staged");

    world
        .config_maps
        .as_mut()
        .unwrap()
        .retain(|it| it.digest != "first");
    add_key(&mut world, "second");
    assert_ne!(next_stamp(&mut world).unwrap(), first);
    assert_eq!(config_staged(&world).0, "StagingConfig");

    world.rollout.spec.stage_config = Some(from(json!({})));
    settle_on(&mut world, &unstaged);
    let deleted = format!("{:?}", world.pass().actions);
    assert_eq!(deleted.matches("DeleteSnapshot").count(), 3, "{deleted}");
    assert!(!deleted.contains(PLAIN));
}

#[test]
fn an_included_config_map_that_no_argument_names_needs_a_person_after_a_rollback() {
    for (argument, is_named) in [
        ("--source=config-map:settings", true),
        ("--dir=/etc/settings", false),
    ] {
        let mut world = world(json!({"include": ["settings"]}), argument);
        let stamp = next_stamp(&mut world).unwrap();
        assert_eq!(Vec::from_iter(stamp.keys()), ["api/settings"]);
        settle_on(&mut world, &stamp);
        let needs_a_person = |world: &World| {
            config_staged(world)
                .1
                .to_lowercase()
                .contains("a person must revert")
        };
        assert_eq!(
            (config_staged(&world).0, needs_a_person(&world)),
            ("Staged", !is_named)
        );

        // The edit was offered, and the workload is back on the stable revision.
        world.config_maps.as_mut().unwrap()[0].digest = "bad".into();
        let offered = stamp["api/settings"].replace("one", "bad");
        world.rollout.status.config.as_mut().unwrap().offered =
            Some([("api/settings".into(), offered)].into());
        world.pass();
        assert_eq!(
            (config_staged(&world).0, needs_a_person(&world)),
            ("ConfigNotReleased", !is_named)
        );
    }
}

#[test]
fn an_image_that_can_change_under_its_name_is_warned_of() {
    for (image, policy, is_mutable) in [
        ("registry:5000/agent", "", true),
        ("agent:latest", "IfNotPresent", true),
        ("agent:v1", "Always", true),
        ("registry:5000/agent:v1.2", "IfNotPresent", false),
        ("agent:latest@sha256:ab", "Always", false),
    ] {
        let template =
            json!({"spec": {"initContainers": [{"image": image, "imagePullPolicy": policy}]}});
        assert_eq!(
            cautions(None, &template).concat().contains("mutable tag"),
            is_mutable,
            "{image}"
        );
    }
}

#[test]
fn copies_of_a_secret_that_have_lost_their_owner_are_adopted_or_deleted() {
    let mut world = world(json!({"secrets": ["settings"]}), "");
    add_key(&mut world, "key");
    let mut stamp = next_stamp(&mut world).unwrap();
    settle_on(&mut world, &stamp);
    stamp.insert("secret/settings".into(), "agent-daemonset-earlier".into());
    settle_on(&mut world, &stamp);
    add_secret(&mut world, "agent-daemonset-earlier", None, PLAIN);
    let actions = format!("{:?}", world.pass().actions);
    assert!(
        actions.contains(r#"source: Some("agent-daemonset-earlier")"#),
        "{actions}"
    );

    world
        .config_maps
        .as_mut()
        .unwrap()
        .last_mut()
        .unwrap()
        .owner = Some("agent".into());
    world.pods.iter_mut().for_each(|pod| pod.stamp = None);
    add_secret(&mut world, "agent-daemonset-unused", None, PLAIN);
    let actions = format!("{:?}", world.pass().actions);
    assert!(actions.contains("agent-daemonset-unused"), "{actions}");
}

#[test]
fn a_rollback_does_not_spread_an_edit_that_pods_read_live() {
    for (argument, unfinished, live, expected) in [
        ("", "b", "bad", ""),
        ("", "b", "one", "a"),
        ("", "", "bad", "a"),
        ("settings", "b", "bad", "a"),
    ] {
        let mut world = world(json!({"include": ["settings"]}), argument);
        let stable = next_stamp(&mut world).unwrap();
        settle_on(&mut world, &stable);
        let template = world.workload.template.clone();
        let mut other = template.outline();
        other["spec"]["containers"][0]["image"] = json!("other");
        world.push_template("unfinished", Template::new(other));
        let bad: Stamp = [(
            "api/settings".into(),
            stable["api/settings"].replace("one", "bad"),
        )]
        .into();
        world.push_template("bad", template.stamped(&bad).unwrap());
        for pod in &mut world.pods {
            match &*pod.name {
                "a" => pod.revision = "bad".into(),
                name if name == unfinished => pod.revision = "unfinished".into(),
                _ => {}
            }
        }
        hold(&mut world);
        (
            world.workload.template,
            world.workload.stamp,
            world.revisions[0].number,
        ) = (template, stable, 9);
        world.config_maps.as_mut().unwrap()[0].digest = live.into();

        assert_eq!(
            world.taken(),
            expected,
            "{argument:?} {unfinished:?} {live}"
        );
        assert_eq!(
            world
                .rollout
                .status
                .message
                .contains("A person must revert it, and the rollback"),
            expected.is_empty()
        );
    }
}
