//! The body of a route that begins a turn, and the text that it comes to.

use crate::http::error::{Error, Result};
use crate::shapes::common::{Delivery, ModelName, PromptText};
use domain::setup::{Expanded, Template};
use domain::{CommandTerms, PromptKind};
use host::Home;
use serde::Deserialize;

/// The client's id for a prompt is stored in each event about it.
const ID_BYTES_MAX: usize = 200;

/// One type serves every such route, and each reads the fields that it needs.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct PromptBody {
    #[serde(alias = "messageID")]
    pub(super) id: Option<String>,
    pub(super) agent: Option<String>,
    pub(super) delivery: Delivery,
    /// As in opencode, these stay in force for the session until a prompt gives others.
    pub(super) tools: Option<serde_json::Value>,
    model: Option<Model>,
    parts: Vec<Part>,
    /// This is a shell command, or the name of one of the user's own commands.
    command: String,
    arguments: String,
    prompt: Option<PromptText<String>>,
    #[serde(rename = "noReply")]
    no_reply: bool,
    format: Option<Format>,
}

/// The form that the answer is to have.
#[derive(Deserialize)]
struct Format {
    #[serde(rename = "type")]
    kind: String,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Model {
    Parts(ModelName),
    Name(String),
}

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "lowercase")]
enum Part {
    Text {
        text: String,
    },
    File {
        url: String,
    },
    /// The agent's name is in the text already.
    Agent {},
    Subtask {
        prompt: String,
        agent: Option<String>,
    },
}

impl PromptBody {
    pub(super) fn check_supported(&self) -> Result<()> {
        if self.no_reply {
            return Err(Error::invalid("`noReply` is not supported"));
        }
        if self.format.as_ref().is_some_and(|format| format.kind != "text") {
            return Err(Error::invalid(
                "a `format` other than `text` is not supported; ask for the form in the prompt",
            ));
        }
        if self.id.as_ref().is_some_and(|id| id.len() > ID_BYTES_MAX) {
            return Err(Error::invalid(format!("an id of over {ID_BYTES_MAX} bytes is not supported")));
        }
        Ok(())
    }

    /// The model that it asks for, as `provider/model`.
    pub(super) fn model_name(&self) -> Option<String> {
        Some(match self.model.as_ref()? {
            Model::Parts(ModelName { provider, id }) => format!("{provider}/{id}"),
            Model::Name(name) => name.clone(),
        })
    }

    /// An attachment that comes as data is saved in `home`, and the text names its file.
    pub(super) fn into_words(self, kind: PromptKind, templates: &[Template], home: &Home) -> Result<Expanded> {
        let words = if kind == PromptKind::Shell {
            Expanded::plain(self.command)
        } else if let Some(prompt) = self.prompt {
            Expanded::plain(prompt.text)
        } else if self.command.is_empty() {
            Expanded { command: subtask_terms(&self.parts)?, text: join_parts(self.parts, home)? }
        } else {
            let typed = format!("/{} {}", self.command, self.arguments);
            let expanded = documents::expand(templates, &typed).map_err(Error::invalid)?;
            expanded.ok_or_else(|| Error::missing("command", &self.command))?
        };
        if words.text.len() > domain::PROMPT_BYTES_MAX {
            return Err(Error::PromptTooLarge);
        }
        if words.text.trim().is_empty() && kind != PromptKind::Compact {
            return Err(Error::invalid("the prompt is empty"));
        }
        Ok(words)
    }
}

/// A subtask is run in the session itself, so the whole prompt is held to its agent.
fn subtask_terms(parts: &[Part]) -> Result<Option<Box<CommandTerms>>> {
    let mut agents = parts.iter().filter_map(|part| match part {
        Part::Subtask { agent, .. } => agent.as_ref(),
        _ => None,
    });
    let Some(agent) = agents.next() else { return Ok(None) };
    if agents.any(|other| other != agent) {
        return Err(Error::invalid("subtasks for different agents are not supported in one prompt; send each alone"));
    }
    Ok(Some(Box::new(CommandTerms { name: "subtask".into(), agent: Some(agent.clone()), ..CommandTerms::default() })))
}

fn join_parts(parts: Vec<Part>, home: &Home) -> Result<String> {
    let mut paragraphs = Vec::new();
    for part in parts {
        match part {
            Part::Text { text } | Part::Subtask { prompt: text, .. } => paragraphs.push(text),
            Part::Agent {} => {}
            Part::File { url } => {
                if let Some(path) = path_in(&url) {
                    if !is_mentioned(&path, &paragraphs) {
                        paragraphs.push(format!("@\"{path}\"{}", lines_in(&url).unwrap_or_default()));
                    }
                } else if let Some((_, data)) = url.split_once(";base64,") {
                    paragraphs.push(host::files::attach(home, data).map_err(Error::invalid)?);
                } else {
                    return Err(Error::invalid("a file's `url` must be file:// or base64 data"));
                }
            }
        }
    }
    Ok(paragraphs.join("\n\n"))
}

/// The path in a `file://` URL, without its query.
fn path_in(url: &str) -> Option<String> {
    let encoded = url.strip_prefix("file://")?.split('?').next()?;
    Some(percent_encoding::percent_decode_str(encoded).decode_utf8_lossy().into_owned())
}

/// The lines that a URL's `?start=10&end=20` names, as they follow a path in a prompt.
fn lines_in(url: &str) -> Option<String> {
    let query = url.split_once('?')?.1;
    let number = |key: &str| query.split('&').find_map(|pair| pair.strip_prefix(key)?.parse::<u64>().ok());
    let first = number("start=")?;
    Some(format!("#{first}-{}", number("end=").unwrap_or(first)))
}

/// A client sends a file that the user named with `@` as a part too, and it must not be attached twice.
fn is_mentioned(path: &str, paragraphs: &[String]) -> bool {
    let words = paragraphs.iter().flat_map(|text| text.split_whitespace());
    let mut names = words.filter_map(|word| Some(domain::mention::Mention::read(word.strip_prefix('@')?).path));
    names.any(|name| !name.is_empty() && path.ends_with(&name))
}
