//! A server's prompts, which the user calls as commands.

use super::content::Piece;
use crate::error::{Result, ToolError};
use domain::text::{head, one_line, size};
use proto::mcp::{McpPrompt, PromptCall};
use rmcp::model::{GetPromptRequestParams, GetPromptResult, JsonObject, Prompt, Role};

/// A prompt has one line in a menu.
const NAME_BYTES_MAX: usize = 100;
const DESCRIPTION_BYTES_MAX: usize = 150;

/// Nobody types more arguments than this.
const ARGUMENTS_MAX: usize = 32;

/// Some 60,000 tokens.
const TEXT_BYTES_MAX: usize = 256 << 10;

pub(super) struct ServedPrompt {
    own_name: String,
    description: String,
    arguments: Vec<Argument>,
}

struct Argument {
    name: String,
    is_required: bool,
}

impl ServedPrompt {
    pub(super) fn of(prompt: Prompt) -> Self {
        let declared = prompt.arguments.into_iter().flatten().take(ARGUMENTS_MAX);
        let arguments = declared.map(|argument| Argument {
            name: head(&argument.name, NAME_BYTES_MAX).into(),
            is_required: argument.required == Some(true),
        });
        Self {
            own_name: head(&prompt.name, NAME_BYTES_MAX).into(),
            description: one_line(&prompt.description.unwrap_or_default(), DESCRIPTION_BYTES_MAX),
            arguments: arguments.collect(),
        }
    }

    /// A command is one word.
    fn name(&self) -> String {
        self.own_name.replace(|c: char| c.is_whitespace() || c.is_control(), "-")
    }

    fn usage(&self) -> String {
        let show = |Argument { name, is_required }: &Argument| {
            if *is_required { format!("<{name}>") } else { format!("[{name}]") }
        };
        self.arguments.iter().map(show).collect::<Vec<_>>().join(" ")
    }

    pub(super) fn listed(&self, server: &str) -> McpPrompt {
        let description = format!("{} {}", self.usage(), self.description);
        McpPrompt {
            command: format!("{server}:{}", self.name()),
            description: one_line(description.trim(), DESCRIPTION_BYTES_MAX),
        }
    }

    /// Each argument takes a word, or words in double quotes, and the last takes all the rest.
    fn fill(&self, mut words: &str) -> std::result::Result<JsonObject, String> {
        let mut values = JsonObject::new();
        for (index, argument) in self.arguments.iter().enumerate() {
            let (first, rest) = first_word(words);
            let is_last = index + 1 == self.arguments.len();
            let value = if is_last && !rest.is_empty() { words } else { first };
            words = if is_last { "" } else { rest };
            if !value.is_empty() {
                values.insert(argument.name.clone(), value.into());
            } else if argument.is_required {
                return Err(format!("takes {}, and {} is missing", self.usage(), argument.name));
            }
        }
        if words.is_empty() { Ok(values) } else { Err("takes no words".into()) }
    }
}

fn first_word(words: &str) -> (&str, &str) {
    let quoted = words.strip_prefix('"').and_then(|rest| rest.split_once('"'));
    let (first, rest) = quoted.or(words.split_once(char::is_whitespace)).unwrap_or((words, ""));
    (first, rest.trim_start())
}

pub(super) fn request(prompts: &[ServedPrompt], call: &PromptCall) -> Result<GetPromptRequestParams> {
    let PromptCall { server, name, words } = call;
    let Some(prompt) = prompts.iter().find(|prompt| prompt.name() == *name) else {
        let name = head(name, NAME_BYTES_MAX);
        return Err(ToolError::new(format!("The MCP server {server} has no prompt {name:?}; `skein mcp` lists them.")));
    };
    let arguments = prompt.fill(words).map_err(|why| ToolError::new(format!("/{server}:{name} {why}.")))?;
    let mut request = GetPromptRequestParams::new(prompt.own_name.clone());
    request.arguments = Some(arguments);
    Ok(request)
}

/// All the messages become one prompt of the user's.
pub(super) fn text_of(answer: GetPromptResult) -> Result<String> {
    let mut texts = Vec::new();
    for message in answer.messages {
        let text = match Piece::of(message.content) {
            Piece::Text(text) => text,
            Piece::Image(_) => "[An image, which is left out of a prompt.]".into(),
        };
        texts.push(if message.role == Role::Assistant { format!("[As if you had answered:]\n{text}") } else { text });
    }
    let text = texts.join("\n\n");
    if text.trim().is_empty() {
        return Err(ToolError::new("The server's prompt is empty."));
    }
    if text.len() > TEXT_BYTES_MAX {
        return Err(ToolError::new(format!("The server's prompt is over {}.", size(TEXT_BYTES_MAX as u64))));
    }
    Ok(text)
}
