//! Markdown, one passage at a time. Line breaks are kept as written, and HTML is shown as text.

use super::highlight::Highlighter;
use super::table::Table;
use super::{Passage, lines};
use crate::terminal::address::Address;
use crate::terminal::row::{Link, Row};
use crate::terminal::style::{Fill, Ink, Style};
use domain::TextRef;
use pulldown_cmark::{CodeBlockKind, Event, HeadingLevel, Options, Parser, Tag, TagEnd};
use std::borrow::Cow;

const OPTIONS: Options = Options::ENABLE_TABLES.union(Options::ENABLE_STRIKETHROUGH).union(Options::ENABLE_TASKLISTS);

/// Deeper nesting adds no indentation, which would leave no room for the text.
const INDENTS_MAX: usize = 8;

/// What a quote or a list item puts before its first row, and before the others.
struct Indent {
    first: Option<Row>,
    rest: Row,
}

struct Writer {
    of: TextRef,
    width: usize,
    rows: Vec<Row>,
    line: Row,
    styles: Vec<Style>,
    indents: Vec<Indent>,
    /// The next number of each open list.
    lists: Vec<Option<u64>>,
    /// An open link's address, and where in the line its words begin.
    address: Option<(String, usize)>,
    code: Option<(Highlighter, String, u64)>,
    table: Option<Table>,
    /// A block has ended, so a blank row comes before the next.
    gap: bool,
    /// Where the latest block began. A row with no text of its own is placed there.
    block_at: u64,
}

/// The language and the source of each code block.
pub(crate) fn code_blocks(markdown: &str) -> Vec<(String, String)> {
    let mut blocks = Vec::new();
    let mut open: Option<(String, String)> = None;
    for event in Parser::new_ext(markdown, OPTIONS) {
        match (event, &mut open) {
            (Event::Start(Tag::CodeBlock(kind)), _) => open = Some((language(&kind).into(), String::new())),
            (Event::Text(text), Some((_, code))) => code.push_str(&text),
            (Event::End(TagEnd::CodeBlock), _) => blocks.extend(open.take()),
            _ => {}
        }
    }
    blocks
}

fn language<'a>(kind: &'a CodeBlockKind<'_>) -> &'a str {
    if let CodeBlockKind::Fenced(info) = kind { info } else { "" }
}

pub(super) fn rows(passage: &Passage, width: usize) -> Vec<Row> {
    let mut writer = Writer {
        of: passage.of,
        width,
        rows: Vec::new(),
        line: Row::default(),
        styles: Vec::new(),
        indents: Vec::new(),
        lists: Vec::new(),
        address: None,
        code: None,
        table: None,
        gap: false,
        block_at: 0,
    };
    let done = writer.finish_fence(passage);
    let rest = &passage.text[done..];
    let offset = passage.offset + done as u64;
    writer.gap = offset > 0 && (done > 0 || rest.starts_with(['\n', '\r']));

    // A table that began in an earlier passage has lost its heading, and is given an empty one.
    let first = rest.lines().next().filter(|line| offset > 0 && done == 0 && line.starts_with('|'));
    let columns = first.map_or(0, |line| line.trim_end().trim_matches('|').split('|').count());
    let heading =
        if columns == 0 { String::new() } else { format!("{}|\n{}|\n", "| ".repeat(columns), "|-".repeat(columns)) };
    let source = if columns == 0 { Cow::Borrowed(rest) } else { Cow::Owned(format!("{heading}{rest}")) };
    for (event, range) in Parser::new_ext(&source, OPTIONS).into_offset_iter() {
        writer.take(event, offset + range.start.saturating_sub(heading.len()) as u64);
    }
    writer.end_line();
    writer.rows
}

impl Writer {
    /// Writes the rest of a code block that began in an earlier passage, and returns its length.
    fn finish_fence(&mut self, passage: &Passage) -> usize {
        let mut fences = passage.fences.clone();
        let mut done = 0;
        let Some(fence) = fences.open.clone() else { return 0 };
        let mut code = Highlighter::new(&fence.language);
        self.indent(Row::default().padded(fence.indent));
        for (whole, (at, line)) in passage.text.split_inclusive('\n').zip(lines(&passage.text, passage.offset)) {
            done += whole.len();
            fences.feed(line.as_bytes());
            fences.feed(b"\n");
            if fences.open.is_none() {
                break;
            }
            let indent = line.bytes().take(fence.indent).take_while(|byte| *byte == b' ').count();
            self.code_line(&code.line(&line[indent..]).at(at));
        }
        self.indents.clear();
        done
    }

