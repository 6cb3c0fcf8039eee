//! What to do about a step that failed, and about a model that is getting nowhere.

use domain::text::span;
use domain::{Feature, Message, ModelError, Profile, Role, ToolState};
use proto::relay::Shape;
use std::time::Duration;

/// With waits of 1, 2, 4, 8, 16 and 32 seconds this outlasts a minute's rate limit.
const RETRIES_MAX: u32 = 6;

/// A script that would rather wait for longer can run again.
const SCRIPTS_WAIT_MAX: Duration = Duration::from_secs(5 * 60);

/// The longest usage limits end with the month, so a longer wait is a server's mistake.
const WAIT_MAX: Duration = Duration::from_secs(32 * 24 * 3600);

/// Each step costs time or money. Past this many in a row in which every call failed, or in which the same calls failed,
/// the model is stuck.
const FRUITLESS_STEPS_MAX: u32 = 25;
const SAME_STEPS_MAX: u32 = 6;

#[derive(Debug, PartialEq)]
pub(crate) enum Remedy {
    Fail(String),
    Wait(Duration),
    /// Wait for the end of a usage limit, and count the tries afresh from there.
    WaitOut(Duration),
    /// Send less, within the context that the server may have stated.
    Shrink(Option<u64>),
    /// Send the history without its signatures and images.
    Strip,
    /// Send this and all later requests without the feature. Each can be refused only once.
    Forgo(Feature),
}

/// `retries` is how many this step has had already.
pub(crate) fn judge(error: &ModelError, retries: u32, request: Shape, profile: &Profile) -> Remedy {
    let wait_max = if profile.is_scripted { SCRIPTS_WAIT_MAX } else { WAIT_MAX };
    match error {
        ModelError::Unsupported { feature, .. } => Remedy::Forgo(*feature),
        ModelError::Invalid(_) if request.strippable => Remedy::Strip,
        ModelError::Fatal(message) | ModelError::Invalid(message) => Remedy::Fail(message.clone()),
        ModelError::OutOfQuota(message) | ModelError::Declined(message) => Remedy::Fail(message.clone()),
        // A server that was answering a moment ago may be restarting.
        ModelError::Unreachable(message) if retries == 0 && !request.shrinkable => Remedy::Fail(message.clone()),
        ModelError::Overflow { message, .. } if !request.shrinkable => {
            Remedy::Fail(format!("The prompt alone is too long for this model: shorten it. {message}"))
        }
        ModelError::Transient { retry_after: Some(wait), .. } if *wait > SCRIPTS_WAIT_MAX && *wait <= wait_max => {
            Remedy::WaitOut(*wait)
        }
        _ if retries >= RETRIES_MAX => {
            Remedy::Fail(format!("{error} Gave up after {} tries; send a prompt to try again.", retries + 1))
        }
        ModelError::Overflow { context_tokens, .. } => Remedy::Shrink(*context_tokens),
        ModelError::Transient { message, retry_after: Some(wait), .. } if *wait > wait_max => {
            Remedy::Fail(format!("{message} It asks for a wait of {}; send a prompt after that.", span(*wait)))
        }
        ModelError::Transient { retry_after: Some(wait), .. } => Remedy::Wait(*wait),
        ModelError::Transient { .. } | ModelError::Unreachable(_) => Remedy::Wait(Duration::from_secs(1 << retries)),
    }
}

/// Counts the steps in a row in which every call failed.
#[derive(Default)]
pub(crate) struct Stuck {
    fruitless: u32,
    same: u32,
    /// A hash of the calls that last failed.
    calls: u64,
}

impl Stuck {
    /// Takes the message before a step, and says why to stop if it is time to.
    pub(crate) fn after(&mut self, message: Option<&Message>) -> Option<String> {
        let message = message.filter(|message| message.role != Role::Summary)?;
        if message.tools().next().is_none()
            || !message.tools().all(|(_, tool)| matches!(tool.state, ToolState::Failed(_)))
        {
            *self = Self::default();
            return None;
        }
        let calls: String =
            message.tools().map(|(part, tool)| format!("{} {} {}", tool.name, tool.summary, part.text.bytes)).collect();
        let calls = host::stable_hash(calls.as_bytes());
        self.fruitless += 1;
        self.same = if calls == self.calls { self.same + 1 } else { 1 };
        self.calls = calls;
        let why = match self {
            Self { same: SAME_STEPS_MAX.., .. } => {
                format!("The model made the same failing call {SAME_STEPS_MAX} times in a row")
            }
            Self { fruitless: FRUITLESS_STEPS_MAX.., .. } => {
                format!("Every tool call in the last {FRUITLESS_STEPS_MAX} steps failed")
            }
            _ => return None,
        };
        Some(format!("{why}, so it was stopped. Tell it how to go on."))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_transient_failure_is_retried_a_bounded_number_of_times_and_only_a_script_refuses_a_long_wait() {
        let error = |seconds: Option<u64>| ModelError::Transient {
            message: "Busy.".into(),
            retry_after: seconds.map(Duration::from_secs),
            is_rate_limit: true,
        };
        let waits_for = |seconds| judge(&error(Some(seconds)), RETRIES_MAX, Shape::default(), &Profile::default());
        assert_eq!(waits_for(10_800), Remedy::WaitOut(Duration::from_secs(10_800)));
        assert!(matches!(waits_for(u64::MAX), Remedy::Fail(_)));

        let script = Profile { is_scripted: true, ..Profile::default() };
        let judge = |seconds, retries| judge(&error(seconds), retries, Shape::default(), &script);
        assert_eq!(
            [judge(None, 0), judge(None, 3), judge(Some(5), 3)],
            [1, 8, 5].map(|s| Remedy::Wait(Duration::from_secs(s)))
        );
        assert!(matches!(judge(None, RETRIES_MAX), Remedy::Fail(_)));
        assert!(matches!(judge(Some(10_800), 0), Remedy::Fail(why) if why.contains("a wait of 3h")));
    }
}
