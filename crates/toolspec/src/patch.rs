//! Reading the format of `apply_patch`: a section for each file, and hunks that have no line numbers.

use domain::diff::Side;
use domain::text::one_line;
use std::iter::Peekable;

const BEGIN: &str = "*** Begin Patch";
const END: &str = "*** End Patch";
const END_OF_FILE: &str = "*** End of File";

/// Each file holds a descriptor while the patch is applied, and the user may have to read them all.
const SECTIONS_MAX: usize = 200;

/// This is enough of a line to find it by.
const QUOTE_BYTES_MAX: usize = 120;

/// The text is for the model.
#[derive(Debug, PartialEq, thiserror::Error)]
pub enum Malformed {
    #[error("its first line must be `{BEGIN}`.")]
    NoBeginning,
    #[error("it was cut off before `{END}`. Send it again, as several patches if it was long.")]
    CutOff,
    #[error("it names no file.")]
    Empty,
    #[error("it has over {SECTIONS_MAX} files. Send it as several patches.")]
    TooMany,
    #[error("its line {number}, `{line}`, should {expected}.")]
    Line { number: usize, line: String, expected: &'static str },
}

#[derive(Debug, PartialEq)]
pub enum Section<'a> {
    Add { path: &'a str, lines: Vec<&'a str> },
    Delete { path: &'a str },
    Update { path: &'a str, moved_to: Option<&'a str>, hunks: Vec<Hunk<'a>> },
}

#[derive(Debug, Default, PartialEq)]
pub struct Hunk<'a> {
    /// Lines of the file that come before the hunk, in this order.
    pub anchors: Vec<&'a str>,
    pub lines: Vec<(Side, &'a str)>,
    /// Its lines are the file's last.
    pub is_at_end: bool,
}

impl<'a> Section<'a> {
    /// Every path that it changes.
    pub fn paths(&self) -> Vec<&'a str> {
        match *self {
            Self::Update { path, moved_to: Some(new_path), .. } => vec![path, new_path],
            Self::Add { path, .. } | Self::Delete { path } | Self::Update { path, .. } => vec![path],
        }
    }
}

#[derive(Clone, Copy)]
struct Line<'a> {
    number: usize,
    text: &'a str,
}

impl<'a> Line<'a> {
    fn should(self, expected: &'static str) -> Malformed {
        Malformed::Line { number: self.number, line: one_line(self.text, QUOTE_BYTES_MAX), expected }
    }

    fn path_after(self, heading: &str) -> Option<&'a str> {
        Some(self.text.trim_start().strip_prefix(heading)?.trim()).filter(|path| !path.is_empty())
    }

    /// A heading that is indented is a line of context.
    fn ends_section(self) -> bool {
        self.text.starts_with("*** ") && self.text.trim_end() != END_OF_FILE
    }
}

pub fn parse(patch: &str) -> Result<Vec<Section<'_>>, Malformed> {
    let mut lines = patch.trim().lines().zip(1..).map(|(text, number)| Line { number, text }).peekable();
    if lines.next().is_none_or(|line| line.text.trim() != BEGIN) {
        return Err(Malformed::NoBeginning);
    }
    if !patch.lines().any(|line| line.trim() == END) {
        return Err(Malformed::CutOff);
    }
    let mut sections = Vec::new();
    loop {
        let line = lines.next().ok_or(Malformed::CutOff)?;
        match line.text.trim() {
            END => break,
            "" => {}
            _ if sections.len() == SECTIONS_MAX => return Err(Malformed::TooMany),
            _ => sections.push(section(line, &mut lines)?),
        }
    }
    match lines.find(|line| !line.text.trim().is_empty()) {
        Some(extra) => Err(extra.should("not follow the end of the patch")),
        None if sections.is_empty() => Err(Malformed::Empty),
        None => Ok(sections),
    }
}