    fn indent(&mut self, first: Row) {
        self.indents.push(Indent { rest: Row::default().padded(first.width()), first: Some(first) });
    }

    fn room(&self) -> usize {
        let indents: usize = self.indents.iter().take(INDENTS_MAX).map(|indent| indent.rest.width()).sum();
        self.width.saturating_sub(2 + indents).max(1)
    }

    fn emit(&mut self, row: &Row) {
        let margin = Row::of("  ", Ink::Plain).at(self.block_at);
        if std::mem::take(&mut self.gap) {
            let begun = self.indents.iter().take(INDENTS_MAX).filter(|indent| indent.first.is_none());
            self.rows.push(begun.fold(margin.clone(), |all, indent| all.then(&indent.rest)));
        }
        let indents = self.indents.iter_mut().take(INDENTS_MAX);
        let prefix = indents.fold(margin, |all, indent| all.then(indent.first.take().as_ref().unwrap_or(&indent.rest)));
        self.rows.push(prefix.then(row));
    }

    fn end_line(&mut self) {
        let line = std::mem::take(&mut self.line).with_web_links();
        if let Some((_, start)) = &mut self.address {
            *start = 0;
        }
        if !line.text().is_empty() {
            for row in line.wrapped(self.room()) {
                self.emit(&row);
            }
        }
    }

    fn code_line(&mut self, line: &Row) {
        let room = self.room();
        for (index, row) in line.wrapped(room.saturating_sub(2)).iter().enumerate() {
            self.emit(&Row::of(if index == 0 { " " } else { "↳" }, Ink::Quiet).then(row).filled(Fill::Panel, room));
        }
    }

    fn style(&self) -> Style {
        self.styles.last().copied().unwrap_or_default()
    }

    fn write(&mut self, text: &str, style: Style, at: u64) {
        if self.line.text().is_empty() {
            self.line.offset = at;
        }
        self.line.push(text, style);
    }

    fn take(&mut self, event: Event<'_>, at: u64) {
        let style = self.style();
        match event {
            Event::Start(tag) => self.start(tag, at),
            Event::End(tag) => self.end(tag),
            Event::Text(text) => match &mut self.code {
                Some((_, code, _)) => code.push_str(&text),
                None => self.write(&text, style, at),
            },
            Event::Code(text) => {
                let start = self.line.text().len();
                self.write(&text, Style { ink: Ink::Accent, ..style }, at);
                self.line.anchor(start, Address::mentioned_file(&text).filter(|_| self.address.is_none()));
            }
            Event::Html(text) | Event::InlineHtml(text) => {
                for piece in text.split_inclusive('\n') {
                    self.write(piece.trim_end_matches(['\r', '\n']), style, at);
                    if piece.ends_with('\n') {
                        self.end_line();
                    }
                }
            }
            Event::SoftBreak | Event::HardBreak => self.end_line(),
            Event::TaskListMarker(done) => self.write(if done { "[x] " } else { "[ ] " }, Ink::Accent.into(), at),
            Event::Rule => {
                self.block_at = at;
                self.emit(&Row::of(&"─".repeat(self.room()), Ink::Faint).at(at));
                self.gap = true;
            }
            Event::InlineMath(_) | Event::DisplayMath(_) | Event::FootnoteReference(_) => {}
        }
    }

