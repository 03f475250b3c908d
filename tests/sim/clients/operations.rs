//! The things that clients do, and how often.

use crate::world::World;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operation {
    Send,
    SendOneWay,
    /// A batch of messages, cancels, replacements and moves.
    SendBatch,
    /// A long batch of one topic's messages that are due together, and a few of other topics just after them.
    SendCampaign,
    SendTransaction,
    /// A cancel message, by key or by a client's id.
    SendCancel,
    SendReplacement,
    SendMove,
    SendOnce,
    /// A transaction that cancels, replaces or moves.
    SendKeyedTransaction,
    Recall,
    /// The command line's cancel, by key, by either id or by position.
    Cancel,
    Reschedule,
    FindByKey,
    ListPending,
    ReportTopics,

    PullWithFilter,
    CommitOffset,
    ReadOffset,
    ResetOffsets,
    SendBack,
    RemoveDeadLetter,
    /// A receive, or any other request of a group that leases.
    Lease,

    PauseOrResume,
    Throttle,
    ChangeLevels,
    SetPolicy,
    DeleteTopic,
    Import,
    Export,
    EndHolds,
    /// Any other command. Its response has to come, and the judge does not read it.
    Other,
}

impl Operation {
    /// The usual weight of each. Plain sends are part of every workload.
    pub const WEIGHTS: &[(Operation, u32)] = &[
        (Operation::SendOneWay, 2),
        (Operation::SendBatch, 6),
        (Operation::SendCampaign, 1),
        (Operation::SendTransaction, 5),
        (Operation::SendCancel, 6),
        (Operation::SendReplacement, 5),
        (Operation::SendMove, 5),
        (Operation::SendOnce, 10),
        (Operation::SendKeyedTransaction, 5),
        (Operation::Recall, 4),
        (Operation::Cancel, 6),
        (Operation::Reschedule, 6),
        (Operation::FindByKey, 2),
        (Operation::ListPending, 1),
        (Operation::ReportTopics, 3),
        (Operation::PullWithFilter, 2),
        (Operation::CommitOffset, 3),
        (Operation::ReadOffset, 2),
        (Operation::ResetOffsets, 1),
        (Operation::SendBack, 5),
        (Operation::RemoveDeadLetter, 2),
        (Operation::Lease, 20),
        (Operation::PauseOrResume, 2),
        (Operation::Throttle, 1),
        (Operation::ChangeLevels, 1),
        (Operation::SetPolicy, 2),
        (Operation::DeleteTopic, 1),
        (Operation::Import, 1),
        (Operation::Export, 1),
        (Operation::EndHolds, 2),
        (Operation::Other, 4),
    ];
}

impl World {
    pub(super) fn has_operation(&self, wanted: Operation) -> bool {
        self.scenario.workload.operations.iter().any(|&(operation, _)| operation == wanted)
    }

    pub(super) fn perform(&mut self, operation: Operation) {
        match operation {
            Operation::Send
            | Operation::SendOneWay
            | Operation::SendBatch
            | Operation::SendTransaction
            | Operation::SendCancel
            | Operation::SendReplacement
            | Operation::SendMove
            | Operation::SendOnce
            | Operation::SendKeyedTransaction => self.begin_send(operation),
            Operation::SendCampaign => self.begin_campaign(),
            Operation::Recall => self.recall(),
            Operation::Cancel => self.cancel(),
            Operation::Reschedule => self.reschedule(),
            Operation::FindByKey => self.find_by_key(),
            Operation::ListPending => self.list_pending(),
            Operation::ReportTopics => self.ask_for_accounts(),
            Operation::PullWithFilter => self.pull_with_filter(),
            Operation::CommitOffset => self.commit_offset(),
            Operation::ReadOffset => self.read_some_offset(),
            Operation::ResetOffsets => self.reset_offsets(),
            Operation::SendBack => self.begin_send_back(),
            Operation::RemoveDeadLetter => self.plan_dead_letter_removal(),
            Operation::Lease => self.use_leases(),
            Operation::PauseOrResume => self.plan_pause_or_resume(),
            Operation::Throttle => self.plan_throttle(),
            Operation::ChangeLevels => self.plan_level_change(),
            Operation::SetPolicy => self.plan_policy(),
            Operation::DeleteTopic => self.plan_deletion(),
            Operation::Import => self.plan_import(),
            Operation::Export => self.plan_export(),
            Operation::EndHolds => self.plan_end_of_holds(),
            Operation::Other => self.send_other_command(),
        }
    }
}
