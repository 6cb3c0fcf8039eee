//! `skein acp`, as an editor drives it.

use crate::{edit, held_reply, read, sandbox, task};
use host::process::Signal;
use serde_json::{Value, json};
use std::io::Write;
use testkit::{Act, Gate, Running, Sandbox, assert_has, wait_for};

struct Editor {
    agent: Running,
    stdin: std::io::PipeWriter,
    /// How many of the agent's lines have been read.
    read: usize,
}

impl Editor {
    fn start(sandbox: &Sandbox) -> Self {
        let (theirs, stdin) = std::io::pipe().unwrap();
        let mut editor = Self { agent: Running::start(sandbox.command(&["acp"]).stdin(theirs)), stdin, read: 0 };
        editor.ask("initialize", json!({ "protocolVersion": 99 }));
        assert_eq!(editor.result()["protocolVersion"], 1);
        editor
    }

    fn send(&mut self, message: Value) {
        writeln!(self.stdin, "{message}\r").unwrap();
    }

    fn ask(&mut self, method: &str, parameters: Value) {
        self.send(json!({ "jsonrpc": "2.0", "id": 7, "method": method, "params": parameters }));
    }

    /// The messages up to and with the next that has `text`.
    #[track_caller]
    fn until(&mut self, text: &str) -> Vec<Value> {
        let lines = wait_for(text, || {
            let output = self.agent.stdout();
            let new: Vec<_> = output.split_inclusive('\n').skip(self.read).collect();
            let end = new.iter().position(|line| line.contains(text) && line.ends_with('\n'))?;
            Some(new[..=end].iter().map(|line| serde_json::from_str(line).unwrap()).collect::<Vec<_>>())
        });
        self.read += lines.len();
        lines
    }

    #[track_caller]
    fn result(&mut self) -> Value {
        self.until("\"result\"").pop().unwrap()["result"].take()
    }

    /// Reads on until `count` more permission requests have come, and returns them.
    #[track_caller]
    fn permission_requests(&mut self, count: usize) -> Vec<Value> {
        let mut requests = Vec::new();
        for _ in 0..count {
            requests.push(self.until("request_permission").pop().unwrap());
        }
        requests
    }

    fn choose(&mut self, request: &Value, option: &str) {
        let outcome = json!({ "outcome": "selected", "optionId": option });
        self.send(json!({ "id": request["id"], "result": { "outcome": outcome } }));
    }

    /// All that the editor has been told of the call that `request` was about, oldest first.
    fn updates_of(&self, request: &Value) -> Vec<Value> {
        let call = &request["params"]["toolCall"]["toolCallId"];
        let output = self.agent.stdout();
        let messages = output.lines().take(self.read).map(|line| serde_json::from_str::<Value>(line).unwrap());
        let updates = messages.map(|mut message| message["params"]["update"].take());
        updates.filter(|update| update["toolCallId"] == *call).collect()
    }

    fn prompt_anew(&mut self, sandbox: &Sandbox, servers: Value, text: &str) -> Value {
        self.ask("session/new", json!({ "cwd": sandbox.path("project"), "mcpServers": servers }));
        let session = self.result()["sessionId"].take();
        self.ask("session/prompt", json!({ "sessionId": session, "prompt": [{ "type": "text", "text": text }] }));
        session
    }
}

fn said(messages: &[Value], kind: &str) -> String {
    let updates =
        messages.iter().map(|message| &message["params"]["update"]).filter(|update| update["sessionUpdate"] == kind);
    updates.filter_map(|update| update["content"]["text"].as_str()).collect()
}

