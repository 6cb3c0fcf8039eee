//! What a model is told beside the history, and what a request costs. `relay` builds and sends the request itself.

pub(crate) mod errand;
pub(crate) mod mcp;
mod offer;
pub(crate) mod preamble;
mod system_prompt;
pub(crate) mod usage;
