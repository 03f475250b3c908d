//! Transactions that are neither committed nor rolled back.

use super::State;
use crate::entry::Parked;
use crate::record::codec::stored_as_fields;

/// All that it takes to commit a transaction, kept in memory so that a commit never waits for the disk.
#[derive(Clone, Debug, PartialEq)]
pub struct OpenTransaction {
    /// The half message. Its due time is that of the first check.
    pub parked: Parked,
    /// The producer group that is asked about the transaction.
    pub group: String,
    /// Those of the message's properties that ask for a delay, a cancel, a replacement or a move.
    pub options: String,
}
stored_as_fields!(OpenTransaction { parked, group, options });

impl State {
    pub(super) fn open_transaction(&mut self, transaction: &OpenTransaction) {
        let ticket = transaction.parked.ticket;
        // The ticket is not open if damage took the half message.
        if self.is_open(ticket) {
            self.open_transactions.insert(ticket.offset, transaction.clone());
        }
    }
}
