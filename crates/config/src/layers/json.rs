//! Settings that are held as JSON.

use serde_json::Value;

/// Each value in `json` that is not a table, with its dotted key. The keys begin with `prefix`, if there is one.
pub(super) fn flatten<'a>(prefix: &str, json: &'a Value) -> Vec<(String, &'a Value)> {
    let Value::Object(fields) = json else { return vec![(prefix.into(), json)] };
    let mut all = Vec::new();
    for (name, value) in fields {
        let is_bare = name.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c));
        let name = if is_bare { name.clone() } else { format!("{name:?}") };
        let key = if prefix.is_empty() { name } else { format!("{prefix}.{name}") };
        all.extend(flatten(&key, value));
    }
    all
}

pub(super) fn contains(json: &Value, path: &[String]) -> bool {
    path.iter().try_fold(json, |json, key| json.get(key)).is_some()
}

/// Removes the setting at `path`, or else the nearest one above it. Returns whether it removed any.
pub(super) fn remove(json: &mut Value, path: &[String]) -> bool {
    let Some(fields) = json.as_object_mut() else { return false };
    let Some((key, rest)) = path.split_first() else { return false };
    fields.get_mut(key).is_some_and(|inner| remove(inner, rest)) || fields.shift_remove(key).is_some()
}
