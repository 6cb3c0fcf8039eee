//! The actor, reached through its socket with more calls than one session server could be made to send in a test.

use crate::fixture::Project;
use crate::queues::FETCHES_MAX;
use domain::ToolFailure;
use host::Service;
use mailbox::{Connection, Inbound, Lane, Listener, Outbound};
use proto::Grant;
use proto::link::CommandLimits;
use proto::tools::{CallKey, CallOrder, FromTools, ToTools, ToolControl, ToolResult, TurnKey};
use serde_json::{Value, json};
use std::time::Duration;

/// Far longer than anything here takes. It only turns a hang into a failure.
const PATIENCE: Duration = Duration::from_secs(20);

struct Call {
    inbound: Inbound<FromTools>,
    _outbound: Outbound<ToTools>,
}

impl Call {
    async fn next(&mut self) -> FromTools {
        tokio::time::timeout(PATIENCE, self.inbound.recv()).await.unwrap().unwrap()
    }

    async fn result(&mut self) -> ToolResult {
        loop {
            if let FromTools::Finished(result) = self.next().await {
                return (*result).clone();
            }
        }
    }
}

async fn serve(project: &Project) {
    host::process::allow_descriptors(super::DESCRIPTORS_MAX);
    let lock = tree::worker::take_over(&project.home, Service::Tools).await.unwrap();
    let listener = Listener::bind(&project.home, Service::Tools, &lock).unwrap();
    let limits = CommandLimits { limit_bytes: u64::MAX, budget_left_bytes: u64::MAX, reserve_bytes: 0 };
    let (_, ended) = super::start(listener, project.home.clone(), limits);
    tokio::spawn(ended);
}

/// Each call is from a session of its own.
fn key(number: usize) -> CallKey {
    CallKey { session: format!("s{number}").as_str().into(), message: 1, part: 0, hook: None }
}

async fn connect(project: &Project, lane: Lane) -> Connection {
    Connection::connect(&project.home.socket(Service::Tools).unwrap(), lane).await.unwrap()
}

async fn send(project: &Project, number: usize, name: &str, input: &Value) -> Call {
    let mut grant = Grant::default();
    grant.profile.directory = project.path("").to_str().unwrap().into();
    let turn = TurnKey { session: key(number).session, prompt: 0 };
    let order = CallOrder {
        key: key(number),
        name: name.into(),
        input: input.to_string(),
        grant: grant.into(),
        turn,
        approver: proto::tools::Approver::Rules,
        hooking: proto::hooks::Hooking::Ruled(Default::default()),
    };
    let (inbound, mut outbound) = connect(project, Lane::Data).await.split();
    outbound.send(ToTools::Run(Box::new(order))).await.unwrap();
    let mut call = Call { inbound, _outbound: outbound };
    assert!(matches!(call.next().await, FromTools::Hello(_)));
    assert_eq!(call.next().await, FromTools::Accepted);
    call
}

async fn cancel(project: &Project, number: usize) {
    let (_, mut outbound) = connect(project, Lane::Control).await.split::<(), ToolControl>();
    outbound.send(ToolControl::Cancel(key(number))).await.unwrap();
}

#[tokio::test]
async fn a_fetch_over_the_cap_waits_its_turn_and_can_be_cancelled() {
    let project = Project::with(&[("a", b"text\n")]);
    serve(&project).await;
    // This server never answers, so each fetch runs until it is cancelled.
    let mute = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let fetch = json!({ "url": format!("http://{}/", mute.local_addr().unwrap()) });
    let mut running = Vec::new();
    for number in 0..FETCHES_MAX {
        running.push(send(&project, number, "webfetch", &fetch).await);
    }
    // Once this has had its answer, the calls before it have all taken their places.
    let mut other = send(&project, FETCHES_MAX, "read", &json!({ "filePath": "a" })).await;
    assert_eq!(other.result().await.output, "1: text\n");

    let mut cancelled = send(&project, FETCHES_MAX + 1, "webfetch", &fetch).await;
    let mut patient = send(&project, FETCHES_MAX + 2, "webfetch", &json!({ "url": "nowhere" })).await;
    assert_eq!(patient.next().await, FromTools::Waiting(Some("other fetches".into())));
    cancel(&project, FETCHES_MAX + 1).await;
    assert_eq!(cancelled.result().await.output, "Interrupted before it was run.");

    let mut joined = send(&project, 0, "webfetch", &fetch).await;
    cancel(&project, 0).await;
    assert_eq!(joined.result().await.failure, Some(ToolFailure::Interrupted));
    assert!(patient.result().await.output.contains("must begin with http"));
}

#[tokio::test]
async fn images_that_nobody_collects_do_not_keep_their_room() {
    let mut image = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\0\0\0\x02\0\0\0\x03\x08\x02\0\0\0".to_vec();
    image.resize(2_000_000, 0);
    let project = Project::with(&[("a.png", &image)]);
    serve(&project).await;
    let read = json!({ "filePath": "a.png" });
    let mut unacknowledged = send(&project, 0, "read", &read).await;
    assert!(unacknowledged.result().await.image.is_some());

    let mut patient = send(&project, 1, "read", &read).await;
    assert_eq!(patient.next().await, FromTools::Waiting(Some("other images to be stored".into())));
    assert!(patient.result().await.image.is_some());
    assert!(send(&project, 0, "read", &read).await.result().await.image.is_some());
}

#[tokio::test]
async fn edits_of_one_file_that_come_side_by_side_are_all_kept() {
    const EDITS: usize = 16;
    // The filler makes an edit last long enough for the others to overlap it.
    let text =
        |word: &str| (0..EDITS).map(|n| format!("{word} {n};\n")).collect::<String>() + &"filler\n".repeat(20_000);
    let project = Project::with(&[("a", text("old").as_bytes())]);
    serve(&project).await;
    let mut calls = Vec::new();
    for number in 0..EDITS {
        let edit =
            json!({ "filePath": "a", "oldString": format!("old {number};"), "newString": format!("new {number};") });
        calls.push(send(&project, number, "edit", &edit).await);
    }
    for call in &mut calls {
        assert_eq!(call.result().await.output, "Edited a.");
    }
    assert!(std::fs::read_to_string(project.path("a")).unwrap() == text("new"), "an edit was lost");
}
