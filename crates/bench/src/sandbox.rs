//! What the sandbox adds to a command, and what its proxy takes from a download.

use crate::agent::{idle_command, round_trips};
use crate::figure::Figure;
use crate::measure::{MB, maximum, median, private_megabytes, time_of};
use std::ffi::OsString;
use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Duration;
use testkit::{Act, Running, Sandbox};

/// Runs with and without the sandbox take turns, so that both meet the same changes in the machine's speed.
const ROUNDS: usize = 5;
const CALLS_EACH_ROUND: usize = 40;
const LAUNCHES: usize = 30;
const DOWNLOAD_BYTES: usize = 4 << 30;

pub(crate) fn commands(binary: &Path) -> Vec<Figure> {
    let sandbox = Sandbox::new(binary);
    sandbox.commit();
    sandbox.run(&["start", "--detach"]).ok();
    let mut bare = Vec::new();
    let mut enclosed = Vec::new();
    for _ in 0..ROUNDS {
        bare.extend(round_trips(&sandbox, &["--yes"], idle_command, CALLS_EACH_ROUND));
        enclosed.extend(round_trips(&sandbox, &["--yes", "--sandbox"], idle_command, CALLS_EACH_ROUND));
        assert!(sandbox.calls().iter().all(|call| call.status == "success"), "the sandbox does not work here");
    }
    println!("A workspace's first sandboxed call took {:.1} ms.", enclosed[0]);
    let bare = median(bare);
    let added = median(enclosed) - bare;
    println!("A call of bash takes {bare:.2} ms without the sandbox.");
    let mut figures =
        vec![Figure { what: "Added to a call of bash by the sandbox", value: added, target: 3.0, unit: "ms" }];

    let alone = launch_time(sandbox.program("true")).expect("`true` fails");
    let own = launch_time(sandbox.command(&["sandbox", "--", "true"])).expect("`skein sandbox` fails") - alone;
    println!("`skein sandbox -- true` adds {own:.1} ms, with its own start, its probe and a new loopback.");
    let mut codex = sandbox.program(std::env::var_os("SKEIN_CODEX").unwrap_or(OsString::from("codex")));
    codex.args(["sandbox", "--", "true"]);
    match launch_time(codex) {
        Some(time) => {
            let theirs = time - alone;
            println!("`codex sandbox -- true` adds {theirs:.1} ms.");
            let what = "Added to a call, as a share of what `codex sandbox` adds";
            figures.push(Figure { what, value: 100.0 * added / theirs, target: 10.0, unit: "%" });
        }
        None => {
            println!("`codex sandbox` was not measured: put a codex that works on PATH, or name it in SKEIN_CODEX.")
        }
    }
    figures.extend(download(&sandbox));
    figures
}

/// The median of the milliseconds that a program takes. `None` if it fails.
fn launch_time(mut command: Command) -> Option<f64> {
    command.stdout(Stdio::null()).stderr(Stdio::null());
    let mut has_failed = false;
    let mut launch = || has_failed |= !command.status().is_ok_and(|status| status.success());
    let time = median((0..LAUNCHES).map(|_| time_of(&mut launch)));
    (!has_failed).then_some(time)
}

/// Answers every request with the same large body, and gives its port.
fn start_server() -> u16 {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    std::thread::spawn(move || {
        let piece = vec![b'x'; 1 << 20];
        for mut client in listener.incoming().flatten() {
            BufReader::new(&client).lines().map_while(Result::ok).find(String::is_empty);
            let _ = write!(client, "HTTP/1.1 200 OK\r\nContent-Length: {DOWNLOAD_BYTES}\r\n\r\n");
            let _ = (0..DOWNLOAD_BYTES / piece.len()).try_for_each(|_| client.write_all(&piece));
        }
    });
    port
}

/// Has the model run `command`, and gives the megabytes a second that it prints, and the most memory that `tools` had.
fn speed_of(sandbox: &Sandbox, flags: &[&str], command: &str) -> (f64, f64) {
    let call = Act::bash(command);
    sandbox.model.respond(move |request| (request.step() == 0).then(|| vec![call.clone()]));
    let tools = sandbox.pid("tools");
    let mut run = Running::start(&mut sandbox.command(&[&["run"], flags, &["go"]].concat()));
    let mut sizes = vec![private_megabytes(&[tools])];
    while !run.has_ended() {
        std::thread::sleep(Duration::from_millis(100));
        sizes.push(private_megabytes(&[tools]));
    }
    run.finish().ok();
    let output = sandbox.calls().remove(0).output;
    let speed = output.strip_prefix(&format!("{DOWNLOAD_BYTES} ")).and_then(|speed| speed.parse::<f64>().ok());
    (speed.unwrap_or_else(|| panic!("the download failed: {output}")) / MB, maximum(sizes))
}

/// curl fetches from loopback and keeps nothing, so no network and no disk hide what the proxy costs.
fn download(sandbox: &Sandbox) -> Vec<Figure> {
    let port = start_server();
    sandbox.configure(&format!("sandbox.hosts = [\"localhost:{port}\"]"));
    let curl = format!("curl -sS -o /dev/null -w '%{{size_download}} %{{speed_download}}' http://127.0.0.1:{port}");
    let through_proxy = format!("{curl} --noproxy '' --proxytunnel");
    round_trips(sandbox, &["--auto"], idle_command, 1);
    let before = private_megabytes(&[sandbox.pid("tools")]);
    let mut direct = Vec::new();
    let mut proxied = Vec::new();
    for _ in 0..ROUNDS {
        direct.push(speed_of(sandbox, &["--yes"], &curl).0);
        proxied.push(speed_of(sandbox, &["--auto"], &through_proxy));
    }
    let direct = median(direct);
    let speed = median(proxied.iter().map(|(speed, _)| *speed));
    let growth = maximum(proxied.iter().map(|(_, size)| *size)) - before;
    println!("A download of 4 GB runs at {direct:.0} MB/s direct, and at {speed:.0} MB/s through the proxy.");
    vec![
        Figure {
            what: "Speed that a download loses in the proxy",
            value: 100.0 * (1.0 - speed / direct),
            target: 20.0,
            unit: "%",
        },
        Figure { what: "Growth of the tools process during five of them", value: growth, target: 1.0, unit: "MB" },
    ]
}
