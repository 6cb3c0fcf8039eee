//! What the foreground process has attached, and the keys and colours that follow from it.

use crate::terminal::style::{Depth, Palette};
use domain::setup::Template;
use domain::{Mode, Model, SessionId};
use keymap::{Chord, Command, Keymap};
use proto::Grant;
use proto::front::{Attachment, Interface, Rebinding, Standing, Theme};
use std::path::Path;

pub(crate) struct Settings {
    attachment: Attachment,
    keymap: Keymap,
    /// Whether the background is light, as the terminal said or the user chose.
    light: Option<bool>,
    /// The prompts of the MCP servers, as they were last listed.
    pub(crate) served_prompts: Vec<proto::mcp::McpPrompt>,
}

/// The foreground process has read these with the same code, and refuses to start if one is wrong.
fn keymap(rebindings: &[Rebinding]) -> Keymap {
    let read = |rebinding: &Rebinding| {
        let chords = rebinding.keys.iter().filter_map(|key| key.parse().ok()).collect();
        Some((Command::named(&rebinding.command)?, chords))
    };
    Keymap::new(&rebindings.iter().filter_map(read).collect::<Vec<_>>())
}

impl Settings {
    pub(crate) fn new(attachment: Attachment, light: Option<bool>) -> Self {
        Self { keymap: keymap(&attachment.interface.keys), attachment, light, served_prompts: Vec::new() }
    }

    pub(crate) fn session(&self) -> &SessionId {
        &self.attachment.session
    }

    pub(crate) fn standing(&self) -> Standing {
        self.attachment.standing
    }

    pub(crate) fn view_file(&self) -> &Path {
        &self.attachment.view
    }

    pub(crate) fn grant(&self) -> &Grant {
        &self.attachment.grant
    }

    pub(crate) fn directory(&self) -> &str {
        &self.grant().profile.directory
    }

    pub(crate) fn model(&self) -> &Model {
        &self.grant().loan.model
    }

    pub(crate) fn mode(&self) -> Mode {
        self.grant().profile.mode
    }

    pub(crate) fn agent(&self) -> &str {
        &self.grant().loan.agent.name
    }

    /// The agents that a user can switch to.
    pub(crate) fn agents(&self) -> impl Iterator<Item = &str> {
        self.grant().loan.setup.agents.iter().filter(|agent| agent.is_primary).map(|agent| agent.name.as_str())
    }

    pub(crate) fn can_lead(&self, name: &str) -> bool {
        self.grant().loan.setup.agents.iter().any(|agent| agent.name == name && agent.can_lead())
    }

    pub(crate) fn next_agent(&self) -> Option<&str> {
        self.agents().skip_while(|name| *name != self.agent()).nth(1).or(self.agents().next())
    }

    pub(crate) fn interface(&self) -> &Interface {
        &self.attachment.interface
    }

    pub(crate) fn templates(&self) -> Vec<Template> {
        self.attachment.templates.unpack()
    }

    pub(crate) fn greeting(&self) -> &[String] {
        &self.attachment.greeting
    }

    pub(crate) fn command(&self, chord: Chord) -> Option<Command> {
        self.keymap.command(chord)
    }

    pub(crate) fn first_key(&self, command: Command) -> Option<Chord> {
        self.keymap.keys(command).next()
    }

    pub(crate) fn hint(&self, command: Command) -> String {
        self.keymap.hint(command)
    }

    pub(crate) fn light(&self) -> Option<bool> {
        self.light
    }

    /// Whether the terminal is yet to be asked for its background.
    pub(crate) fn needs_background(&self) -> bool {
        self.interface().theme == Theme::Auto && self.light.is_none()
    }

    pub(crate) fn palette(&self) -> Palette {
        let variable = |name| self.grant().variable(name);
        let is_light = match self.interface().theme {
            // Some terminals give their colours here, as `0;15`.
            Theme::Auto => {
                variable("COLORFGBG").is_some_and(|colours| colours.ends_with(";15") || colours.ends_with(";7"))
            }
            theme => theme == Theme::Light,
        };
        let depth = match (variable("NO_COLOR"), variable("COLORTERM")) {
            (Some(_), _) => Depth::NoColour,
            (None, Some("truecolor" | "24bit")) => Depth::True,
            (None, _) => Depth::Indexed,
        };
        Palette { light: self.light.unwrap_or(is_light), depth }
    }

    /// The terminal's word counts only if the user has not chosen.
    pub(crate) fn note_background(&mut self, is_light: bool) {
        self.light.get_or_insert(is_light);
    }

    pub(crate) fn toggle_theme(&mut self) {
        self.light = Some(!self.palette().light);
    }
}
