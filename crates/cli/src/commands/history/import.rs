//! `skein import`. This process reads the source, and the session server writes what it is sent.

use crate::args::ImportArgs;
use crate::error::CommandError;
use crate::launch;
use crate::output::{Out, note, notes};
use anyhow::{Context, Result, bail, ensure};
use domain::text::counted;
use host::Home;
use import::{Counts, Importer, Progress, Source, Upload};
use std::io::IsTerminal;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};
use tokio::runtime::Runtime;

/// A history, and where it is.
pub(crate) enum History {
    /// The folder that holds `projects`.
    Claude(PathBuf),
    /// The folder that holds `sessions`.
    Codex(PathBuf),
    /// opencode's database, or an export.
    File(PathBuf),
}

impl History {
    pub(crate) fn path(&self) -> &Path {
        let (Self::Claude(path) | Self::Codex(path) | Self::File(path)) = self;
        path
    }

    fn read(&self, importer: &mut Importer<'_>) -> Result<()> {
        match self {
            Self::Claude(home) => import::claude::import(home, importer),
            Self::Codex(home) => {
                import::codex::import(home, importer);
                Ok(())
            }
            Self::File(path) => match Source::open(path)? {
                Source::OpencodeDatabase => opencode::import_database(path, importer),
                Source::OpencodeExport(file) => opencode::import_export(file, importer),
                Source::SkeinExport(file) => import::export::read(file, importer),
            },
        }
    }
}

pub(crate) fn import(runtime: &Runtime, home: &Home, args: ImportArgs) -> Result<()> {
    let history = locate(home, &args)?;
    // Whatever else was asked for is done even if a key cannot be copied.
    let copied = if args.keys { copy_keys(home, history.as_ref().map(History::path)) } else { Ok(()) };
    if args.allow_all {
        config::allow_all(home)?;
        note(format_args!(
            "whatever no rule speaks of is now allowed; `opencode.allow_all` in {} says so",
            home.config_file().display()
        ));
    }
    match history {
        Some(history) => report(&bring(runtime, home, &history)?, args.json)?,
        None => note(format_args!("no history was imported: {}", no_database(&opencode::database()))),
    }
    copied
}

/// Imports a history, and shows how far it has got meanwhile.
pub(crate) fn bring(runtime: &Runtime, home: &Home, history: &History) -> Result<Counts> {
    runtime.block_on(launch::join_tree(home))?;
    let mut progress = ProgressLine { shown: Instant::now(), is_terminal: std::io::stderr().is_terminal() };
    let mut upload = Upload::begin(runtime, home, &mut progress)?;
    let mut importer = Importer::new(&mut upload);
    history.read(&mut importer).with_context(|| format!("nothing was imported from {}", history.path().display()))?;
    let counts = importer.counts;
    let counts = upload.finish(counts)?;
    progress.clear();
    Ok(counts)
}

/// The history that the arguments mean. There may be none if the user has asked for other things.
fn locate(home: &Home, args: &ImportArgs) -> Result<Option<History>> {
    let program = args.source.to_str().unwrap_or_default();
    ensure!(
        !(matches!(program, "claude" | "codex") && (args.keys || args.allow_all)),
        CommandError::Usage("--keys and --allow-all are for `skein import opencode`".into())
    );
    match program {
        "opencode" => Ok(locate_database(args)?.map(History::File)),
        "claude" => {
            let folder = match &args.path {
                Some(folder) => folder.clone(),
                None => launch::config_here(home)?.claude_home().context(
                    "`claude.config = false` keeps skein out of Claude Code's folder; `skein import claude PATH` reads it all the same",
                )?,
            };
            import::claude::check_home(&folder)?;
            Ok(Some(History::Claude(folder)))
        }
        "codex" => {
            let folder = args.path.clone().unwrap_or_else(config::codex_home);
            import::codex::check_home(&folder)?;
            Ok(Some(History::Codex(folder)))
        }
        _ => {
            let usage = "give one file, or `claude`, `codex` or `opencode` and where its history is";
            ensure!(args.path.is_none(), CommandError::Usage(usage.into()));
            Ok(Some(History::File(args.source.clone())))
        }
    }
}

