//! Signing in with ChatGPT, against a mock of OpenAI's servers.

mod issuer;

use super::access::is_on_disk;
use crate::released::{self, Release};
use crate::sandbox;
use issuer::Issuer;
use testkit::{Act, Sandbox, Terminal, assert_has};

/// Gives the terminal, and the address that it tells the user to open.
fn begin(sandbox: &Sandbox, issuer: &Issuer) -> (Terminal, String) {
    let mut command = sandbox.command(&["auth", "chatgpt"]);
    command.env("SKEIN_CHATGPT_PORT", issuer.port.to_string());
    let terminal = Terminal::lasting(command);
    terminal.wait_for("Continue with ChatGPT?");
    terminal.enter("y");
    terminal.wait_for("Ctrl+C cancels");
    let address = terminal.written().split_whitespace().find(|word| word.contains("/authorize?")).unwrap().to_owned();
    (terminal, address)
}

fn sign_in(sandbox: &Sandbox, issuer: &Issuer) {
    let (mut terminal, address) = begin(sandbox, issuer);
    let back = issuer.approve(&address);
    assert_has(&issuer::visit(&back.replace("state=", "state=other")), &["404"]);
    assert_has(&issuer::visit(&back), &["go back to skein"]);
    terminal.wait_for("signed in as me@example.com");
    assert!(terminal.wait_for_exit().success() && terminal.is_cooked());
}

#[test]
fn a_login_is_used_refreshed_once_for_all_sessions_and_revoked() {
    let sandbox = sandbox();
    let issuer = Issuer::start(&sandbox.model);
    let run = ["run", "-m", "chatgpt/gpt-plan", "go"];
    sandbox.run(&run).fails(1, &["skein auth chatgpt"]);
    sign_in(&sandbox, &issuer);
    let listed = sandbox.run(&["models"]).ok();
    assert!(listed.contains("chatgpt/gpt-plan") && !listed.contains("gpt-hidden"));
    sandbox.run(&run).ok();
    let request = sandbox.model.last_request();
    assert_eq!([&request.path, &request.headers["authorization"]], ["/v1/responses", "Bearer access-token-1"]);
    assert_eq!(request.body["tools"][0]["type"], "namespace");

    sandbox.model.respond(|request| {
        (request.headers["authorization"] == "Bearer access-token-1").then(|| vec![Act::Refuse(401, "expired")])
    });
    for running in [(); 3].map(|()| sandbox.spawn(&run)) {
        running.finish().ok();
    }
    assert_eq!(issuer.state().issued, 2);
    assert!(!is_on_disk(&sandbox, "access-token-") && !is_on_disk(&sandbox, "refresh-token-"));

    assert_has(&sandbox.run(&["auth", "chatgpt", "--remove"]).stderr, &["signed out"]);
    assert_eq!(issuer.state().revoked.as_deref(), Some("refresh-token-2"));
    sandbox.run(&run).fails(1, &["not signed in"]);
}

#[test]
fn an_expired_login_says_so_and_the_next_is_pasted_from_another_machine() {
    let sandbox = sandbox();
    let issuer = Issuer::start(&sandbox.model);
    issuer.state().lifetime_s = 1;
    sign_in(&sandbox, &issuer);
    issuer.state().refuses = true;
    sandbox.run(&["run", "-m", "chatgpt/gpt-plan", "go"]).fails(1, &["has expired", "skein auth chatgpt"]);
    assert!(sandbox.model.requests().is_empty());

    issuer.state().refuses = false;
    let (terminal, address) = begin(&sandbox, &issuer);
    assert!(address.contains("client_id=issued") && !address.contains("agent_name_hint"));
    terminal.enter("half an address");
    terminal.wait_for("not the address");
    terminal.enter(&issuer.approve(&address));
    terminal.wait_for("signed in as");
    sandbox.run(&["run", "-m", "chatgpt/gpt-plan", "go"]).ok();
}

#[test]
fn a_login_that_is_abandoned_refused_or_not_valid_stores_no_token() {
    let sandbox = sandbox();
    let issuer = Issuer::start(&sandbox.model);
    let (mut terminal, address) = begin(&sandbox, &issuer);
    assert_has(
        &address,
        &["client_id=dynamic_agent_client", "agent_name_hint=skein", "ext_agent_host_id=urn%3Auuid%3A"],
    );
    terminal.send("\x03");
    terminal.wait_for("it was cancelled");
    assert!(!terminal.wait_for_exit().success() && terminal.is_cooked());

    let fails = |spoil: fn(&mut issuer::State), answer: &str, saying: &str| {
        let (mut terminal, address) = begin(&sandbox, &issuer);
        let back = issuer.approve(&address).replace("code=", answer);
        *issuer.state() = issuer::State { asked: issuer::query(&address), ..Default::default() };
        spoil(&mut issuer.state());
        issuer::visit(&back);
        assert!(!terminal.wait_for_exit().success());
        testkit::wait_until(saying, || terminal.written().contains(saying));
    };
    fails(|_| {}, "error=access_denied&x=", "refused in the browser");
    fails(|state| state.refuses = true, "code=", "the code has expired");
    fails(|state| state.withholds_plan = true, "code=", "not allowed to use the plan");
    fails(|state| state.signs_wrongly = true, "code=", "its signature");
    fails(|state| _ = state.asked.insert("nonce".into(), "other".into()), "code=", "another attempt");
    assert!(!sandbox.read("home/data/keys/.chatgpt.json").contains("-token-"));
}

const LOGIN: &str = "home/data/keys/.chatgpt.json";
const RECORDED_LOGIN: &str = "logins/chatgpt.json";

/// It stands for the mock's address in a recorded login.
const ISSUER: &str = "ISSUER";

#[test]
fn a_login_that_a_release_stored_is_refreshed_and_used() {
    for release in Release::honoured_since(Release::V0_2_0) {
        let sandbox = released::sandbox();
        let issuer = Issuer::start(&sandbox.model);
        let recorded = std::fs::read_to_string(release.path(RECORDED_LOGIN)).unwrap();
        sandbox.write(LOGIN, recorded.replace(ISSUER, &issuer.address()));
        issuer.state().issued = 1;
        issuer.state().asked.insert("resource".into(), format!("{}/v1", issuer.address()));
        issuer.state().asked.insert("scope".into(), "chatgpt.tokens.use.direct".into());
        issuer.state().asked.insert("nonce".into(), String::new());
        sandbox.run(&["run", "-m", "chatgpt/gpt-plan", "go"]).ok();
        assert_eq!(sandbox.model.last_request().headers["authorization"], "Bearer access-token-2");
    }
}

#[test]
#[ignore = "writes a fixture"]
fn record_the_login_to_chatgpt() {
    let path = Release::to_record().path(RECORDED_LOGIN);
    let sandbox = released::sandbox();
    let issuer = Issuer::start(&sandbox.model);
    issuer.state().lifetime_s = 1;
    sign_in(&sandbox, &issuer);
    released::record_once(&path, &sandbox.read(LOGIN).replace(&issuer.address(), ISSUER));
}
