//! Getting messages into the log: sends, batches, transactions and imports.

mod admission;
mod batch;
mod commits;
mod import;
mod keyed;
mod message;
mod options;
mod queued_send;
mod quotas;
mod recent_sends;
mod refused_sends;
mod removals;
mod resends;
mod send;
mod send_once;
mod shared_topics;
mod transaction_checks;
mod transactions;

pub use commits::{PendingCommit, finish_commit};
pub use import::import;
pub use keyed::{is_late_cancel, look_for_retries};
pub use message::{append_message, place};
pub use options::{SendOptions, Timing, check_timer};
pub use queued_send::QueuedSend;
pub use quotas::SendRates;
pub use recent_sends::RecentSends;
pub use refused_sends::RefusedSends;
pub use resends::UnansweredSends;
pub use send::{SendServices, check_size, resume_send, send};
pub use shared_topics::{Offer, SharedRequest, finish_hand_over};
pub use transaction_checks::{PendingCheck, TransactionChecker};
pub use transactions::{PendingEnd, end_transaction, end_transaction_by_id, finish_end_by_id};
