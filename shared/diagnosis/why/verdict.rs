//! The verdicts that `duemq why` can give.

use std::fmt::Debug;

use serde::{Deserialize, Serialize};

use crate::localized::{LocalizedText, Problem};

/// How things stand with a message. The names are part of `--json`, and docs/why.md explains each.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum VerdictKind {
    NeverStored,
    NeverStoredOrExpired,
    NeverStoredOrDamaged,
    NotFound,
    OtherBroker,
    OtherName,
    CancelMessage,
    Refused,
    Expired,
    Damaged,
    TransactionOpen,
    RolledBack,
    TransactionAbandoned,
    Cancelled,
    Replaced,
    Exported,
    TopicDeleted,
    Waiting,
    Rescheduled,
    Paused,
    Throttled,
    Held,
    HeldByClock,
    BrokerDown,
    DiskSlow,
    SchedulerDown,
    SchedulerFrozen,
    SchedulerBehind,
    NotIndexed,
    DeliveryDown,
    NoGroup,
    NotSubscribed,
    GroupOffline,
    SubscriptionsDiffer,
    FilteredOut,
    StartedPast,
    SkippedByReset,
    MayNotRead,
    Denied,
    Broadcast,
    NoHeartbeat,
    Behind,
    Stuck,
    InProgress,
    Leased,
    BehindKey,
    InRetry,
    DeadLettered,
    Purged,
    Committed,
}

/// How things stand with a message, for one group or for all.
#[derive(Debug, Serialize)]
pub struct Verdict {
    /// Absent if the verdict holds for every group.
    pub group: Option<String>,
    #[serde(rename = "verdict")]
    pub kind: VerdictKind,
    #[serde(flatten)]
    pub text: LocalizedText,
    /// The command that fixes the problem, or shows more.
    pub command: Option<String>,
}

impl Verdict {
    pub(super) fn new(kind: VerdictKind, text: LocalizedText) -> Verdict {
        Verdict { group: None, kind, text, command: None }
    }

    pub(super) fn with_command(self, command: impl Into<String>) -> Verdict {
        Verdict { command: Some(command.into()), ..self }
    }

    pub(super) fn for_group(self, group: &str) -> Verdict {
        Verdict { group: Some(group.into()), ..self }
    }

    /// Adds the problem that causes this verdict, and suggests that problem's command.
    pub(super) fn because(self, cause: Problem) -> Verdict {
        Verdict { text: self.text.and(cause.text), command: Some(cause.command), ..self }
    }
}
