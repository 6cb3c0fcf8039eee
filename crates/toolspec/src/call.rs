//! A call that has been read, and what to tell the model about one that cannot be.

use crate::lenient::{Fields, WrongArgument};
use crate::{McpCall, Need, Tool, tools};
use domain::text::one_line;

/// A summary fits one line of a wide terminal.
const SUMMARY_BYTES_MAX: usize = 200;

/// Why a call cannot be read. The text is written for the model, so that it can try again.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum ParseError {
    #[error("There is no tool named `{0}`. {advice}", advice = crate::spelling::advice(.0))]
    UnknownTool(String),
    #[error(
        "The arguments for `{tool}` were cut off, so nothing was run. Send the call again, in smaller pieces if it was long."
    )]
    CutOff { tool: String },
    #[error("The arguments for `{tool}` are not a JSON object ({cause}), so nothing was run.")]
    NotAnObject { tool: String, cause: String },
    #[error("`{tool}` needs {argument}. Nothing was run.")]
    Argument { tool: &'static str, argument: WrongArgument },
    #[error("`{tool}` has no argument `{key}`. {advice} Nothing was run.")]
    UnknownArgument { tool: &'static str, key: String, advice: String },
    #[error("`{tool}` was given `{key}` under two names, with different values. Give it once. Nothing was run.")]
    GivenTwice { tool: &'static str, key: &'static str },
}

macro_rules! declare_calls {
    ($($module:ident::$tool:ident,)*) => {
        #[derive(Clone, Debug, PartialEq)]
        pub enum ToolCall {
            $($tool(tools::$tool),)*
            Mcp(McpCall),
        }

        /// Reads a call from its tool's name and the JSON text of its arguments.
        pub fn parse(name: &str, input: &str) -> Result<ToolCall, ParseError> {
            let input = if input.trim().is_empty() { "{}" } else { input };
            match name {
                $(tools::$tool::NAME => parse_built_in(input).map(ToolCall::$tool),)*
                _ => parse_mcp(name, input).map(ToolCall::Mcp),
            }
        }

        /// A call's arguments under the names that its tool has for them, however the model has spelled them.
        pub fn own_arguments(name: &str, input: &str) -> Result<Fields, ParseError> {
            let given = fields(name, if input.trim().is_empty() { "{}" } else { input })?;
            match name {
                $(tools::$tool::NAME => {
                    crate::arguments::translate(tools::$tool::NAME, crate::lenient::keys::<tools::$tool>(), given)
                })*
                _ => Ok(given),
            }
        }

        impl ToolCall {
            pub fn name(&self) -> &str {
                match self {
                    $(Self::$tool(_) => tools::$tool::NAME,)*
                    Self::Mcp(call) => &call.name,
                }
            }

            /// What the call is about, in full.
            pub fn subject(&self) -> String {
                match self {
                    $(Self::$tool(call) => call.subject(),)*
                    Self::Mcp(call) => call.arguments.clone(),
                }
            }

            /// Everything that the rules must allow before the call runs.
            pub fn needs(&self) -> Vec<Need<'_>> {
                match self {
                    $(Self::$tool(call) => checked_needs(call),)*
                    Self::Mcp(call) => call.needs(),
                }
            }
        }
    };
}

crate::with_tools!(declare_calls);

/// A rule under a tool's name is only consulted for a need that falls under that name.
fn checked_needs<T: Tool>(call: &T) -> Vec<Need<'_>> {
    let needs = call.needs();
    debug_assert!(
        needs.is_empty() || needs.iter().any(|need| need.falls_under(T::RULE)),
        "no rule for `{}` would apply to its calls; add `Need::allowed` to its needs",
        T::RULE
    );
    needs
}

impl ToolCall {
    /// Arguments travel in one frame, and no model writes this much in one reply.
    pub const INPUT_BYTES_MAX: u64 = 2 << 20;

    /// What the call is about, in one line.
    pub fn summary(&self) -> String {
        one_line(&self.subject(), SUMMARY_BYTES_MAX)
    }

    /// The files that the call changes, if its tool is one that names them.
    pub fn edited_paths(&self) -> Vec<&str> {
        self.needs()
            .into_iter()
            .filter_map(|need| if let Need::Edit(path) = need { Some(path) } else { None })
            .collect()
    }

    /// The file that the call reads or changes, if its tool works on one file.
    pub fn path(&self) -> Option<&str> {
        match self.needs()[..] {
            [Need::Read(path) | Need::Edit(path)] => Some(path),
            _ => None,
        }
    }
}

/// What a call is about, in one line, or `None` if it cannot be read.
pub fn summary(name: &str, input: &str) -> Option<String> {
    parse(name, input).ok().map(|call| call.summary())
}

fn parse_built_in<T: Tool>(input: &str) -> Result<T, ParseError> {
    let fields = crate::arguments::translate(T::NAME, crate::lenient::keys::<T>(), fields(T::NAME, input)?)?;
    T::read(fields).map_err(|argument| ParseError::Argument { tool: T::NAME, argument })
}

fn parse_mcp(name: &str, input: &str) -> Result<McpCall, ParseError> {
    if !McpCall::could_be_named(name) {
        return Err(ParseError::UnknownTool(name.into()));
    }
    fields(name, input)?;
    Ok(McpCall { name: name.into(), arguments: input.into() })
}

fn fields(tool: &str, input: &str) -> Result<Fields, ParseError> {
    serde_json::from_str(input).map_err(|error| {
        if error.is_eof() {
            ParseError::CutOff { tool: tool.into() }
        } else {
            ParseError::NotAnObject { tool: tool.into(), cause: error.to_string() }
        }
    })
}
