//! The settings of its interface: version 1's `tui`, and version 2's `cli.json`.

use super::{Translated, entries, items, take, take_table};
use serde_json::Value;

/// The names of each key in version 1, in version 2 and here.
const KEYS: [(&str, &str, &str); 13] = [
    ("input_submit", "input.submit", "send"),
    ("input_newline", "input.newline", "newline"),
    ("command_list", "command.palette.show", "palette"),
    ("session_list", "session.list", "sessions"),
    ("session_new", "session.new", "new"),
    ("session_interrupt", "session.interrupt", "interrupt"),
    ("session_compact", "session.compact", "compact"),
    ("model_list", "model.list", "model"),
    ("agent_cycle", "agent.cycle", "agent"),
    ("editor_open", "prompt.editor", "editor"),
    ("messages_page_up", "session.page.up", "page-up"),
    ("messages_page_down", "session.page.down", "page-down"),
    ("messages_copy", "messages.copy", "copy"),
];

impl Translated {
    pub(super) fn interface(&mut self, theirs: &mut Value) {
        for key in ["transcript_window", "mouse"] {
            if theirs.get(key).is_some() {
                self.settings[key] = take(theirs, key);
            }
        }
        let mut scroll = take(theirs, "scroll");
        for speed in [take(theirs, "scroll_speed"), take(&mut scroll, "speed")] {
            if !speed.is_null() {
                self.settings["scroll_speed"] = speed.as_f64().map_or(speed, |speed| (speed.ceil() as u64).into());
            }
        }
        self.leftovers("scroll.", &scroll);
        self.theme(theirs);
        for (name, keys) in take_table(theirs, "keybinds") {
            self.bind(&name, &items(keys));
        }
    }

    fn theme(&mut self, theirs: &mut Value) {
        let is_ours = |name: &Value| name == "dark" || name == "light";
        if is_ours(&theirs["theme"]) {
            self.settings["theme"] = take(theirs, "theme");
        } else if theirs["theme"].is_object() {
            let mut theme = take(theirs, "theme");
            for key in ["name", "mode"] {
                if is_ours(&theme[key]) {
                    self.settings["theme"] = take(&mut theme, key);
                }
            }
            self.unsupported.extend(entries(theme).keys().map(|key| format!("theme.{key}")));
        }
    }

    fn bind(&mut self, name: &str, written: &[Value]) {
        let keys = written.iter().filter_map(Value::as_str).flat_map(|keys| keys.split(',')).map(str::trim);
        let keys: Vec<_> = keys.filter(|key| !key.is_empty() && !key.contains("<leader>")).collect();
        match KEYS.iter().find(|(old, new, _)| [*old, *new].contains(&name)) {
            Some((.., command)) if !keys.is_empty() => self.settings["keys"][command] = keys.into(),
            _ => self.unsupported.push(format!("keybinds.{name}")),
        }
    }
}
