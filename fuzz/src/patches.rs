//! Patches. The input is a file's content, and then a patch from its first line on.

use domain::diff::Side;
use tools::parsers::patched;
use toolspec::patch::{self, Hunk, Section};

const BOM: &[u8] = "\u{feff}".as_bytes();

pub(crate) fn check(input: &[u8]) {
    let start = input.windows(3).position(|bytes| bytes == b"***").unwrap_or(0);
    let (content, text) = input.split_at(start);
    let text = String::from_utf8_lossy(text);
    let Ok(sections) = patch::parse(&text) else { return };
    assert_eq!(patch::parse(&write(&sections)).as_ref(), Ok(&sections), "a patch does not read back");
    for section in &sections {
        if let Section::Update { hunks, .. } = section {
            check_hunks(content, hunks);
            // Otherwise the file would always end with a line feed.
            check_hunks(content.strip_suffix(b"\n").unwrap_or(content), hunks);
        }
    }
}

fn check_hunks(before: &[u8], hunks: &[Hunk<'_>]) {
    let Some(after) = patched(before, hunks) else { return };
    let lines_on = |wanted: Side| {
        let all = hunks.iter().flat_map(|hunk| &hunk.lines);
        all.filter(move |(side, _)| *side == wanted).map(|(_, line)| line.trim_end_matches('\r'))
    };
    if lines_on(Side::Old).chain(lines_on(Side::New)).next().is_none() {
        assert_eq!(after, before, "a patch that changes nothing has changed the file");
    }
    let bom = if before.starts_with(BOM) { BOM } else { &[] };
    let mut left = lines(&before[bom.len()..]);
    left.extend(lines_on(Side::New).flat_map(|line| lines(line.as_bytes())));
    for line in lines(after.strip_prefix(bom).expect("the BOM is lost")) {
        let at = left.iter().position(|known| *known == line).expect("a line is from neither the file nor the patch");
        left.swap_remove(at);
    }
    // What is left has been removed. A line of the patch may stand for one that only looks like it.
    let removed = lines_on(Side::Old).filter(|line| !line.trim().is_empty()).count();
    assert_eq!(left.len(), removed, "other lines are lost than the patch removes");
}

/// The lines that are not blank, without their endings.
fn lines(content: &[u8]) -> Vec<&[u8]> {
    let mut lines = Vec::new();
    for mut line in content.split(|byte| *byte == b'\n') {
        while let Some(shorter) = line.strip_suffix(b"\r") {
            line = shorter;
        }
        if !String::from_utf8_lossy(line).trim().is_empty() {
            lines.push(line);
        }
    }
    lines
}

fn write(sections: &[Section<'_>]) -> String {
    let mut written = vec!["*** Begin Patch".to_owned()];
    for section in sections {
        match section {
            Section::Add { path, lines } => {
                written.push(format!("*** Add File: {path}"));
                written.extend(lines.iter().map(|line| format!("+{line}")));
            }
            Section::Delete { path } => written.push(format!("*** Delete File: {path}")),
            Section::Update { path, moved_to, hunks } => {
                written.push(format!("*** Update File: {path}"));
                written.extend(moved_to.map(|path| format!("*** Move to: {path}")));
                written.extend(hunks.iter().flat_map(write_hunk));
            }
        }
    }
    written.push("*** End Patch".into());
    // With a bare line feed, a line would lose any carriage return that it ends with.
    written.join("\r\n")
}

fn write_hunk(hunk: &Hunk<'_>) -> Vec<String> {
    let mut written = vec!["@@".to_owned()];
    written.extend(hunk.anchors.iter().map(|anchor| format!("@@ {anchor}")));
    for (side, line) in &hunk.lines {
        written.push(match side {
            Side::Both => format!(" {line}"),
            Side::Old => format!("-{line}"),
            Side::New => format!("+{line}"),
        });
    }
    if hunk.is_at_end {
        written.push("*** End of File".into());
    }
    written
}
