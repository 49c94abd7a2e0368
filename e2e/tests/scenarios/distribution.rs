//! How the module and the image reach a registry, and the files that describe a release.

use std::fs;
use std::process::Command;

use serde_json::{Value, json};
use tranche_e2e::api::text;
use tranche_e2e::manifests::{self, V1, V2, merged};
use tranche_e2e::paths;
use tranche_e2e::registry::Registry;
use tranche_e2e::terminal::{Ran, assert_says};
use tranche_policy_host::Policy;

/// The module and the tools are left as they are, since other tests are using them.
fn push_policy(settings: &[&str]) -> Ran {
    Ran::of(
        Command::new("make")
            .current_dir(paths::repository(""))
            .env_remove("MAKEFLAGS")
            .env_remove("POLICY_REF")
            .args(["--old-file=policy", "--old-file=.tools/installed"])
            .arg("push-policy")
            .args(settings),
    )
}

fn oras(args: &[&str]) -> Ran {
    Ran::of(
        Command::new(paths::tool("oras"))
            .args(args)
            .arg("--plain-http"),
    )
}

fn yaml(text: &str) -> Value {
    serde_saphyr::from_str(text).unwrap()
}

#[test]
fn a_pushed_module_has_kubewardens_media_types_and_holds_a_change_once_pulled() {
    let (registry, folder) = (Registry::start(), tempfile::tempdir().unwrap());
    let sum = Ran::of(Command::new("sha256sum").arg(paths::module())).ok();
    let reference = |tag| format!("{}/team/tranche-policy:{tag}", registry.address);

    for (scheme, tag) in [("", "bare"), ("registry://", "prefixed")] {
        let reference = reference(tag);
        let said = push_policy(&[&format!("POLICY_REF={scheme}{reference}"), "PLAIN_HTTP=1"]).ok();

        assert_says(&said, &[&format!("policy.module=registry://{reference}")]);
        let manifest = oras(&["manifest", "fetch", &reference]).json();
        let [layer] = manifest["layers"].as_array().unwrap().as_slice() else {
            panic!("not one layer: {manifest}");
        };
        assert_eq!(
            manifest["config"]["mediaType"],
            "application/vnd.wasm.config.v1+json"
        );
        assert_eq!(
            layer["mediaType"],
            "application/vnd.wasm.content.layer.v1+wasm"
        );
        assert_eq!(layer["digest"], format!("sha256:{}", &sum[..64]));
    }

    oras(&[
        "pull",
        &reference("bare"),
        "--output",
        folder.path().to_str().unwrap(),
    ])
    .ok();
    let pulled = Policy::load(folder.path().join("policy.wasm")).unwrap();
    let agent = |image| {
        merged(
            manifests::agent(
                "fleet",
                image,
                &manifests::rolling_update(json!({"maxUnavailable": 1})),
            ),
            json!({"metadata": {"uid": "1", "generation": 1, "labels": {"tranche.dev/rollout": "agent"}}}),
        )
    };
    let kind = json!({"group": "apps", "version": "v1", "kind": "DaemonSet"});
    let request =
        json!({"operation": "UPDATE", "kind": kind, "oldObject": agent(V1), "object": agent(V2)});
    let payload = json!({"request": request, "settings": {}}).to_string();
    let verdict: Value =
        serde_json::from_slice(&pulled.call("validate", payload.as_bytes()).unwrap()).unwrap();
    assert_eq!(
        verdict["mutated_object"]["spec"]["updateStrategy"]["type"], "OnDelete",
        "{verdict}"
    );
}

#[test]
fn a_push_needs_a_whole_reference_and_uses_tls_unless_told_otherwise() {
    let registry = Registry::start();
    let name = format!("{}/policy", registry.address);

    for reference in ["", &name, &format!("http://{name}:1")] {
        let said = push_policy(&[&format!("POLICY_REF={reference}"), "PLAIN_HTTP=1"]).failed(2);
        assert_says(&said, &["Set POLICY_REF to REGISTRY/NAME:TAG"]);
    }
    let said = push_policy(&[&format!("POLICY_REF={name}:1"), "PLAIN_HTTP=0"]).failed(2);
    assert_says(&said, &["HTTPS"]);
}

