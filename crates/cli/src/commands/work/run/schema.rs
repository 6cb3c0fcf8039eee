//! `--output-schema`: asking for JSON, and checking that a reply fits.
//!
//! Invariant: every keyword of a schema that is accepted is checked, and no file or address that it names is read.

mod keywords;

use anyhow::{Context, Result, anyhow, ensure};
use boon::{CompileError, Compiler, ErrorKind, SchemaIndex, Schemas, SchemeUrlLoader, ValidationError};
use domain::embedded::embed;
use domain::text::{one_line, size};
use serde_json::Value;
use std::io::Read;
use std::path::Path;

/// It is sent with the prompt, and again with each answer that is sent back.
const SCHEMA_BYTES_MAX: u64 = 256 << 10;

/// The model and the user are told of this many faults of one answer, each in a line of this length.
const FAULTS_MAX: usize = 10;
const FAULT_BYTES_MAX: usize = 300;

/// The validator wants an address for a schema. Nothing is ever read from this one.
const ADDRESS: &str = "skein:///schema.json";

pub(super) struct Schema {
    /// On one line, as the model is sent it.
    text: String,
    compiled: Schemas,
    root: SchemaIndex,
}

impl Schema {
    pub(super) fn read(path: &Path) -> Result<Self> {
        let schema = read_json(path).and_then(Self::new);
        schema.with_context(|| format!("the schema {} cannot be used", path.display()))
    }

    fn new(json: Value) -> Result<Self> {
        keywords::require_checked(&json)?;
        let text = json.to_string();
        let mut compiler = Compiler::new();
        compiler.use_loader(Box::new(SchemeUrlLoader::new()));
        compiler.enable_format_assertions();
        compiler.add_resource(ADDRESS, json).map_err(explain)?;
        let mut compiled = Schemas::new();
        let root = compiler.compile(ADDRESS, &mut compiled).map_err(explain)?;
        let is_circular = compiled.validate(&Value::Null, root).is_err_and(|error| has_cycle(&error));
        ensure!(!is_circular, "a `$ref` in it leads only back to itself; remove that");
        Ok(Self { text, compiled, root })
    }

    /// What is added to a prompt.
    pub(super) fn request(&self) -> String {
        let ask = "Your last reply must be one JSON value that fits this JSON Schema, with no other text.";
        format!("{ask}{}", embed("the schema", &self.text))
    }

    /// The prompt that sends an answer back.
    pub(super) fn correction(&self, misfit: &Misfit) -> String {
        format!("That reply cannot be used. Answer again.{}{}", embed("the check", &misfit.0), self.request())
    }

    /// Models often put JSON in a code block, whatever they are told, so that is taken too.
    pub(super) fn check(&self, reply: &str) -> Result<Value, Misfit> {
        let reply = reply.trim_start_matches('\u{feff}');
        let parsed = serde_json::from_str(reply).or_else(|error| match code_block(reply) {
            Some(code) => serde_json::from_str(code),
            None => Err(error),
        });
        let answer: Value = parsed.map_err(|error| Misfit(format!("it is not JSON: {error}")))?;
        if let Err(error) = self.compiled.validate(&answer, self.root) {
            return Err(Misfit(faults(&error)));
        }
        Ok(answer)
    }
}

/// What is wrong with an answer.
#[derive(Debug)]
pub(super) struct Misfit(pub(super) String);

/// The file may be a pipe, as `<(…)` gives.
fn read_json(path: &Path) -> Result<Value> {
    let mut bytes = Vec::new();
    std::fs::File::open(path)?.take(SCHEMA_BYTES_MAX + 1).read_to_end(&mut bytes)?;
    ensure!(bytes.len() as u64 <= SCHEMA_BYTES_MAX, "it is over {}; shorten it", size(SCHEMA_BYTES_MAX));
    serde_json::from_str(&host::files::decode(&bytes)).context("it is not JSON")
}

fn explain(error: CompileError) -> anyhow::Error {
    match error {
        CompileError::ValidationError { src, .. } => anyhow!("it is not a valid JSON Schema: {}", faults(&src)),
        CompileError::LoadUrlError { url, .. } | CompileError::UnsupportedUrlScheme { url } => {
            let name = url.trim_start_matches("skein:///");
            anyhow!("it refers to {name}, and nothing is fetched; put that under `$defs`")
        }
        other => anyhow!("{}", format!("{other:#}").replace(ADDRESS, "")),
    }
}

fn has_cycle(error: &ValidationError<'_, '_>) -> bool {
    matches!(error.kind, ErrorKind::RefCycle { .. }) || error.causes.iter().any(has_cycle)
}

/// The first few innermost causes, each with its place in the value.
fn faults(error: &ValidationError<'_, '_>) -> String {
    let mut lines = Vec::new();
    let mut unread = vec![error];
    while let Some(error) = unread.pop().filter(|_| lines.len() < FAULTS_MAX) {
        unread.extend(error.causes.iter().rev());
        if error.causes.is_empty() {
            let place = error.instance_location.to_string();
            let place = if place.is_empty() { "the top" } else { &place };
            lines.push(one_line(&format!("at {place}: {}", error.kind), FAULT_BYTES_MAX));
        }
    }
    lines.join("; ")
}

/// What lies between the first fence's line and the last fence.
fn code_block(reply: &str) -> Option<&str> {
    let (_, opened) = reply.split_once("```")?;
    let (_, code) = opened.split_once('\n')?;
    Some(code.rsplit_once("```")?.0)
}
