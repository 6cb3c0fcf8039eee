//! Reading a config file, with errors that name the line and the key.

use super::top::File;
use crate::error::Error;
use std::io::ErrorKind;
use std::path::Path;
use toml::de::{DeTable, DeValue};

/// A hundred times the largest config that anyone writes by hand.
const FILE_BYTES_MAX: u64 = 1 << 20;

/// A key in an error is cut to fit a line.
const KEY_BYTES_MAX: usize = 120;

/// A file that is not there reads as an empty one.
pub(crate) fn text(path: &Path) -> Result<String, Error> {
    match host::files::read_capped(path, FILE_BYTES_MAX) {
        Ok(bytes) => Ok(host::files::decode(&bytes)),
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => Ok(String::new()),
        Err(error) => Err(Error::Unreadable { path: path.into(), error }),
    }
}

impl File {
    pub(crate) fn read(path: &Path) -> Result<Self, Error> {
        Self::parse(path, &text(path)?)
    }

    pub(crate) fn parse(path: &Path, text: &str) -> Result<Self, Error> {
        let mut document = DeTable::parse(text).map_err(|error| {
            let line = line_of(&error, text);
            // Only the key of a line that does not parse is quoted: its value may be a secret.
            let written = text.lines().nth(line - 1).unwrap_or_default();
            let key = written.split('=').next().unwrap_or_default().trim();
            invalid(path, line, key, &error, hint_for_syntax(written))
        })?;
        whole_numbers(document.get_mut(), text);
        serde_path_to_error::deserialize(toml::Deserializer::from(document)).map_err(|error| {
            let key = error.path().to_string();
            let error = error.inner();
            invalid(path, line_of(error, text), &key, error, hint_for_value(&key, error.message()))
        })
    }
}

/// Reads each number such as `40.0` as `40`, as a program that wrote the file may have meant it.
fn whole_numbers<'a>(table: &mut DeTable<'a>, text: &'a str) {
    for (key, value) in table.iter_mut() {
        let written = &text[value.span()];
        match value.get_mut() {
            // A request's `body` is sent as it is written.
            DeValue::Table(inner) if key.get_ref() != "body" => whole_numbers(inner, text),
            float @ DeValue::Float(_) => {
                let digits = written.trim_end_matches('0').strip_suffix('.');
                if let Some(whole) = digits.and_then(|digits| DeValue::parse(digits).ok()) {
                    *float = whole.into_inner();
                }
            }
            _ => {}
        }
    }
}

/// Lines count from 1.
pub(crate) fn line_of(error: &toml::de::Error, text: &str) -> usize {
    let offset = error.span().map_or(0, |span| span.start);
    domain::text::head(text, offset).matches('\n').count() + 1
}

fn invalid(path: &Path, line: usize, key: &str, error: &toml::de::Error, hint: Option<&str>) -> Error {
    let mut problem = format!("`{}`: {}", domain::text::one_line(key, KEY_BYTES_MAX), error.message().trim());
    if let Some(hint) = hint {
        problem = format!("{problem}. {hint}");
    }
    Error::Invalid { path: path.into(), line, problem }
}

/// Text that was copied from a web page or a chat has faults that cannot be seen, or that the parser misnames.
fn hint_for_syntax(line: &str) -> Option<&'static str> {
    let is_odd_space = |c: char| !c.is_ascii() && (c.is_whitespace() || matches!(c, '\u{200b}' | '\u{feff}'));
    if line.trim_start().starts_with("```") {
        Some("This line is a Markdown fence; remove it and the closing one")
    } else if line.contains(is_odd_space) {
        Some("This line has a no-break or invisible space; type its spaces again")
    } else if line.contains(['“', '”', '‘', '’']) {
        Some("This line has curly quotes; use straight ones")
    } else {
        None
    }
}

fn hint_for_value(key: &str, message: &str) -> Option<&'static str> {
    let wanted = message.rsplit_once("expected ").map_or("", |(_, wanted)| wanted.trim());
    let wants_bare_value =
        wanted == "a boolean" || ["u8", "u16", "u32", "u64", "f64"].iter().any(|it| wanted.ends_with(it));
    if key.contains(".models.") && message.starts_with("unknown field") {
        Some("A name with a dot needs quotes")
    } else if message.starts_with("invalid type: string") && wants_bare_value {
        Some("A number, true or false is written without quotes")
    } else {
        None
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_error_names_the_file_the_line_and_the_key() {
        for (text, wanted) in [
            ("\nmodle = 'a/b'", "c.toml:2: `modle`: unknown field `modle`, expected one of `model`"),
            ("[workers.session]\n\nmemory_limit = 256", "c.toml:3: `workers.session.memory_limit`: expected a size"),
            ("[providers.a]\nbase_url = 'localhost:1'", "c.toml:2: `providers.a.base_url`: expected an address"),
            ("[providers.a]\nmodels.m.context = 0", "c.toml:2: `providers.a.models.m.context`"),
            ("[services.a]\ncommand = 'x y'", "c.toml:2: `services.a.command`: expected a program"),
            ("# a comment\nmodel = a/b", "c.toml:2: `model`:"),
        ] {
            let error = File::parse(Path::new("c.toml"), text).unwrap_err().to_string();
            assert!(error.starts_with(wanted), "{error}");
        }
    }

    #[test]
    fn an_error_names_what_came_along_with_a_paste() {
        for (text, wanted) in [
            ("```toml\nmodel = 'a/b'\n```", "Markdown fence"),
            ("model =\u{a0}'a/b'", "no-break or invisible space"),
            ("model = “a/b”", "curly quotes"),
            ("providers.a.models.m.context = '32768'", "without quotes"),
            ("mouse = 'false'", "without quotes"),
            ("providers.a.models.m2.5.context = 1", "needs quotes"),
        ] {
            let error = File::parse(Path::new("c.toml"), text).unwrap_err().to_string();
            assert!(error.contains(wanted), "{error}");
        }
    }

    #[test]
    fn a_whole_number_may_be_written_as_a_float() {
        let parse = |text| File::parse(Path::new("c.toml"), text).map(|file| format!("{file:?}")).ok();
        let floats = "transcript_window = 100.0\nproviders.a.models.m = { context = 8_000.00, price = { input = 1.0, output = 0.50 } }";
        let whole =
            "transcript_window = 100\nproviders.a.models.m = { context = 8000, price = { input = 1, output = 0.5 } }";
        assert_eq!(parse(floats).unwrap(), parse(whole).unwrap());
        assert_eq!(parse("transcript_window = 1.50"), None);
    }

    #[test]
    fn a_file_as_people_save_it_reads_like_a_clean_one() {
        let clean = "model = \"a/é\"\ntranscript_window = 3\n";
        let utf16: Vec<u8> = format!("\u{feff}{clean}").encode_utf16().flat_map(u16::to_le_bytes).collect();
        for bytes in
            [format!("\u{feff}{}", clean.replace('\n', "\r\n")).into_bytes(), clean.replace('\n', "\r").into(), utf16]
        {
            let file = File::parse(Path::new("c.toml"), &host::files::decode(&bytes)).unwrap();
            assert_eq!((file.model.as_deref(), file.transcript_window), (Some("a/é"), Some(3)));
        }
    }
}