    fn start(&mut self, tag: Tag<'_>, at: u64) {
        let mut style = self.style();
        if !matches!(tag, Tag::Emphasis | Tag::Strong | Tag::Strikethrough | Tag::Link { .. } | Tag::Image { .. }) {
            self.end_line();
            self.block_at = if self.table.is_some() { self.block_at } else { at };
        }
        match tag {
            Tag::Paragraph => {
                self.gap |= !self.rows.is_empty() && self.indents.last().is_some_and(|indent| indent.first.is_none())
            }
            Tag::Emphasis => style.italic = true,
            Tag::Strong => style.bold = true,
            Tag::Strikethrough => style.struck = true,
            Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. } => {
                style.underlined = true;
                self.address = Some((dest_url.into_string(), self.line.text().len()));
            }
            Tag::Heading { level, .. } => {
                style = if level <= HeadingLevel::H2 { Ink::Accent } else { Ink::Plain }.bold()
            }
            Tag::BlockQuote(_) => {
                let bar = Row::of("│ ", Ink::Faint);
                self.indents.push(Indent { first: Some(bar.clone()), rest: bar });
                style.ink = Ink::Quiet;
            }
            Tag::List(first) => self.lists.push(first),
            Tag::Item => {
                let number =
                    self.lists.last_mut().and_then(Option::as_mut).map(|next| std::mem::replace(next, *next + 1));
                let bullet = if self.lists.len() % 2 == 1 { "• " } else { "◦ " };
                self.indent(Row::of(&number.map_or(bullet.into(), |number| format!("{number}. ")), Ink::Quiet));
            }
            Tag::CodeBlock(kind) => {
                let heading = Row::of(&format!(" {}", language(&kind)), Ink::Quiet);
                let heading = match kind {
                    CodeBlockKind::Fenced(_) => {
                        heading.against(&Row::of("copy ", Ink::Quiet), self.room()).linked(Link::Code(self.of, at))
                    }
                    CodeBlockKind::Indented => heading,
                };
                self.emit(&heading.filled(Fill::Panel, self.room()).at(at));
                self.code = Some((Highlighter::new(language(&kind)), String::new(), at));
            }
            Tag::Table(alignments) => self.table = Some(Table { alignments, lines: Vec::new() }),
            Tag::TableHead | Tag::TableRow => {
                style.bold = tag == Tag::TableHead;
                if let Some(table) = &mut self.table {
                    table.lines.push(Vec::new());
                }
            }
            _ => {}
        }
        self.styles.push(style);
    }

    /// A link must not be able to hide where it leads, so its address is shown unless its words are just that.
    fn end_link(&mut self) {
        let Some((address, start)) = self.address.take() else { return };
        let words = self.line.text().get(start..).unwrap_or_default();
        let is_shown = words == address;
        // Words that look like an address of their own lead there, if anywhere.
        let start = if is_shown || !words.contains("://") { start } else { self.line.text().len() + " (".len() };
        let target = Address::web(&address).or_else(|| Address::mentioned_file(&address));
        if is_shown {
            return self.line.anchor(start, target);
        }
        self.line.push(&format!(" ({address}"), Ink::Quiet);
        self.line.anchor(start, target);
        self.line.push(")", Ink::Quiet);
    }

    fn end(&mut self, tag: TagEnd) {
        self.styles.pop();
        match tag {
            TagEnd::Emphasis | TagEnd::Strong | TagEnd::Strikethrough | TagEnd::TableHead | TagEnd::TableRow => return,
            TagEnd::Link | TagEnd::Image => {
                self.end_link();
                return;
            }
            TagEnd::TableCell => {
                if let Some(cells) = self.table.as_mut().and_then(|table| table.lines.last_mut()) {
                    cells.push(std::mem::take(&mut self.line).with_web_links());
                }
                return;
            }
            _ => self.end_line(),
        }
        match tag {
            TagEnd::Item => {
                if self.indents.last().is_some_and(|indent| indent.first.is_some()) {
                    self.emit(&Row::default());
                }
                self.indents.pop();
                return;
            }
            TagEnd::BlockQuote(_) => {
                self.indents.pop();
            }
            TagEnd::List(_) => {
                self.lists.pop();
                // No gap follows a list within a list.
                if !self.lists.is_empty() {
                    return;
                }
            }
            TagEnd::Table => {
                if let Some(table) = self.table.take() {
                    for row in table.rows(self.room()) {
                        self.emit(&row);
                    }
                }
            }
            TagEnd::CodeBlock => {
                if let Some((mut highlighter, code, at)) = self.code.take() {
                    for (at, line) in lines(&code, at + 1) {
                        self.code_line(&highlighter.line(line).at(at));
                    }
                }
            }
            _ => {}
        }
        self.gap = true;
    }
}
