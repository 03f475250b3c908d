//! What can be seen of a broker from its files alone, so also while it is stuck or stopped.

mod backlog;
mod lag;
mod leases;
mod problems;
mod processes;
mod space;
mod store_view;
mod topics;

pub use backlog::{Backlog, LaneBacklogs};
pub use lag::TopicLag;
pub use leases::{LeaseRow, LeaseState};
pub use processes::{ProcessList, ProcessState, ProcessStatus};
pub use space::{DiskForecast, Trend};
pub use store_view::StoreView;

pub(crate) use backlog::UNINDEXED_RECORDS_MAX;
pub(crate) use problems::SHOW_DISK_LOAD;
pub(crate) use processes::{OVERDUE_AFTER, proc_number};
