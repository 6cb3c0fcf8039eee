//! A diff as text, one entry to a line. The journal stores this, so a spelling may be added and never changed.
//!
//! Invariant: a file's own line always follows a sign, and no other entry begins with one. So each line can be read by
//! itself, and nothing in a file can pass for a heading.

use super::{Kind, Mode, Side, Span, StandIn};
use std::fmt::{self, Display};

const NOT_SHOWN: &str = "(binary, or too large to show)";
const NEW_CONTENT: &str = "In place of all that it holds:";
const NO_NEWLINE: &str = "\\ No newline at end of file";
const FILES_LEFT_OUT: &str = "… and more, which is too much to show";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Entry<'a> {
    /// What follows is about the file of this name.
    File(&'a str),
    Kind(Kind),
    /// The file's lines are not shown.
    NotShown,
    StandIn(StandIn),
    Hunk {
        old: Span,
        new: Span,
        inside: Openers<'a>,
    },
    /// A line of the file, without its line feed.
    Line(Side, &'a str),
    /// The line before has no line feed.
    NoNewline,
    LinesLeftOut(u64),
    FilesLeftOut,
    /// Any other words, such as the reason why an approval is needed.
    Remark(&'a str),
}

/// What began the comment or string that a hunk starts inside, in each version of the file. Most are empty, and none has
/// a space. With them the hunk can be coloured when the file is no longer at hand.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Openers<'a> {
    pub old: &'a str,
    pub new: &'a str,
}

impl<'a> Entry<'a> {
    pub fn all_in(text: &'a str) -> impl Iterator<Item = Self> {
        text.split_terminator('\n').map(Self::parse)
    }

    /// `line` has no line feed.
    pub fn parse(line: &'a str) -> Self {
        match line.as_bytes().first() {
            Some(b'-') => Self::Line(Side::Old, &line[1..]),
            Some(b'+') => Self::Line(Side::New, &line[1..]),
            Some(b' ') => Self::Line(Side::Both, &line[1..]),
            _ => Self::parse_heading(line).unwrap_or(Self::Remark(line)),
        }
    }

    fn parse_heading(line: &'a str) -> Option<Self> {
        let between = |start: &str, end: &str| line.strip_prefix(start)?.strip_suffix(end);
        Some(match line {
            NOT_SHOWN => Self::NotShown,
            NEW_CONTENT => Self::StandIn(StandIn::NewContent),
            NO_NEWLINE => Self::NoNewline,
            FILES_LEFT_OUT => Self::FilesLeftOut,
            _ if let Some(name) = line.strip_prefix("File ") => Self::File(name),
            _ if let Some(rest) = line.strip_prefix("@@ -") => {
                let (spans, remark) = rest.split_once(" @@")?;
                let (old, new) = spans.split_once(" +")?;
                let inside = parse_openers(remark).unwrap_or_default();
                Self::Hunk { old: parse_span(old)?, new: parse_span(new)?, inside }
            }
            _ if let Some(count) = between("In ", " places:") => Self::StandIn(StandIn::Places(count.parse().ok()?)),
            _ if let Some(count) = between("… and more lines (", ")") => Self::LinesLeftOut(count.parse().ok()?),
            _ => Self::Kind(parse_kind(between("(", ")")?)?),
        })
    }
}

/// Other programs leave out a count of 1, and their diffs are imported.
fn parse_span(text: &str) -> Option<Span> {
    let (first, count) = text.split_once(',').unwrap_or((text, "1"));
    Some(Span { first: first.parse().ok()?, count: count.parse().ok()? })
}

/// They stand where git names the function, so programs that read diffs pass over them.
fn parse_openers(text: &str) -> Option<Openers<'_>> {
    let (old, new) = text.strip_prefix(" inside -")?.split_once(" +")?;
    Some(Openers { old, new })
}

fn parse_kind(text: &str) -> Option<Kind> {
    match text.split_once(' ') {
        Some(("new", mode)) => Some(Kind::Added(parse_mode(mode)?)),
        Some(("removed", mode)) => Some(Kind::Removed(parse_mode(mode)?)),
        Some(("from", modes)) => {
            let (old, new) = modes.split_once(" to ")?;
            Some(Kind::ModeChanged { old: parse_mode(old)?, new: parse_mode(new)? })
        }
        _ => (text == "modified").then_some(Kind::Modified),
    }
}

fn parse_mode(text: &str) -> Option<Mode> {
    match text {
        "link" => Some(Mode::Link),
        "file" => Some(Mode::Unknown),
        _ => u32::from_str_radix(text.strip_prefix("file with mode ")?, 8).ok().map(Mode::File),
    }
}

impl Side {
    pub fn sign(self) -> char {
        match self {
            Self::Old => '-',
            Self::New => '+',
            Self::Both => ' ',
        }
    }
}

impl Display for Mode {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::File(bits) => write!(out, "file with mode {bits:03o}"),
            Self::Link => out.write_str("link"),
            Self::Unknown => out.write_str("file"),
        }
    }
}

impl Display for Entry<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::File(name) => write!(out, "File {}", name.replace('\n', "␊")),
            Self::Kind(Kind::Added(mode)) => write!(out, "(new {mode})"),
            Self::Kind(Kind::Removed(mode)) => write!(out, "(removed {mode})"),
            Self::Kind(Kind::ModeChanged { old, new }) => write!(out, "(from {old} to {new})"),
            Self::Kind(Kind::Modified) => out.write_str("(modified)"),
            Self::NotShown => out.write_str(NOT_SHOWN),
            Self::StandIn(StandIn::Places(count)) => write!(out, "In {count} places:"),
            Self::StandIn(StandIn::NewContent) => out.write_str(NEW_CONTENT),
            Self::Hunk { old, new, inside } => {
                write!(out, "@@ -{},{} +{},{} @@", old.first, old.count, new.first, new.count)?;
                if *inside != Openers::default() {
                    write!(out, " inside -{} +{}", inside.old, inside.new)?;
                }
                Ok(())
            }
            Self::Line(side, text) => write!(out, "{}{text}", side.sign()),
            Self::NoNewline => out.write_str(NO_NEWLINE),
            Self::LinesLeftOut(count) => write!(out, "… and more lines ({count})"),
            Self::FilesLeftOut => out.write_str(FILES_LEFT_OUT),
            Self::Remark(text) => out.write_str(text),
        }
    }
}