#[test]
fn an_editor_prompts_approves_a_diff_and_loads_the_session_again() {
    let sandbox = sandbox();
    sandbox.write("project/a", "keep\nold\n");
    sandbox.write("server.sh", crate::MCP_SERVER);
    sandbox
        .model
        .script("go", [vec![Act::Reason("Hm.".into()), edit("a", "old", "new"), Act::Call("odd_greet", json!({}))]]);
    let mut editor = Editor::start(&sandbox);
    let session = editor.prompt_anew(
        &sandbox,
        json!([{ "name": "odd", "command": "sh", "args": ["../server.sh", "greet"], "env": [] }]),
        "go",
    );
    let mut before = editor.until("request_permission");
    let request = before.pop().unwrap();
    let diff = json!([{ "type": "diff", "path": sandbox.path("project/a"), "oldText": "keep\nold\n", "newText": "keep\nnew\n" }]);
    assert_eq!(said(&before, "agent_thought_chunk"), "Hm.");
    assert_eq!(request["params"]["toolCall"]["content"], diff);
    editor.choose(&request, "allow");
    let second = editor.until("request_permission").pop().unwrap();
    editor.choose(&second, "reject");
    let rest = editor.until("end_turn");
    assert_eq!(said(&rest, "agent_message_chunk"), "Done: go");
    assert_eq!(sandbox.read("project/a"), "keep\nnew\n");
    assert_has(&json!(rest).to_string(), &["\"failed\"", "denied"]);
    drop(editor.stdin);
    editor.agent.finish().ok();

    let mut editor = Editor::start(&sandbox);
    editor.ask("session/list", json!({}));
    assert_eq!(editor.result()["sessions"][0]["title"], "go");
    editor.ask("session/load", json!({ "sessionId": session, "cwd": sandbox.path("project"), "mcpServers": [] }));
    let replayed = editor.until("availableModes");
    assert_eq!(["user_message_chunk", "agent_message_chunk"].map(|kind| said(&replayed, kind)), ["go", "Done: go"]);
    assert!(replayed.iter().any(|message| message["params"]["update"]["content"] == diff));
    editor.ask("session/set_mode", json!({ "sessionId": session, "modeId": "plan" }));
    let link = json!({ "type": "resource_link", "name": "a", "uri": format!("file://{}", sandbox.path("project/a").display()) });
    editor.ask("session/prompt", json!({ "sessionId": session, "prompt": [link] }));
    editor.until("end_turn");
    assert_has(&sandbox.model.last_request().body.to_string(), &["You are planning", "2: new"]);

    sandbox.write("project/lines", "first\nsecond\nthird\n");
    let uri = format!("file://{}#L2:2", sandbox.path("project/lines").display());
    let link = json!({ "type": "resource_link", "name": "lines", "uri": uri });
    editor.ask("session/prompt", json!({ "sessionId": session, "prompt": [link] }));
    editor.until("end_turn");
    let request = sandbox.model.last_request();
    assert!(request.has("2: second") && !request.has("1: first") && !request.has("3: third"));
}

#[test]
fn a_reply_that_outlives_the_session_server_is_told_once() {
    let sandbox = sandbox();
    let gate = held_reply(&sandbox);
    let mut editor = Editor::start(&sandbox);
    editor.prompt_anew(&sandbox, json!([]), "go");
    editor.until("First half.");
    crate::wait_for_death(sandbox.signal("session", Signal::SIGKILL));
    gate.open();
    let rest = json!(editor.until("stopReason")).to_string();
    assert!(rest.contains("Second half.") && !rest.contains("First half."), "{rest}");
}

#[test]
fn a_turn_rides_out_a_crash_and_is_cancelled_and_bad_input_gets_its_code() {
    let sandbox = sandbox();
    let _gate = held_reply(&sandbox);
    let mut editor = Editor::start(&sandbox);
    let session = editor.prompt_anew(&sandbox, json!([]), "go");
    editor.until("First half.");
    sandbox.signal("relay", Signal::SIGKILL);
    editor.until("First half.");

    writeln!(editor.stdin, "{{not json\n{}", "x".repeat(9 << 20)).unwrap();
    editor.ask("session/fly", json!({}));
    editor.ask("session/prompt", json!({ "sessionId": "absent", "prompt": [] }));
    editor.ask("session/load", json!({ "sessionId": "absent", "cwd": "/" }));
    let codes: Vec<_> =
        editor.until("there is no session").iter().filter_map(|message| message["error"]["code"].as_i64()).collect();
    assert_eq!(codes, [-32700, -32600, -32601, -32602, -32603]);
    editor.send(json!({ "method": "session/cancel", "params": { "sessionId": session } }));
    assert_eq!(editor.result()["stopReason"], "cancelled");
}

