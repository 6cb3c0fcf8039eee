//! What the user says about the changes, and the prompt that takes it to the model.

use domain::SessionId;
use serde::{Deserialize, Serialize};

/// They are all written to the disk at each key, and together they fit a prompt.
pub(crate) const COMMENTS_MAX: usize = 100;
pub(crate) const COMMENT_BYTES_MAX: usize = 8 << 10;

/// What a comment is about.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Subject {
    pub(crate) session: SessionId,
    pub(crate) file: String,
    /// With `None` it is about the whole file.
    pub(crate) line: Option<Line>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Line {
    /// A removed line has the number that it had before the change.
    pub(crate) number: u64,
    pub(crate) is_removed: bool,
    pub(crate) text: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Comment {
    pub(crate) subject: Subject,
    pub(crate) words: String,
}

impl Subject {
    pub(crate) fn place(&self) -> String {
        match &self.line {
            None => self.file.clone(),
            Some(Line { number, is_removed: false, .. }) => format!("{}:{number}", self.file),
            Some(Line { number, .. }) => format!("{}, removed line {number}", self.file),
        }
    }
}

/// Each line is embedded, so that nothing in it is taken for the user's words, such as a decorator for a file to attach.
pub(crate) fn prompt(comments: &[Comment]) -> String {
    let mut prompt = String::from("My comments on the changes:\n");
    for Comment { subject, words } in comments {
        let text = subject.line.as_ref().map_or("(the whole file)", |line| &line.text);
        prompt += &domain::embedded::embed(&subject.place(), text);
        prompt += words;
        prompt.push('\n');
    }
    prompt
}