fn locate_database(args: &ImportArgs) -> Result<Option<PathBuf>> {
    let path = match &args.path {
        Some(directory) if directory.is_dir() => directory.join("opencode.db"),
        Some(file) => file.clone(),
        None => opencode::database(),
    };
    if path.exists() {
        return Ok(Some(path));
    }
    let old_layout = path.with_file_name("storage");
    ensure!(
        !old_layout.join("session").is_dir(),
        "{} is in the layout from before opencode 1.2; running any of 1.2 to 1.15 once moves it into a database",
        old_layout.display()
    );
    if args.path.is_none() && (args.keys || args.allow_all) {
        return Ok(None);
    }
    bail!(no_database(&path))
}

fn no_database(path: &Path) -> String {
    format!("there is no {}; `opencode db path` says where it is, for `skein import opencode PATH`", path.display())
}

/// The keys that opencode has stored, with `None` for a login. Those in the database are the newer.
pub(crate) fn opencodes_keys(file: Option<&Path>) -> Result<Vec<(String, Option<String>)>> {
    let database = file.filter(|path| matches!(Source::open(path), Ok(Source::OpencodeDatabase)));
    let mut keys = database.map(opencode::database_keys).transpose()?.unwrap_or_default();
    for (provider, key) in opencode::stored_keys().map_err(anyhow::Error::msg)? {
        if !keys.iter().any(|(other, _)| *other == provider) {
            keys.push((provider, key));
        }
    }
    Ok(keys)
}

fn copy_keys(home: &Home, file: Option<&Path>) -> Result<()> {
    let config = launch::config_here(home)?;
    let stored = opencodes_keys(file)?;
    if config.opencode_keys().is_empty() && stored.is_empty() {
        ensure!(file.is_some(), "no key was copied: none is in opencode's config or its auth.json");
        note("opencode has no keys");
    }
    let configured = config.opencode_keys().iter().map(|(provider, key)| (provider.clone(), Some(key.clone())));
    let mut failures = 0;
    for (provider, key) in configured.chain(stored) {
        match copy_key(home, &provider, key.as_deref()) {
            Ok(outcome) => note(format_args!("the key for {provider} {outcome}")),
            Err(error) => {
                note(format_args!("the key for {provider} is not copied: {error}"));
                failures += 1;
            }
        }
    }
    ensure!(failures == 0, "{} could not be copied; `skein auth PROVIDER` stores one", counted(failures, "key"));
    Ok(())
}

/// Says what became of the key. A login has none.
fn copy_key(home: &Home, provider: &str, key: Option<&str>) -> std::io::Result<&'static str> {
    if config::has_stored_key(home, provider) {
        return Ok("is not copied, since skein has one already");
    }
    let Some(key) = key else { return Ok("is a login that skein cannot use") };
    config::store_key(home, provider, key)?;
    Ok("is copied")
}

/// The counts so far, on stderr. A terminal has them rewritten in place, and a log gets a line now and then.
struct ProgressLine {
    shown: Instant,
    is_terminal: bool,
}

impl ProgressLine {
    fn clear(&self) {
        if self.is_terminal {
            eprint!("\x1b[K");
        }
    }
}

impl Progress for ProgressLine {
    fn advanced(&mut self, counts: &Counts) {
        let every = if self.is_terminal { Duration::from_millis(200) } else { Duration::from_secs(5) };
        if self.shown.elapsed() <= every {
            return;
        }
        self.shown = Instant::now();
        let sessions = counted(counts.sessions, "session");
        let messages = counted(counts.messages, "message");
        note(format_args!("importing: {sessions}, {messages} so far"));
        if self.is_terminal {
            // The cursor goes up, so that the next line takes this one's place.
            eprint!("\x1b[A");
        }
    }

    fn passed_over(&mut self, why: &str) {
        note(why);
    }
}

fn report(counts: &Counts, json: bool) -> Result<()> {
    notes(&counts.remarks);
    let mut out = Out::new();
    if json {
        out.json(counts)?;
    } else {
        out.line(format_args!(
            "Imported {}, {}, {}, {} and {}.",
            counted(counts.sessions, "session"),
            counted(counts.messages, "message"),
            counted(counts.parts, "part"),
            counted(counts.tool_calls, "tool call"),
            counted(counts.todos, "todo")
        ))?;
        out.line(format_args!(
            "Sessions here already: {}. Of an unknown kind, and kept as notes: {}. Unreadable: {}.",
            counts.already_there, counts.unknown, counts.lost
        ))?;
    }
    out.flush()?;
    ensure!(counts.lost == 0, "not all of it could be read; the rest is imported");
    Ok(())
}
