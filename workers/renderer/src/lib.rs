//! Draws one session on one terminal.
//!
//! [`app`] turns keys and the session's feed into new state and effects, with no I/O; [`view`] draws that state;
//! [`actor`] is the shell around both.
//!
//! Invariants: only a window of the transcript is ever held; the draft is on disk before it is echoed; and no byte from
//! a user, a model or a tool reaches the terminal as a control code.

mod actor;
mod app;
mod blocks;
mod clipboard;
mod editor;
mod feed;
mod files;
mod keys;
mod layout;
mod listing;
mod lru;
mod menu;
mod opened;
mod row;
mod saved;
mod screen;
mod style;
mod text;
mod transcript;
mod view;
mod window;

pub use saved::ViewFile;

use actor::{Input, Renderer};
use anyhow::{Result, bail};
use app::Message;
use host::{Home, process};
use proto::link::{FromWorker, ToWorker, Welcome};
use std::process::ExitCode;
use tree::worker::{Exit, Link};

/// The `renderer` role. Its standard streams are not the terminal, so nothing that it prints can land there.
pub fn run() -> Result<ExitCode> {
    // An orphan must never draw, and all its state is on disk.
    process::signal_on_parent_death(process::Signal::SIGKILL);
    tree::worker::run("renderer", true, serve)
}

async fn serve(home: Home, link: Link) -> Result<Exit> {
    let Link { welcome, descriptors, mut orders, supervisor } = link;
    let (Welcome::Renderer { attachment }, Some([keys, terminal])) = (welcome, descriptors) else {
        bail!("wrong role")
    };
    let keys = tokio::net::unix::pipe::Receiver::from_owned_fd(keys)?;
    let (renderer, ended) = Renderer::start(home, *attachment, keys, terminal, supervisor.clone());
    supervisor.tell(FromWorker::Ready);
    let obey = async {
        loop {
            match orders.next().await {
                None | Some(ToWorker::Stop | ToWorker::Retire) => break,
                Some(ToWorker::Probe) => supervisor.answer_probe(Default::default()).await,
                Some(ToWorker::Shed) => drop(renderer.control(Input::Shed)),
                Some(ToWorker::Resized) => drop(renderer.control(Input::Resized)),
                Some(ToWorker::TreeMemory(bytes)) => drop(renderer.control(Input::Message(Message::TreeMemory(bytes)))),
                Some(_) => {}
            }
        }
    };
    tokio::select! {
        _ = ended => Ok(Exit::Panicked),
        () = obey => Ok(Exit::Done),
    }
}
