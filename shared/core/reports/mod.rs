//! What admin tools and `duemq why` ask about topics, groups and the broker. Nothing here changes anything.

mod broker_offsets;
pub mod diagnostics;
mod due_times;
pub mod groups;
pub mod inquiries;
mod rows;
mod runtime;
pub mod topics;

pub use broker_offsets::BrokerOffsetsQuery;
pub use due_times::DueTimes;
pub use groups::GroupOffsetsQuery;
pub use rows::Report;
pub use runtime::RuntimeQuery;
pub use topics::TopicOffsetsQuery;
