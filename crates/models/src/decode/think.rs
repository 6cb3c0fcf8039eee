//! Reasoning that a server leaves in the text, between `<think>` and `</think>`.

use super::merge::push;
use domain::Piece;
use fence::Fences;

const OPEN: &str = "<think>";
const CLOSE: &str = "</think>";

/// More white space than this before a tag is not worth holding back.
const HELD_BYTES_MAX: usize = 64;

#[derive(Clone, Copy, Default, PartialEq)]
enum State {
    #[default]
    Start,
    Thinking,
    /// The template may have written the opening tag itself, so this is the answer only until a closing one comes.
    Unsure,
    /// White space between the reasoning and the answer is dropped.
    Between,
    Answer,
}

#[derive(Default)]
pub(crate) struct Splitter {
    state: State,
    /// What may be the start of a tag.
    held: String,
    fences: Fences,
    in_code_span: bool,
}

impl Splitter {
    /// Lets out the first `bytes` of what is held.
    fn emit(&mut self, bytes: usize, pieces: &mut Vec<Piece>) {
        let text: String = self.held.drain(..bytes).collect();
        if self.state != State::Answer {
            self.fences.feed(text.as_bytes());
            let mut line = text.as_str();
            if let Some((_, last)) = text.rsplit_once('\n') {
                self.in_code_span = false;
                line = last;
            }
            self.in_code_span ^= line.matches('`').count() % 2 == 1;
        }
        push(pieces, if self.state == State::Thinking { Piece::Reasoning(text) } else { Piece::Text(text) });
    }

    pub(crate) fn feed(&mut self, text: &str, pieces: &mut Vec<Piece>) {
        self.held.push_str(text);
        loop {
            let blank = self.held.len() - self.held.trim_start().len();
            match self.state {
                State::Start if blank >= HELD_BYTES_MAX => self.state = State::Unsure,
                State::Start if self.held[blank..].starts_with(OPEN) => self.skip(blank + OPEN.len(), State::Thinking),
                State::Start if OPEN.starts_with(&self.held[blank..]) => return,
                State::Start => self.state = State::Unsure,
                State::Between if blank == self.held.len() => {
                    self.held.clear();
                    return;
                }
                State::Between => self.skip(blank, State::Answer),
                State::Answer => {
                    self.flush(pieces);
                    return;
                }
                State::Thinking | State::Unsure => {
                    let Some(at) = self.held.find(CLOSE) else {
                        let partial = self.held.rfind('<').filter(|at| CLOSE.starts_with(&self.held[*at..]));
                        self.emit(partial.unwrap_or(self.held.len()), pieces);
                        return;
                    };
                    self.emit(at, pieces);
                    self.take_closing_tag(pieces);
                }
            }
        }
    }

    /// What is held begins with the closing tag, which ends the reasoning unless it is only quoted.
    fn take_closing_tag(&mut self, pieces: &mut Vec<Piece>) {
        // Reasoning often leaves a fence open, so only an answer is believed about those.
        if self.in_code_span || (self.state == State::Unsure && self.fences.open.is_some()) {
            self.emit(CLOSE.len(), pieces);
            return;
        }
        if self.state == State::Unsure {
            pieces.push(Piece::WasReasoning);
        }
        self.skip(CLOSE.len(), State::Between);
    }

    /// Drops the first `bytes` of what is held, and goes on in another state.
    fn skip(&mut self, bytes: usize, next: State) {
        self.held.drain(..bytes);
        self.state = next;
    }

    pub(crate) fn flush(&mut self, pieces: &mut Vec<Piece>) {
        self.emit(self.held.len(), pieces);
    }

    /// The server keeps reasoning apart by itself, so any tag in the text is the answer's own.
    pub(crate) fn stand_down(&mut self, pieces: &mut Vec<Piece>) {
        self.flush(pieces);
        self.state = State::Answer;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reasoning_is_parted_from_the_answer_and_a_quoted_tag_is_left_alone() {
        let text = |text: &str| Piece::Text(text.into());
        let thought = |text: &str| Piece::Reasoning(text.into());
        let quoted = "Use `</think>` so:\n```\n<think>a</think>\n```\n1 <";
        let late = format!("{}<think>a", " ".repeat(HELD_BYTES_MAX));
        for (stream, wanted) in [
            (&*format!("{late}</think>b"), vec![text(&late), Piece::WasReasoning, text("b")]),
            ("\n<think>a < b</think>\n\nc </think>", vec![thought("a < b"), text("c </think>")]),
            ("hmm\n</think>\nanswer", vec![text("hmm\n"), Piece::WasReasoning, text("answer")]),
            (quoted, vec![text(quoted)]),
        ] {
            for size in [1, 4, 100] {
                let mut splitter = Splitter::default();
                let mut pieces = Vec::new();
                for bytes in stream.as_bytes().chunks(size) {
                    splitter.feed(str::from_utf8(bytes).unwrap(), &mut pieces);
                }
                splitter.flush(&mut pieces);
                assert_eq!(pieces, wanted);
            }
        }
    }
}
