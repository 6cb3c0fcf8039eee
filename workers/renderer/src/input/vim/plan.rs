//! What an order does to a text.

use super::Register;
use super::motion::{self, Class, Motion, Reach, Words};
use super::object::Object;
use super::order::{Act, Operator, Order, Target};
use crate::input::lines::{grapheme_after, grapheme_before, line_around};
use std::ops::Range;
use unicode_segmentation::UnicodeSegmentation;

/// Where the cursor goes, in the text as it is after the edits.
pub(super) enum Rest {
    At(usize),
    /// On the first character of that line that is not blank.
    OnLineOf(usize),
    OnLastPut,
}

pub(super) struct Plan {
    /// What goes into the register, and whether it is whole lines.
    pub(super) keep: Option<(Range<usize>, bool)>,
    /// Each range is replaced by its text. They are in order.
    pub(super) edits: Vec<(Range<usize>, String)>,
    pub(super) rest: Rest,
    /// Insert mode follows.
    pub(super) inserts: bool,
}

impl Plan {
    fn moving(rest: Rest) -> Self {
        Self { keep: None, edits: Vec::new(), rest, inserts: false }
    }

    fn replacing(range: Range<usize>, with: String, rest: Rest) -> Self {
        Self { edits: vec![(range, with)], ..Self::moving(rest) }
    }

    fn then_inserting(self) -> Self {
        Self { inserts: true, ..self }
    }
}

/// `None` if the order does not apply at `at`.
pub(super) fn plan(text: &str, at: usize, order: Order, register: &Register) -> Option<Plan> {
    let line = line_around(text, at);
    let times = order.times();
    Some(match order.act {
        Act::Move(motion) => Plan::moving(Rest::At(motion.from(text, at, order.count)?)),
        Act::Operate(operator, target) => operate(text, at, operator, span(text, at, order, operator, target)?)?,
        Act::Insert(None) => Plan::moving(Rest::At(at)).then_inserting(),
        Act::Insert(Some(motion)) => Plan::moving(Rest::At(motion.from(text, at, None)?)).then_inserting(),
        Act::OpenLine(direction) if direction.is_backward() => {
            Plan::replacing(line.start..line.start, "\n".into(), Rest::At(line.start)).then_inserting()
        }
        Act::OpenLine(_) => Plan::replacing(line.end..line.end, "\n".into(), Rest::At(line.end + 1)).then_inserting(),
        Act::Put(direction) if register.is_lines && direction.is_backward() => {
            let lines = format!("{}\n", register.text).repeat(times);
            Plan::replacing(line.start..line.start, lines, Rest::OnLineOf(line.start))
        }
        Act::Put(_) if register.is_lines => {
            let lines = format!("\n{}", register.text).repeat(times);
            Plan::replacing(line.end..line.end, lines, Rest::OnLineOf(line.end + 1))
        }
        Act::Put(_) if register.text.is_empty() => return None,
        Act::Put(direction) => {
            let place = if direction.is_backward() { at } else { Motion::Right.from(text, at, None)? };
            Plan::replacing(place..place, register.text.repeat(times), Rest::OnLastPut)
        }
        Act::Replace(with) => {
            let (offset, last) = text[at..line.end].grapheme_indices(true).nth(times - 1)?;
            Plan::replacing(at..at + offset + last.len(), with.to_string().repeat(times), Rest::OnLastPut)
        }
        Act::SwapCase => swap_case(text, at..Motion::Right.from(text, at, order.count)?),
        Act::Join => join(text, at, times.max(2) - 1)?,
        Act::Undo | Act::Repeat => return None,
    })
}

/// What an operator works on.
enum Span {
    Characters(Range<usize>),
    /// All the lines that the range touches.
    Lines(Range<usize>),
}

