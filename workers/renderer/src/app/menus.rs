//! What each menu and panel lists.

use super::parts::panel::{Page, Panel, Purpose};
use super::parts::settings::Settings;
use crate::input::menu::{Choice, Item};
use crate::terminal::style::Ink;
use domain::diff::Diff;
use domain::text::{counted, one_line, span};
use domain::{Effort, Listed, Mode, ProviderStatus, RewindScope, SessionId, SessionInfo};
use keymap::Command;
use proto::front::Change;
use proto::revert::{ListedPrompt, PromptList, Revert, RevertReport};
use std::time::Duration;

/// What the help lists besides the commands: a key, and what it does.
const OTHER_KEYS: [(&str, &str); 13] = [
    ("@name", "Attach a file; tab completes it, and :10-20 takes those lines"),
    ("!command", "Run a command yourself; the model sees its output"),
    ("/name", "Run one of the commands below"),
    ("up, down", "Take back a queued prompt, or go through earlier ones"),
    ("ctrl+c", "Clear the prompt, or interrupt, or leave"),
    ("ctrl+a, ctrl+e", "Start and end of the line"),
    ("alt+b, alt+f", "Back and forward a word"),
    ("ctrl+w, alt+d", "Cut the word before, or after"),
    ("ctrl+u, ctrl+k", "Cut to the start, or the end"),
    ("ctrl+y", "Put back what was cut"),
    ("ctrl+_", "Undo typing"),
    ("click", "Open a message, reasoning or a call; copy a code block"),
    ("shift+drag", "Select text as the terminal does"),
];

pub(super) fn approvals(current: Mode) -> Panel {
    let item = |mode: Mode| Item {
        aside: if mode == current { "in use".into() } else { String::new() },
        ..Item::new(mode.name(), Choice::Change(Change::Approval(mode))).detailed(mode.meaning())
    };
    Panel::choosing("Approval", Mode::ALL.map(item).into())
}

pub(super) fn efforts() -> Panel {
    let mut items = vec![Item::new("as configured", Choice::Change(Change::Effort(None)))];
    items.extend(Effort::ALL.map(|effort| Item::new(effort.name(), Choice::Change(Change::Effort(Some(effort))))));
    Panel::choosing("Effort", items)
}

/// The interface's commands, and then the user's own.
pub(super) fn commands(settings: &Settings) -> Vec<Item> {
    let mut items = Vec::new();
    for &command in Command::ALL {
        items.push(Item {
            aside: settings.first_key(command).map(|key| key.to_string()).unwrap_or_default(),
            ..Item::new(format!("/{}", command.name()), Choice::Run(command)).detailed(command.title())
        });
    }
    for template in settings.templates() {
        let name = format!("/{}", template.name);
        items.push(Item::new(&name, Choice::Type(format!("{name} "))).detailed(&template.description));
    }
    for server in &settings.grant().loan.setup.servers {
        let start = format!("/{}:", server.name);
        items.push(Item::new(&start, Choice::Type(start.clone())).detailed("The prompts of this MCP server"));
    }
    items
}

pub(super) fn served_prompts(settings: &Settings) -> Vec<Item> {
    let mut items = Vec::new();
    for prompt in &settings.served_prompts {
        let name = format!("/{}", prompt.command);
        items.push(Item::new(&name, Choice::Type(format!("{name} "))).detailed(&prompt.description));
    }
    items
}

pub(super) fn help(settings: &Settings) -> Panel {
    let keys = OTHER_KEYS.map(|(key, does)| Item::new(key, Choice::Nothing).detailed(does));
    Panel::new(Purpose::Help).with_items(keys.into_iter().chain(commands(settings)).collect())
}

pub(super) fn session(info: &SessionInfo, settings: &Settings, now_ms: u64) -> Item {
    let mut details = Vec::new();
    if info.id == *settings.session() {
        details.push("this one");
    } else if info.has_work() {
        details.push("unfinished");
    }
    if info.directory != settings.directory() {
        details.extend(info.directory.rsplit('/').next());
    }
    if let Some(summary) = &info.listing.summary {
        details.push(&summary.text);
    }
    let age = age(info.updated_ms, now_ms);
    Item {
        label: info.title.clone(),
        detail: details.join(" · "),
        aside: format!("{} {age:>7}", counted(info.messages, "message")),
        choice: Choice::Session(info.id.clone()),
    }
}

fn age(then_ms: u64, now_ms: u64) -> String {
    match now_ms.saturating_sub(then_ms) / 60_000 {
        0 => "now".into(),
        minutes => span(Duration::from_secs(minutes * 60)),
    }
}

