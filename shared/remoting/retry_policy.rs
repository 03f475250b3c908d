//! A group's `groupRetryPolicy`, as RocketMQ's tools write it.

use duemq_model::backoff::{Backoff, LISTED_WAITS, Waits};
use duemq_model::limits::MAX_LEASE;
use serde::{Deserialize, Serialize};

const EXPONENTIAL: &str = "EXPONENTIAL";
const CUSTOMIZED: &str = "CUSTOMIZED";

/// The default is RocketMQ's too, and stands for no policy.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct RetryPolicy {
    #[serde(rename = "type")]
    kind: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    exponential_retry_policy: Option<Exponential>,
    #[serde(skip_serializing_if = "Option::is_none")]
    customized_retry_policy: Option<Customized>,
}

/// In milliseconds.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(default)]
struct Exponential {
    initial: i64,
    max: i64,
    multiplier: i64,
}

impl Default for Exponential {
    fn default() -> Exponential {
        Exponential { initial: 5000, max: 7_200_000, multiplier: 2 }
    }
}

#[derive(Debug, Serialize, Deserialize)]
struct Customized {
    next: Option<Vec<i64>>,
}

#[derive(Debug, thiserror::Error)]
#[error(
    "a retry policy is {EXPONENTIAL} with an exponentialRetryPolicy, or {CUSTOMIZED} with a list of \
     1 to {LISTED_WAITS} waits, and no wait is longer than 12 h"
)]
pub struct BadRetryPolicy;

impl RetryPolicy {
    pub fn new(backoff: Backoff) -> RetryPolicy {
        match backoff {
            Backoff::Exponential { initial, max, multiplier } => RetryPolicy {
                kind: Some(EXPONENTIAL.into()),
                exponential_retry_policy: Some(Exponential {
                    initial: initial.into(),
                    max: max.into(),
                    multiplier: multiplier.into(),
                }),
                customized_retry_policy: None,
            },
            Backoff::Listed(waits) => RetryPolicy {
                kind: Some(CUSTOMIZED.into()),
                exponential_retry_policy: None,
                customized_retry_policy: Some(Customized {
                    next: Some(waits.millis().iter().map(|&wait| wait.into()).collect()),
                }),
            },
        }
    }

    /// `None` if the policy leaves the waits to the broker.
    pub fn backoff(&self) -> Result<Option<Backoff>, BadRetryPolicy> {
        let wait = |millis: i64| {
            u32::try_from(millis)
                .ok()
                .filter(|&millis| u128::from(millis) <= MAX_LEASE.as_millis())
                .ok_or(BadRetryPolicy)
        };
        let listed = self.customized_retry_policy.as_ref().and_then(|policy| policy.next.as_ref());
        let has_exponential = self.exponential_retry_policy.is_some();
        match (self.kind.as_deref(), listed) {
            // The only waits that are given are those of the other type, and would have no effect.
            (Some(EXPONENTIAL), Some(_)) if !has_exponential => Err(BadRetryPolicy),
            (Some(CUSTOMIZED) | None, None) if has_exponential => Err(BadRetryPolicy),
            (Some(EXPONENTIAL), _) => {
                let Exponential { initial, max, multiplier } =
                    self.exponential_retry_policy.unwrap_or_default();
                let multiplier =
                    u32::try_from(multiplier).ok().filter(|&factor| factor > 0).ok_or(BadRetryPolicy)?;
                Ok(Some(Backoff::Exponential { initial: wait(initial)?, max: wait(max)?, multiplier }))
            }
            (Some(CUSTOMIZED) | None, Some(listed)) => {
                let waits: Vec<_> = listed.iter().map(|&millis| wait(millis)).collect::<Result<_, _>>()?;
                Ok(Some(Backoff::Listed(Waits::new(&waits).ok_or(BadRetryPolicy)?)))
            }
            (Some(CUSTOMIZED) | None, None) => Ok(None),
            (Some(_), _) => Err(BadRetryPolicy),
        }
    }
}
