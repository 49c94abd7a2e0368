//! A limit on the objects that are kept, from all files together.

use serde_json::Value;
use tranche_protocol::names;

use crate::error::ObjectError;

const MOST_BYTES: u64 = 256 << 20;
/// The bytes that one byte of JSON can take once parsed, as in `{"":{"":…}}`.
const WORST_EXPANSION: u64 = 128;

/// An estimate of the bytes in use, on the high side.
#[derive(Debug, Default)]
pub struct Memory(u64);

impl Memory {
    /// Counts an object that is kept both as it was written and in its typed form.
    pub fn keep_whole(&mut self, object: &Value) -> Result<(), ObjectError> {
        // The hold annotation is JSON in a string, which a workload parses and copies.
        let hold = object["metadata"]["annotations"][names::HOLD].as_str();
        let hold = hold.unwrap_or_default().len() as u64 * WORST_EXPANSION;
        self.take(2 * bytes(object) + 4 * hold)
    }

    /// Counts the few fields that are kept of a Node.
    pub fn keep_node(&mut self, node: &Value) -> Result<(), ObjectError> {
        let (metadata, spec) = (&node["metadata"], &node["spec"]);
        let kept = [&metadata["name"], &metadata["labels"], &spec["taints"]];
        self.take(kept.into_iter().map(bytes).sum())
    }

    /// Counts an object of which its name and its namespace are kept.
    pub fn keep_names(&mut self, object: &Value) -> Result<(), ObjectError> {
        self.take(bytes(&object["metadata"]["name"]) + bytes(&object["metadata"]["namespace"]))
    }

    fn take(&mut self, bytes: u64) -> Result<(), ObjectError> {
        self.0 += bytes;
        if self.0 > MOST_BYTES {
            return Err(ObjectError::new(format!(
                "the Rollouts, workloads and Nodes so far are too large: they would take over {} MiB of memory",
                MOST_BYTES >> 20
            )));
        }
        Ok(())
    }
}

fn bytes(value: &Value) -> u64 {
    /// A value's place in a collection that may be half empty, and its allocation.
    const SLOT: u64 = 96;
    /// A map allocates room for eleven entries at a time.
    const MAP: u64 = 640;
    SLOT + match value {
        Value::String(text) => text.len() as u64,
        Value::Array(items) => SLOT + items.iter().map(bytes).sum::<u64>(),
        Value::Object(fields) => {
            let entry = |(key, field): (&String, &Value)| SLOT + key.len() as u64 + bytes(field);
            MAP + fields.iter().map(entry).sum::<u64>()
        }
        _ => 0,
    }
}
