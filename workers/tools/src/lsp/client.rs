//! Asking a language server for the errors in some texts. Some servers must be asked, and others publish unasked.

use super::connection::{Connection, Failure, Incoming};
use super::{Ended, Problem, Revision};
use domain::text::{one_line, span};
use reqwest::Url;
use serde::Deserialize;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::value::RawValue;
use serde_json::{Value, json};
use std::path::{Path, PathBuf};
use std::time::Duration;
use tokio::time::{Instant, sleep, timeout, timeout_at};

/// A server may have to read the whole project before its first answer.
const ANSWER_TIME: Duration = Duration::from_secs(120);

/// Some servers publish nothing where they find nothing, so silence for this long means no errors.
const PUBLISH_TIME: Duration = Duration::from_secs(15);

/// A server may publish in stages, such as syntax and then types. It is done once it has been quiet for this long.
const SETTLE_TIME: Duration = Duration::from_millis(200);

/// The protocol's codes for "ask again": the content was modified, or the server cancelled.
const BUSY_CODES: [i64; 2] = [-32801, -32802];

/// A server asks for the settings of a few sections, or of each open file.
const SETTINGS_MAX: usize = 256;

/// This is enough for a type error that quotes both types.
const MESSAGE_BYTES_MAX: usize = 400;

/// The protocol's severity of an error. Warnings and hints have higher numbers.
const ERROR: u8 = 1;

/// One file's errors, before a change and after it.
pub(super) struct Comparison {
    pub(super) before: Vec<Problem>,
    pub(super) after: Vec<Problem>,
}

#[derive(Deserialize)]
struct Initialized {
    capabilities: Capabilities,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Capabilities {
    diagnostic_provider: Option<IgnoredAny>,
}

/// An answer to a request for diagnostics or for settings.
#[derive(Deserialize)]
struct Items<T> {
    items: Vec<T>,
}

#[derive(Deserialize)]
struct Published {
    uri: String,
    version: Option<u64>,
    diagnostics: Vec<Diagnostic>,
}

#[derive(Deserialize)]
struct Diagnostic {
    range: Range,
    severity: Option<u8>,
    message: String,
}

#[derive(Deserialize)]
struct Range {
    start: Position,
}

#[derive(Deserialize)]
struct Position {
    line: u32,
    character: u32,
}

pub(super) struct Client {
    connection: Connection,
    must_be_asked: bool,
    last_request: u64,
    /// All open files have this version. It never repeats, so a late report on an earlier text is known as that.
    version: u64,
}

impl Client {
    pub(super) async fn start(connection: Connection, root: &Path) -> Result<Self, Ended> {
        let mut client = Self { connection, must_be_asked: false, last_request: 0, version: 0 };
        let offer = json!({
            // In the sandbox a server cannot see this process, and would exit for that.
            "processId": null,
            "clientInfo": { "name": "skein" },
            "rootUri": uri(root),
            "workspaceFolders": [{ "uri": uri(root), "name": "workspace" }],
            "capabilities": {
                "workspace": { "configuration": true },
                "textDocument": { "publishDiagnostics": { "versionSupport": true }, "diagnostic": {} },
            },
        });
        let Initialized { capabilities } = client.request("initialize", &offer).await?;
        client.must_be_asked = capabilities.diagnostic_provider.is_some();
        client.notify("initialized", json!({}))?;
        Ok(client)
    }

    /// The files are opened together, since an error in one may come from a change in another.
    pub(super) async fn compare(&mut self, files: &[Revision]) -> Result<Vec<Comparison>, Ended> {
        self.version += 1;
        for Revision { path, before, .. } in files {
            let document =
                json!({ "uri": uri(path), "languageId": language(path), "version": self.version, "text": before });
            self.notify("textDocument/didOpen", json!({ "textDocument": document }))?;
        }
        let before = self.errors_in(files).await?;
        self.version += 1;
        for Revision { path, after, .. } in files {
            let document = json!({ "uri": uri(path), "version": self.version });
            self.notify(
                "textDocument/didChange",
                json!({ "textDocument": document, "contentChanges": [{ "text": after }] }),
            )?;
        }
        let after = self.errors_in(files).await?;
        for Revision { path, .. } in files {
            self.notify("textDocument/didClose", json!({ "textDocument": { "uri": uri(path) } }))?;
        }
        Ok(before.into_iter().zip(after).map(|(before, after)| Comparison { before, after }).collect())
    }

    /// A server withdraws its reports on a file that was closed. That must not be taken for its answer to the next check.
    pub(super) async fn settle(&mut self) -> Result<(), Ended> {
        if self.must_be_asked {
            return Ok(());
        }
        // Listening ends only with a failure.
        match timeout(SETTLE_TIME, self.listen()).await {
            Ok(failure) => Err(failure),
            Err(_elapsed) => Ok(()),
        }
    }

    /// Answers the server's requests until it fails. Safe to cancel.
    pub(super) async fn listen(&mut self) -> Ended {
        loop {
            if let Err(why) = self.next().await {
                return why;
            }
        }
    }