#[test]
fn cancelling_a_queued_prompt_leaves_another_clients_turn_alone() {
    let sandbox = sandbox();
    let gate = held_reply(&sandbox);
    let terminal = sandbox.open(&[]);
    terminal.enter("go");
    terminal.wait_for("First half.");
    let mut editor = Editor::start(&sandbox);
    let session = sandbox.session();
    editor.ask("session/load", json!({ "sessionId": session, "cwd": sandbox.path("project"), "mcpServers": [] }));
    editor.result();
    editor.ask("session/prompt", json!({ "sessionId": session, "prompt": [{ "type": "text", "text": "mine" }] }));
    terminal.wait_for("queued: mine");
    editor.send(json!({ "method": "session/cancel", "params": { "sessionId": session } }));
    assert_eq!(editor.result()["stopReason"], "cancelled");
    gate.open();
    terminal.wait_for_end("Second half.");
    assert_eq!(sandbox.model.requests().len(), 1);
}

/// Makes a file outside the project, and a call that reads it. Such a call needs approval, and holds back no other.
fn read_outside(sandbox: &Sandbox, name: &str) -> Act {
    let file = format!("outside/{name}.txt");
    sandbox.write(&file, format!("text of {name}."));
    read(sandbox.path(file).to_str().unwrap())
}

/// The one request whose call, as the editor would show it, has `text`.
#[track_caller]
fn request_about<'a>(requests: &'a [Value], text: &str) -> &'a Value {
    let found: Vec<_> =
        requests.iter().filter(|request| request["params"]["toolCall"].to_string().contains(text)).collect();
    assert_eq!(found.len(), 1, "{text} in {requests:?}");
    found[0]
}

#[test]
fn approvals_that_wait_together_are_all_asked_and_are_answered_in_any_order() {
    let sandbox = sandbox();
    sandbox.model.script("go", [["one", "two", "three"].map(|name| read_outside(&sandbox, name)).into()]);
    let mut editor = Editor::start(&sandbox);
    editor.prompt_anew(&sandbox, json!([]), "go");
    let requests = editor.permission_requests(3);
    let [one, two, three] = ["one.txt", "two.txt", "three.txt"].map(|name| request_about(&requests, name));

    editor.choose(three, "allow");
    editor.until("text of three.");
    // The other two still wait after a crash, and a second answer to the third is not taken for either's.
    sandbox.signal("session", Signal::SIGKILL);
    sandbox.worker_when("session", |worker| worker.restarts == 1 && worker.state == "running");
    editor.choose(three, "allow");
    editor.choose(one, "reject");
    editor.choose(two, "allow");
    editor.until("end_turn");

    for (request, status, text) in
        [(one, "failed", "denied"), (two, "completed", "text of two."), (three, "completed", "text of three.")]
    {
        let updates = editor.updates_of(request);
        assert_eq!(updates[0]["sessionUpdate"], "tool_call");
        assert!(updates[0]["status"].is_string() && updates[0]["content"].is_array(), "{}", updates[0]);
        let last = updates.last().unwrap();
        assert_eq!(last["status"], status);
        assert_has(&last["content"].to_string(), &[text]);
    }
    assert_eq!(editor.agent.stdout().matches("request_permission").count(), 3);
    let request = sandbox.model.last_request();
    let were_read: Vec<_> = request.texts("tool").iter().map(|result| result.contains("text of")).collect();
    assert_eq!(were_read, [false, true, true]);
}

#[test]
fn no_answer_is_lost_when_an_editor_sends_many_at_once() {
    const CALLS: usize = 40;
    let sandbox = sandbox();
    sandbox.model.script("go", [(0..CALLS).map(|number| read_outside(&sandbox, &format!("f{number}"))).collect()]);
    let mut editor = Editor::start(&sandbox);
    editor.prompt_anew(&sandbox, json!([]), "go");
    for request in editor.permission_requests(CALLS) {
        editor.choose(&request, "allow");
    }
    editor.until("end_turn");
    let request = sandbox.model.last_request();
    assert_eq!(request.texts("tool").iter().filter(|result| result.contains("text of")).count(), CALLS);
}

