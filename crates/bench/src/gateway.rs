//! What the gateway's subscribers cost a turn.

use crate::Figure;
use crate::measure::{MB, percentile};
use std::io::Read;
use std::path::Path;
use std::time::Duration;
use testkit::{Act, Gateway, Sandbox};

/// The seconds from the prompt to the end of the turn, by the journal, and the gateway's peak in megabytes.
fn stream(binary: &Path, subscribers: usize) -> (f64, f64) {
    let sandbox = Sandbox::new(binary);
    // Made once, so that skein and not the model sets the pace.
    let event = serde_json::json!({ "choices": [{ "delta": { "content": "x".repeat(1 << 10) } }] });
    let half = Act::Repeat(50 << 4, vec![Act::Bytes(format!("data: {event}\n\n").repeat(64).into())]);
    let mut replies = [vec![half.clone(), Act::bash("true")], vec![half]].into_iter();
    sandbox.configure("providers.openai.models.scripted.context = 10000");
    sandbox.model.respond(move |request| request.has_tools().then(|| replies.next())?);
    let gateway = Gateway::start(&sandbox, &["--yes"]);
    let (session, pid) = (gateway.session(), sandbox.pid("gateway"));
    let mut stalled: Vec<_> = (0..subscribers).map(|_| gateway.subscribe("/event").body).collect();
    let read = |mut stream: std::io::BufReader<_>| {
        std::thread::spawn(move || {
            // On Linux this is the thread's own. The clients' work is not what is measured.
            host::process::give_way();
            let (mut buffer, mut bytes) = (vec![0; 256 << 10], 0);
            while bytes < 100 << 20
                && let Ok(more @ 1..) = stream.read(&mut buffer)
            {
                bytes += more;
            }
            bytes >= 100 << 20
        })
    };
    let readers: Vec<_> = stalled.drain(..subscribers / 2).map(read).collect();
    gateway.post(&format!("{session}/prompt_async"), Gateway::words("go"));
    let mut peak = 0;
    while sandbox.model.requests().len() < 2
        || !readers.iter().all(|reader| reader.is_finished())
        || sandbox.sessions()[0].status != "idle"
    {
        peak = peak.max(host::process::memory_bytes(pid).unwrap());
        std::thread::sleep(Duration::from_millis(200));
    }
    assert!(readers.into_iter().all(|reader| reader.join().unwrap()), "a subscriber that was reading was cut off");
    let history = gateway.get(&format!("/api{session}/history"));
    let times: Vec<_> =
        history["data"].as_array().unwrap().iter().map(|event| event["data"]["timestamp"].as_f64().unwrap()).collect();
    ((times[times.len() - 1] - times[2]) / 1000.0, peak as f64 / MB)
}

/// The median of three runs of each, by turns.
pub(crate) fn subscribers(binary: &Path) -> Vec<Figure> {
    let runs: Vec<_> = (0..3).map(|_| [stream(binary, 0), stream(binary, 200)]).collect();
    let [none, many] = [0, 1].map(|index| percentile(runs.iter().map(|run| run[index].0).collect(), 50));
    eprintln!("note: the turn took {none:.2} s with no subscriber, and {many:.2} s with 200");
    vec![
        Figure {
            what: "Slowing of a 100 MB turn by 200 subscribers, half of them stalled",
            value: 100.0 * (many / none - 1.0),
            target: 10.0,
            unit: "%",
        },
        Figure {
            what: "Memory of the gateway then, at most",
            value: percentile(runs.iter().map(|run| run[1].1).collect(), 100),
            target: 30.0,
            unit: "MB",
        },
    ]
}
