//! The features of MCP, against a server that has them all. How servers live and fail is in `agent` and `isolation`.

mod asking;
mod connecting;
mod login;
mod offers;
mod renamed;

use serde_json::json;
use std::process::{Child, Stdio};
use testkit::{Act, Request, Sandbox, wait_for};

const SERVER: &str = include_str!("server.py");

fn call(name: &'static str) -> Act {
    Act::Call(name, json!({}))
}

/// A sandbox with the server `full` over stdio.
fn serving(habits: &str, more_config: &str) -> Sandbox {
    let sandbox = crate::sandbox();
    sandbox.write("server/server.py", SERVER);
    let command = json!(["python3", sandbox.path("server/server.py"), habits]);
    sandbox.configure(&format!("[mcp.full]\ncommand = {command}\n{more_config}"));
    sandbox
}

/// The server `web`, over HTTP. It ends when this is dropped.
struct Web {
    process: Child,
    url: String,
}

impl Web {
    fn start(sandbox: &Sandbox, habits: &str) -> Self {
        sandbox.write("server/server.py", SERVER);
        sandbox.write("server/port", "");
        let mut command = sandbox.program("python3");
        command.arg(sandbox.path("server/server.py")).args(["http", habits]).stderr(Stdio::null());
        let mut web = Self { process: command.spawn().unwrap(), url: String::new() };
        let port =
            wait_for("the server to listen", || sandbox.read("server/port").strip_suffix('\n').map(String::from));
        web.url = format!("http://127.0.0.1:{port}/mcp");
        sandbox.configure(&format!("[mcp.web]\nurl = \"{}\"", web.url));
        web
    }
}

impl Drop for Web {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

/// The names of the tools that a request offers.
fn offered(request: &Request) -> Vec<&str> {
    let tools = request.body["tools"].as_array().unwrap();
    tools.iter().map(|tool| tool["function"]["name"].as_str().unwrap()).collect()
}
