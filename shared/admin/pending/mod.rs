//! The messages that wait for their due time: listing, filtering, counting and changing them.

mod change;
mod chosen;
mod filter;
mod listing;
mod row;

pub use change::{act_on, act_on_positions, find_pending, sum_results};
pub use chosen::ChosenMessages;
pub use filter::{PendingFilter, PendingPage, count_pending_in};
pub use listing::{PendingListing, next_timer_due};
pub use row::PendingRow;
