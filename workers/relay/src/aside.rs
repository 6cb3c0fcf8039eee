//! A side question. The user waits for it, so it takes its turn at the server as a step does.

use crate::context::{self, Built, Context};
use crate::errand;
use crate::readers::Length;
use crate::shared::Shared;
use domain::{ModelError, Usage};
use proto::relay::{ErrandOutcome, RequestOrder};
use std::sync::Arc;

/// Tokens are estimated with this when a server reports no usage.
const BYTES_PER_TOKEN: u64 = 4;

pub(crate) async fn run(shared: Arc<Shared>, order: RequestOrder, question: String) -> ErrandOutcome {
    ask(&shared, order, question.into()).await.unwrap_or_else(ErrandOutcome::Failed)
}

async fn ask(shared: &Arc<Shared>, mut order: RequestOrder, question: Arc<str>) -> Result<ErrandOutcome, ModelError> {
    if shared.pacing.is_holding(&order.model) {
        return Err(ModelError::Fatal("The provider has asked for fewer requests. Ask again in a while.".into()));
    }
    if order.model.is_probed()
        && let Some(server) = models::probe(&order.model).await
    {
        order.places = order.places.or((server.is_single && order.model.is_local).then_some(1));
        order.context.limit = server.serving(&order.model.id).and_then(|served| served.context).or(order.context.limit);
        order.model = server.adapt(&order.model);
    }
    let _place = match order.places {
        Some(places) => Some(shared.lanes.enter(&order.model.base_url, places, &order.family).await),
        None => None,
    };
    // Each refused feature is left out of the next try, so there are no more tries than features.
    loop {
        let Built { body, shape } = write(shared, order.clone(), question.clone()).await?;
        let reply = match credentials::start(&shared.home, &order.model, body).await {
            Err(ModelError::Unsupported { feature, .. }) => {
                order.model.forgo(feature);
                continue;
            }
            started => started?,
        };
        let mut outcome = errand::read(reply).await?;
        if let ErrandOutcome::Answered { reply_bytes, usage, .. } = &mut outcome {
            let input_tokens = shape.bytes as u64 / BYTES_PER_TOKEN;
            let output_tokens = *reply_bytes / BYTES_PER_TOKEN;
            usage.get_or_insert(Usage { input_tokens, output_tokens, ..Usage::default() });
        }
        return Ok(outcome);
    }
}

async fn write(shared: &Arc<Shared>, order: RequestOrder, question: Arc<str>) -> Result<Built, ModelError> {
    let own = shared.clone();
    let build = move |reader: &_| Context::new(reader, &own.heads, &order)?.aside(&question, own.home.data());
    shared.readers.run(Length::Long, build).await.map_err(|error| ModelError::Fatal(context::unreadable(&error)))
}
