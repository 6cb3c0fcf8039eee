//! `skein mcp login`, and the life of its tokens.

use super::{Web, call, offered, serving};
use crate::released::{self, Release};
use crate::{results, sandbox, say};
use aws_lc_rs::digest::{SHA256, digest};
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

const RECORDED_LOGIN: &str = "logins/mcp.json";

// These stand for the server's address, and for the hash of its URL, in a recorded login.
const ORIGIN: &str = "ORIGIN";
const URL_HASH: &str = "URL_HASH";

/// The file of the login to this server, and the hash that it is named after.
fn login_file(web: &Web) -> (String, String) {
    let hash: String = digest(&SHA256, web.url.as_bytes()).as_ref().iter().map(|byte| format!("{byte:02x}")).collect();
    (format!("home/data/keys/.mcp/{hash}.json"), hash)
}

#[test]
fn a_login_that_a_release_stored_is_refreshed_and_used() {
    for release in Release::honoured_since(Release::V0_2_0) {
        let sandbox = released::sandbox();
        let web = Web::start(&sandbox, "guarded");
        let recorded = std::fs::read_to_string(release.path(RECORDED_LOGIN)).unwrap();
        let (file, hash) = login_file(&web);
        sandbox.write(&file, recorded.replace(ORIGIN, web.url.trim_end_matches("/mcp")).replace(URL_HASH, &hash));
        let login: serde_json::Value = serde_json::from_str(&recorded).unwrap();
        sandbox.write("server/refresh", login["refresh"].as_str().unwrap());
        assert_eq!(results(&sandbox, &["--yes"], [call("web_greet")]), ["called greet\n"]);
    }
}

#[test]
#[ignore = "writes a fixture"]
fn record_the_login_to_an_mcp_server() {
    let path = Release::to_record().path(RECORDED_LOGIN);
    let sandbox = released::sandbox();
    let web = Web::start(&sandbox, "guarded");
    log_in(&sandbox);
    let (file, hash) = login_file(&web);
    let login = sandbox.read(&file).replace(web.url.trim_end_matches("/mcp"), ORIGIN).replace(&hash, URL_HASH);
    released::record_once(&path, &login);
}