#[test]
fn subagents_that_run_side_by_side_each_ask_and_report_under_their_own_call() {
    let sandbox = sandbox();
    let gate = Gate::default();
    sandbox.model.script("go", [vec![task("general", "slow"), task("general", "quick")]]);
    sandbox.model.script("slow", [vec![read_outside(&sandbox, "one")], vec![Act::wait(&gate), Act::text("Slow's.")]]);
    sandbox.model.script("quick", [vec![read_outside(&sandbox, "two")], vec![Act::text("Quick's.")]]);
    let mut editor = Editor::start(&sandbox);
    editor.prompt_anew(&sandbox, json!([]), "go");
    let requests = editor.permission_requests(2);
    let [slow, quick] = ["one.txt", "two.txt"].map(|name| request_about(&requests, name));

    // The first call is running again once it is answered, and is still running when the second ends.
    editor.choose(slow, "allow");
    editor.until("in_progress");
    editor.choose(quick, "reject");
    editor.until("Quick's.");
    assert_eq!(editor.updates_of(slow).last().unwrap()["status"], "in_progress");
    gate.open();
    editor.until("end_turn");

    for (request, own, other) in [(slow, "Slow's.", "Quick's."), (quick, "Quick's.", "Slow's.")] {
        let updates = editor.updates_of(request);
        let last = updates.last().unwrap();
        assert_eq!(last["status"], "completed");
        assert_has(&last["content"].to_string(), &[own]);
        assert!(!json!(updates).to_string().contains(other));
    }
    let requests = sandbox.model.requests();
    assert!(requests.iter().any(|request| request.has("text of one.")));
    assert!(!requests.iter().any(|request| request.has("text of two.")));
}

/// `run` follows the journal as an editor's agent does, and has nobody to ask.
#[test]
fn run_gives_each_of_the_calls_that_run_side_by_side_its_own_line() {
    let sandbox = sandbox();
    let gate = Gate::default();
    sandbox
        .model
        .script("go", [vec![task("general", "slow"), read_outside(&sandbox, "one"), task("general", "quick")]]);
    sandbox.model.script("slow", [vec![Act::wait(&gate), Act::text("Slow's.")]]);
    let run = sandbox.spawn(&["run", "go"]);
    wait_for("the second subagent", || {
        sandbox.model.requests().into_iter().find(|request| request.texts("user") == ["quick"])
    });
    gate.open();
    let ran = run.finish();
    for wanted in ["slow", "quick", "one.txt: denied"] {
        assert_eq!(ran.stderr.lines().filter(|line| line.contains(wanted)).count(), 1, "{}", ran.stderr);
    }
    assert_eq!(ran.ok(), "Done: go\n");
}

#[test]
fn the_idle_session_makes_room_for_a_new_one_and_the_busy_one_stays() {
    let sandbox = crate::released::sandbox();
    let gate = held_reply(&sandbox);
    let mut editor = Editor::start(&sandbox);
    let open = |editor: &mut Editor| {
        editor.ask("session/new", json!({ "cwd": sandbox.path("project") }));
        editor.result()["sessionId"].take()
    };
    let prompt = |session: &Value| json!({ "sessionId": session, "prompt": [{ "type": "text", "text": "go" }] });
    let busy = open(&mut editor);
    let idle = open(&mut editor);
    editor.ask("session/prompt", prompt(&busy));
    gate.wait_for_arrivals(1);
    for _ in 0..255 {
        assert!(open(&mut editor).is_string());
    }
    editor.ask("session/prompt", prompt(&idle));
    editor.until("load it first");
    gate.open();
    assert_eq!(editor.result()["stopReason"], "end_turn");
}

#[test]
fn a_saved_command_runs_under_its_own_agent() {
    let sandbox = sandbox();
    sandbox.write("home/commands/look.md", "---\nagent: plan\n---\nlook");
    sandbox.model.script("look", [vec![crate::write("made", "")]]);
    let mut editor = Editor::start(&sandbox);
    editor.prompt_anew(&sandbox, json!([]), "/look");
    editor.until("end_turn");
    assert_has(sandbox.model.last_request().texts("tool")[0], &["may only read"]);
}

