//! Checking a Rollout that comes from a file, by the CRD's own schema and rules.

use std::sync::LazyLock;

use serde::Deserialize;
use serde_json::{Value, json};
use tranche_api::{Rollout, crd};

use crate::built_in::DEFINITIONS;
use crate::error::{ObjectError, typed};
use crate::json::drop_nulls;
use crate::schema::{Schema, Validation};

static SCHEMA: LazyLock<Schema> = LazyLock::new(|| {
    let mut schema = crd::definition()["spec"]["versions"][0]["schema"]["openAPIV3Schema"].take();
    let fields = &mut schema["properties"];
    // The API server adds these to any CRD, and drops the status of an object that is created.
    for field in ["apiVersion", "kind", "status"] {
        fields[field] = json!({});
    }
    fields["metadata"] = json!({"$ref": "ObjectMeta"});
    Schema::deserialize(schema).expect("the CRD has only keywords and rules that can be checked")
});

/// What the API server asks of any object's metadata, beyond its types.
static METADATA: LazyLock<Schema> = LazyLock::new(|| {
    const DNS_LABEL: &str = "[a-z0-9]([-a-z0-9]*[a-z0-9])?";
    const LABEL: &str = "[A-Za-z0-9]([-_.A-Za-z0-9]{0,61}[A-Za-z0-9])?";
    let subdomain = format!(r"{DNS_LABEL}(\.{DNS_LABEL})*");
    let matching = |pattern: String| json!({"pattern": format!("^{pattern}$")});
    let key = format!("({subdomain}/)?{LABEL}");
    let metadata = json!({"required": ["name"], "additionalProperties": {}, "properties": {
        "name": matching(subdomain),
        "namespace": {"pattern": format!("^({DNS_LABEL})?$"), "maxLength": 63},
        "labels": {"propertyNames": matching(key.clone()), "additionalProperties": matching(format!("({LABEL})?"))},
        "annotations": {"propertyNames": matching(format!("(?i){key}"))},
    }});
    let object = json!({"required": ["metadata"], "additionalProperties": {}, "properties": {"metadata": metadata}});
    Schema::deserialize(object).expect("the patterns are valid")
});

/// Reads a Rollout, and refuses what `kubectl apply` would.
pub fn read(object: &mut Value) -> Result<Rollout, ObjectError> {
    for schema in [&METADATA, &SCHEMA] {
        Validation::new(&DEFINITIONS, false).run(schema, object)?;
    }
    drop_nulls(object);
    typed(object)
}
