//! Draws one session on one terminal.
//!
//! [`app`] turns keys and the session's feed into new state and effects, with no I/O; [`view`] draws that state;
//! [`shell`] is the actor around both.
//!
//! Invariants: only a window of the transcript is ever held; the draft is on disk before it is echoed; and no byte from
//! a user, a model or a tool reaches the terminal as a control code.

mod app;
mod direction;
mod input;
mod review;
mod saved;
mod shell;
mod terminal;
mod text;
mod transcript;
mod view;
mod view_files;

pub use terminal::keys::is_ctrl_c;
pub use view_files::{ViewFiles, WantedView};

use anyhow::{Result, bail};
use app::Message;
use host::{Home, process};
use proto::link::{FromWorker, ToWorker, Welcome};
use shell::{Input, Renderer};
use std::process::ExitCode;
use tree::worker::{Exit, Link};

/// The `renderer` role. Its standard streams are not the terminal, so nothing that it prints can land there.
pub fn run() -> Result<ExitCode> {
    // An orphan must never draw, and all its state is on disk.
    process::signal_on_parent_death(process::Signal::SIGKILL);
    tree::worker::run_with_descriptors("renderer", serve)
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
            let urgent = match orders.next().await {
                None | Some(ToWorker::Stop | ToWorker::Retire) => break,
                Some(ToWorker::Probe) => {
                    supervisor.answer_probe(Default::default()).await;
                    continue;
                }
                Some(ToWorker::Changed(changed)) => {
                    // Unlike the others, this must not be dropped if the actor is behind.
                    let _ = renderer.send(Input::Changed(changed)).await;
                    continue;
                }
                Some(ToWorker::Shed) => Input::Shed,
                Some(ToWorker::Resized) => Input::Resized,
                Some(ToWorker::TreeMemory(bytes)) => Input::Message(Message::TreeMemory(bytes)),
                Some(_) => continue,
            };
            let _ = renderer.control(urgent);
        }
    };
    tokio::select! {
        _ = ended => Ok(Exit::Panicked),
        () = obey => Ok(Exit::Done),
    }
}
