//! Opening a diff of 100,000 lines, and paging through it.

use crate::figure::Figure;
use crate::measure::{maximum, median, megabytes, time};
use std::path::Path;
use testkit::{Act, Sandbox, Terminal};

/// The memory is that of the whole tree, while the review is open and has been paged through.
struct Cost {
    opening_ms: f64,
    added_megabytes: f64,
}

/// Every line of every file is changed, so that the diff has 50,000 removed lines and 50,000 added ones.
fn cost(binary: &Path, files: usize) -> Cost {
    let sandbox = Sandbox::new(binary);
    for file in 0..files {
        let line = |line| format!("    let value_{line} = before(\"text {file}\", {line}); // a remark\n");
        sandbox.write(&format!("project/src/f{file}.rs"), (0..50_000 / files).map(line).collect::<String>());
    }
    sandbox.commit();
    let command = "for file in src/*; do sed s/before/after/ $file > new; mv new $file; done";
    sandbox.model.script("go", [vec![Act::bash(command)]]);
    let terminal = Terminal::sized(sandbox.command(&["--yes"]), 120, 40);
    terminal.wait_for("ctrl+p commands");
    terminal.enter("go");
    terminal.wait_for("Done:");
    terminal.wait_until("the turn to end", Terminal::is_at_rest);

    let before = megabytes(&sandbox);
    let mut times = Vec::new();
    let mut memory = Vec::new();
    for _ in 0..5 {
        terminal.send("/diff");
        terminal.wait_for("› /diff");
        times.push(time(|| terminal.send("\r"), || terminal.screen().contains("+50000 -50000")));
        terminal.send(&format!("{}G", " ".repeat(100)));
        terminal.wait_for(&format!("value_{} = after", 50_000 / files - 1));
        terminal.send("?");
        terminal.wait_for("back to the diff");
        memory.push(megabytes(&sandbox) - before);
        terminal.send("?q");
        terminal.wait_for("ctrl+p commands");
    }
    Cost { opening_ms: median(times), added_megabytes: maximum(memory) }
}

pub(crate) fn large_diff(binary: &Path) -> Vec<Figure> {
    let one = cost(binary, 1);
    let many = cost(binary, 500);
    vec![
        Figure {
            what: "Opening a diff of 100,000 lines in one file",
            value: one.opening_ms,
            target: 200.0,
            unit: "ms",
        },
        Figure { what: "Memory that it adds", value: one.added_megabytes, target: 2.0, unit: "MB" },
        Figure {
            what: "Opening a diff of 100,000 lines in 500 files",
            value: many.opening_ms,
            target: 200.0,
            unit: "ms",
        },
        Figure { what: "Memory that it adds", value: many.added_megabytes, target: 2.0, unit: "MB" },
    ]
}
