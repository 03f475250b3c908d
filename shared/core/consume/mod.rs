//! Getting messages to consumers: groups, pulls, leases, offsets, locks, retries and dead letters.

pub mod assignment;
mod group_queue_map;
mod groups;
pub mod leases;
mod listed_routes;
mod locks;
mod offset_history;
mod offsets;
mod pull_progress;
pub mod pulls;
pub mod queries;
mod relays;
pub mod reset;
pub mod retries;
mod rewinds;
mod send_back;
mod stored_filters;

pub use groups::{GroupRegistry, Groups, UnappliedHeartbeat, parse_filter};
pub use leases::{LeaseRead, Leases};
pub use listed_routes::ListedRoutes;
pub use locks::{LockRequest, Locks};
pub use offset_history::{client_name, selection_of};
pub use offsets::Offsets;
pub use relays::{DirectConsumption, Relays};
pub use reset::PendingReset;
pub use rewinds::{REWIND_PERIOD, Rewinds};
pub use send_back::{PendingSendBack, SendBacks};
