//! Elicitation: putting a server's form to the user, one field at a time.

mod field;

use crate::builtin::Context;
use domain::text::{head, one_line, printable};
use field::Field;
use proto::tools::CallAnswer;
use rmcp::model::{ElicitRequestParams, ElicitResult, ElicitationAction, ElicitationSchema, JsonObject};
use serde_json::Value;

/// A server that asks more in one call is not asking for a person's attention.
const QUESTIONS_MAX: u32 = 100;

/// A question fits a screen.
const MESSAGE_BYTES_MAX: usize = 2000;
const QUESTION_BYTES_MAX: usize = 8 << 10;

/// The model is told this much of a question that was not put to anybody.
const REMARK_BYTES_MAX: usize = 300;

/// The answer with which the user refuses a whole form.
const DECLINE: &str = "decline";

/// All that one call's server asks.
pub(super) struct Interview<'a> {
    server: &'a str,
    context: &'a Context,
    asked: u32,
    /// The first request that was declined with no word from the user.
    unanswered: Option<String>,
}

impl<'a> Interview<'a> {
    pub(super) fn new(server: &'a str, context: &'a Context) -> Self {
        Self { server, context, asked: 0, unanswered: None }
    }

    /// This holds wherever the model could use the `question` tool.
    pub(super) fn has_user(&self) -> bool {
        self.context.grant.profile.is_attended && self.context.grant.parent.is_none()
    }

    /// What the call's result should add.
    pub(super) fn remarks(&self) -> String {
        match &self.unanswered {
            Some(message) => format!("[The server asked {message:?}. Nobody answered, so that was declined.]\n"),
            None => String::new(),
        }
    }

    pub(super) async fn answer(&mut self, request: ElicitRequestParams) -> ElicitResult {
        let mut result = ElicitResult::new(ElicitationAction::Accept);
        let is_accepted = match request {
            ElicitRequestParams::FormElicitationParams { message, requested_schema, .. } => {
                result.content = self.fill(&message, &requested_schema).await.map(Value::from);
                result.content.is_some()
            }
            // The address is only shown. Whether to open it is for the user to decide.
            ElicitRequestParams::UrlElicitationParams { message, url, .. } => {
                self.confirm(
                    &message,
                    &format!("It wants you to open {}\nWill you?", one_line(&url, MESSAGE_BYTES_MAX)),
                )
                .await
            }
            _ => false,
        };
        if is_accepted { result } else { ElicitResult::new(ElicitationAction::Decline) }
    }

    /// `None` if the form is declined.
    async fn fill(&mut self, message: &str, schema: &ElicitationSchema) -> Option<JsonObject> {
        let fields = Field::all_of(schema);
        let mut values = JsonObject::new();
        if fields.is_empty() {
            return self.confirm(message, "Do you agree?").await.then_some(values);
        }
        for (number, field) in (1..).zip(&fields) {
            let place = if fields.len() > 1 { format!("Field {number} of {}, ", fields.len()) } else { String::new() };
            if let Some(value) = self.ask_for(message, &place, field).await? {
                values.insert(field.name.clone(), value);
            }
        }
        Some(values)
    }

    async fn confirm(&mut self, message: &str, question: &str) -> bool {
        self.ask_for(message, "", &Field::yes_or_no(question)).await == Some(Some(Value::Bool(true)))
    }

    /// Asks until the answer fits the field. Gives `None` if the user declines, and `Some(None)` if they leave it out.
    async fn ask_for(&mut self, message: &str, place: &str, field: &Field) -> Option<Option<Value>> {
        let mut complaint = String::new();
        loop {
            let question = format!("{complaint}{place}{}\nAnswer `{DECLINE}` to tell it nothing.", field.question());
            let read = match self.ask(message, &question).await {
                CallAnswer::Words(words) if words.trim().eq_ignore_ascii_case(DECLINE) => return None,
                CallAnswer::Words(words) => field.read(words.trim()),
                CallAnswer::Allowed => field.on_approval(),
                CallAnswer::Denied => return None,
                CallAnswer::Unanswered | CallAnswer::NobodyToAsk => {
                    self.unanswered.get_or_insert_with(|| one_line(message, REMARK_BYTES_MAX));
                    return None;
                }
            };
            match read {
                Ok(value) => return Some(value),
                Err(wanted) => complaint = format!("That answer does not fit: it needs {wanted}.\n"),
            }
        }
    }

    async fn ask(&mut self, message: &str, question: &str) -> CallAnswer {
        if !self.has_user() || self.asked == QUESTIONS_MAX {
            return CallAnswer::NobodyToAsk;
        }
        self.asked += 1;
        // An answer names its question by the words, so no two may read the same.
        let number = if self.asked > 1 { format!(" (question {})", self.asked) } else { String::new() };
        let mut detail = format!(
            "The MCP server {} asks{number}: {}\n{}",
            self.server,
            head(message, MESSAGE_BYTES_MAX),
            head(question, QUESTION_BYTES_MAX)
        );
        self.context.grant.redact(&mut detail);
        self.context.questions.ask_for_server(detail.lines().map(printable).collect::<Vec<_>>().join("\n")).await
    }
}
