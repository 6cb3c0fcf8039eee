//! `skein run`, as a script uses it.

mod built_in;
mod flags;
mod last_line;
mod schema;

use serde_json::Value;
use testkit::{Act, Ran, Sandbox};

/// A sandbox in which a reply that ends with [`one_dollar`] costs that.
fn priced() -> Sandbox {
    let sandbox = crate::sandbox();
    sandbox.configure("providers.openai.models.scripted.price = { input = 0, output = 1000 }");
    sandbox
}

fn one_dollar() -> Act {
    Act::usage(5000, 1000)
}

/// The last line of `--json`, which has the status that the run has exited with.
#[track_caller]
fn last_line(ran: &Ran) -> Value {
    let line: Value = serde_json::from_str(ran.stdout.lines().last().expect(&ran.stderr)).unwrap();
    assert_eq!(line["type"], "run.ended");
    assert_eq!(line["exit_status"], ran.code.unwrap(), "{ran:?}");
    line
}