pub(super) fn confirm_deleting(session: SessionId, title: &str) -> Panel {
    let items = vec![Item::new("No, keep it", Choice::Nothing), Item::new("Yes, delete it", Choice::Delete(session))];
    Panel::choosing(format!("Delete \"{title}\" for good?"), items)
}

pub(super) fn model(listed: &Listed, current: &str) -> Item {
    Item {
        label: listed.name.clone(),
        detail: if listed.name == current { "in use".into() } else { client::wording::price_of(listed) },
        aside: listed.context.map(|tokens| format!("{}k context", tokens / 1000)).unwrap_or_default(),
        choice: Choice::Change(Change::Model(listed.name.clone())),
    }
}

/// Each block is a language and the code.
pub(super) fn code_blocks(blocks: Vec<(String, String)>) -> Panel {
    let item = |(language, code): (String, String)| Item {
        label: one_line(&code, 60),
        detail: language,
        aside: counted(code.lines().count(), "line"),
        choice: Choice::Copy(code),
    };
    Panel::choosing("Copy a code block", blocks.into_iter().map(item).collect())
}

/// The prompts that a rewind can go back to, the newest first.
pub(super) fn prompts(list: &PromptList, now_ms: u64) -> Panel {
    let item = |prompt: &ListedPrompt| {
        let preview = Revert { to: Some(prompt.message), ..Revert::default() };
        let label = format!("{}. {}", prompt.number, prompt.words);
        Item { aside: age(prompt.time_ms, now_ms), ..Item::new(label, Choice::Revert(preview)) }
    };
    // The first that is undone is offered too, since its files may have stayed.
    let offered = list.prompts.iter().position(|prompt| prompt.is_undone).map_or(usize::MAX, |index| index + 1);
    let has_all = list.prompts.len() == list.total as usize;
    let title = if has_all { "Rewind to before" } else { "Rewind to before (`skein rewind` has the older ones)" };
    Panel::choosing(title, list.prompts.iter().take(offered).rev().map(item).collect())
}

/// Shows what an undo, a rewind or a redo would do, and asks whether to do it.
pub(super) fn confirm_reverting(report: RevertReport, how: Revert) -> Panel {
    let apply = Revert { apply: true, previewed_at: Some(report.position), ..how };
    let (verb, mut items) = match how {
        Revert { redo: true, .. } => ("Redo", ways_to_revert("Yes, redo", apply, &report)),
        Revert { to: None, .. } => ("Undo", ways_to_revert("Yes, undo", apply, &report)),
        Revert { to: Some(_), .. } => {
            let mut items = ways_to_revert("Yes, rewind both", apply, &report);
            items.extend(ways_to_revert("Files only", Revert { scope: RewindScope::Files, ..apply }, &report));
            let conversation = Revert { scope: RewindScope::Conversation, ..apply };
            items.push(Item::new("Conversation only", Choice::Revert(conversation)));
            ("Rewind to before", items)
        }
    };
    // The items begin with yes and no, so that typing y or n answers, as it does an approval.
    items.push(Item::new("No, leave it", Choice::Nothing));
    let title = format!("{verb} {}", one_line(&report.prompt, 50));
    let ink = if report.is_exact() { Ink::Plain } else { Ink::Warning };
    let lines = client::wording::revert_lines(&report, how, None);
    Panel::choosing(title.trim_end(), items).with_page(Page::new(lines, ink, report.diff))
}

/// One item, and a second that forces if that would restore more.
fn ways_to_revert(label: &str, how: Revert, report: &RevertReport) -> Vec<Item> {
    if !report.can_be_forced() {
        return vec![Item::new(label, Choice::Revert(how))];
    }
    vec![
        Item::new(format!("{label}, and keep later changes"), Choice::Revert(how)),
        Item::new(format!("{label}, and overwrite later changes"), Choice::Revert(Revert { force: true, ..how })),
    ]
}

/// What an undo, a rewind or a redo has left. It may be more than a notice has room for.
pub(super) fn exceptions(lines: Vec<String>) -> Panel {
    to_read("Not all of the files are restored", Page::new(lines, Ink::Warning, Diff::default()))
}

fn to_read(title: &str, page: Page) -> Panel {
    Panel::choosing(title, vec![Item::new("Close", Choice::Nothing)]).with_page(page)
}

pub(super) fn provider(ProviderStatus { name, connected, source }: ProviderStatus) -> Item {
    let detail = match name.as_str() {
        _ if connected => source,
        domain::Login::PROVIDER => "Continue with ChatGPT".into(),
        _ => String::new(),
    };
    Item::new(name.clone(), Choice::Connect(name)).detailed(detail)
}