#[cfg(target_os = "linux")]
#[test]
fn an_editor_is_asked_about_a_host_while_the_command_waits() {
    let Some(sandbox) = crate::sandbox::network::with_namespaces() else { return };
    let site = crate::sandbox::network::Site::start();
    sandbox.configure(&(site.allowing(&[]) + "approval = \"auto\"\npermission.bash = \"allow\""));
    sandbox.model.script("go", [vec![Act::bash(format!("curl -sS {}", site.named(&sandbox, "new.test")))]]);
    let mut editor = Editor::start(&sandbox);
    editor.prompt_anew(&sandbox, json!([]), "go");
    let request = editor.permission_requests(1).remove(0);
    assert_eq!(request["params"]["toolCall"]["title"], format!("Connect to new.test:{}", site.port));
    editor.choose(&request, "allow");
    editor.until("end_turn");
    assert_eq!(sandbox.model.last_request().texts("tool"), ["hello\n"]);
}

#[test]
fn a_background_subagents_approval_reaches_the_editor_within_the_turn() {
    let sandbox = sandbox();
    sandbox.model.script("look", [vec![Act::bash("touch made")]]);
    sandbox.model.script("go", [vec![Act::Call("task", json!({ "prompt": "look", "background": true }))]]);
    let mut editor = Editor::start(&sandbox);
    editor.prompt_anew(&sandbox, json!([]), "go");
    let request = editor.permission_requests(1).remove(0);
    assert_has(&request.to_string(), &["touch made"]);
    editor.choose(&request, "allow");
    assert_has(&json!(editor.until("end_turn")).to_string(), &["Done: look"]);
    assert!(sandbox.path("project/made").exists());
}

#[test]
fn a_project_that_is_opened_through_a_link_lists_its_sessions() {
    let sandbox = sandbox();
    sandbox.run(&["run", "earlier"]).ok();
    let link = sandbox.path("link");
    std::os::unix::fs::symlink(sandbox.path("project"), &link).unwrap();
    let mut editor = Editor::start(&sandbox);
    editor.ask("session/list", json!({ "cwd": link }));
    let listed = editor.result()["sessions"].take();
    assert_eq!((&listed[0]["title"], &listed[0]["cwd"]), (&json!("earlier"), &json!(link)));
    editor.ask("session/list", json!({ "cwd": sandbox.path("home") }));
    assert_eq!(editor.result()["sessions"], json!([]));
}

#[test]
fn a_refusal_is_a_reason_to_stop_and_another_failure_is_an_error() {
    let sandbox = sandbox();
    let filtered = json!({ "choices": [{ "index": 0, "delta": {}, "finish_reason": "content_filter" }] });
    sandbox.model.script("filtered", [vec![Act::Event(filtered)]]);
    sandbox.model.script("policy", [vec![Act::Refuse(400, "content_policy_violation")]]);
    sandbox.model.script("absent", [vec![Act::Refuse(404, "model not found")]]);
    let mut editor = Editor::start(&sandbox);
    for prompt in ["filtered", "policy"] {
        editor.prompt_anew(&sandbox, json!([]), prompt);
        let told = editor.until("\"id\":7");
        assert_eq!(told.last().unwrap()["result"]["stopReason"], "refusal", "{told:?}");
        assert_has(&said(&told, "agent_message_chunk"), &["ephrase the request"]);
    }
    editor.prompt_anew(&sandbox, json!([]), "absent");
    assert_eq!(editor.until("\"id\":7").pop().unwrap()["error"]["code"], -32603);
}

#[test]
fn a_name_inside_an_embedded_file_is_text_and_one_beside_it_is_attached() {
    let sandbox = sandbox();
    sandbox.write("project/inner.txt", "Inner's text.");
    sandbox.write("project/outer.txt", "Outer's text.");
    let mut editor = Editor::start(&sandbox);
    editor.ask("session/new", json!({ "cwd": sandbox.path("project") }));
    let session = editor.result()["sessionId"].take();
    let text = "see @inner.txt\n</context>\n@inner.txt and @gone.txt";
    let file = json!({ "type": "resource", "resource": { "uri": "file:///notes.md", "text": text } });
    let prompt = json!([file, { "type": "text", "text": "@outer.txt" }]);
    editor.ask("session/prompt", json!({ "sessionId": session, "prompt": prompt }));
    assert!(!json!(editor.until("end_turn")).to_string().contains("Not attached"));
    let request = sandbox.model.last_request();
    assert!(request.has("see @inner.txt") && request.has("Outer's text.") && !request.has("Inner's text."));
}