#[test]
fn a_version_that_drifts_is_reported_with_its_file() {
    let copy = tempfile::tempdir().unwrap();
    let followers = [
        "metadata.yml",
        "artifacthub-pkg.yml",
        "charts/tranche/Chart.yaml",
    ];
    for file in followers
        .into_iter()
        .chain(["Cargo.toml", "CHANGELOG.md", "scripts/version.sh"])
    {
        fs::create_dir_all(copy.path().join(file).parent().unwrap()).unwrap();
        fs::copy(paths::repository(file), copy.path().join(file)).unwrap();
    }
    let check = || Ran::of(Command::new("sh").arg(copy.path().join("scripts/version.sh")));
    let version = env!("CARGO_PKG_VERSION");
    assert_eq!(check().ok().trim(), version);

    for file in followers {
        let path = copy.path().join(file);
        let original = fs::read_to_string(&path).unwrap();
        for (at, _) in original.match_indices(version) {
            fs::write(&path, format!("{}9{}", &original[..at], &original[at..])).unwrap();
            assert_says(&check().failed(1), &[file]);
        }
        fs::write(&path, original).unwrap();
    }
}

#[test]
fn artifact_hub_is_told_what_the_modules_metadata_says() {
    let read = |file| yaml(&fs::read_to_string(paths::repository(file)).unwrap());
    let (package, metadata) = (read("artifacthub-pkg.yml"), read("metadata.yml"));

    for (field, annotation) in [
        ("/name", "io.kubewarden.policy.title"),
        ("/displayName", "io.artifacthub.displayName"),
        ("/description", "io.kubewarden.policy.description"),
        ("/license", "io.kubewarden.policy.license"),
        (
            "/annotations/kubewarden~1resources",
            "io.artifacthub.resources",
        ),
    ] {
        assert_eq!(
            package.pointer(field),
            Some(&metadata["annotations"][annotation])
        );
    }
    for (annotation, field) in [
        ("kubewarden/mutation", "mutating"),
        ("kubewarden/rules", "rules"),
        ("kubewarden/contextAwareResources", "contextAwareResources"),
    ] {
        assert_eq!(
            yaml(text(&package["annotations"][annotation])),
            metadata[field]
        );
    }
}

#[test]
fn the_same_files_give_the_same_image_which_has_certificates_and_no_shell() {
    let (registry, folder) = (Registry::start(), tempfile::tempdir().unwrap());
    let sh = |script: &str| {
        let mut shell = Command::new("sh");
        shell.current_dir(folder.path()).args(["-ec", script]);
        shell.env("SCRIPTS", paths::repository("scripts"));
        shell.env("TOOLS", paths::tool("oras").with_file_name(""));
        shell.env("BUNDLE", paths::product("examples/ca-bundle"));
        Ran::of(&mut shell).ok()
    };
    let reference = format!("{}/team/controller:1", registry.address);

    // Any small program that is linked as the controller is.
    sh(r#"cp /bin/true program; mkdir first second
        "$SCRIPTS/image.sh" ./program "$BUNDLE" first
        touch -d 2001-02-03 program; umask 077
        TZ=Asia/Tokyo "$SCRIPTS/image.sh" ./program "$BUNDLE" second
        cmp first/tranche-controller.oci.tar second/tranche-controller.oci.tar"#);
    let said = sh(&format!(
        r#"PATH="$PATH:$TOOLS" IMAGE_REF={reference} PLAIN_HTTP=1 "$SCRIPTS/push-image.sh" first/tranche-controller.oci.tar"#
    ));

    assert_says(&said, &["controller.image.tag=1"]);
    let layer = &oras(&["manifest", "fetch", &reference]).json()["layers"][0]["digest"];
    let blob = format!("{}/team/controller@{}", registry.address, text(layer));
    oras(&[
        "blob",
        "fetch",
        &blob,
        "--output",
        folder.path().join("layer").to_str().unwrap(),
    ])
    .ok();
    let files = sh("tar -tf layer");
    assert_says(&files, &["ca-certificates.crt"]);
    let programs: Vec<_> = files
        .lines()
        .filter(|file| file.contains("bin/") && !file.ends_with('/'))
        .collect();
    assert_eq!(programs.len(), 1, "{files}");
    assert!(programs[0].ends_with("/tranche-controller"));
}
