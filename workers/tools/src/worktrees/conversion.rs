//! How git changes a file between the work tree and its own copy. A plain comparison of the two would differ on every line.

use super::git::{FILTERS, Git, PATHS_AT_ONCE};
use anyhow::{Result, ensure};
use std::ffi::OsString;
use std::path::Path;

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) enum Conversion {
    #[default]
    None,
    /// Git's copy has a line feed where the file may have a carriage return too.
    LineEndings,
    /// Git's copy is whatever the filter of this name makes, such as a pointer of Git LFS.
    Filter(String),
}

/// The settings that bear on a conversion.
struct Settings {
    /// What `git config` prints of the filters. An attribute that names any other does nothing.
    filters: String,
    is_autocrlf: bool,
}

/// The attributes that bear on a conversion, in the order in which git is asked for them.
const ATTRIBUTES: [&str; 3] = ["filter", "text", "eol"];

/// Gives one for each of `names`, in their order. No filter is run.
pub(super) async fn of_files(git: &Git<'_>, names: &[&Path]) -> Result<Vec<Conversion>> {
    let filters = git.run(&["config", "--get-regexp", FILTERS]).await?.output;
    let autocrlf = git.run(&["config", "--type=bool-or-str", "core.autocrlf"]).await?.output;
    let settings = Settings {
        filters: String::from_utf8_lossy(&filters).into(),
        is_autocrlf: matches!(autocrlf.trim_ascii(), b"true" | b"input"),
    };
    let mut conversions = Vec::new();
    for some in names.chunks(PATHS_AT_ONCE) {
        let mut words: Vec<OsString> = ["check-attr", "-z"].iter().chain(&ATTRIBUTES).map(Into::into).collect();
        words.push("--".into());
        words.extend(some.iter().map(Into::into));
        let ran = git.run(&words).await?;
        ensure!(ran.is_success, "`git check-attr` failed: {}", ran.complaint);
        // Each answer is three fields: the file, the attribute and its value.
        let answers = String::from_utf8_lossy(&ran.output);
        let values: Vec<_> = answers.split('\0').skip(2).step_by(3).collect();
        conversions.extend(values.as_chunks().0.iter().map(|values| settings.conversion(*values)));
    }
    Ok(conversions)
}

impl Settings {
    fn conversion(&self, [filter, text, eol]: [&str; ATTRIBUTES.len()]) -> Conversion {
        let setting = format!("filter.{filter}.");
        if self.filters.lines().any(|line| line.starts_with(&setting)) {
            return Conversion::Filter(filter.into());
        }
        let is_text = match text {
            "unset" => false,
            "unspecified" => self.is_autocrlf || matches!(eol, "lf" | "crlf"),
            _ => true,
        };
        if is_text { Conversion::LineEndings } else { Conversion::None }
    }
}
