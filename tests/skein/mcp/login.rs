//! `skein mcp login`, and the life of its tokens.

use super::{Web, call, offered, serving};
use crate::{results, sandbox, say};
use std::os::unix::fs::PermissionsExt;
use testkit::{Act, Running, Sandbox, assert_has, wait_for};

/// The command, and the page that it wants opened.
fn begin(sandbox: &Sandbox) -> (Running, String) {
    let login = sandbox.spawn(&["mcp", "login", "web"]);
    let page = || {
        login
            .stderr()
            .split_inclusive('\n')
            .find(|line| line.starts_with("http") && line.ends_with('\n'))
            .map(String::from)
    };
    let address = wait_for("the page to log in at", page);
    (login, address.trim().into())
}

fn browse(sandbox: &Sandbox, address: &str) {
    let script = "import sys, urllib.request as r; r.build_opener(r.ProxyHandler({})).open(sys.argv[1])";
    assert!(sandbox.program("python3").args(["-c", script, address]).status().unwrap().success());
}

fn log_in(sandbox: &Sandbox) {
    let (login, address) = begin(sandbox);
    browse(sandbox, &address);
    login.finish().fails(0, &["logged in to web"]);
}

#[test]
fn a_server_says_that_it_needs_a_login_and_an_open_session_then_uses_that() {
    let sandbox = sandbox();
    let _web = Web::start(&sandbox, "guarded");
    sandbox.run(&["mcp"]).fails(1, &["web needs a login; run `skein mcp login web`"]);
    let terminal = sandbox.open(&["--yes"]);
    // These are more than a server that had died would be started again.
    for number in 0..7 {
        say(&terminal, &format!("prompt {number}"));
    }
    assert!(!offered(&sandbox.model.last_request()).contains(&"web_greet"));
    log_in(&sandbox);
    say(&terminal, "again");
    assert!(offered(&sandbox.model.last_request()).contains(&"web_greet"));
}

#[test]
fn a_token_is_private_renewed_redacted_and_sent_to_no_other_url() {
    let sandbox = sandbox();
    let web = Web::start(&sandbox, "guarded");
    log_in(&sandbox);
    for entry in std::fs::read_dir(sandbox.path("home/data/keys/.mcp")).unwrap() {
        assert_eq!(entry.unwrap().metadata().unwrap().permissions().mode() & 0o777, 0o600);
    }
    let first = sandbox.read("server/refresh");
    let expire = Act::bash("cat ../server/refresh; rm ../server/access");
    assert_eq!(results(&sandbox, &["--yes"], [expire, call("web_token")]), ["[key removed]", "Bearer [key removed]\n"]);
    assert_ne!(sandbox.read("server/refresh"), first);

    sandbox.configure(&format!("[mcp.web]\nurl = \"{}/other\"", web.url));
    sandbox.run(&["mcp"]).fails(1, &["needs a login"]);
    assert!(sandbox.read("server/tokens").ends_with("/mcp/other none\n"));
}

#[test]
fn a_dead_login_or_a_missing_scope_is_named_and_the_next_login_mends_it() {
    let sandbox = sandbox();
    let _web = Web::start(&sandbox, "guarded");
    log_in(&sandbox);
    let revoke = Act::bash("rm ../server/access ../server/refresh");
    let told = results(&sandbox, &["--yes"], [call("web_write"), revoke, call("web_greet")]);
    assert_has(&told[0], &["Nothing was run", "more permissions (write)", "skein mcp login web"]);
    assert_has(&told[2], &["Nothing was run", "needs a login", "skein mcp login web"]);
    log_in(&sandbox);
    assert_eq!(results(&sandbox, &["--yes"], [call("web_write")]), ["called write\n"]);
}

#[test]
fn a_login_that_is_abandoned_costs_only_itself_and_logging_out_revokes() {
    let sandbox = sandbox();
    let _web = Web::start(&sandbox, "guarded");
    log_in(&sandbox);
    let terminal = testkit::Terminal::start(sandbox.command(&["mcp", "login", "web"]));
    terminal.wait_for("Ctrl+C cancels");
    assert_eq!(results(&sandbox, &["--yes"], [call("web_greet")]), ["called greet\n"]);
    terminal.send("\x03");
    terminal.wait_for("the login to web did not succeed, and nothing was changed");
    assert_eq!(results(&sandbox, &["--yes"], [call("web_greet")]), ["called greet\n"]);

    sandbox.run(&["mcp", "logout", "web"]).fails(0, &["logged out of web"]);
    assert_eq!(sandbox.read("server/revoked").trim(), sandbox.read("server/refresh"));
    sandbox.run(&["mcp"]).fails(1, &["needs a login"]);
    sandbox.run(&["mcp", "logout", "web"]).fails(1, &["not logged in"]);
}

#[test]
fn only_a_server_with_a_url_has_a_login() {
    let sandbox = serving("", "");
    sandbox.run(&["mcp", "login", "full"]).fails(1, &["is a program", "mcp.full.env"]);
    sandbox.run(&["mcp", "login", "other"]).fails(1, &["no MCP server \"other\""]);
}

#[test]
fn a_login_on_a_full_disk_fails_and_the_earlier_one_still_works() {
    let mut sandbox = sandbox();
    let _web = Web::start(&sandbox, "guarded");
    let Some(disk) = testkit::SmallDisk::mount_over(&mut sandbox, "home/data") else { return };
    log_in(&sandbox);
    let (login, address) = begin(&sandbox);
    let earlier_token = sandbox.read("server/access");
    disk.fill();
    browse(&sandbox, &address);
    login.finish().fails(1, &["nothing was changed", "No space left"]);
    disk.make_room();
    // This server would otherwise know only its latest token.
    sandbox.write("server/access", earlier_token);
    assert_has(&sandbox.run(&["mcp"]).ok(), &["web_greet"]);
}
