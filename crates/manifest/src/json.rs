//! Making a parsed object read as `kubectl` would send it.

use serde_json::Value;

/// Go writes `creationTimestamp: null`, and people leave `annotations:` empty.
pub fn drop_nulls(value: &mut Value) {
    match value {
        Value::Object(fields) => {
            fields.retain(|_, field| !field.is_null());
            fields.values_mut().for_each(drop_nulls);
        }
        Value::Array(items) => items.iter_mut().for_each(drop_nulls),
        _ => {}
    }
}

/// `kubectl` sends `2.0` as `2`.
pub fn drop_zero_fractions(value: &mut Value) {
    match value {
        Value::Object(fields) => fields.values_mut().for_each(drop_zero_fractions),
        Value::Array(items) => items.iter_mut().for_each(drop_zero_fractions),
        Value::Number(number) if number.is_f64() => {
            if let Some(whole) = number.as_f64().filter(|it| *it as i64 as f64 == *it) {
                *value = (whole as i64).into();
            }
        }
        _ => {}
    }
}
