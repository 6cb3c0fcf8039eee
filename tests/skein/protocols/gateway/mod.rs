//! The gateway's routes, as opencode's clients use them.

mod approvals;
mod limits;
mod looking;
mod opencode_run;
mod restarts;
mod sessions;
mod terminals;
mod turns;

use serde_json::Value;

const NONE: Value = Value::Null;

/// The field at `pointer` of each item that has one.
fn each(list: &Value, pointer: &str) -> Value {
    list.as_array().unwrap().iter().filter_map(|item| item.pointer(pointer).cloned()).collect()
}

fn id(json: &Value) -> &str {
    json["id"].as_str().unwrap()
}
