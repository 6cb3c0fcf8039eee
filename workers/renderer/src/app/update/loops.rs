//! `/loop`.

use crate::app::App;
use crate::app::board::action::Action;
use crate::app::looping::{self, Wanted};
use crate::app::parts::requests::Reason;
use proto::request::OrderLoop;

impl App {
    pub(super) fn order_loop(&mut self, words: &str) {
        match looping::read(words, &self.settings) {
            // The draft is cleared once this has worked.
            Ok(Wanted::Order(order)) => {
                self.ask(OrderLoop { session: self.settings.session().clone(), order }, Reason::Loop);
            }
            Ok(Wanted::Command(command)) => {
                self.tell("Starting the loop…");
                if self.act(Action::Loop(command)) {
                    self.composer.clear();
                }
            }
            Err(why) => self.warn(format!("No loop was started: {why}.")),
        }
    }
}
