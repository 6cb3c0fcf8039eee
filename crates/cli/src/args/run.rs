//! The arguments of `skein run`.

use super::session::{BudgetArgs, SessionArgs, TaskArgs};
use clap::Args;
use std::path::PathBuf;

#[derive(Args)]
pub(crate) struct RunArgs {
    /// What to do. A piped stdin is added to it. A directory may come first, as for `start`
    #[arg(value_name = "PROMPT")]
    pub(crate) words: Vec<String>,
    #[command(flatten)]
    pub(crate) session: SessionArgs,
    #[command(flatten)]
    pub(crate) task: TaskArgs,
    /// Attach this file or folder to the prompt (may be repeated)
    #[arg(long = "file", value_name = "PATH")]
    pub(crate) files: Vec<PathBuf>,
    /// Do not read a piped stdin
    #[arg(long)]
    pub(crate) no_stdin: bool,
    /// Allow this unless a rule denies it, as in 'bash git *' (may be repeated)
    #[arg(long, value_name = "RULE")]
    pub(crate) allow: Vec<String>,
    #[command(flatten)]
    pub(crate) output: OutputArgs,
    #[command(flatten)]
    pub(crate) budget: BudgetArgs,
    /// How a run goes on in a newer binary: a prompt's id, and the last event printed
    #[arg(long, hide = true, num_args = 2, requires = "session")]
    pub(crate) rejoin: Vec<String>,
}

#[derive(Args, Clone)]
pub(crate) struct OutputArgs {
    /// Print the turn's events, one a line, and then a line with its outcome and its cost
    #[arg(long)]
    pub(crate) json: bool,
    /// Print only the last reply; with --json, only the last line
    #[arg(long = "final")]
    pub(crate) is_final: bool,
    /// Print only JSON that fits the JSON Schema in this file, or exit 1
    #[arg(long, value_name = "FILE")]
    pub(crate) output_schema: Option<PathBuf>,
    /// Exit 4 if a call was denied or a Stop hook never passed, also a subagent's
    #[arg(long)]
    pub(crate) strict: bool,
}

impl RunArgs {
    /// The flags that ask a newer skein to see the same run through. The prompt has been sent by then.
    pub(crate) fn flags_to_rejoin(&self) -> Vec<String> {
        let OutputArgs { json, is_final, output_schema, strict } = &self.output;
        let switches = [("--json", json), ("--final", is_final), ("--strict", strict)];
        let mut flags: Vec<String> =
            switches.iter().filter(|(_, is_on)| **is_on).map(|(flag, _)| (*flag).into()).collect();
        flags.extend(output_schema.iter().map(|path| format!("--output-schema={}", path.display())));
        flags.extend(self.allow.iter().map(|rule| format!("--allow={rule}")));
        let BudgetArgs { time, cost, max_steps } = self.budget;
        flags.extend(time.map(|ms| format!("--for={ms}ms")));
        flags.extend(cost.map(|micros| format!("--cost={}.{:06}", micros / 1_000_000, micros % 1_000_000)));
        flags.extend(max_steps.map(|steps| format!("--max-steps={steps}")));
        flags
    }
}
