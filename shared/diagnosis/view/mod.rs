//! What can be seen of a broker from its files alone, so also while it is stuck or stopped.

mod backlog;
mod lag;
mod problems;
mod processes;
mod space;
mod store_view;
mod topics;

pub use backlog::{Backlog, LaneBacklogs};
pub use lag::TopicLag;
pub use processes::{ProcessList, ProcessState, ProcessStatus};
pub use space::{DiskForecast, Trend};
pub use store_view::StoreView;

pub(crate) use problems::SHOW_DISK_LOAD;
pub(crate) use processes::{OVERDUE_AFTER, proc_number};