fn section<'a>(
    heading: Line<'a>,
    rest: &mut Peekable<impl Iterator<Item = Line<'a>>>,
) -> Result<Section<'a>, Malformed> {
    if let Some(path) = heading.path_after("*** Delete File:") {
        return Ok(Section::Delete { path });
    }
    if let Some(path) = heading.path_after("*** Add File:") {
        let mut lines = Vec::new();
        while let Some(line) = rest.next_if(|line| line.text.starts_with('+')) {
            lines.push(&line.text[1..]);
        }
        return Ok(Section::Add { path, lines });
    }
    let Some(path) = heading.path_after("*** Update File:") else {
        let expected = "be `*** Add File: PATH`, `*** Update File: PATH` or `*** Delete File: PATH`, \
            or begin with `+` if it is part of a new file";
        return Err(heading.should(expected));
    };
    let moved_to = rest.peek().and_then(|line| line.path_after("*** Move to:"));
    if moved_to.is_some() {
        rest.next();
    }
    let hunks = hunks(std::iter::from_fn(|| rest.next_if(|line| !line.ends_section())))?;
    if hunks.is_empty() && moved_to.is_none() {
        return Err(heading.should("be followed by the lines to change"));
    }
    Ok(Section::Update { path, moved_to, hunks })
}

fn hunks<'a>(lines: impl Iterator<Item = Line<'a>>) -> Result<Vec<Hunk<'a>>, Malformed> {
    let mut hunks = Vec::new();
    let mut hunk = Hunk::default();
    for line in lines {
        if let Some(anchor) = line.text.strip_prefix("@@") {
            if !hunk.lines.is_empty() {
                hunks.push(std::mem::take(&mut hunk));
            }
            if !anchor.trim().is_empty() {
                hunk.anchors.push(anchor.strip_prefix(' ').unwrap_or(anchor).trim_end());
            }
            continue;
        }
        if line.text.trim_end() == END_OF_FILE {
            hunk.is_at_end = true;
            continue;
        }
        match line.text.as_bytes().first() {
            None if hunk.is_at_end => {}
            _ if hunk.is_at_end => return Err(line.should("not follow the end of the file")),
            None => hunk.lines.push((Side::Both, "")),
            Some(b' ') => hunk.lines.push((Side::Both, &line.text[1..])),
            Some(b'-') => hunk.lines.push((Side::Old, &line.text[1..])),
            Some(b'+') => hunk.lines.push((Side::New, &line.text[1..])),
            Some(_) => return Err(line.should("begin with a space, `-`, `+` or `@@`")),
        }
    }
    if !hunk.lines.is_empty() {
        hunks.push(hunk);
    }
    Ok(hunks)
}

#[cfg(test)]
mod tests {
    use super::*;

    const PATCH: &str = "*** Begin Patch\n*** Add File: a\n+one\n*** Update File: b\n*** Move to: c\n@@ class\n@@ def\n \
        *** End Patch\n-é\n*** End of File\n*** Delete File: d\n*** End Patch";

    #[test]
    fn no_start_of_a_patch_passes_for_a_whole_one() {
        let paths: Vec<_> = parse(PATCH).unwrap().iter().flat_map(Section::paths).collect();
        assert_eq!(paths, ["a", "b", "c", "d"]);
        for (end, _) in PATCH.char_indices() {
            assert!(parse(&PATCH[..end]).is_err(), "{}", &PATCH[..end]);
        }
        assert_eq!(parse(&PATCH.replace('\n', "\r\n")), parse(PATCH));
    }

    #[test]
    fn an_error_names_the_line() {
        for (body, wanted) in [
            ("*** Add File: a\n+one\ntwo", "line 4, `two`, should be `*** Add File"),
            ("*** Update File: a\n@@\nx", "line 4, `x`, should begin with a space"),
            ("*** Update File: a", "be followed by the lines to change"),
            ("*** Delete File: a\n*** End Patch\n*** Begin Patch", "not follow the end of the patch"),
            ("", "names no file"),
        ] {
            let error = parse(&format!("{BEGIN}\n{body}\n{END}\n")).unwrap_err().to_string();
            assert!(error.contains(wanted), "{error}");
        }
    }
}