fn span(text: &str, at: usize, order: Order, operator: Operator, target: Target) -> Option<Span> {
    let times = order.times();
    let motion = match target {
        Target::Lines if times > 1 && line_around(text, at).end == text.len() => return None,
        Target::Lines => return Some(Span::Lines(at..motion::line_below(text, at, times - 1).end)),
        Target::Object(extent, Object::Paragraph) => {
            return Some(Span::Lines(Object::Paragraph.at(text, at, extent, times)?));
        }
        Target::Object(extent, object) => return Some(Span::Characters(object.at(text, at, extent, times)?)),
        Target::Motion(Motion::NextWord(words)) => return over_words(text, at, times, operator, words),
        Target::Motion(motion) => motion,
    };
    let to = motion.from(text, at, order.count)?;
    let start = at.min(to);
    let end = at.max(to);
    let last_line = line_around(text, end);
    // A motion that stops at the start of a later line leaves that line, and the break before it, alone.
    let stops_at_line = start < end && end == last_line.start && motion != Motion::LineEnd;
    Some(match motion.reach() {
        Reach::Lines => Span::Lines(start..end),
        Reach::Inclusive => Span::Characters(start..grapheme_after(text, end).min(last_line.end)),
        Reach::Exclusive if stops_at_line && start <= motion::first_non_blank(text, start) => {
            Span::Lines(start..end - 1)
        }
        Reach::Exclusive if stops_at_line => Span::Characters(start..end - 1),
        Reach::Exclusive => Span::Characters(start..end),
    })
}

/// With an operator, `w` stops at the end of its last word's line, and `cw` leaves the blanks after the word.
fn over_words(text: &str, at: usize, times: usize, operator: Operator, words: Words) -> Option<Span> {
    let last = Motion::NextWord(words).from(text, at, Some(times - 1))?;
    let line = line_around(text, last);
    if operator == Operator::Change && words.class_at(text, at) != Class::Blank {
        return Some(Span::Characters(at..words.skip(text, last, words.class_at(text, last))));
    }
    if line.is_empty() && last == at && operator != Operator::Change {
        return Some(Span::Lines(line));
    }
    Some(Span::Characters(at..Motion::NextWord(words).from(text, last, None)?.min(line.end)))
}

fn operate(text: &str, at: usize, operator: Operator, span: Span) -> Option<Plan> {
    let (range, is_lines) = match span {
        Span::Characters(range) => (range, false),
        Span::Lines(range) if operator == Operator::Yank => {
            let lines = line_around(text, range.start).start..line_around(text, range.end).end;
            return Some(Plan { keep: Some((lines, true)), ..Plan::moving(Rest::At(at.min(range.start))) });
        }
        Span::Lines(range) => (line_around(text, range.start).start..line_around(text, range.end).end, true),
    };
    let start = range.start;
    let keep = (is_lines || !range.is_empty()).then(|| (range.clone(), is_lines));
    let plan = match operator {
        Operator::Change => Plan::replacing(range, String::new(), Rest::At(start)).then_inserting(),
        _ if keep.is_none() => return None,
        Operator::Yank => Plan::moving(Rest::At(start)),
        Operator::Delete if !is_lines => Plan::replacing(range, String::new(), Rest::At(start)),
        Operator::Delete if range.end < text.len() => {
            Plan::replacing(start..range.end + 1, String::new(), Rest::OnLineOf(start))
        }
        Operator::Delete => Plan::replacing(start.saturating_sub(1)..range.end, String::new(), Rest::OnLineOf(start)),
    };
    Some(Plan { keep, ..plan })
}

/// Each letter is an edit of its own, so that a fold between two stays as it is.
fn swap_case(text: &str, range: Range<usize>) -> Plan {
    let mut edits = Vec::new();
    let mut end = range.end;
    for (offset, c) in text[range.clone()].char_indices().filter(|(_, c)| c.is_lowercase() || c.is_uppercase()) {
        let swapped: String = if c.is_lowercase() { c.to_uppercase().collect() } else { c.to_lowercase().collect() };
        let start = range.start + offset;
        end = end + swapped.len() - c.len_utf8();
        edits.push((start..start + c.len_utf8(), swapped));
    }
    Plan { edits, ..Plan::moving(Rest::At(end)) }
}

fn join(text: &str, at: usize, breaks: usize) -> Option<Plan> {
    let mut edits = Vec::new();
    let mut removed = 0;
    let mut last_joint = None;
    for (offset, _) in text[at..].match_indices('\n').take(breaks) {
        let ending = at + offset;
        let next = motion::first_non_blank(text, ending + 1);
        let is_blank = |at| Words::BetweenSpaces.class_at(text, at) == Class::Blank;
        let needs_space = !is_blank(grapheme_before(text, ending)) && !is_blank(next) && !text[next..].starts_with(')');
        let joint = if needs_space { " " } else { "" };
        last_joint = Some(ending - removed);
        removed += next - ending - joint.len();
        edits.push((ending..next, joint.into()));
    }
    Some(Plan { edits, ..Plan::moving(Rest::At(last_joint?)) })
}