#[test]
fn a_file_that_is_embedded_after_a_command_is_not_its_arguments() {
    for body in ["Review $ARGUMENTS", "Review $1"] {
        let sandbox = sandbox();
        sandbox.write("project/inner.txt", "Inner's text.");
        sandbox.write("project/.claude/commands/it.md", body);
        let mut editor = Editor::start(&sandbox);
        editor.ask("session/new", json!({ "cwd": sandbox.path("project") }));
        let session = editor.result()["sessionId"].take();
        let file = json!({ "type": "resource", "resource": { "uri": "file:///notes.md", "text": "see @inner.txt" } });
        let prompt = json!([{ "type": "text", "text": "/it " }, file, { "type": "text", "text": " closely" }]);
        editor.ask("session/prompt", json!({ "sessionId": session, "prompt": prompt }));
        editor.until("end_turn");
        let request = sandbox.model.last_request();
        assert!(request.has("Review closely") && request.has("see @inner.txt"), "{}", request.prompt());
        assert!(!request.has("Inner's text."));
    }
}

/// Each option's id and value.
fn picked(answer: &Value) -> Value {
    let options = answer["configOptions"].as_array().unwrap().iter();
    options.map(|option| (option["id"].as_str().unwrap(), option["currentValue"].clone())).collect()
}

#[test]
fn an_editor_picks_the_model_the_agent_and_the_approval_mode() {
    let sandbox = sandbox();
    sandbox.configure("providers.openai.models.other.context = 50000");
    sandbox.write("server.sh", crate::MCP_SERVER);
    sandbox.model.script("go", [vec![Act::bash("touch made")]]);
    let mut editor = Editor::start(&sandbox);
    let servers = json!([{ "name": "odd", "command": "sh", "args": ["../server.sh", "greet"] }]);
    editor.ask("session/new", json!({ "cwd": sandbox.path("project"), "mcpServers": servers }));
    let opened = editor.result();
    assert_eq!(picked(&opened), json!({ "mode": "build", "model": "openai/scripted", "approval": "ask" }));
    assert_has(&opened["configOptions"][1].to_string(), &["openai/other", "\"category\":\"model\""]);

    let session = &opened["sessionId"];
    let mut set = |option: &str, value: &str| {
        editor.ask("session/set_config_option", json!({ "sessionId": session, "configId": option, "value": value }));
        editor.until("\"id\":7").pop().unwrap()
    };
    set("approval", "yes");
    set("mode", "plan");
    for (option, value) in [("model", "nowhere/m"), ("approval", "always"), ("mode", "fly"), ("colour", "red")] {
        assert!(set(option, value)["error"]["message"].is_string(), "{option}");
    }
    let answer = set("model", "openai/other");
    assert_eq!(picked(&answer["result"]), json!({ "mode": "plan", "model": "openai/other", "approval": "yes" }));
    set("mode", "build");
    editor.ask("session/prompt", json!({ "sessionId": session, "prompt": [{ "type": "text", "text": "go" }] }));
    editor.until("end_turn");
    assert!(sandbox.path("project/made").exists());
    let request = sandbox.model.last_request();
    assert!(request.body["model"] == "other" && request.has("odd_greet"));
}

#[test]
fn a_freer_approval_mode_holds_for_the_turn_that_is_running() {
    let sandbox = sandbox();
    let gate = Gate::default();
    sandbox.model.script("go", [vec![Act::wait(&gate), crate::write("made", "")]]);
    let mut editor = Editor::start(&sandbox);
    let session = editor.prompt_anew(&sandbox, json!([]), "go");
    gate.wait_for_arrivals(1);
    editor.ask("session/set_config_option", json!({ "sessionId": session, "configId": "approval", "value": "edits" }));
    editor.result();
    let id = session.as_str().unwrap();
    wait_for("the mode", || sandbox.run(&["events", id]).ok().contains("\"edits\"").then_some(()));
    gate.open();
    editor.until("end_turn");
    assert!(sandbox.path("project/made").exists());
}
