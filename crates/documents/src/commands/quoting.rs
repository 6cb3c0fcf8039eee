//! Putting the user's words into a shell command, so that the shell takes them for text.

use super::arguments::Value;

/// Where in a command's syntax the next character is.
enum Place<'a> {
    Bare,
    SingleQuotes,
    DoubleQuotes,
    Comment,
    HereDocument(HereDocument<'a>),
}

struct HereDocument<'a> {
    /// The line that ends it.
    end: &'a str,
    /// Whether `$` has its meaning there.
    expands: bool,
}

/// Adds a value to the start of a command.
pub(super) fn append_quoted(command: &mut String, value: Value<'_>) {
    let quoted = match place_after(command) {
        Place::Bare => value.words.iter().map(|word| as_word(word)).collect::<Vec<_>>().join(" "),
        Place::SingleQuotes => in_single_quotes(value.text),
        Place::DoubleQuotes => escaped(value.text, "\\\"$`"),
        Place::Comment => value.text.replace('\n', " "),
        Place::HereDocument(document) => document.quote(value.text),
    };
    *command += &quoted;
}

fn as_word(word: &str) -> String {
    let is_plain = !word.is_empty() && word.chars().all(|c| c.is_alphanumeric() || "_-./:,+@=%".contains(c));
    if is_plain { word.into() } else { format!("'{}'", in_single_quotes(word)) }
}

fn in_single_quotes(text: &str) -> String {
    text.replace('\'', r"'\''")
}

fn escaped(text: &str, special: &str) -> String {
    text.chars().flat_map(|c| special.contains(c).then_some('\\').into_iter().chain([c])).collect()
}

/// A `$(` begins anew, even between double quotes. An apostrophe in a comment or a here-document opens nothing.
fn place_after(command: &str) -> Place<'_> {
    let mut open = Vec::new();
    let mut announced = None;
    let mut rest = command;
    let mut begins_word = true;
    while let Some(c) = take_char(&mut rest) {
        match (open.last(), c) {
            (Some('\''), '\'') | (Some('"'), '"') | (Some('('), ')') => _ = open.pop(),
            (Some('\''), _) => {}
            (_, '\\') => _ = take_char(&mut rest),
            (_, '$') if rest.starts_with('(') => open.extend(take_char(&mut rest)),
            (Some('"'), _) => {}
            (_, '"' | '\'' | '(') => open.push(c),
            (_, '#') if begins_word => match rest.find('\n') {
                Some(end) => rest = &rest[end..],
                None => return Place::Comment,
            },
            (_, '<') if rest.starts_with("<<") => rest = &rest[2..],
            // In arithmetic, `<<` is a shift.
            (_, '<') if rest.starts_with('<') && !open.ends_with(&['(', '(']) => {
                announced = Some(HereDocument::named_by(&rest[1..]));
            }
            (_, '\n') => {
                if let Some(document) = announced.take() {
                    let Some(after) = document.after_end(rest) else { return document.place_after(rest) };
                    rest = after;
                }
            }
            _ => {}
        }
        begins_word = c.is_whitespace() || ";&|(".contains(c);
    }
    match open.last() {
        Some('\'') => Place::SingleQuotes,
        Some('"') => Place::DoubleQuotes,
        _ => Place::Bare,
    }
}

fn take_char(text: &mut &str) -> Option<char> {
    let c = text.chars().next()?;
    *text = &text[c.len_utf8()..];
    Some(c)
}

impl<'a> HereDocument<'a> {
    /// `text` is what follows the `<<`.
    fn named_by(text: &'a str) -> Self {
        let text = text.trim_start_matches(['-', ' ']);
        let word = text.split(|c: char| c.is_whitespace() || ";&|<>)".contains(c)).next().unwrap_or_default();
        let end = word.trim_matches(['"', '\'', '\\']);
        Self { end, expands: end == word }
    }

    fn after_end<'t>(&self, mut body: &'t str) -> Option<&'t str> {
        loop {
            let (line, after) = body.split_once('\n')?;
            if self.ends_at(line) {
                return Some(after);
            }
            body = after;
        }
    }

    fn ends_at(&self, line: &str) -> bool {
        line.trim_start_matches('\t') == self.end
    }

    fn place_after(self, body: &'a str) -> Place<'a> {
        match body.rsplit_once("$(") {
            Some((_, command)) if self.expands && !command.contains(')') => place_after(command),
            _ => Place::HereDocument(self),
        }
    }

    /// A line that would end the document gets a space in front.
    fn quote(&self, text: &str) -> String {
        let text = escaped(text, if self.expands { "\\$`" } else { "" });
        let kept_inside = |line: &str| if self.ends_at(line) { format!(" {line}") } else { line.into() };
        text.split('\n').map(kept_inside).collect::<Vec<_>>().join("\n")
    }
}
