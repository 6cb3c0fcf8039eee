//! Completing the prompts of MCP servers. They are asked for only once a server is named, since that starts it.

use crate::app::parts::requests::Reason;
use crate::app::{App, menus};
use crate::input::menu::Menu;
use proto::mcp::{McpListing, PromptCall};
use proto::request::ListTools;

impl App {
    /// The draft, if all of it is the start of a server's command.
    fn served_command(&self) -> Option<PromptCall> {
        let draft = self.composer.text();
        self.settings.grant().prompt_call(draft).filter(|_| !draft.contains(char::is_whitespace))
    }

    /// Called when the draft has changed.
    pub(super) fn complete_served_prompt(&mut self) {
        let Some(call) = self.served_command() else { return };
        if call.name.is_empty() {
            self.ask(ListTools { session: Some(self.settings.session().clone()) }, Reason::ServedPrompts);
        }
        self.show_served_prompts(&call);
    }

    pub(super) fn take_served_prompts(&mut self, listing: McpListing) {
        self.settings.served_prompts = listing.servers.into_iter().flat_map(|offer| offer.prompts).collect();
        let Some(call) = self.served_command() else { return };
        self.show_served_prompts(&call);
        let start = format!("{}:", call.server);
        if !self.settings.served_prompts.iter().any(|prompt| prompt.command.starts_with(&start)) {
            let lines = [vec![format!("The MCP server {} has no prompts.", call.server)], listing.problems].concat();
            self.tell(lines.join("\n"));
        }
    }

    fn show_served_prompts(&mut self, call: &PromptCall) {
        let typed = format!("{}:{}", call.server, call.name);
        self.composer.set_completion(Some(Menu::filtered(&menus::served_prompts(&self.settings), &typed)));
    }
}
