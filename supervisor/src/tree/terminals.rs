//! Terminals on loan, each with its renderer, and sockets, each with its gateway.
//!
//! Invariant: a terminal goes back only once its renderer is dead, so that nothing draws over the shell.

use super::{Cx, Supervisor};
use crate::child::{Child, ChildId, Terminal};
use crate::lifecycle::Event;
use crate::spec::ChildSpec;
use proto::front::{FromFront, Leave};
use proto::link::ToWorker;
use std::os::fd::AsFd;

impl Supervisor {
    pub(super) fn attach(&mut self, terminal: Terminal, orphaned: bool, cx: &mut Cx) -> ChildId {
        if orphaned {
            self.tell_of_takeover(&terminal.attachment.session, "died");
        }
        let is_free = |name: &String| self.children.values().all(|child| child.spec.name != *name);
        let name = (1..).map(|number| format!("renderer:{number}")).find(is_free).unwrap_or_default();
        self.add(Child::new(ChildSpec::renderer(&self.settings, name), Some(terminal)), cx)
    }

    pub(super) fn serve(&mut self, port: crate::child::Port, cx: &mut Cx) -> ChildId {
        let is_free = |name: &String| self.children.values().all(|child| child.spec.name != *name);
        let name = ["gateway".into()]
            .into_iter()
            .chain((2..).map(|number| format!("gateway:{number}")))
            .find(is_free)
            .unwrap_or_default();
        self.add(Child { port: Some(port), ..Child::new(ChildSpec::gateway(&self.settings, name), None) }, cx)
    }

    pub(super) fn on_front(&mut self, id: ChildId, message: Option<FromFront>, cx: &mut Cx) {
        match message {
            Some(FromFront::Resized) => self.order(id, ToWorker::Resized),
            Some(FromFront::Leave(leave)) => self.dismiss(id, leave, cx),
            Some(FromFront::Attach { .. } | FromFront::Serve(_)) | None => {
                self.reclaim(id, Leave::Quit, cx);
                self.dismiss(id, Leave::Quit, cx);
            }
        }
    }

    /// Ends a renderer or a gateway for good. Any other child is left alone.
    pub(super) fn dismiss(&mut self, id: ChildId, leave: Leave, cx: &mut Cx) {
        if let Some(port) = self.children.get(&id).and_then(|child| child.port.as_ref()) {
            let _ = port.farewell.try_send(leave);
            self.step(id, Event::Stop, cx);
        } else if let Some(terminal) = self.children.get_mut(&id).and_then(|child| child.terminal.as_mut()) {
            terminal.leave.get_or_insert(leave);
            self.step(id, Event::Stop, cx);
        }
    }

    /// The client is dead or stopped, so a shell is already writing to the terminal: there is no time to ask.
    pub(super) fn reclaim(&mut self, id: ChildId, leave: Leave, cx: &mut Cx) {
        if let Some(terminal) = self.children.get_mut(&id).and_then(|child| child.terminal.as_mut()) {
            terminal.abandoned = true;
            self.dismiss(id, leave, cx);
            self.step(id, Event::Timer, cx);
        }
    }
}

pub(super) fn let_go(terminal: Terminal) {
    let Terminal { descriptors, before, farewell, leave, abandoned, .. } = terminal;
    // Off this thread, since a terminal can block both a write and a close.
    tokio::task::spawn_blocking(move || {
        if abandoned {
            host::terminal::hand_back(descriptors[1].as_fd(), &before);
        }
        let _ = farewell.try_send(leave.unwrap_or(Leave::Quit));
    });
}
