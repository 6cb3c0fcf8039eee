//! The settings of the interface.

use crate::file::top::File;
use proto::front::{Interface, Rebinding, Theme};

/// Messages shown in full, counting from the newest.
const TRANSCRIPT_WINDOW: u32 = 40;
const SCROLL_SPEED: u8 = 3;

pub(crate) fn interface(file: &File) -> Interface {
    let keys = file
        .keys
        .iter()
        .map(|(command, chords)| Rebinding { command: command.0.name().into(), keys: chords.0.clone() });
    Interface {
        transcript_window: file.transcript_window.unwrap_or(TRANSCRIPT_WINDOW),
        theme: file.theme.unwrap_or(Theme::Auto),
        scroll_speed: file.scroll_speed.map_or(SCROLL_SPEED, u8::from).into(),
        mouse: file.mouse.unwrap_or(true),
        vim: file.vim.unwrap_or(false),
        notify: file.notify.unwrap_or(true),
        keys: keys.collect(),
    }
}
