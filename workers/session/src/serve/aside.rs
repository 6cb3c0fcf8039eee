//! A side question, which the model answers from a session's conversation.
//!
//! Invariant: the session's actor never hears of it, so it changes neither the turn nor the history.

use super::caller::Caller;
use crate::jobs::relay_link;
use crate::machine::budget::Today;
use crate::request::usage;
use anyhow::{Result, bail, ensure};
use domain::text::size;
use domain::{Preamble, SessionInfo};
use proto::Grant;
use proto::relay::{ErrandOutcome, FromRelay, ReplyKey, RequestOrder, ToRelay};
use proto::request::{AsideAnswer, AskAside};

/// This is fewer than any text has, since a request that does not fit is not made again.
const BYTES_PER_TOKEN: u64 = 3;

/// None of the request is in the provider's cache, so a session with a huge context is retold more briefly.
const ROOM_BYTES_MAX: u64 = 400 << 10;

pub(super) async fn ask(caller: &Caller, AskAside { session, question }: AskAside) -> Result<AsideAnswer> {
    let shared = &caller.shared;
    let grant = caller.grant()?;
    let limit = AskAside::QUESTION_BYTES_MAX;
    ensure!(question.len() <= limit, "a side question can hold {}; send it as a prompt", size(limit as u64));
    let stored = shared.journal().session(&session)?;
    let order = order(&grant, stored.unwrap_or_else(|| SessionInfo::new(session)));
    let model = order.model.clone();
    ensure!(shared.today(&model)? == Today::Open, "tasks.daily_cost allows no request now");
    let (mut text, reply_bytes, usage) = match relay_link::ask(shared, ToRelay::Aside(order.into(), question)).await {
        Some(FromRelay::Errand(ErrandOutcome::Answered { text, reply_bytes, usage })) => (text, reply_bytes, usage),
        Some(FromRelay::Errand(ErrandOutcome::Failed(error))) => {
            let mut why = error.to_string();
            grant.redact(&mut why);
            bail!(why)
        }
        _ => bail!(relay_link::UNREACHABLE),
    };
    // `relay` has estimated the tokens, if the server has not counted them.
    let usage = usage::settle(usage, 0, reply_bytes, model.facts.price);
    if let Err(error) = shared.journal().spend(&model.name(), usage) {
        tracing::warn!("a side question was not counted: {error}");
    }
    ensure!(!text.trim().is_empty(), "the model's reply was empty");
    grant.redact(&mut text);
    Ok(AsideAnswer { text, cost_micros: usage.cost_micros })
}

fn order(grant: &Grant, info: SessionInfo) -> RequestOrder {
    let model = grant.model_in_use(&info.context).clone();
    let message = info.reverted.unwrap_or(info.messages);
    let mut context = info.context;
    context.scope = context.scope.within(message);
    if context.model != Some(model.name()) {
        context.limit = None;
    }
    let tokens = model.context_tokens(context.limit) - model.reply_tokens(context.limit);
    RequestOrder {
        key: ReplyKey { session: info.id.clone(), message },
        family: info.id,
        places: model.parallel,
        retries: 0,
        preamble: Preamble { system: String::new(), tools: Vec::new() },
        room_bytes: tokens.saturating_mul(BYTES_PER_TOKEN).min(ROOM_BYTES_MAX) as usize,
        context,
        model,
    }
}
