//! What `skein config` says of each agent, command, skill and file of instructions.

use super::document::Document;
use super::library::Kind;
use crate::layers::listing::ListedDocument;
use domain::text::{printable, squashed};
use std::path::Path;

/// Keys that only tell people about the file. These and the lists below are as [`squashed`] gives them.
const ABOUT: &str = "name description whentouse license version author metadata compatibility tags keywords";

/// Each of these is enforced, or else gets a warning of its own.
const TERMS: &str = "tools tool allowedtools disallowedtools deniedtools excludetools permission permissions \
    permissionmode readonly steps maxsteps maxturns hooks isolation model";

const OF_AGENTS: &str = "mode disable disabled";
const OF_COMMANDS: &str = "agent subtask context arguments argumenthint disablemodelinvocation userinvocable";

#[derive(Default)]
pub(crate) struct Inventory {
    pub(crate) entries: Vec<ListedDocument>,
}

impl Inventory {
    pub(super) fn add(&mut self, document: &Document, kind: Kind) {
        let source = printable(&document.path.to_string_lossy());
        let is_same = |entry: &&mut ListedDocument| entry.kind == kind.name() && entry.name == document.name;
        if let Some(earlier) = self.entries.iter_mut().rfind(is_same) {
            let kept = if kind == Kind::Agent { ", except for its restrictions" } else { "" };
            earlier.remarks.push(format!("replaced by {source}{kept}"));
        }
        self.entries.push(ListedDocument {
            kind: kind.name(),
            name: document.name.clone(),
            source,
            remarks: Vec::new(),
        });

        let own = if kind == Kind::Agent { OF_AGENTS } else { OF_COMMANDS };
        let is_known =
            |key: &str| [ABOUT, TERMS, own].iter().flat_map(|keys| keys.split(' ')).any(|known| known == key);
        let fields = document.contents.head.as_object().into_iter().flatten();
        let idle = fields.filter(|(key, value)| !value.is_null() && !is_known(&squashed(key)));
        let idle: Vec<_> = idle.map(|(key, _)| format!("`{key}`")).collect();
        if !idle.is_empty() {
            self.remark(format!("not honoured: {}", idle.join(", ")));
        }
        for name in ["PLUGIN_ROOT", "PLUGIN_DATA", "PROJECT_DIR", "SESSION_ID", "EFFORT"] {
            let placeholder = format!("${{CLAUDE_{name}}}");
            if document.contents.body.contains(&placeholder) {
                self.remark(format!("not honoured: {placeholder}"));
            }
        }
    }

    /// Adds to the last entry.
    pub(super) fn remark(&mut self, remark: String) {
        if let Some(entry) = self.entries.last_mut() {
            entry.remarks.push(printable(&remark));
        }
    }

    pub(crate) fn add_file(&mut self, kind: &'static str, path: &Path, remark: Option<String>) {
        let name = printable(&path.file_name().unwrap_or_default().to_string_lossy());
        let remarks = remark.iter().map(|remark| printable(remark)).collect();
        self.entries.push(ListedDocument { kind, name, source: printable(&path.to_string_lossy()), remarks });
    }
}
