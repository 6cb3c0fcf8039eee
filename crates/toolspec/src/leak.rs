//! Finding the calls that a server has left in a reply's text, because it did not recognise the model's own syntax.
//!
//! Invariant: a call is given out only if it is whole, is neither quoted nor part of a sentence, and is followed by
//! nothing but more calls.

mod formats;

/// Each attempt may read the rest of the text. A reply with more false starts than this is about calls, and makes none.
const ATTEMPTS_MAX: usize = 32;

/// A model's template may put a call straight after the last sentence, or after the mark that ends the reasoning.
const ENDS_OF_PROSE: [&str; 8] = [".", "!", "?", "。", "！", "？", "</think>", "<|end|>"];

#[derive(Debug, PartialEq)]
pub struct LeakedCall {
    pub name: String,
    /// A JSON object.
    pub arguments: String,
}

#[derive(Debug, PartialEq)]
pub enum Leak {
    /// The text ends with these calls, which begin at this byte.
    Calls { start: usize, calls: Vec<LeakedCall> },
    /// The model began a call, but it is cut off or malformed, or more text follows it.
    Broken,
    /// The text has what may be a call and may be an example of one.
    Doubtful,
}

/// `is_tool` says whether a name is that of a tool. JSON with no marks around it is a call only if it names one.
pub fn find(text: &str, is_tool: &dyn Fn(&str) -> bool) -> Option<Leak> {
    let mut doubt = None;
    for start in starts(text).take(ATTEMPTS_MAX) {
        let from_start = &text[start.at..];
        let is_marked = formats::is_marked(from_start);
        let Some((calls, rest)) = formats::calls(from_start) else {
            if !start.is_quoted && formats::is_attempt(from_start, start.begins_line, is_tool) {
                return Some(Leak::Broken);
            }
            continue;
        };
        if !start.is_quoted && start.is_in_sentence(text) {
            return Some(Leak::Doubtful);
        }
        if (start.is_quoted || !is_marked) && !calls.iter().all(|call| is_tool(&call.name)) {
            continue;
        }
        let is_last = rest.trim_matches(|c: char| c.is_whitespace() || "`~".contains(c)).is_empty();
        match (start.is_quoted, is_last) {
            (false, true) if rest.is_empty() && doubt.is_none() => return Some(Leak::Calls { start: start.at, calls }),
            (false, _) if is_marked || is_last => return Some(Leak::Broken),
            (false, _) | (true, true) => doubt = Some(Leak::Doubtful),
            // An answer that quotes a call and goes on to speak of it is only an answer.
            (true, false) => {}
        }
    }
    doubt.or_else(|| ends_like_a_call(text).then_some(Leak::Doubtful))
}

/// Whether the last line closes a call. That is all there is to see of one that began in an earlier reply.
pub fn ends_like_a_call(text: &str) -> bool {
    text.trim_end().lines().next_back().is_some_and(formats::is_closer)
}

/// Whether `source` has each line of the calls' text. It may have more on each, such as the line's number.
pub fn is_copied_from(calls: &str, source: &str) -> bool {
    let mut rest = source;
    calls.lines().all(|line| rest.split_once(line.trim()).map(|(_, after)| rest = after).is_some())
}

/// A place where a call may begin.
struct Start {
    at: usize,
    begins_line: bool,
    /// It is in a block of code, a span of code, a quotation or quotation marks.
    is_quoted: bool,
}

impl Start {
    /// Only the sentence's words could tell `Never do this: CALL` from `Let me look: CALL`, so neither is trusted.
    fn is_in_sentence(&self, text: &str) -> bool {
        !self.begins_line && !ENDS_OF_PROSE.iter().any(|end| text[..self.at].ends_with(end))
    }
}

fn starts(text: &str) -> impl Iterator<Item = Start> {
    let mut fence: Option<&str> = None;
    let mut offset = 0;
    text.split_inclusive('\n').flat_map(move |line| {
        let line_start = offset;
        offset += line.len();
        let words = line.trim_start();
        let indent = line.len() - words.len();
        // A block may begin on the line of a list's item.
        let marks = fence_marks(words.trim_start_matches(|c: char| c.is_ascii_digit() || "-*+.) ".contains(c)));
        match fence {
            None if marks.len() >= 3 => fence = Some(marks),
            Some(open) if marks.starts_with(open) && words.trim_end() == marks => fence = None,
            _ => {}
        }
        let is_block = fence.is_some() || words.starts_with('>') || line.starts_with("    ") || line.starts_with('\t');
        let mut is_in_span = false;
        let mut previous = ' ';
        line.char_indices().filter_map(move |(index, c)| {
            is_in_span ^= c == '`' && previous != '`';
            let is_quoted = is_block || is_in_span || "\"'“‘".contains(previous);
            previous = c;
            let at = line_start + index;
            let begins_line = index == indent;
            let may_begin = matches!(c, '<' | '[' | '{')
                && (formats::is_marked(&text[at..]) || (begins_line && formats::may_be_bare(&text[at..])));
            may_begin.then_some(Start { at, begins_line, is_quoted })
        })
    })
}

/// The backticks or tildes that a line begins with.
fn fence_marks(words: &str) -> &str {
    let mark = if words.starts_with('~') { '~' } else { '`' };
    &words[..words.len() - words.trim_start_matches(mark).len()]
}
