//! What to do about a step that failed.

use models::ModelError;
use proto::text::span;
use std::time::Duration;

/// With waits of 1, 2, 4 and 8 seconds this outlasts a hiccup, and gives the user the error before they wonder.
const RETRIES_MAX: u32 = 4;

/// A longer wait is the user's to choose.
const WAIT_MAX: Duration = Duration::from_secs(60);

#[derive(Debug, PartialEq)]
pub(crate) enum Verdict {
    Fail(String),
    Wait(Duration),
    /// Try again once no service is starting.
    AwaitServices,
    /// Send at most this many bytes from now on.
    Shrink(usize),
}

/// `retries`: how many this step has had. `shrinkable`: the request held more than the prompt.
pub(crate) fn judge(error: &ModelError, retries: u32, request_bytes: usize, shrinkable: bool) -> Verdict {
    match error {
        ModelError::Fatal(message) | ModelError::Unreachable(message) => Verdict::Fail(message.clone()),
        ModelError::Overflow { message, .. } if !shrinkable => {
            Verdict::Fail(format!("The prompt alone is too long for this model: shorten it. {message}"))
        }
        _ if retries == RETRIES_MAX => {
            Verdict::Fail(format!("{error} Gave up after {} tries; send a prompt to try again.", retries + 1))
        }
        ModelError::Overflow { context_tokens, .. } => {
            Verdict::Shrink(context_tokens.map_or(usize::MAX, crate::context::budget_bytes).min(request_bytes / 3 * 2))
        }
        ModelError::Transient { message, retry_after: Some(wait) } if *wait > WAIT_MAX => {
            Verdict::Fail(format!("{message} It asks for a wait of {}; send a prompt after that.", span(*wait)))
        }
        ModelError::Transient { retry_after, .. } => {
            Verdict::Wait(retry_after.unwrap_or(Duration::from_secs(1 << retries)))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_transient_failure_is_retried_a_bounded_number_of_times() {
        let error = |seconds: Option<u64>| ModelError::Transient {
            message: "m".into(),
            retry_after: seconds.map(Duration::from_secs),
        };
        assert_eq!(judge(&error(None), 2, 0, true), Verdict::Wait(Duration::from_secs(4)));
        assert_eq!(judge(&error(Some(7)), 0, 0, true), Verdict::Wait(Duration::from_secs(7)));
        assert!(matches!(judge(&error(Some(10_800)), 0, 0, true), Verdict::Fail(message) if message.contains("3h")));
        assert!(matches!(judge(&error(None), RETRIES_MAX, 0, true), Verdict::Fail(_)));
    }

    #[test]
    fn an_overflow_shrinks_the_request_while_it_can() {
        let error = |context_tokens| ModelError::Overflow { message: "m".into(), context_tokens };
        assert_eq!(judge(&error(None), 0, 9000, true), Verdict::Shrink(6000));
        assert_eq!(judge(&error(Some(4096)), 0, 900_000, true), Verdict::Shrink(crate::context::budget_bytes(4096)));
        assert!(matches!(judge(&error(None), 0, 9000, false), Verdict::Fail(_)));
    }
}
