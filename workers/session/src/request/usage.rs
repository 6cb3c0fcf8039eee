//! What a request used and cost.

use domain::{Api, Price, Usage};
use proto::Grant;
use proto::request::Refusal;

/// A server that counts more than this is wrong, and sums must not overflow.
const COUNT_MAX: u64 = 1 << 32;

/// Tokens are estimated with this when a server reports no usage.
const BYTES_PER_TOKEN: u64 = 4;

/// Fills in whatever the server has not said.
pub(crate) fn settle(given: Option<Usage>, request_bytes: u64, reply_bytes: u64, price: Option<Price>) -> Usage {
    let input_tokens = request_bytes / BYTES_PER_TOKEN;
    let output_tokens = reply_bytes / BYTES_PER_TOKEN;
    let mut usage = given.unwrap_or(Usage { input_tokens, output_tokens, ..Usage::default() });
    if usage.cost_micros == 0 {
        usage.cost_micros = price.map_or(0, |price| price.of(&usage));
    }
    let Usage { input_tokens, cached_tokens, cache_write_tokens, output_tokens, cost_micros } = &mut usage;
    for count in [input_tokens, cached_tokens, cache_write_tokens, output_tokens, cost_micros] {
        *count = COUNT_MAX.min(*count);
    }
    usage
}

/// Refuses a budget of cost that the grant's model, or its fallback, could never use up.
pub(crate) fn require_price(grant: &Grant) -> Result<(), Refusal> {
    require_price_of(&grant.loan.model, grant)?;
    match grant.fallback_model() {
        Some(model) => require_price_of(model, grant),
        None => Ok(()),
    }
}

fn require_price_of(model: &domain::Model, grant: &Grant) -> Result<(), Refusal> {
    let problem = if model.has_price() {
        return Ok(());
    } else if grant.profile.budget.cost_micros.is_some() {
        "a budget of cost would never run out; set its `price`"
    } else if grant.loan.setup.limits.daily_cost_micros.is_some() && model.api != Api::Demo {
        "tasks.daily_cost cannot count it; set its `price`, which may be 0"
    } else {
        return Ok(());
    };
    Err(Refusal(format!("the price of {} is not known, so {problem}", model.name())))
}
