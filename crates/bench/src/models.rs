//! What a request and a stream cost.

use crate::Figure;
use crate::measure::{MB, percentile};
use std::path::Path;
use std::time::{Duration, Instant};
use testkit::{Act, Sandbox, wait_until};

/// The context is 20 turns of ten calls each. The median of 20 turns.
pub(crate) fn request(binary: &Path) -> Vec<Figure> {
    let sandbox = Sandbox::new(binary);
    sandbox.configure("providers.openai.models.scripted.context = 400000");
    let step = vec![Act::text("a few words, \"quoted\"\n".repeat(90)), Act::bash("seq 500")];
    let terminal = sandbox.open(&["--yes"]);
    for turn in 0..20 {
        sandbox.model.script(
            &format!("fill {turn}."),
            [vec![step.clone(); 10], vec![vec![Act::text(format!("Filled {turn}."))]]].concat(),
        );
        terminal.enter(&format!("fill {turn}."));
        terminal.wait_for_end(&format!("Filled {turn}."));
    }
    assert!(sandbox.model.last_request().body.to_string().len() > 4 * 200_000);
    let send = |turn| {
        terminal.send(&format!("turn {turn}."));
        terminal.wait_for(&format!("› turn {turn}."));
        let pressed = Instant::now();
        terminal.enter("");
        // Looking at the screen meanwhile would take a core from what is being timed.
        std::thread::sleep(Duration::from_millis(100));
        terminal.wait_for_end(&format!("Done: turn {turn}."));
        (sandbox.model.last_request().arrived - pressed).as_secs_f64() * 1000.0
    };
    let value = percentile((0..20).map(send).collect(), 50);
    vec![Figure {
        what: "From Enter to the request's first byte, with 200,000 tokens",
        value,
        target: 20.0,
        unit: "ms",
    }]
}

/// Their clients have gone, so this is what the tree pays.
pub(crate) fn sessions(binary: &Path) -> Vec<Figure> {
    let sandbox = Sandbox::new(binary);
    sandbox
        .model
        .script("go", [vec![Act::Repeat(usize::MAX, vec![Act::text("word "), Act::Pause(Duration::from_millis(20))])]]);
    sandbox.run(&["start", "--detach"]).ok();
    sandbox.run(&["run", "warm"]).ok();
    let private = || {
        testkit::private_bytes(sandbox.pid("session")).unwrap()
            + testkit::private_bytes(sandbox.pid("supervisor")).unwrap()
    };
    let (before, clients) = (private(), (0..20).map(|_| sandbox.spawn(&["run", "go"])).collect::<Vec<_>>());
    wait_until("20 streams", || sandbox.model.requests().len() == 21);
    drop(clients);
    std::thread::sleep(Duration::from_secs(5));
    let value = private().saturating_sub(before) as f64 / MB / 20.0;
    vec![Figure { what: "Memory for each of 20 sessions that stream at once", value, target: 1.0, unit: "MB" }]
}
