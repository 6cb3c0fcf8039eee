//! Asks a side question, on a connection of its own so that no other request takes its place.

use super::input::{Cx, Input};
use crate::app::Message;
use client::Connection;
use host::Home;
use mailbox::Task;
use proto::Grant;
use proto::request::AskAside;

pub(super) fn start(asked: AskAside, home: Home, grant: Grant, cx: &mut Cx) -> Task {
    let renderer = cx.address();
    cx.spawn(async move {
        let asking = async { Connection::lending(&home, &grant).await?.ask(asked.clone()).await };
        let answer = asking.await.map_err(|error| error.to_string());
        let _ = renderer.send(Input::Message(Message::AsideAnswered(asked, answer))).await;
    })
}