    async fn errors_in(&mut self, files: &[Revision]) -> Result<Vec<Vec<Problem>>, Ended> {
        if !self.must_be_asked {
            return self.published_errors_in(files).await;
        }
        let mut all = Vec::new();
        for Revision { path, .. } in files {
            let report: Items<Diagnostic> =
                self.request("textDocument/diagnostic", &json!({ "textDocument": { "uri": uri(path) } })).await?;
            all.push(errors(report.items));
        }
        Ok(all)
    }

    async fn published_errors_in(&mut self, files: &[Revision]) -> Result<Vec<Vec<Problem>>, Ended> {
        let mut all = vec![None; files.len()];
        let latest = Instant::now() + PUBLISH_TIME;
        let mut deadline = latest;
        while let Ok(message) = timeout_at(deadline, self.next()).await {
            let Incoming { method, params, .. } = message?;
            if method.as_deref() == Some("textDocument/publishDiagnostics")
                && let Some(published) = read::<Published>(params.as_deref())
                && published.version.is_none_or(|version| version == self.version)
                && let Some(path) = path_of(&published.uri)
                && let Some(index) = files.iter().position(|file| file.path == path)
            {
                all[index] = Some(errors(published.diagnostics));
                if all.iter().all(Option::is_some) {
                    deadline = latest.min(Instant::now() + SETTLE_TIME);
                }
            }
        }
        Ok(all.into_iter().map(Option::unwrap_or_default).collect())
    }

    fn notify(&mut self, method: &str, params: Value) -> Result<(), Ended> {
        self.connection.send(&json!({ "jsonrpc": "2.0", "method": method, "params": params }))
    }

    async fn request<T: DeserializeOwned>(&mut self, method: &str, params: &Value) -> Result<T, Ended> {
        let asking = async {
            loop {
                let Incoming { result, error, .. } = self.request_once(method, params).await?;
                match error {
                    Some(Failure { code, .. }) if BUSY_CODES.contains(&code) => sleep(SETTLE_TIME).await,
                    Some(Failure { message, .. }) => {
                        return Err(format!("refused `{method}` ({})", one_line(&message, MESSAGE_BYTES_MAX)));
                    }
                    None => return read(result.as_deref()).ok_or(format!("gave a malformed answer to `{method}`")),
                }
            }
        };
        let too_slow = |_| format!("was ended, since it did not answer `{method}` in {}", span(ANSWER_TIME));
        timeout(ANSWER_TIME, asking).await.map_err(too_slow)?
    }

    async fn request_once(&mut self, method: &str, params: &Value) -> Result<Incoming, Ended> {
        self.last_request += 1;
        self.connection
            .send(&json!({ "jsonrpc": "2.0", "id": self.last_request, "method": method, "params": params }))?;
        loop {
            let message = self.next().await?;
            if message.method.is_none() && read(message.id.as_deref()) == Some(self.last_request) {
                return Ok(message);
            }
        }
    }

    /// The next message. A request is answered with nothing, which leaves the server with its defaults. Safe to cancel.
    async fn next(&mut self) -> Result<Incoming, Ended> {
        let message = self.connection.receive().await?;
        if let Incoming { id: Some(id), method: Some(method), params, .. } = &message {
            let result = match read::<Items<IgnoredAny>>(params.as_deref()) {
                Some(asked) if method == "workspace/configuration" => {
                    vec![json!({}); asked.items.len().min(SETTINGS_MAX)].into()
                }
                _ => Value::Null,
            };
            self.connection.send(&json!({ "jsonrpc": "2.0", "id": id, "result": result }))?;
        }
        Ok(message)
    }
}

fn read<T: DeserializeOwned>(json: Option<&RawValue>) -> Option<T> {
    serde_json::from_str(json?.get()).ok()
}

fn errors(diagnostics: Vec<Diagnostic>) -> Vec<Problem> {
    let errors = diagnostics.into_iter().filter(|diagnostic| diagnostic.severity.unwrap_or(ERROR) == ERROR);
    let problem = |Diagnostic { range, message, .. }| Problem {
        line: u64::from(range.start.line) + 1,
        column: u64::from(range.start.character) + 1,
        message: one_line(&message, MESSAGE_BYTES_MAX),
    };
    errors.map(problem).collect()
}

fn uri(path: &Path) -> String {
    Url::from_file_path(path).map(String::from).unwrap_or_default()
}

fn path_of(uri: &str) -> Option<PathBuf> {
    Url::parse(uri).ok()?.to_file_path().ok()
}

/// The protocol's name for a file's language, which for most is the file's extension.
fn language(path: &Path) -> &str {
    match path.extension().and_then(|extension| extension.to_str()).unwrap_or_default() {
        "py" | "pyi" => "python",
        "rs" => "rust",
        "rb" => "ruby",
        "cs" => "csharp",
        "kt" => "kotlin",
        "sh" => "shellscript",
        "h" => "c",
        "cc" | "hpp" => "cpp",
        "ts" | "mts" | "cts" => "typescript",
        "js" | "mjs" | "cjs" => "javascript",
        "tsx" => "typescriptreact",
        "jsx" => "javascriptreact",
        other => other,
    }
}
