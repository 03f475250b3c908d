//! The classes of errors that clients tell apart. A protocol's adapter gives each its code.

use duemq_model::names::NameError;

use super::Error;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ErrorKind {
    /// The request is wrong, or the broker has failed, in a way that no other kind names.
    Other,
    /// The same request may succeed in a moment.
    Busy,
    /// The broker cannot store anything for now. Another broker may.
    Unavailable,
    /// The message would be refused by any broker.
    IllegalMessage,
    /// The access rules refuse it.
    Denied,
    /// A permission of the broker, the topic or the group refuses it.
    Forbidden,
    NoSuchTopic,
    NoSuchGroup,
    /// It is beyond a stated limit.
    OverLimit,
    /// It is beyond a limit of this broker, and another may have room.
    BrokerFull,
    /// It is beyond a quota of its topic, for now.
    OverQuota,
    /// It comes too late, or does not fit the state of its message.
    IllegalOperation,
    NotFound,
    BadSubscription,
    /// The consumer has subscribed anew since its last heartbeat.
    OutdatedSubscription,
    /// No heartbeat has given the consumer's subscription yet.
    NoSubscription,
    ConsumerOffline,
    ConsumerTimedOut,
    NotSupported,
}

impl Error {
    pub fn kind(&self) -> ErrorKind {
        match self {
            Error::Rejected { kind, .. } => *kind,
            Error::Denied(_) => ErrorKind::Denied,
            Error::IllegalMessage(_) => ErrorKind::IllegalMessage,
            Error::OverLimit(_) | Error::Name(NameError::TooLong { .. }) => ErrorKind::OverLimit,
            Error::BrokerFull(_) => ErrorKind::BrokerFull,
            Error::Name(NameError::Malformed { .. }) => ErrorKind::Other,
            Error::Name(_)
            | Error::Closed(_)
            | Error::RetryTopicIsPulled
            | Error::LevelsWouldChange { .. } => ErrorKind::Forbidden,
            Error::Filter(fault) => fault.kind(),
            Error::Busy(_) => ErrorKind::Busy,
            Error::DiskFull(_) | Error::OverShare { .. } | Error::ReplicaMissing(_) | Error::Stopping => {
                ErrorKind::Unavailable
            }
            Error::OverQuota { .. } => ErrorKind::OverQuota,

            Error::NoSuchTopic(_) | Error::TopicNotCreated(_) | Error::TopicDeleted | Error::NoRoute => {
                ErrorKind::NoSuchTopic
            }
            Error::NoSuchGroup(_) | Error::GroupNotCreated(_) => ErrorKind::NoSuchGroup,
            Error::NeverDelayed(_)
            | Error::JointVerdict { is_too_late: false, .. }
            | Error::NoFirstSend(_)
            | Error::NoSuchTransaction(_)
            | Error::NotOrdered(_)
            | Error::NoOffset
            | Error::NoMessageWithKey => ErrorKind::NotFound,
            Error::TooLate(_)
            | Error::TooLateWithRetries { .. }
            | Error::CancelledAlready(_)
            | Error::JointVerdict { is_too_late: true, .. }
            | Error::ForeignHandle { .. }
            | Error::AmbiguousHandle { .. }
            | Error::NotCommitted
            | Error::TransactionHasEnded
            | Error::CommittedAlready(_)
            | Error::RolledBackAlready(_)
            | Error::NotClaimed => ErrorKind::IllegalOperation,
            Error::LeasesNeedUpgrade { .. }
            | Error::KeysNeedUpgrade { .. }
            | Error::GroupNeedsUpgrade { .. }
            | Error::AccountsNeedUpgrade { .. } => ErrorKind::NotSupported,
            Error::GroupOffline(_) => ErrorKind::ConsumerOffline,
            Error::ConsumerSilent => ErrorKind::ConsumerTimedOut,

            Error::NoSuchQueue { .. }
            | Error::NoSuchLevel(_)
            | Error::NoQueues
            | Error::TopicListedTwice(_)
            | Error::GroupListedTwice(_)
            | Error::OrderedQueuesDiffer { .. }
            | Error::NoSuchBroker(_)
            | Error::OtherBroker(_)
            | Error::RemovalUnderHold
            | Error::QuotaOnGroupsTopic
            | Error::NoMessagesAsked
            | Error::CommitBehindLeases(_)
            | Error::NegativeRetries
            | Error::RouteInUse
            | Error::TooManyPositions
            | Error::RetriesNeedKey
            | Error::NoStepToAccept
            | Error::NoHold
            | Error::HoldsHaveChanged
            | Error::NoOpenTransaction { .. }
            | Error::NoMessageAt(_)
            | Error::NoMessageWithOffsetId(_)
            | Error::NotDelivered(_)
            | Error::NoMembers
            | Error::ProducersOffline(_)
            | Error::ConsumerOffline { .. }
            | Error::RequesterOffline(_)
            | Error::RequesterSilent
            | Error::PullConsumersRunning
            | Error::NoQueueToReset { .. }
            | Error::StillSubscribed { .. }
            | Error::NoOffsetsToForget { .. }
            | Error::ReadFailed
            | Error::LookupFailed(_)
            | Error::WrongGatewayOutcome
            | Error::InquiryFailed(_) => ErrorKind::Other,
        }
    }

    /// Whether this "no" is part of normal work, or has been logged where it arose, and
    /// so calls for no warning.
    pub(crate) fn is_routine(&self) -> bool {
        match self {
            Error::Rejected { is_routine, .. } => *is_routine,
            Error::Busy(busy) => busy.is_routine(),
            _ if self.is_verdict() => true,
            _ => matches!(
                self,
                Error::NoRoute
                    | Error::NotOrdered(_)
                    | Error::NoOffset
                    | Error::NoMembers
                    | Error::NoMessageAt(_)
                    | Error::NoMessageWithKey
                    | Error::GroupOffline(_)
                    | Error::NoFirstSend(_)
                    | Error::ReadFailed
                    | Error::Stopping
            ),
        }
    }

    /// Whether the error is the verdict on a cancel or a move.
    /// A client acts on that as on a success, so it too waits for the disk.
    pub fn is_verdict(&self) -> bool {
        matches!(
            self,
            Error::TooLate(_)
                | Error::TooLateWithRetries { .. }
                | Error::CancelledAlready(_)
                | Error::NeverDelayed(_)
                | Error::JointVerdict { .. }
        )
    }
}
